"""Finds the files that a report is made from, with the name, statistics and record of each."""

import os
from collections import Counter
from collections.abc import Sequence

import msgspec

from benchmark_defs.paths import SCHEDULING_STATS_FILENAME
from collect_stats.collect.recorded import Recorded, record_of
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import ARTIFACTS_DIR
from collect_stats.model.report import CompilationInfo
from collect_stats.ninja.file_state import FileState
from collect_stats.ninja.folders import LOG_NAMES
from collect_stats.ninja.log import ModuleLine
from collect_stats.read.artifacts import searched_suffixes, without_suffix
from collect_stats.read.find import find_files
from collect_stats.read.settings.config import read_config
from collect_stats.record.record_file import UNFINISHED_SUFFIX


class Input(msgspec.Struct, frozen=True):
    """A file to size, and what its build tells of it."""

    info: CompilationInfo
    path: str
    stats_path: str | None = None
    record: Recorded | None = None
    record_error: FileError | None = None  # Why the record beside it cannot be used.
    line: ModuleLine | None = None  # In the ninja log.
    rule: FileState | None = None  # What the rule that makes it says.

    @property
    def recorded_stats(self) -> dict[str, int] | None:
        """The statistics in its record, which are used in place of any file's."""
        return self.record.stats if self.record else None

    @property
    def logged_ms(self) -> int | None:
        return self.line.duration_ms if self.line else None

    @property
    def model_path(self) -> str | None:
        """The MLIR file that it is compiled from."""
        recorded = self.record.model_path if self.record else None
        return (self.rule.model_path if self.rule else None) or recorded

    @property
    def source_path(self) -> str | None:
        """Its model, or the file from which that was imported."""
        return (self.rule.imported_from if self.rule else None) or self.model_path

    @property
    def current_source_path(self) -> str | None:
        """The same, if the file is known to be compiled from the model as it is now."""
        if self.record and self.record.outdated_by:
            return None
        is_known = (self.rule and self.rule.saw_sources) or (self.record and not self.record.doubt)
        return self.source_path if is_known else None


class Listing(msgspec.Struct, frozen=True):
    """What a build folder holds."""

    inputs: list[Input]
    inner_builds: Sequence[str] = ()  # The folders in it that have a ninja log.
    failed: Sequence[str] = ()  # Modules that are absent after a compile that `record` saw fail.


def in_paths(paths: Sequence[StrPath], diagnostics: Diagnostics) -> list[Input]:
    """The files that `paths` name or hold, each once and under a name of its own."""
    named: dict[str, tuple[str, str]] = {}
    for given in paths:
        if os.path.isdir(given):
            relatives = find_files(given, searched_suffixes(), diagnostics.fail)
            found = [(relative, _joined(given, relative)) for relative in relatives]
            if not found:
                diagnostics.fail(FileError(as_text(given), _nothing_found()))
        else:
            found = [(os.fspath(given), os.fspath(given))]
        for name, path in found:
            named.setdefault(os.path.abspath(path), (as_text(name), path))
    uses = Counter(name for name, _ in named.values())
    return [
        _input(CompilationInfo(name if uses[name] == 1 else as_text(path)), path, None)
        for name, path in named.values()
    ]


def in_config(config: StrPath, artifacts_dir: StrPath, diagnostics: Diagnostics) -> list[Input]:
    """The modules that a benchmark config lists."""
    listed = []
    with diagnostics.catching():
        if not (listed := read_config(config, artifacts_dir, diagnostics.warn)):
            raise FileError(as_text(config), "lists no modules")
    inputs, without_stats = [], []
    for each in listed:
        stats = each.stats_path if os.path.lexists(each.stats_path) else None
        file = _input(each.info, each.module_path, stats)
        inputs.append(file)
        has_stats = stats or file.recorded_stats is not None
        if each.expects_stats and not has_stats and os.path.exists(file.path):
            without_stats.append(each.info.name)
    diagnostics.warn_of(
        without_stats, f"has no {SCHEDULING_STATS_FILENAME}, so its counts are null"
    )
    return inputs


def in_folder(root: StrPath, outside: Sequence[str], diagnostics: Diagnostics) -> Listing:
    """Every file under `root`, and those that its build put `outside`, by paths from `root`."""
    seen = find_files(
        root, (*searched_suffixes(), LOG_NAMES[0], UNFINISHED_SUFFIX), diagnostics.fail
    )
    found = [*(each for each in seen if each.endswith(searched_suffixes())), *outside]
    if not found:
        diagnostics.fail(FileError(as_text(root), f"{_nothing_found()}; build it first"))
    neighbours = Counter(os.path.dirname(relative) for relative in found)
    inputs, shared = [], set()
    for relative in found:
        path = _joined(root, relative)
        own = f"{without_suffix(path)}.{SCHEDULING_STATS_FILENAME}"
        common = os.path.join(os.path.dirname(path), SCHEDULING_STATS_FILENAME)
        stats = next(filter(os.path.lexists, (own, common)), None)
        is_shared = stats == common and neighbours[os.path.dirname(relative)] > 1
        info = CompilationInfo(as_text(relative))
        inputs.append(_input(info, path, None if is_shared else stats))
        if is_shared and inputs[-1].recorded_stats is None:
            shared.add(as_text(common))
    diagnostics.warn_of(sorted(shared), "is ignored: it could belong to any module in its folder")
    logs = (_joined(root, each) for each in seen if each.endswith(LOG_NAMES[0]))
    begun = (e.removesuffix(UNFINISHED_SUFFIX) for e in seen if e.endswith(UNFINISHED_SUFFIX))
    failed = [_joined(root, each) for each in begun if each not in found]
    return Listing(inputs, [os.path.dirname(log) or os.curdir for log in logs], failed)


def build_dir_of(log: str | None, artifacts_dir: str | None) -> str:
    """The build folder that the retired script's arguments imply."""
    if artifacts_dir:
        parent = os.path.dirname(os.path.normpath(artifacts_dir))
        is_usual = os.path.basename(os.path.normpath(artifacts_dir)) == ARTIFACTS_DIR
        if is_usual or not log:
            return parent if os.path.isdir(parent) else os.curdir
    return folder if log and os.path.isdir(folder := os.path.dirname(log)) else os.curdir


def _input(info: CompilationInfo, path: str, stats_path: str | None) -> Input:
    try:
        return Input(info, path, stats_path, record_of(path))
    except FileError as error:
        return Input(info, path, stats_path, record_error=error)


def _nothing_found() -> str:
    return f"holds no {' or '.join(searched_suffixes())} files"


def _joined(folder: StrPath, relative: str) -> str:
    return relative if os.fspath(folder) == os.curdir else os.path.join(folder, relative)
