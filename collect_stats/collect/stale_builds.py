"""Holds a build's modules against its manifest, since a failed build leaves the old ones."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from collect_stats import limits
from collect_stats.collect.file_times import status_of
from collect_stats.collect.rebuilds import Rebuilds
from collect_stats.collect.standing import Standing
from collect_stats.collect.troubles import Troubles
from collect_stats.errors import FileError
from collect_stats.files import naming
from collect_stats.model.log import MODULE_SUFFIX
from collect_stats.read.ninja.clock import MS, TICK_NS
from collect_stats.read.ninja.edge import Edge, canonical
from collect_stats.read.ninja.lines import LogLines
from collect_stats.read.ninja.log import ModuleLine
from collect_stats.read.ninja.manifest import Manifest, read_manifest
from collect_stats.read.text import open_text

_MODEL_SUFFIX = b".mlir"


class BuiltFile(NamedTuple):
    """Its paths start from the build folder."""

    path: str
    stats_path: str | None
    line: ModuleLine | None


def standings(
    build_dir: str,
    log: str,
    manifests: Sequence[str],
    files: Sequence[BuiltFile],
    troubles: Troubles,
) -> dict[str, Standing]:
    """By path. A multi-config build has several manifests, and any may vouch for a file."""
    found: dict[str, Standing] = {}
    for name in manifests:
        pending = [each for each in files if each.path not in found or found[each.path].outdated_by]
        if not pending:
            break
        try:
            manifest = read_manifest(build_dir, name)
            with naming(os.path.join(build_dir, name)):
                judged = _judge(build_dir, log, manifest, pending)
        except FileError as error:
            _report_unreadable(error, build_dir, files, troubles)
            return found
        for path, standing in judged.items():
            if path not in found or not standing.outdated_by:
                found[path] = standing
    for each in files:
        if each.line and each.path not in found:
            found[each.path] = Standing(is_removed=True)
    return found


def _judge(
    build_dir: str, log: str, manifest: Manifest, files: Sequence[BuiltFile]
) -> dict[str, Standing]:
    roots = {os.path.abspath(build_dir), os.path.realpath(build_dir)}

    def maker(path: str, logged: ModuleLine | None = None) -> Edge | None:
        spellings = [path, *(os.path.join(root, path) for root in roots)]
        if logged:
            spellings.append(logged.path)
        edges = (manifest.edge(canonical(os.fsencode(each))) for each in spellings)
        return next((edge for edge in edges if edge and not edge.is_phony), None)

    makers = {each: edge for each in files if (edge := maker(each.path, each.line))}
    unclaimed = [each for each in files if each.line and each not in makers]
    if unclaimed:
        makers |= _dyndep_makers(log, manifest, unclaimed)
    stats_makers = {
        each: edge for each in makers if each.stats_path and (edge := maker(each.stats_path))
    }
    if not makers:
        return {}
    rebuilds = Rebuilds(build_dir, log, manifest, [*makers.values(), *stats_makers.values()])
    found = {}
    for each, edge in makers.items():
        stats_maker = stats_makers.get(each, edge)
        found[each.path] = Standing(
            outdated_by=rebuilds.cause(edge),
            model_path=_model_path(edge, build_dir),
            imported_from=_imported_from(edge, manifest, build_dir),
            made_from=_modules_among_inputs(edge, build_dir),
            command=edge.command() if stats_maker is edge else b"",
            has_outdated_stats=rebuilds.cause(stats_maker) is not None,
        )
    return found


def _dyndep_makers(log: str, manifest: Manifest, files: list[BuiltFile]) -> dict[BuiltFile, Edge]:
    """A dyndep file can give an edge more outputs, which the log shows under the same command."""
    commands = {each.line.command for each in files if each.line}
    makers = {}
    with open_text(log, limits.LOG_BYTES) as chunks:
        for start, end, _, output, command in LogLines(chunks).every_line():
            edge = manifest.edge(output) if (start, end, command) in commands else None
            if edge and edge.value(b"dyndep"):
                makers[start, end, command] = edge
    return {f: makers[f.line.command] for f in files if f.line and f.line.command in makers}


def _modules_among_inputs(edge: Edge, build_dir: str) -> tuple[str, ...]:
    modules = (os.fsdecode(path) for path in edge.inputs if path.endswith(MODULE_SUFFIX.encode()))
    return tuple(os.path.realpath(os.path.join(build_dir, path)) for path in modules)


def _imported_from(edge: Edge, manifest: Manifest, build_dir: str) -> str | None:
    imports = (manifest.edge(path) for path in edge.inputs if path.endswith(_MODEL_SUFFIX))
    return next((_model_path(each, build_dir, b".onnx") for each in imports if each), None)


def _model_path(edge: Edge, build_dir: str, suffix: bytes = _MODEL_SUFFIX) -> str | None:
    models = {
        os.path.normpath(os.path.join(os.path.realpath(build_dir), os.fsdecode(path)))
        for path in edge.inputs
        if path.endswith(suffix)
    }
    return next(filter(os.path.isfile, models), None) if len(models) == 1 else None


def _report_unreadable(
    error: FileError, build_dir: str, files: Sequence[BuiltFile], troubles: Troubles
) -> None:
    """Where ninja works, it has failed on the same fault. A copy may just lack a part."""
    error = FileError(error.path, f"{error.cause}; so the modules may be out of date")
    if any(_was_written_here(os.path.join(build_dir, each.path), each.line) for each in files):
        troubles.fail(error)
    elif os.path.exists(error.path):
        troubles.warn(str(error))


def _was_written_here(module: str, line: ModuleLine | None) -> bool:
    status = status_of(module)
    if status is None or line is None or line.mtime_ns is None:
        return False
    span_ns = (line.duration_ms or 0) * MS + TICK_NS
    return status.st_ctime_ns == status.st_mtime_ns <= line.mtime_ns + span_ns
