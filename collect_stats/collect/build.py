"""A build folder, opened once: its current files, each with what the build tells of it."""

import os
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from collect_stats.collect.build_systems import BuildFolder, BuildSystems, ninja_build_in
from collect_stats.collect.copies import Duplicate, find_duplicates
from collect_stats.collect.inputs import Input, Listing, in_config, in_folder
from collect_stats.collect.recorded import has_failed_since
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import ARTIFACTS_DIR, is_absolute
from collect_stats.ninja.file_state import FileState, are_stats_left_over
from collect_stats.ninja.folders import log_of, missing_log
from collect_stats.read.cmake import installed_files
from collect_stats.read.find import relative_path
from collect_stats.read.settings.config import find_config
from collect_stats.record.record_file import UNFINISHED_SUFFIX

_NOT_BUILT = "is missing: its compile or a step before it failed, or has not run; build again"
_TO_BE_SURE = (
    "build it again under `collect-stats record`, or copy it elsewhere to have it judged as it is"
)


class Build(msgspec.Struct, frozen=True):
    inputs: list[Input]
    has_log: bool
    gone: list[str]  # In the log, but no longer on disk.
    duplicates: list[Duplicate]  # The certain ones are not among `inputs`.
    unverified: list[str]  # The paths of the inputs that nothing held against their sources.

    @classmethod
    def open(
        cls,
        build_dir: StrPath,
        diagnostics: Diagnostics,
        *,
        config: StrPath | None = None,
        log: StrPath | None = None,
        artifacts_dir: StrPath | None = None,
        needs_log: bool = True,
        is_base: bool = False,
    ) -> "Build":
        """Finds the build's files. One that is missing or out of date is a problem.

        What is not given is looked for in `build_dir`. With `needs_log`, a manifest needs its log.
        `is_base` marks the older side of a comparison.
        """
        for folder in filter(None, (build_dir, artifacts_dir)):
            if not os.path.isdir(folder):
                cause = "is not a folder" if os.path.exists(folder) else "no such folder"
                raise FileError(as_text(folder), cause)
        ninja = None
        with diagnostics.catching():
            ninja = ninja_build_in(build_dir, log, diagnostics.warn)
        artifacts = artifacts_dir or os.path.join(build_dir, ARTIFACTS_DIR)
        config = config or find_config(build_dir, artifacts)
        searched = artifacts_dir or build_dir
        if listed := in_config(config, artifacts, diagnostics) if config else []:
            listing = Listing(listed)
        else:
            outside = _logged_outside(build_dir, ninja) if ninja and searched is build_dir else []
            listing = in_folder(searched, outside, diagnostics)
        if ninja and ninja.log is None and needs_log:
            diagnostics.fail(missing_log(build_dir))

        systems = BuildSystems(listing.inputs, diagnostics.warn, is_base=is_base)
        if ninja:
            systems.ask(ninja, is_given=True)
        is_selection = bool(listed or artifacts_dir)
        own_missing = [] if is_selection else list(systems.missing)
        systems.ask_in([build_dir, *listing.inner_builds])
        systems.ask_above()
        if not listed:
            _fail_missing(searched, systems.missing, own_missing, listing.failed, diagnostics)

        inputs = [systems.as_built(each, by_target=is_selection) for each in listing.inputs]
        inputs, unverified = _current(inputs, diagnostics, is_base=is_base)
        duplicates = find_duplicates(inputs, installed_files(build_dir))
        certain = {each.file.path for each in duplicates if each.is_certain}
        kept = [each for each in inputs if each.path not in certain]
        gone = [] if is_selection else systems.gone
        return cls(kept, systems.has_log, gone, duplicates, unverified)


def is_build(folder: str) -> bool:
    return bool(find_config(folder, os.path.join(folder, ARTIFACTS_DIR)) or log_of(folder))


def is_current(file: Input, diagnostics: Diagnostics) -> bool:
    """Holds a file that was named by its own path against the build that made it, if any."""
    systems = BuildSystems([file], lambda _: None)
    systems.ask_above()
    state = systems.states.get(file.path, FileState())
    if state.is_removed:
        state = FileState(doubt="the build no longer has a rule for it")
    return not os.path.exists(file.path) or _accepts(file, _with_record(state, file), diagnostics)


def _logged_outside(build_dir: StrPath, ninja: BuildFolder) -> list[str]:
    """The modules that the build put beside its folder."""
    paths = [line.path for line in ninja.lines if not is_absolute(line.path)]
    if ninja.root is not build_dir:
        paths = [os.path.relpath(os.path.join(ninja.root, path), build_dir) for path in paths]
    outside = (path for path in paths if path.startswith("../"))
    return sorted(path for path in outside if os.path.isfile(os.path.join(build_dir, path)))


def _fail_missing(
    folder: StrPath,
    missing: Sequence[str],
    own: Sequence[str],
    failed: Sequence[str],
    diagnostics: Diagnostics,
) -> None:
    """Reports the absent modules that belong in `folder`, or are its `own` build's."""
    for path in dict.fromkeys(missing):
        name = relative_path(path, folder)
        if path in own or not name.startswith(os.pardir):
            diagnostics.fail(FileError(as_text(path), _NOT_BUILT), as_text(name))
    for path in failed:
        if os.path.normpath(path) not in missing:
            mark = as_text(path) + UNFINISHED_SUFFIX
            cause = f"{_NOT_BUILT}, or delete {mark} if it is gone for good"
            diagnostics.fail(FileError(as_text(path), cause), as_text(relative_path(path, folder)))


def _current(
    inputs: list[Input], diagnostics: Diagnostics, *, is_base: bool
) -> tuple[list[Input], list[str]]:
    """The files that are up to date, and the paths of those not held against their sources."""
    current, removed, old_stats, unverified = [], [], [], []
    for each in inputs:
        state = each.rule or FileState()
        if state.is_removed:
            removed.append(each.info.name)
            continue
        if not is_base:
            state = _with_record(state, each)
        if not _accepts(each, state, diagnostics):
            continue
        stats = each.stats_path if each.recorded_stats is None else None
        if stats and are_stats_left_over(stats, each.path, each.line, each.rule):
            old_stats.append(each.info.name)
            each = replace(each, stats_path=None)
        current.append(each)
        if not state.saw_sources:
            unverified.append(each.path)
    diagnostics.warn_of(removed, "is left out: the build no longer has a rule for it")
    diagnostics.warn_of(old_stats, "has statistics from an earlier compile, so its counts are null")
    return current, unverified


def _with_record(state: FileState, file: Input) -> FileState:
    """Adds the verdict of the file's record, which knows inputs by content, to that of its rule."""
    if has_failed_since(file.path):
        return replace(state, outdated_by="its last compile failed")
    record = file.record
    if record is None or not record.is_in_place or state.outdated_by:
        return state
    doubt = None if state.saw_sources else record.doubt
    return replace(state, outdated_by=record.outdated_by, doubt=doubt, saw_sources=True)


def _accepts(file: Input, state: FileState, diagnostics: Diagnostics) -> bool:
    """Whether to read the file. One that is absent is reported by its reader."""
    if not (state.outdated_by or state.doubt) or not os.path.lexists(file.path):
        return True
    if state.outdated_by:
        cause = f"is out of date: {state.outdated_by}; build again"
    else:
        cause = f"may be out of date: {state.doubt}; {_TO_BE_SURE}"
    diagnostics.fail(FileError(as_text(file.path), cause), file.info.name)
    return False
