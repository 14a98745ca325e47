"""Holds a ninja build's modules against its manifests. Ninja is not run: it may delete the log."""

import os
from collections.abc import Iterator, Mapping, Sequence, Set

import msgspec

from collect_stats import limits
from collect_stats.errors import FileError
from collect_stats.files import as_text, naming
from collect_stats.model.log import MODULE_SUFFIX, is_absolute
from collect_stats.ninja import copied_folders
from collect_stats.ninja.edge import Edge, canonical
from collect_stats.ninja.file_state import Audit, BuiltFile, FileState
from collect_stats.ninja.lines import LogLines
from collect_stats.ninja.manifest import Manifest, read_manifest
from collect_stats.ninja.rebuilds import Rebuilds
from collect_stats.read.cmake import is_configured_elsewhere
from collect_stats.read.find import status_of
from collect_stats.read.text import open_text

_MLIR_SUFFIXES, _IMPORTED_SUFFIXES = (b".mlir", b".mlirbc"), (b".onnx", b".pt2", b".tflite")
_UNKNOWN_MANIFEST = "ninja made it from a manifest that is not among its folder's *.ninja files"


class _ModuleEdges(msgspec.Struct, frozen=True):
    """The edges of one manifest that make modules, each with its module's path."""

    manifest: Manifest
    logged: Mapping[Edge, str]
    absent: Mapping[Edge, str]


class NinjaBuild:
    """Judges `files`, among which are those that only the log still has.

    With `is_base` the folder is the older side of a comparison, and so is a copy unless ninja wrote
    in it.
    """

    def __init__(
        self, root: str, log: str | None, files: Sequence[BuiltFile], *, is_base: bool = False
    ) -> None:
        self._root, self._log, self._files, self._is_base = root, log, files, is_base
        self._real_root = os.path.realpath(root)
        self._prefixes = {os.path.join(p, "") for p in (os.path.abspath(root), self._real_root)}
        self._present = {each.path for each in files if status_of(os.path.join(root, each.path))}
        self._was_written_here = copied_folders.was_written_here(root, files)

    def audit(self, names: Sequence[str], main: Manifest | None = None) -> Audit:
        """What the manifests of these names say. Any one of them may vouch for a file.

        `main` is the first of them, if the caller has read it.
        """
        manifests, errors, written_ns = self._read(names, main)
        states: dict[str, FileState] = {}
        module_edges = []
        for manifest in manifests:
            try:
                with naming(os.path.join(self._root, os.fsdecode(manifest.name))):
                    module_edges.append(self._judge(manifest, states))
            except FileError as error:
                errors.append(error)
        with naming(os.path.join(self._root, names[0])):
            missing = _tried_modules(module_edges)
        # A compile that fails deletes the module which it was to replace.
        missing.update(p for p, s in states.items() if s.outdated_by and p not in self._present)
        for file in self._files:
            if file.line and file.path not in states:
                states[file.path] = self._without_a_rule(file, errors, written_ns)
        return Audit(states, sorted(missing))

    def _read(
        self, names: Sequence[str], main: Manifest | None
    ) -> tuple[list[Manifest], list[FileError], int]:
        """The manifests that no other includes, those that are broken, and the newest mtime."""
        manifests, errors, included = list[Manifest](), {}, set[str]()
        for name in names:
            if name not in included:
                try:
                    manifest = main if main and not manifests else read_manifest(self._root, name)
                    manifests.append(manifest)
                    included.update(map(os.fsdecode, manifest.included))
                except FileError as error:
                    errors[name] = error
        files = (status_of(os.path.join(self._root, name)) for name in {*names, *included})
        return (
            [each for each in manifests if os.fsdecode(each.name) not in included],
            [error for name, error in errors.items() if name not in included],
            max((each.st_mtime_ns for each in files if each), default=0),
        )

    def _judge(self, manifest: Manifest, states: dict[str, FileState]) -> _ModuleEdges:
        """Adds to `states`, in which a file stays current once a manifest has said so."""
        makers = self._makers(manifest)
        pending = {f: edge for f, edge in makers.items() if not _is_current(states.get(f.path))}
        is_copy = self._is_plainly_a_copy(list(makers.values()))
        judged = dict(self._judged(manifest, pending, is_copy))
        may_be_copy = not (
            is_copy or self._was_written_here or all(map(_is_current, judged.values()))
        )
        if may_be_copy and copied_folders.original_lies_beside(self._root, self._files):
            judged = dict(self._judged(manifest, pending, is_copy=True))
        states |= {path: s for path, s in judged.items() if path not in states or _is_current(s)}
        logged = {edge: file.path for file, edge in makers.items() if file.line}
        return _ModuleEdges(manifest, logged, self._absent(manifest, is_copy))

    def _without_a_rule(
        self, file: BuiltFile, errors: list[FileError], written_ns: int
    ) -> FileState:
        """The state of a file that only the log has. `written_ns` is the newest manifest's."""
        assert file.line
        if errors:
            if self._was_written_here or os.path.exists(errors[0].path):
                return FileState(doubt=str(errors[0]))
            return FileState()  # A copy that lacks a part of the manifest.
        if self._was_written_here and (file.line.mtime_ns or 0) > written_ns:
            return FileState(doubt=_UNKNOWN_MANIFEST)
        return FileState(is_removed=True)

    def _is_plainly_a_copy(self, makers: list[Edge]) -> bool:
        return (
            is_configured_elsewhere(self._root)
            or copied_folders.outputs_lie_elsewhere(self._root, makers)
            or (self._is_base and not self._was_written_here)
        )

    def _maker(self, manifest: Manifest, path: str, *other_spellings: str) -> Edge | None:
        spellings = [path, *(prefix + path for prefix in self._prefixes), *other_spellings]
        edges = (manifest.edge(canonical(os.fsencode(each))) for each in spellings)
        return next((edge for edge in edges if edge and not edge.is_phony), None)

    def _makers(self, manifest: Manifest) -> dict[BuiltFile, Edge]:
        makers = {}
        for file in self._files:
            if edge := self._maker(manifest, file.path, *([file.line.path] if file.line else [])):
                makers[file] = edge
        unclaimed = [each for each in self._files if each.line and each not in makers]
        if unclaimed and self._log:
            makers |= _dyndep_makers(self._log, manifest, unclaimed)
        return makers

    def _absent(self, manifest: Manifest, is_copy: bool) -> dict[Edge, str]:
        """The edges whose module is not on disk. A copy has lost what lay outside its folder."""
        absent: dict[Edge, str] = {}
        for output in manifest.outputs_ending_in((MODULE_SUFFIX.encode(),)):
            path = os.fsdecode(output)
            is_lost = is_copy and (is_absolute(path) or path[:3] == "../")
            if is_lost or as_text(path) in self._present:
                continue
            edge = manifest.edge(output)
            if edge and not edge.is_phony and not os.path.lexists(os.path.join(self._root, path)):
                relative = os.path.relpath(path, self._root) if os.path.isabs(path) else path
                absent.setdefault(edge, as_text(relative))
        return absent

    def _judged(
        self, manifest: Manifest, makers: dict[BuiltFile, Edge], is_copy: bool
    ) -> Iterator[tuple[str, FileState]]:
        if not makers:
            return
        stats_makers = {
            file: edge
            for file in makers
            if file.stats_path and (edge := self._maker(manifest, file.stats_path))
        }
        rebuilds = Rebuilds(
            self._root,
            self._log,
            manifest,
            [*makers.values(), *stats_makers.values()],
            is_copy=is_copy,
            was_written_here=self._was_written_here,
        )
        for file, edge in makers.items():
            other = stats_makers.get(file, edge)
            imports = (manifest.edge(path) for path in edge.inputs if path.endswith(_MLIR_SUFFIXES))
            modules = (path for path in edge.inputs if path.endswith(MODULE_SUFFIX.encode()))
            state = FileState(
                outdated_by=rebuilds.cause(edge),
                saw_sources=rebuilds.saw_sources,
                model_path=self._only_input(edge, _MLIR_SUFFIXES),
                imported_from=next(
                    (self._only_input(e, _IMPORTED_SUFFIXES) for e in imports if e), None
                ),
                made_from=tuple(map(self._real_path, modules)),
                command=edge.command(),
                has_outdated_stats=None if other is edge else bool(rebuilds.cause(other)),
            )
            yield file.path, state

    def _real_path(self, path: bytes) -> str:
        return os.path.realpath(os.path.join(self._root, os.fsdecode(path)))

    def _only_input(self, edge: Edge, suffixes: tuple[bytes, ...]) -> str | None:
        models = {
            os.path.normpath(os.path.join(self._real_root, os.fsdecode(path)))
            for path in edge.inputs
            if path.endswith(suffixes)
        }
        return next(filter(os.path.isfile, models), None) if len(models) == 1 else None


