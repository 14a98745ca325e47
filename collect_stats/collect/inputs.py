"""Finds the files that a report is made from, with the name, statistics and time of each."""

import os
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from benchmark_defs.paths import SCHEDULING_STATS_FILENAME
from collect_stats.collect.copies import Built, Copy, find_copies
from collect_stats.collect.ninja_builds import NinjaBuild, build_around, build_in
from collect_stats.collect.recorded import has_recorded_statistics
from collect_stats.collect.stale_statistics import are_left_over
from collect_stats.collect.standing import Standing
from collect_stats.collect.troubles import Troubles
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import ARTIFACTS_DIR, is_absolute
from collect_stats.model.report import CompilationInfo
from collect_stats.read.artifacts import searched_suffixes, without_suffix
from collect_stats.read.find import find_files
from collect_stats.read.ninja.folders import find_manifests, log_of, missing_log
from collect_stats.read.ninja.module_times import ModuleTimes
from collect_stats.read.settings.config import find_config, read_config


class Input(msgspec.Struct, frozen=True):
    """A file to size, and what its build tells of it."""

    info: CompilationInfo
    path: str
    stats_path: str | None = None
    time_ms: int | None = None
    model_path: str | None = None  # The `.mlir` file that the manifest compiles it from.
    source_path: str | None = None  # That, or the `.onnx` file from which it was imported.


class BuildInputs(msgspec.Struct, frozen=True):
    inputs: list[Input]
    has_log: bool
    gone: list[str]  # In the log, but no longer on disk.
    copies: list[Copy]
    lacks_log: bool = False  # Which is no fault of a build that ninja does not make.


def in_paths(paths: Sequence[StrPath], troubles: Troubles) -> list[Input]:
    """The files that `paths` name or hold, each once and under a name of its own."""
    inputs: dict[str, Input] = {}
    for path in paths:
        if os.path.isdir(path):
            found = [_in_folder(path, relative) for relative in _search(path, troubles)]
            if not found:
                troubles.fail(FileError(as_text(path), _nothing_found()))
        else:
            found = [Input(CompilationInfo(as_text(path)), os.fspath(path))]
        for each in found:
            inputs.setdefault(os.path.abspath(each.path), each)
    uses = Counter(each.info.name for each in inputs.values())
    return [
        replace(each, info=CompilationInfo(as_text(each.path)))
        if uses[each.info.name] > 1
        else each
        for each in inputs.values()
    ]


def in_build(
    build_dir: StrPath,
    troubles: Troubles,
    *,
    config: StrPath | None,
    log: StrPath | None,
    artifacts_dir: StrPath | None,
    needs_log: bool = True,
) -> BuildInputs:
    """The files of a build. What is not given is looked for in `build_dir`."""
    for folder in filter(None, (build_dir, artifacts_dir)):
        if not os.path.isdir(folder):
            cause = "is not a folder" if os.path.exists(folder) else "no such folder"
            raise FileError(as_text(folder), cause)
    has_bad_log = False
    try:
        ninja = build_in(build_dir, log, troubles.warn)
    except FileError as error:
        troubles.fail(error)
        ninja, has_bad_log = None, True
    artifacts = artifacts_dir or os.path.join(build_dir, ARTIFACTS_DIR)
    config = config or find_config(build_dir, artifacts)
    listed = _listed(config, artifacts, troubles) if config else []
    inputs = listed or _unlisted(artifacts_dir or build_dir, build_dir, ninja, troubles)
    # Such files may have been moved since the build, and then only their CMake target is the same.
    is_selection = bool(listed or artifacts_dir)
    if ninja or has_bad_log:
        return _as_built(inputs, build_dir, ninja, is_selection, troubles)
    if find_manifests(build_dir):
        if needs_log:
            troubles.fail(missing_log(build_dir))
        return _as_built(inputs, build_dir, None, is_selection, troubles)
    ninja = build_around((each.path for each in inputs), troubles)
    built = _as_built(inputs, build_dir, ninja, is_selection, troubles)
    return replace(built, gone=[], lacks_log=ninja is None)


def _as_built(
    inputs: list[Input],
    build_dir: StrPath,
    ninja: NinjaBuild | None,
    is_selection: bool,
    troubles: Troubles,
) -> BuildInputs:
    """Gives each its time, and leaves out what is out of date."""
    root = ninja.root if ninja else build_dir
    keys = [as_text(_relative(each.path, root)) for each in inputs]
    times = ModuleTimes(ninja.lines if ninja else [], as_text(os.path.abspath(root)), keys)
    standings: dict[str, Standing] = {}
    if ninja and ninja.is_own_log:
        standings = _standings(ninja, dict(zip(keys, inputs, strict=True)), times, troubles)
    current, built, removed, old_stats = [], [], [], []
    for each, key in zip(inputs, keys, strict=True):
        line, standing = times.by_path.get(key), standings.get(key)
        if standing and standing.is_removed:
            removed.append(each.info.name)
            continue
        if standing and standing.outdated_by:
            cause = f"is out of date: {standing.outdated_by}; build again"
            troubles.fail(FileError(as_text(each.path), cause), each.info.name)
            continue
        if is_selection and line is None:
            line = times.by_target.get(
                "/".join([ARTIFACTS_DIR, *as_text(each.path).split("/")[-2:]])
            )
        if each.stats_path and are_left_over(each.stats_path, each.path, line, standing):
            old_stats.append(each.info.name)
            each = replace(each, stats_path=None)
        time_ms = line.duration_ms if line else None
        if standing:
            source = standing.imported_from or standing.model_path
            each = replace(each, model_path=standing.model_path, source_path=source)
        current.append(replace(each, time_ms=time_ms))
        built.append(
            Built(
                each.info.name,
                each.path,
                time_ms,
                line.command if line and time_ms is not None else None,
                standing.made_from if standing else (),
                each.stats_path is not None,
            )
        )
    troubles.warn_of(removed, "is left out: the build no longer has a rule for it")
    troubles.warn_of(old_stats, "has statistics from an earlier compile, so its counts are null")
    gone = [] if is_selection else sorted(times.by_path.keys() - keys)
    return BuildInputs(current, ninja is not None, gone, list(find_copies(built)))


