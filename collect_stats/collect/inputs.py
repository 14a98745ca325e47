"""Finds the files that a report is made from, with the name, statistics and time of each."""

import os
from collections import Counter
from collections.abc import Sequence, Set

import msgspec
from msgspec.structs import replace

from benchmark_defs.paths import SCHEDULING_STATS_FILENAME
from collect_stats.collect.audit import FileState
from collect_stats.collect.builds import BuildFolder, ninja_build_in
from collect_stats.collect.copies import Built, Copy, find_copies
from collect_stats.collect.provenance import Provenance, relative_path
from collect_stats.collect.recorded import Records, has_failed_since, has_recorded_statistics
from collect_stats.collect.stale_statistics import are_left_over
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import ARTIFACTS_DIR, is_absolute
from collect_stats.model.report import CompilationInfo
from collect_stats.ninja.folders import LOG_NAMES, log_of, missing_log
from collect_stats.read.artifacts import searched_suffixes, without_suffix
from collect_stats.read.cmake import installed_files
from collect_stats.read.find import find_files
from collect_stats.read.settings.config import find_config, read_config
from collect_stats.record.record_file import UNFINISHED_SUFFIX

_NOT_BUILT = "is missing: its compile or a step before it failed, or has not run; build again"
_TO_BE_SURE = (
    "build it again under `collect-stats record`, or copy it elsewhere to have it judged as it is"
)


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
    copies: list[Copy]  # The certain ones are not among `inputs`.
    unverified: list[str]  # The paths of the inputs that nothing held against their sources.


def in_paths(paths: Sequence[StrPath], diagnostics: Diagnostics) -> list[Input]:
    """The files that `paths` name or hold, each once and under a name of its own."""
    inputs: dict[str, Input] = {}
    for path in paths:
        if os.path.isdir(path):
            found = [_in_folder(path, relative) for relative in _search(path, diagnostics)]
            if not found:
                diagnostics.fail(FileError(as_text(path), _nothing_found()))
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
    diagnostics: Diagnostics,
    *,
    config: StrPath | None,
    log: StrPath | None,
    artifacts_dir: StrPath | None,
    needs_log: bool = True,
    is_base: bool = False,
) -> BuildInputs:
    """The current files of a build. What is not given is looked for in `build_dir`."""
    for folder in filter(None, (build_dir, artifacts_dir)):
        if not os.path.isdir(folder):
            cause = "is not a folder" if os.path.exists(folder) else "no such folder"
            raise FileError(as_text(folder), cause)
    try:
        ninja = ninja_build_in(build_dir, log, diagnostics.warn)
    except FileError as error:
        diagnostics.fail(error)
        ninja = None
    artifacts = artifacts_dir or os.path.join(build_dir, ARTIFACTS_DIR)
    config = config or find_config(build_dir, artifacts)
    searched = artifacts_dir or build_dir
    listed = _listed(config, artifacts, diagnostics) if config else []
    inputs, inner_builds, failed = (
        (listed, [], []) if listed else _unlisted(searched, build_dir, ninja, diagnostics)
    )
    if ninja and ninja.log is None and needs_log:
        diagnostics.fail(missing_log(build_dir))

    provenance = Provenance({e.path: e.stats_path for e in inputs}, diagnostics, is_base=is_base)
    if ninja:
        provenance.ask(ninja, is_given=True)
    # Such files may have been moved since the build, and then only their CMake target is the same.
    is_selection = bool(listed or artifacts_dir)
    given_lacks = [] if is_selection else list(provenance.missing)
    provenance.ask_in([build_dir, *inner_builds])
    provenance.ask_above()
    for path in [] if listed else dict.fromkeys(provenance.missing):
        name = relative_path(path, searched)
        if path in given_lacks or not name.startswith(os.pardir):
            diagnostics.fail(FileError(as_text(path), _NOT_BUILT), as_text(name))
    for path in failed:
        if os.path.normpath(path) not in provenance.missing:
            cause = (
                f"{_NOT_BUILT}, or delete {as_text(path)}{UNFINISHED_SUFFIX} if it is gone for good"
            )
            diagnostics.fail(
                FileError(as_text(path), cause), as_text(relative_path(path, searched))
            )
    if is_selection:
        for each in inputs:
            target = "/".join([ARTIFACTS_DIR, *as_text(each.path).split("/")[-2:]])
            if line := provenance.lines_by_target.get(target):
                provenance.lines.setdefault(each.path, line)
    built = _as_built(inputs, provenance, diagnostics, installed_files(build_dir), is_base=is_base)
    return replace(built, gone=[] if is_selection else provenance.gone)


def is_current(path: str, diagnostics: Diagnostics) -> bool:
    """Holds a file that was named by its own path against the build that made it, if any."""
    provenance = Provenance({path: None}, Diagnostics(lambda _: None))
    provenance.ask_above()
    state = provenance.states.get(path, FileState())
    if state.is_removed:
        state = FileState(doubt="the build no longer has a rule for it")
    file = Input(CompilationInfo(as_text(path)), path)
    return not os.path.exists(path) or _accepts(file, _with_record(state, path), diagnostics)


def _accepts(file: Input, state: FileState, diagnostics: Diagnostics) -> bool:
    if state.outdated_by:
        cause = f"is out of date: {state.outdated_by}; build again"
    elif state.doubt:
        cause = f"may be out of date: {state.doubt}; {_TO_BE_SURE}"
    else:
        return True
    diagnostics.fail(FileError(as_text(file.path), cause), file.info.name)
    return False


