"""Joins modules, the ninja log, the benchmark config and the statistics into a report."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from benchmark_defs.paths import SCHEDULING_STATS_FILENAME
from collect_stats.errors import FileError, Progress, Warn, no_progress
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import ARTIFACTS_DIR, MODULE_SUFFIX
from collect_stats.model.quantities import plural
from collect_stats.model.report import CompilationInfo, Entry, Problem, Report
from collect_stats.read import commit as commits
from collect_stats.read.compiler.statistics import read_stream_stats
from collect_stats.read.find import find_modules
from collect_stats.read.ninja.log import ModuleLine, find_log, read_module_lines
from collect_stats.read.ninja.module_times import ModuleTimes
from collect_stats.read.report import read_report
from collect_stats.read.settings.config import find_config, read_config
from collect_stats.read.vmfb.container import looks_like_module
from collect_stats.read.vmfb.module import Module, entry_of, open_module


class _Wanted(NamedTuple):
    info: CompilationInfo
    path: str
    stats_path: str | None = None


class Collector:
    """Makes one report. An input that cannot be read becomes a problem, and the rest go on."""

    def __init__(
        self,
        warn: Warn,
        *,
        detail: bool = True,
        progress: Progress = no_progress,
        on_module: Callable[[Module], None] = lambda module: None,
    ) -> None:
        self._warn, self._detail = warn, detail
        self._progress, self._on_module = progress, on_module
        self.problems: list[Problem] = []

    def modules(self, paths: Sequence[StrPath]) -> Report:
        """The sizes of the modules that `paths` name or hold."""
        wanted: dict[str, _Wanted] = {}
        for path in paths:
            if os.path.isdir(path):
                found = [self._in_folder(path, relative) for relative in self._search(path)]
                if not found:
                    self._fail(FileError(as_text(path), f"holds no {MODULE_SUFFIX} files"))
            else:
                found = [_Wanted(CompilationInfo(as_text(path)), os.fspath(path))]
            for each in found:
                wanted.setdefault(os.path.abspath(each.path), each)
        uses = Counter(each.info.name for each in wanted.values())
        distinct = [
            each._replace(info=CompilationInfo(as_text(each.path)))
            if uses[each.info.name] > 1
            else each
            for each in wanted.values()
        ]
        return self._report([entry for _, entry in self._read(distinct)])

    def build(
        self,
        build_dir: StrPath,
        *,
        config: StrPath | None = None,
        log: StrPath | None = None,
        artifacts_dir: StrPath | None = None,
        commit: commits.Commit = (None, None),
    ) -> Report:
        """The report on a ninja build. What is not given is looked for in `build_dir`."""
        for folder in filter(None, (build_dir, artifacts_dir)):
            if not os.path.isdir(folder):
                cause = "is not a folder" if os.path.exists(folder) else "no such folder"
                raise FileError(as_text(folder), cause)
        lines = self._log_lines(log, build_dir)
        artifacts = artifacts_dir or os.path.join(build_dir, ARTIFACTS_DIR)
        config = config or find_config(build_dir, artifacts)
        listed = self._listed(config, artifacts) if config else None
        wanted = listed or self._unlisted(artifacts_dir or build_dir, build_dir, lines or [])

        keys = {each.path: as_text(_relative(each.path, build_dir)) for each in wanted}
        times = ModuleTimes(lines or [], as_text(os.path.abspath(build_dir)), keys.values())
        entries, unlogged = [], []
        for each, entry in self._read(wanted):
            key = keys[each.path]
            target = "/".join([ARTIFACTS_DIR, *as_text(each.path).split("/")[-2:]])
            if key in times.by_path:
                entry = replace(entry, compilation_time_ms=times.by_path[key])
            elif (listed or artifacts_dir) and target in times.by_target:
                entry = replace(entry, compilation_time_ms=times.by_target[target])
            if entry.compilation_time_ms is None:
                unlogged.append(entry.name)
            entries.append(entry)
        if lines is not None:
            self._warn_of(unlogged, "has no time in the ninja log, so compilation_time_ms is null")
        if not listed and not artifacts_dir:
            gone = sorted(times.by_path.keys() - keys.values())
            self._warn_of(gone, "is in the ninja log, but no longer on disk")
        return self._report(entries, commit)

    def any_input(self, path: str) -> Report:
        """A report, a module, a build folder or any other folder of modules."""
        if not os.path.isdir(path):
            return self.modules([path]) if is_module(path) else read_report(path)
        try:
            find_config(path, os.path.join(path, ARTIFACTS_DIR)) or find_log(path)
        except FileError:
            return self.modules([path])
        return self.build(path, commit=commits.from_git(commits.checkouts_of(path)))

    def _fail(self, error: FileError, name: str | None = None) -> None:
        self.problems.append(Problem(error.path, error.cause, name))

    def _warn_of(self, names: list[str], what: str) -> None:
        for name in names[:10]:
            self._warn(f"{name}: {what}")
        if names[10:]:
            self._warn(f"the same goes for {plural(len(names) - 10, 'more module')}")

    def _search(self, folder: StrPath) -> list[str]:
        return find_modules(folder, self._fail)

    @staticmethod
    def _in_folder(folder: StrPath, relative: str) -> _Wanted:
        path = relative if os.fspath(folder) == os.curdir else os.path.join(folder, relative)
        return _Wanted(CompilationInfo(as_text(relative)), path)

    def _log_lines(self, log: StrPath | None, build_dir: StrPath) -> list[ModuleLine] | None:
        try:
            return read_module_lines(log or find_log(build_dir), self._warn)
        except FileError as error:
            self._fail(error)
            return None

    def _listed(self, config: StrPath, artifacts_dir: StrPath) -> list[_Wanted] | None:
        try:
            listed = read_config(config, artifacts_dir, self._warn)
        except FileError as error:
            self._fail(error)
            return None
        if not listed:
            self._fail(FileError(as_text(config), "lists no modules"))
        wanted, without_stats = [], []
        for info, files, expects_stats in listed:
            path, stats = os.fspath(files.module_path), os.fspath(files.stream_stats_path)
            has_stats = os.path.lexists(stats)
            wanted.append(_Wanted(info, path, stats if has_stats else None))
            if expects_stats and not has_stats and os.path.exists(path):
                without_stats.append(info.name)
        self._warn_of(without_stats, f"has no {SCHEDULING_STATS_FILENAME}, so its counts are null")
        return wanted

    def _unlisted(self, root: StrPath, build_dir: StrPath, log: list[ModuleLine]) -> list[_Wanted]:
        """Every module under `root`, and those that the build put beside its own folder."""
        found = self._search(root)
        if root is build_dir:
            outside = (line.path for line in log if line.path.startswith("../"))
            found += sorted(p for p in outside if os.path.isfile(os.path.join(build_dir, p)))
        if not found:
            self._fail(FileError(as_text(root), f"holds no {MODULE_SUFFIX} files; build it first"))
        neighbours = Counter(os.path.dirname(relative) for relative in found)
        wanted, shared = [], set()
        for relative in found:
            each = self._in_folder(root, relative)
            own = f"{each.path.removesuffix(MODULE_SUFFIX)}.{SCHEDULING_STATS_FILENAME}"
            common = os.path.join(os.path.dirname(each.path), SCHEDULING_STATS_FILENAME)
            stats = next(filter(os.path.lexists, (own, common)), None)
            if stats == common and neighbours[os.path.dirname(relative)] > 1:
                shared.add(as_text(common))
                stats = None
            wanted.append(each._replace(stats_path=stats))
        self._warn_of(sorted(shared), "is ignored: it could belong to any module in its folder")
        return wanted

    def _read(self, wanted: Sequence[_Wanted]) -> Iterator[tuple[_Wanted, Entry]]:
        for done, each in enumerate(wanted):
            self._progress(done, len(wanted))
            try:
                module = open_module(each.path, each.info.name)
            except FileError as error:
                self._fail(error, each.info.name)
                continue
            stats = None
            try:
                stats = read_stream_stats(each.stats_path) if each.stats_path else None
            except FileError as error:
                self._fail(error)
            entry = entry_of(module, each.info, stats, detail=self._detail)
            for warning in entry.module.warnings if entry.module else ():
                self._warn(f"{module.path}: {warning}")
            self._on_module(module)
            yield each, entry
        self._progress(len(wanted), len(wanted))

    def _report(self, entries: list[Entry], commit: commits.Commit = (None, None)) -> Report:
        return Report(
            commit=commit[0],
            commit_time=commit[1],
            compilation_statistics=tuple(entries),
            problems=tuple(self.problems),
        )


def build_dir_of(log: str | None, artifacts_dir: str | None) -> str:
    """The build folder that the retired script's arguments imply."""
    if artifacts_dir:
        parent = os.path.dirname(os.path.normpath(artifacts_dir))
        is_usual = os.path.basename(os.path.normpath(artifacts_dir)) == ARTIFACTS_DIR
        if is_usual or not log:
            return parent if os.path.isdir(parent) else os.curdir
    return folder if log and os.path.isdir(folder := os.path.dirname(log)) else os.curdir


def is_module(path: str) -> bool:
    if path.endswith(MODULE_SUFFIX):
        return not os.path.isdir(path)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return looks_like_module(file.read(12))


def _relative(path: str, folder: StrPath) -> str:
    try:
        return os.path.relpath(path, folder)
    except ValueError:  # On another drive.
        return path
