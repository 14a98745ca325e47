"""What runs on a dask worker. Files come and go in the messages, so no file system is shared."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.compile.cache.store import files_in
from collect_stats.compile.cache.surroundings import surroundings
from collect_stats.compile.task import Outcome, Task, measure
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


class WrongCompiler(CollectStatsError):
    """This worker has no compiler like the client's."""


def _local(wanted: Compiler) -> Compiler:
    if named := os.environ.get(COMPILERS_VARIABLE):
        paths = named.split(os.pathsep)
    else:
        paths = [wanted.path, *filter(None, [find_tool(COMPILER)])]
    others = []
    for path in (path for path in dict.fromkeys(paths) if os.path.isfile(path)):
        known = _identified.get(path)
        if not known or not unchanged(known.stamps):
            known = _identified[path] = identify(path)
        if known.fingerprint == wanted.fingerprint:
            return known
        others.append(f"{path} ({known.version or 'unknown version'})")
    raise WrongCompiler(
        f"it has a different compiler, {' and '.join(others)}" if others else "it has no compiler"
    )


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
    """`parcels` are the inputs by the client's paths. Returns the files that the task left, too."""
    with scratch_folder() as folder:
        here = {path: Path(folder, str(index)) for index, path in enumerate(parcels)}
        for path, parcel in parcels.items():
            here[path].write_bytes(parcel.content)
            here[path].chmod(0o700 if parcel.executable else 0o600)
        sides = tuple(
            replace(
                side,
                compiler=_local(side.compiler),
                inputs={name: str(here[path]) for name, path in side.inputs.items()},
            )
            for side in task.sides
        )
        (scratch := Path(folder, "scratch")).mkdir()
        stop = _stops.setdefault(run_id, threading.Event())
        outcomes = measure(replace(task, sides=sides), scratch, stop)
        last = sides[-1]
        found = surroundings(last.programs, [last.compiler.executable, *last.inputs.values()])
        outcomes = [replace(outcome, worker_surroundings=found.digest) for outcome in outcomes]
        return outcomes, {str(f.relative_to(scratch)): f.read_bytes() for f in files_in(scratch)}