def _is_current(state: FileState | None) -> bool:
    return state is not None and not state.outdated_by


def _dyndep_makers(log: str, manifest: Manifest, files: list[BuiltFile]) -> dict[BuiltFile, Edge]:
    """The edges to which a dyndep file added these outputs, told by their command in the log."""
    commands = {each.line.command for each in files if each.line}
    makers = {}
    with open_text(log, limits.LOG_BYTES) as chunks:
        for start, end, _, output, command in LogLines(chunks).every_line():
            edge = manifest.edge(output) if (start, end, command) in commands else None
            if edge and edge.value(b"dyndep"):
                makers[start, end, command] = edge
    return {f: makers[f.line.command] for f in files if f.line and f.line.command in makers}


def _tried_modules(manifests: list[_ModuleEdges]) -> set[str]:
    """The absent modules that are default targets, or in a target whose other modules were made.

    A command that fails leaves no trace in the log, and nothing notes which targets were asked for.
    """
    if not any(each.absent for each in manifests):
        return set()
    defaults = [each.manifest.built_by_default({*each.logged, *each.absent}) for each in manifests]
    made = [
        {path for edge, path in each.logged.items() if edge in default}
        for each, default in zip(manifests, defaults, strict=True)
    ]
    tried: set[str] = set()
    for each, default, own in zip(manifests, defaults, made, strict=True):
        # If another manifest explains all this and more, ninja was given that one.
        if not any(own < other for other in made):
            optional = {
                edge for edge, path in each.logged.items() if not any(path in m for m in made)
            }
            edges = default | _of_unfinished_targets(each, optional - each.absent.keys())
            tried.update(path for edge, path in each.absent.items() if edge in edges)
    return tried


def _of_unfinished_targets(modules: _ModuleEdges, made: Set[Edge]) -> set[Edge]:
    """The absent modules that each target with one of `made` also has."""
    if not made or not modules.absent:
        return set()
    manifest = modules.manifest
    lacking_with: dict[Edge, list[set[Edge]]] = {}
    for target in set(manifest.edges_that_mention(MODULE_SUFFIX.encode())):
        members = set(filter(None, map(manifest.edge, target.prerequisites())))
        lacking = members & modules.absent.keys()
        if lacking or target not in modules.absent:
            for member in members & made:
                lacking_with.setdefault(member, []).append(lacking)
    return set[Edge]().union(*(set.intersection(*each) for each in lacking_with.values()))
