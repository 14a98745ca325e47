"""Finds the parameter files of a module: those that the user gave, or else those beside it."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.collect.parameter_status import Archive, checked
from collect_stats.collect.shipping import recounted
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text, naming
from collect_stats.model.outside import CANNOT_LOAD, Parameter, load_failures
from collect_stats.model.report import Entry, Report
from collect_stats.read.binary.window import open_window
from collect_stats.read.parameters import formats
from collect_stats.read.parameters.tensors import Tensor, require_length


class Given(NamedTuple):
    scope: str | None  # None for any.
    path: str


def parse_given(argument: str) -> Given:
    """`FILE`, or `scope=FILE` as IREE's tools take it."""
    scope, equals, path = argument.partition("=")
    if not (equals and path) or "/" in scope or os.path.exists(argument):
        return Given(None, argument)
    return Given(scope, os.path.expanduser(path))  # A shell leaves the ~ in `--parameters=a=~/b`.


class ParameterChecker:
    """Reads each file once, however many modules ask, and reports each damaged one once."""

    def __init__(self, arguments: Sequence[str], diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._archives: dict[str, Archive] = {}
        self._folders: dict[str, list[Archive]] = {}
        self._reported: set[tuple[str, bool]] = set()
        self._given = [(scope, self._archive(path)) for scope, path in map(parse_given, arguments)]
        self._report([archive for _, archive in self._given], as_problem=True)

    def with_statuses(self, entry: Entry, module_path: str | None) -> Entry:
        module = entry.module
        if module is None or module.parameters is None:
            if self._given:
                self._diagnostics.warn(f"{entry.name}: its keys are not known, so none is checked")
            return entry
        if not module.parameters:
            return entry
        keys: dict[str | None, list[Parameter]] = {}
        for each in entry.loaded_parameters:
            keys.setdefault(each.scope, []).append(each)
        sources, notes = {}, []
        for scope, own in keys.items():
            if self._given:
                fitting = [each for named, each in self._given if named in (None, scope or "")]
                # IREE takes a key from the first file of its scope. Which scope is ours to guess.
                sources[scope] = (
                    _best_first(fitting, own, [scope]) if keys.keys() - {scope} else fitting
                )
                if not fitting:
                    notes.append(
                        f"{CANNOT_LOAD} the scope '{scope or ''}': no file is given for it"
                    )
            elif module_path and (beside := self._beside(module_path, own)):
                sources[scope] = beside
        parameters, files = checked(entry.loaded_parameters, sources)
        kept = [each for each in module.warnings if not each.startswith(CANNOT_LOAD)]
        warnings = (*kept, *notes, *load_failures(parameters))
        module = replace(module, parameters=parameters, parameter_files=files, warnings=warnings)
        return replace(entry, module=module)

    def _beside(self, module_path: str, keys: Sequence[Parameter]) -> list[Archive]:
        """For the keys of one scope. Files that hold under half of them are another model's."""
        folder = os.path.dirname(module_path)
        if folder not in self._folders:
            self._folders[folder] = self._archives_in(folder)
        candidates = self._folders[folder]
        chosen, lacking = [], {each.key for each in keys}
        for archive in _best_first(candidates, keys, [keys[0].scope, _stem(module_path)]):
            if held := lacking & archive.by_key.keys():
                chosen.append(archive)
                lacking -= held
        if chosen and 2 * len(lacking) > len(keys):
            self._diagnostics.warn(
                f"{as_text(chosen[0].path)}: holds under half of the keys of "
                f"{as_text(os.path.basename(module_path))}, so it is taken for another model's; "
                "if it is not, give it with --parameters"
            )
            chosen = []
        self._report(chosen, as_problem=True)
        damaged = [each for each in candidates if each.errors and each not in chosen]
        self._report(damaged, as_problem=bool(lacking))
        return chosen + damaged if lacking else chosen

    def _archives_in(self, folder: str) -> list[Archive]:
        try:
            paths = formats.files_in(folder)
        except FileError as error:
            self._diagnostics.warn(f"{error}, so no parameter file is looked for there")
            return []
        archives, seen = [], set[str]()
        for path in paths:
            if path not in seen:
                archives.append(self._archive(path))
                seen.update(archives[-1].shards)
        return archives

    def _archive(self, path: str) -> Archive:
        if (key := os.path.normpath(path)) not in self._archives:
            archive = _read_archive(path)
            self._archives |= {os.path.normpath(each): archive for each in archive.shards}
            self._archives[key] = archive
        return self._archives[key]

    def _report(self, archives: Sequence[Archive], *, as_problem: bool) -> None:
        for error in (error for archive in archives for error in archive.errors):
            if not {(error.path, True), (error.path, as_problem)} & self._reported:
                self._reported.add((error.path, as_problem))
                if as_problem:
                    self._diagnostics.fail(error)
                else:
                    self._diagnostics.warn(str(error))


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _best_first(
    archives: Sequence[Archive], keys: Sequence[Parameter], names: Sequence[str | None]
) -> list[Archive]:
    """One of a telling name comes first even if it lacks keys, lest another file hide that."""

    def merit(archive: Archive) -> tuple[bool, int, int, int, int]:
        spare = [
            archive.by_key[each.key].length - (each.needed_bytes or each.bytes)
            for each in keys
            if each.key in archive.by_key
        ]
        is_named = _stem(archive.path) in names
        refused = sum(each.key in archive.refusals for each in keys)
        return is_named, len(spare), -refused, sum(size >= 0 for size in spare), spare.count(0)

    return sorted(archives, key=merit, reverse=True)


def _read_archive(path: str) -> Archive:
    archive = Archive(path)
    try:
        archive.shards = formats.shards_of(path)
    except FileError as error:
        archive.errors.append(error)
    for shard in archive.shards:
        try:
            header = formats.read_header(shard)
        except FileError as error:
            archive.errors.append(error)
            continue
        archive.file_bytes[shard] = header.file_bytes
        for tensor in header.tensors:
            try:
                _require_data(tensor, archive.file_bytes)
                archive.add(tensor, shard)
            except FileError as error:
                archive.errors.append(error)
    return archive


def _require_data(tensor: Tensor, file_bytes: dict[str, int]) -> None:
    """An IRPA entry may point into another file, which is then added to `file_bytes`."""
    if tensor.file not in file_bytes:
        with open_window(tensor.file) as data:
            file_bytes[tensor.file] = len(data)
    if (end := tensor.offset + tensor.stored_bytes) > file_bytes[tensor.file]:
        with naming(tensor.file):
            require_length(file_bytes[tensor.file], end)


def rechecked(report: Report, arguments: Sequence[str], diagnostics: Diagnostics) -> Report:
    """A saved report, with its keys held against these files in place of those it was made with."""
    checker = ParameterChecker(arguments, diagnostics)
    entries = tuple(checker.with_statuses(each, None) for each in report.compilation_statistics)
    for entry in entries:
        for warning in entry.module.warnings if entry.module else ():
            if warning.startswith(CANNOT_LOAD):
                diagnostics.warn(f"{entry.name}: {warning}")
    problems = (*report.problems, *diagnostics.problems)
    return recounted(replace(report, compilation_statistics=entries, problems=problems))


def with_files_moved(entry: Entry, old: StrPath, new: StrPath | None) -> Entry:
    """Where nothing is kept, a file goes by its name and its module's, and so stays distinct."""
    module = entry.module
    if not (module and module.parameter_files):
        return entry

    def moved(path: str) -> str:
        name = path.removeprefix(f"{as_text(old)}/")
        if name == path:
            return path
        return f"{as_text(new)}/{name}" if new else f"{name} of {entry.name}"

    paths = {each.path: moved(each.path) for each in module.parameter_files}
    files = tuple(replace(each, path=paths[each.path]) for each in module.parameter_files)
    keys = tuple(replace(p, file=paths[p.file]) if p.file else p for p in module.parameters or ())
    return replace(entry, module=replace(module, parameters=keys, parameter_files=files))
