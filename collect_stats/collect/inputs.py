"""Finds the files that a report is made from, with the name, statistics and time of each."""

import os
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from benchmark_defs.paths import SCHEDULING_STATS_FILENAME
from collect_stats.collect.stale_statistics import are_left_over
from collect_stats.collect.standing import Standing
from collect_stats.collect.troubles import Troubles
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import ARTIFACTS_DIR
from collect_stats.model.report import CompilationInfo
from collect_stats.read.artifacts import searched_suffixes, without_suffix
from collect_stats.read.find import find_files
from collect_stats.read.ninja.log import ModuleLine, find_log, find_manifests, read_module_lines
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
) -> BuildInputs:
    """The files of a ninja build. What is not given is looked for in `build_dir`."""
    for folder in filter(None, (build_dir, artifacts_dir)):
        if not os.path.isdir(folder):
            cause = "is not a folder" if os.path.exists(folder) else "no such folder"
            raise FileError(as_text(folder), cause)
    log, lines = _read_log(log, build_dir, troubles)
    artifacts = artifacts_dir or os.path.join(build_dir, ARTIFACTS_DIR)
    config = config or find_config(build_dir, artifacts)
    listed = _listed(config, artifacts, troubles) if config else []
    inputs = listed or _unlisted(artifacts_dir or build_dir, build_dir, lines or [], troubles)
    # Such files may have been moved since the build, and then only their CMake target is the same.
    is_selection = bool(listed or artifacts_dir)

    keys = [as_text(_relative(each.path, build_dir)) for each in inputs]
    times = ModuleTimes(lines or [], as_text(os.path.abspath(build_dir)), keys)
    standings: dict[str, Standing] = {}
    # A log from elsewhere says nothing about this folder's manifest.
    if log and lines is not None and _lies_in(log, build_dir):
        standings = _standings(
            build_dir, log, dict(zip(keys, inputs, strict=True)), times, troubles
        )
    current, removed, old_stats = [], [], []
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
    troubles.warn_of(removed, "is left out: the build no longer has a rule for it")
    troubles.warn_of(old_stats, "has statistics from an earlier compile, so its counts are null")
    gone = [] if is_selection else sorted(times.by_path.keys() - keys)
    return BuildInputs(current, lines is not None, gone)


def is_build(folder: str) -> bool:
    try:
        return bool(find_config(folder, os.path.join(folder, ARTIFACTS_DIR)) or find_log(folder))
    except FileError:
        return False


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


def _read_log(
    log: StrPath | None, build_dir: StrPath, troubles: Troubles
) -> tuple[StrPath | None, list[ModuleLine] | None]:
    try:
        log = log or find_log(build_dir)
        return log, read_module_lines(log, troubles.warn, searched_suffixes())
    except FileError as error:
        troubles.fail(error)
        return None, None


def _lies_in(log: StrPath, build_dir: StrPath) -> bool:
    folder = os.path.realpath(os.path.dirname(log))
    is_inside = os.path.join(folder, "").startswith(os.path.join(os.path.realpath(build_dir), ""))
    return is_inside and os.path.isfile(log)


def _standings(
    build_dir: StrPath,
    log: StrPath,
    inputs: dict[str, Input],
    times: ModuleTimes,
    troubles: Troubles,
) -> dict[str, Standing]:
    manifests = find_manifests(build_dir)
    if not manifests:
        return {}
    from collect_stats.collect.stale_builds import BuiltFile, standings

    files = [
        BuiltFile(
            key, each.stats_path and _relative(each.stats_path, build_dir), times.by_path.get(key)
        )
        for key, each in inputs.items()
        if os.path.exists(each.path)
    ]
    return standings(os.fspath(build_dir), os.fspath(log), manifests, files, troubles)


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
        if each.expects_stats and not has_stats and os.path.exists(each.module_path):
            without_stats.append(each.info.name)
    troubles.warn_of(without_stats, f"has no {SCHEDULING_STATS_FILENAME}, so its counts are null")
    return inputs


def _unlisted(
    root: StrPath, build_dir: StrPath, log: list[ModuleLine], troubles: Troubles
) -> list[Input]:
    """Every file under `root`, and those that the build put beside its own folder."""
    found = _search(root, troubles)
    if root is build_dir:
        outside = (line.path for line in log if line.path.startswith("../"))
        found += sorted(p for p in outside if os.path.isfile(os.path.join(build_dir, p)))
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
            shared.add(as_text(common))
            stats = None
        inputs.append(replace(each, stats_path=stats))
    troubles.warn_of(sorted(shared), "is ignored: it could belong to any module in its folder")
    return inputs


def _relative(path: str, folder: StrPath) -> str:
    # Most paths were made by joining onto `folder`, and `relpath` is slow.
    below = path.removeprefix(os.path.join(folder, ""))
    if below != path and os.pardir not in below and not os.path.isabs(below):
        return os.path.normpath(below)
    try:
        return os.path.relpath(path, folder)
    except ValueError:  # On another drive.
        return path
