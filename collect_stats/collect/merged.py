"""One report from those on several inputs."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.collect.parameter_files import with_parameter_paths
from collect_stats.files import as_text
from collect_stats.model.report import Entry, Report
from collect_stats.read.artifacts import is_artifact


class Merged(NamedTuple):
    report: Report
    own_names: dict[str, str]  # For each module that was renamed, its name in its input.


def merged(reports: Mapping[str, Report], *, is_rechecked: bool = False) -> Merged:
    """The modules of all inputs. Those that have one name get their input's in front.

    `is_rechecked` says that the parameter files of saved reports are files of this machine.
    """
    if len(reports) == 1:
        return Merged(next(iter(reports.values())), {})
    saved = {source for source in reports if not (os.path.isdir(source) or is_artifact(source))}
    kept = list(_each_once(reports, saved))
    uses = Counter(entry.name for _, entry in kept)
    entries, own_names = [], {}
    for source, entry in kept:
        # Two reports may come from two machines, where one path is not one file.
        origin = as_text(os.path.abspath(source)) if source in saved else ""
        entry = _with_own_paths(entry, origin, "" if is_rechecked else origin)
        if uses[entry.name] > 1:
            name = f"{as_text(source).rstrip('/')}/{entry.name}"
            own_names[name] = entry.name
            entry = replace(entry, compilation_info=replace(entry.compilation_info, name=name))
        entries.append(entry)
    problems = tuple({each: None for report in reports.values() for each in report.problems})
    return Merged(Report(compilation_statistics=tuple(entries), problems=problems), own_names)


def _each_once(reports: Mapping[str, Report], saved: set[str]) -> Iterator[tuple[str, Entry]]:
    """Leaves out a file that an earlier input reached, and an entry that is equal in every fact."""
    reached: set[object] = set()
    earlier: dict[str, list[Entry]] = {}
    for source, report in reports.items():
        files = set()
        for entry in report.compilation_statistics:
            if source not in saved and entry.module and entry.module.path:
                file = (os.path.realpath(entry.module.path), entry.module_component_sizes)
                if file in reached:
                    continue
                files.add(file)
            if entry not in earlier.get(entry.name, ()):
                yield source, entry
        reached |= files
        for entry in report.compilation_statistics:
            earlier.setdefault(entry.name, []).append(entry)


def _with_own_paths(entry: Entry, origin: str, parameter_origin: str) -> Entry:
    """Makes paths equal just where they are one file, since sums go by them."""
    if (module := entry.module) is None:
        return entry
    own, library = _speller(origin), module.library
    if library and library.path:
        library = replace(library, path=own(library.path))
    module = with_parameter_paths(module, _speller(parameter_origin) if module.parameters else own)
    module = replace(module, path=module.path and own(module.path), library=library)
    return replace(entry, module=module)


def _speller(origin: str) -> Callable[[str], str]:
    """Spells the paths of the saved report `origin`, or without one, those of this machine."""
    if not origin:
        return os.path.realpath
    return lambda path: f"{os.path.normpath(path)} in {origin}"
