"""What runs on a dask worker. Files come and go in the messages, so no file system is shared."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.compile.cache.store import Cache, files_in
from collect_stats.compile.cache.surroundings import surroundings
from collect_stats.compile.invocation import Invocation
from collect_stats.compile.task import Task, measure
from collect_stats.compile.watching import Outcome
from collect_stats.digests import unchanged
from collect_stats.errors import CollectStatsError
from collect_stats.process.scratch import scratch_folder
from collect_stats.toolchain.compiler import COMPILER, Compiler, find_tool, identify

COMPILERS_VARIABLE = "COLLECT_STATS_COMPILERS"

_stops: dict[str, threading.Event] = {}
_identified: dict[str, Compiler] = {}


class Parcel(NamedTuple):
    content: bytes
    executable: bool


def _local(wanted: Compiler) -> Compiler:
    if named := os.environ.get(COMPILERS_VARIABLE):
        paths = named.split(os.pathsep)
    else:
        paths = [wanted.path, *filter(None, [find_tool(COMPILER)])]
    if wanted.release and (cached := Cache(None).releases.native_compiler(wanted.release)):
        paths.append(cached)
    others = []
    for path in (path for path in dict.fromkeys(paths) if os.path.isfile(path)):
        known = _identified.get(path)
        if not known or not unchanged(known.stamps):
            known = _identified[path] = identify(path)
        if known.fingerprint == wanted.fingerprint:
            return known
        others.append(f"{path} ({known.version or 'unknown version'})")
    cause = (
        f"it has a different compiler, {' and '.join(others)}" if others else "it has no compiler"
    )
    if wanted.release and not cached:
        cause += f"; to install this one, compile anything there with --compiler {wanted.release}"
    raise CollectStatsError(cause)


def objection(compilers: Sequence[Compiler]) -> str | None:
    """Why this worker cannot stand in for the client, if it cannot."""
    try:
        for compiler in compilers:
            _local(compiler)
    except CollectStatsError as error:
        return str(error)
    return None


def stop_run(run_id: str) -> None:
    _stops.setdefault(run_id, threading.Event()).set()


def run_task(
    run_id: str, task: Task, parcels: dict[str, Parcel]
) -> tuple[list[Outcome], dict[str, bytes]]:
    """Measures a task, given its inputs by the client's paths, and gives the files it left too."""
    with scratch_folder() as folder:
        here = {path: Path(folder, str(index)) for index, path in enumerate(parcels)}
        for path, parcel in parcels.items():
            here[path].write_bytes(parcel.content)
            here[path].chmod(0o700 if parcel.executable else 0o600)

        def local(sent: Invocation) -> Invocation:
            inputs = {name: str(here[path]) for name, path in sent.inputs.items()}
            return replace(sent, compiler=_local(sent.compiler), inputs=inputs)

        task = replace(task, compiles=tuple((local(each), watch) for each, watch in task.compiles))
        (scratch := Path(folder, "scratch")).mkdir()
        measured = measure(task, scratch, _stops.setdefault(run_id, threading.Event()))
        outcomes = []
        for (each, _), outcome in zip(task.compiles, measured, strict=True):
            found = surroundings(each.programs, [each.compiler.executable, *each.inputs.values()])
            outcomes.append(replace(outcome, worker_surroundings=found.digest))
        return outcomes, {str(f.relative_to(scratch)): f.read_bytes() for f in files_in(scratch)}
