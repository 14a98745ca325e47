"""One report from those on several inputs."""

import os
from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from collect_stats.files import as_text
from collect_stats.model.report import Entry, Report


def merged(reports: Mapping[str, Report]) -> Report:
    """A module that two inputs reach counts once. Others of one name get their input's in front."""
    if len(reports) == 1:
        return next(iter(reports.values()))
    kept: list[tuple[str, Entry]] = []
    first_seen_in: dict[object, str] = {}
    for source, report in reports.items():
        for entry in report.compilation_statistics:
            if first_seen_in.setdefault(_identity(entry, source), source) == source:
                kept.append((source, entry))
    uses = Counter(entry.name for _, entry in kept)
    return Report(
        compilation_statistics=tuple(
            _renamed(entry, source) if uses[entry.name] > 1 else entry for source, entry in kept
        ),
        problems=tuple({each: None for report in reports.values() for each in report.problems}),
    )


def _identity(entry: Entry, source: str) -> object:
    """Reports from different machines may use one path, so there the sizes must agree too."""
    if entry.module and entry.module.path:
        return os.path.realpath(entry.module.path), entry.module_component_sizes
    return os.path.realpath(source), entry.name


def _renamed(entry: Entry, source: str) -> Entry:
    name = f"{as_text(source).rstrip('/')}/{entry.name}"
    return replace(entry, compilation_info=replace(entry.compilation_info, name=name))
