"""Holds a module's keys against its parameter files: those given, or else those beside it."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text, naming
from collect_stats.model.outside import (
    CANNOT_LOAD,
    Parameter,
    ParameterFile,
    covered_bytes,
    load_failures,
)
from collect_stats.model.report import Entry, ModuleFacts, Report
from collect_stats.read.binary.window import open_window
from collect_stats.read.parameters import formats
from collect_stats.read.parameters.tensors import Tensor, require_length


def _scope_and_path(argument: str) -> tuple[str | None, str]:
    """Splits `scope=FILE`, as IREE's tools take it. A bare `FILE` is for any scope."""
    scope, equals, path = argument.partition("=")
    if not (equals and path) or "/" in scope or os.path.exists(argument):
        return None, argument
    return scope, os.path.expanduser(path)  # A shell leaves the ~ in `--parameters=a=~/b`.


class Archive(msgspec.Struct, eq=False):
    """A parameter file, or the shards of one, as far as it could be read."""

    path: str
    shards: list[str] = []
    file_bytes: dict[str, int] = {}
    tensors: list[Tensor] = []
    by_key: dict[str, Tensor] = {}
    refusals: dict[str, str] = {}  # IREE's, by key.
    errors: list[FileError] = []

    def add(self, tensor: Tensor, shard: str) -> None:
        self.tensors.append(tensor)
        if self.by_key.setdefault(tensor.key, tensor) is tensor and tensor.refusal:
            self.refusals[tensor.key] = f"{as_text(os.path.basename(shard))} {tensor.refusal}"


class ParameterChecker:
    """Gives each key its status. A file is read once, and reported once if it is damaged."""

    def __init__(self, arguments: Sequence[str], diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._archives: dict[str, Archive] = {}
        self._folders: dict[str, list[Archive]] = {}
        self._reported: set[tuple[str, bool]] = set()
        given = map(_scope_and_path, arguments)
        self._given = [(scope, self._archive(path)) for scope, path in given]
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
                name = scope or ""
                fitting = [each for named, each in self._given if named in (None, name)]
                # IREE takes a key from the first file of its scope. Which scope is ours to guess.
                sources[scope] = (
                    _best_first(fitting, own, [scope]) if keys.keys() - {scope} else fitting
                )
                if not fitting:
                    notes.append(f"{CANNOT_LOAD} the scope '{name}': no file is given for it")
            elif module_path and (beside := self._beside(module_path, own)):
                sources[scope] = beside
        parameters, files = _checked(entry.loaded_parameters, sources)
        kept = [each for each in module.warnings if not each.startswith(CANNOT_LOAD)]
        warnings = (*kept, *notes, *load_failures(parameters))
        module = replace(module, parameters=parameters, parameter_files=files, warnings=warnings)
        return replace(entry, module=module)

    def _beside(self, module_path: str, keys: Sequence[Parameter]) -> list[Archive]:
        """The files beside a module for one scope's keys, unless they hold under half of them."""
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
        return list(dict.fromkeys(map(self._archive, paths)))  # Shards give one archive.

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


def _checked(
    keys: Sequence[Parameter], sources: Mapping[str | None, Sequence[Archive]]
) -> tuple[tuple[Parameter, ...], tuple[ParameterFile, ...]]:
    """The keys with their statuses, then the unused ones; and the files. `sources` is by scope."""
    parameters = []
    loaded: dict[Tensor, int] = {}
    used: dict[Archive, None] = {}
    for key in keys:
        key = replace(key, status="unchecked", file=None, stored_bytes=None, reason=None)
        archives = sources.get(key.scope, ())
        if holder := next((each for each in archives if key.key in each.by_key), None):
            tensor = holder.by_key[key.key]
            used[holder] = None
            loaded[tensor] = max(loaded.get(tensor, 0), min(key.bytes, tensor.stored_bytes))
            status = "found" if tensor.length >= (key.needed_bytes or key.bytes) else "too small"
            key = replace(key, status=status, file=as_text(tensor.file), stored_bytes=tensor.length)
            if reason := holder.refusals.get(key.key):
                key = replace(key, status="unloadable", reason=reason)
        elif key.scope in sources and not any(each.errors for each in archives):
            used |= dict.fromkeys(archives)  # What they hold in its place may tell why.
            key = replace(key, status="missing")
        parameters.append(key)

    tensors = dict.fromkeys(tensor for archive in used for tensor in archive.tensors)
    parameters += [
        Parameter(each.key, each.stored_bytes, "unused", None, as_text(each.file), each.length)
        for each in tensors
        if each not in loaded
    ]
    stored, read = defaultdict(list), defaultdict(list)
    for tensor in tensors:
        stored[tensor.file].append((tensor.offset, tensor.stored_bytes))
        read[tensor.file].append((tensor.offset, loaded.get(tensor, 0)))
    sizes = {path: size for archive in used for path, size in archive.file_bytes.items()}
    files = (
        ParameterFile(as_text(path), size, covered_bytes(stored[path]) - covered_bytes(read[path]))
        for path, size in sizes.items()
    )
    return tuple(parameters), tuple(files)


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _best_first(
    archives: Sequence[Archive], keys: Sequence[Parameter], names: Sequence[str | None]
) -> list[Archive]:
    """Sorts by fit. A telling name comes first even if it lacks keys, lest another hide that."""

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
    """Refuses a tensor past its file's end. Another file that it lies in joins `file_bytes`."""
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
    return replace(report, compilation_statistics=entries, problems=problems)


def with_files_moved(entry: Entry, old: StrPath, new: StrPath | None) -> Entry:
    """The entry with its parameter files in `new`. Without that, each is named for its module."""
    module = entry.module
    if not (module and module.parameter_files):
        return entry

    def moved(path: str) -> str:
        name = path.removeprefix(f"{as_text(old)}/")
        if name == path:
            return path
        return f"{as_text(new)}/{name}" if new else f"{name} of {entry.name}"

    return replace(entry, module=with_parameter_paths(module, moved))


def with_parameter_paths(module: ModuleFacts, spell: Callable[[str], str]) -> ModuleFacts:
    """The facts with each path of a parameter file as `spell` gives it."""
    spell = functools.cache(spell)
    files = tuple(replace(each, path=spell(each.path)) for each in module.parameter_files)
    keys = (replace(each, file=each.file and spell(each.file)) for each in module.parameters or ())
    return replace(module, parameters=module.parameters and tuple(keys), parameter_files=files)