def _with_record(state: FileState, module: str) -> FileState:
    """A record knows the inputs' content. A build's rules know inputs that a record does not."""
    if has_failed_since(module):
        return state._replace(outdated_by="its last compile failed")
    recorded = Records(Diagnostics(lambda _: None)).of(module)
    if recorded is None or not recorded.is_in_place or state.outdated_by:
        return state
    doubt = None if state.saw_sources else recorded.doubt
    return state._replace(outdated_by=recorded.outdated_by, doubt=doubt, saw_sources=True)


def _as_built(
    inputs: list[Input],
    provenance: Provenance,
    diagnostics: Diagnostics,
    installed: Set[str],
    *,
    is_base: bool,
) -> BuildInputs:
    """Gives each its time, and leaves out what is out of date or a copy."""
    current, built, removed, old_stats, unverified = [], [], [], [], []
    for each in inputs:
        line, rule = provenance.lines.get(each.path), provenance.states.get(each.path)
        state = rule or FileState()
        if state.is_removed:
            removed.append(each.info.name)
            continue
        if not is_base:
            state = _with_record(state, each.path)
        if os.path.lexists(each.path) and not _accepts(each, state, diagnostics):
            continue
        if each.stats_path and are_left_over(each.stats_path, each.path, line, rule):
            old_stats.append(each.info.name)
            each = replace(each, stats_path=None)
        time_ms = line.duration_ms if line else None
        source = state.imported_from or state.model_path
        current.append(
            replace(each, time_ms=time_ms, model_path=state.model_path, source_path=source)
        )
        if not state.saw_sources:
            unverified.append(each.path)
        built.append(
            Built(
                each.info.name,
                each.path,
                time_ms,
                line.command if line and time_ms is not None else None,
                state.made_from,
                each.stats_path is not None,
                has_rule=rule is not None,
            )
        )
    diagnostics.warn_of(removed, "is left out: the build no longer has a rule for it")
    diagnostics.warn_of(old_stats, "has statistics from an earlier compile, so its counts are null")
    copies = find_copies(built, installed)
    certain = {copy.file.path for copy in copies if copy.is_certain}
    kept = [each for each in current if each.path not in certain]
    return BuildInputs(kept, provenance.has_log, [], copies, unverified)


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


def _search(folder: StrPath, diagnostics: Diagnostics) -> list[str]:
    return find_files(folder, searched_suffixes(), diagnostics.fail)


def _nothing_found() -> str:
    return f"holds no {' or '.join(searched_suffixes())} files"


def _in_folder(folder: StrPath, relative: str) -> Input:
    path = relative if os.fspath(folder) == os.curdir else os.path.join(folder, relative)
    return Input(CompilationInfo(as_text(relative)), path)


def _listed(config: StrPath, artifacts_dir: StrPath, diagnostics: Diagnostics) -> list[Input]:
    try:
        listed = read_config(config, artifacts_dir, diagnostics.warn)
    except FileError as error:
        diagnostics.fail(error)
        return []
    if not listed:
        diagnostics.fail(FileError(as_text(config), "lists no modules"))
    inputs, without_stats = [], []
    for each in listed:
        has_stats = os.path.lexists(each.stats_path)
        inputs.append(Input(each.info, each.module_path, each.stats_path if has_stats else None))
        is_lacking = each.expects_stats and not has_stats and os.path.exists(each.module_path)
        if is_lacking and not has_recorded_statistics(each.module_path):
            without_stats.append(each.info.name)
    diagnostics.warn_of(
        without_stats, f"has no {SCHEDULING_STATS_FILENAME}, so its counts are null"
    )
    return inputs


def _unlisted(
    root: StrPath, build_dir: StrPath, ninja: BuildFolder | None, diagnostics: Diagnostics
) -> tuple[list[Input], list[str], list[str]]:
    """Every file under `root` or put beside it by its build, the folders there that have a ninja
    log, and the modules that are absent after a compile that `record` saw fail."""
    seen = find_files(
        root, (*searched_suffixes(), LOG_NAMES[0], UNFINISHED_SUFFIX), diagnostics.fail
    )
    found = [each for each in seen if each.endswith(searched_suffixes())]
    logs = [_in_folder(root, each).path for each in seen if each.endswith(LOG_NAMES[0])]
    if ninja and root is build_dir:
        found += _logged_outside(build_dir, ninja)
    if not found:
        diagnostics.fail(FileError(as_text(root), f"{_nothing_found()}; build it first"))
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
    diagnostics.warn_of(sorted(shared), "is ignored: it could belong to any module in its folder")
    begun = (
        each.removesuffix(UNFINISHED_SUFFIX) for each in seen if each.endswith(UNFINISHED_SUFFIX)
    )
    failed = [_in_folder(root, each).path for each in begun if each not in found]
    return inputs, [os.path.dirname(log) or os.curdir for log in logs], failed


def _logged_outside(build_dir: StrPath, ninja: BuildFolder) -> list[str]:
    paths = [line.path for line in ninja.lines if not is_absolute(line.path)]
    if ninja.root is not build_dir:
        paths = [os.path.relpath(os.path.join(ninja.root, path), build_dir) for path in paths]
    outside = (path for path in paths if path.startswith("../"))
    return sorted(path for path in outside if os.path.isfile(os.path.join(build_dir, path)))