def is_build(folder: str) -> bool:
    return bool(find_config(folder, os.path.join(folder, ARTIFACTS_DIR)) or log_of(folder))


def build_dir_of(log: str | None, artifacts_dir: str | None) -> str:
    """The build folder that the retired script's arguments imply."""
    if artifacts_dir:
        parent = os.path.dirname(os.path.normpath(artifacts_dir))
        is_usual = os.path.basename(os.path.normpath(artifacts_dir)) == ARTIFACTS_DIR
        if is_usual or not log:
            return parent if os.path.isdir(parent) else os.curdir
    return folder if log and os.path.isdir(folder := os.path.dirname(log)) else os.curdir


def _search(folder: StrPath, troubles: Troubles) -> list[str]:
    return find_files(folder, searched_suffixes(), troubles.fail)


def _nothing_found() -> str:
    return f"holds no {' or '.join(searched_suffixes())} files"


def _in_folder(folder: StrPath, relative: str) -> Input:
    path = relative if os.fspath(folder) == os.curdir else os.path.join(folder, relative)
    return Input(CompilationInfo(as_text(relative)), path)


def _standings(
    ninja: NinjaBuild, inputs: dict[str, Input], times: ModuleTimes, troubles: Troubles
) -> dict[str, Standing]:
    root = ninja.root
    manifests = find_manifests(root)
    if not manifests:
        return {}
    from collect_stats.collect.stale_builds import BuiltFile, standings

    files = [
        BuiltFile(key, each.stats_path and _relative(each.stats_path, root), times.by_path.get(key))
        for key, each in inputs.items()
        if os.path.exists(each.path)
    ]
    return standings(os.fspath(root), os.fspath(ninja.log), manifests, files, troubles)


def _listed(config: StrPath, artifacts_dir: StrPath, troubles: Troubles) -> list[Input]:
    try:
        listed = read_config(config, artifacts_dir, troubles.warn)
    except FileError as error:
        troubles.fail(error)
        return []
    if not listed:
        troubles.fail(FileError(as_text(config), "lists no modules"))
    inputs, without_stats = [], []
    for each in listed:
        has_stats = os.path.lexists(each.stats_path)
        inputs.append(Input(each.info, each.module_path, each.stats_path if has_stats else None))
        is_lacking = each.expects_stats and not has_stats and os.path.exists(each.module_path)
        if is_lacking and not has_recorded_statistics(each.module_path):
            without_stats.append(each.info.name)
    troubles.warn_of(without_stats, f"has no {SCHEDULING_STATS_FILENAME}, so its counts are null")
    return inputs


def _unlisted(
    root: StrPath, build_dir: StrPath, ninja: NinjaBuild | None, troubles: Troubles
) -> list[Input]:
    """Every file under `root`, and those that the build put beside its own folder."""
    found = _search(root, troubles)
    if ninja and root is build_dir:
        found += _logged_outside(build_dir, ninja)
    if not found:
        troubles.fail(FileError(as_text(root), f"{_nothing_found()}; build it first"))
    neighbours = Counter(os.path.dirname(relative) for relative in found)
    inputs, shared = [], set()
    for relative in found:
        each = _in_folder(root, relative)
        own = f"{without_suffix(each.path)}.{SCHEDULING_STATS_FILENAME}"
        common = os.path.join(os.path.dirname(each.path), SCHEDULING_STATS_FILENAME)
        stats = next(filter(os.path.lexists, (own, common)), None)
        if stats == common and neighbours[os.path.dirname(relative)] > 1:
            if not has_recorded_statistics(each.path):
                shared.add(as_text(common))
            stats = None
        inputs.append(replace(each, stats_path=stats))
    troubles.warn_of(sorted(shared), "is ignored: it could belong to any module in its folder")
    return inputs


def _logged_outside(build_dir: StrPath, ninja: NinjaBuild) -> list[str]:
    paths = [line.path for line in ninja.lines if not is_absolute(line.path)]
    if ninja.root is not build_dir:
        paths = [os.path.relpath(os.path.join(ninja.root, path), build_dir) for path in paths]
    outside = (path for path in paths if path.startswith("../"))
    return sorted(path for path in outside if os.path.isfile(os.path.join(build_dir, path)))


def _relative(path: str, folder: StrPath) -> str:
    # Most paths were made by joining onto `folder`, and `relpath` is slow.
    below = path.removeprefix(os.path.join(folder, ""))
    if below != path and os.pardir not in below and not os.path.isabs(below):
        return os.path.normpath(below)
    try:
        return os.path.relpath(path, folder)
    except ValueError:  # On another drive.
        return path
