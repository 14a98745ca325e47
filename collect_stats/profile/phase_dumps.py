"""What the dumps of a compile's phases tell: source lines, dispatches and constants."""

import re
from pathlib import Path
from typing import NamedTuple

from collect_stats.model.ir_facts import IrFacts, KernelUse
from collect_stats.profile.constant_pools import read_pools, stored_constants
from collect_stats.profile.origins import Origins
from collect_stats.read.compiler.ir_text import (
    SYMBOL,
    Dump,
    Place,
    dump_path,
    line_starts,
    location_of,
    unquoted,
)

# Beside `--dump-compilation-phases-to` and the flags that elide constants.
IR_FLAGS = ("--mlir-print-debuginfo",)
_DISPATCH = re.compile(r"( +)(?:%[^=]* = )?(?:flow|stream\.cmd)\.dispatch (?=[@{])")
_ENTRY_POINT = re.compile(rf"{SYMBOL}(?:::{SYMBOL})?::{SYMBOL}")


class Dispatched(NamedTuple):
    """`places` are those of the first dispatch."""

    executable: str
    count_of_dispatches: int
    places: tuple[Place, ...]


def read_ir_facts(dumps: Path, mlir: Path, name: str | None = None) -> IrFacts:
    """`mlir` is the file that was compiled, and `name` what the compiler was told it is called.

    The compile may have failed part-way. Whatever cannot be read is left out, with a note.
    """
    try:
        return _read(dumps, mlir, name or mlir.name)
    except OSError as error:
        cause = f"{error.strerror}"
    except RecursionError:
        cause = "its locations are nested too deeply"
    return IrFacts(notes=(f"No source lines: the compiler's IR is unreadable ({cause}).",))


def _read(dumps: Path, mlir: Path, name: str) -> IrFacts:
    flow, stream = (
        Dump(path) if (path := dump_path(dumps, phase)) else None for phase in ("flow", "stream")
    )
    if not flow and not stream:
        return IrFacts(notes=("No source lines: the compiler dumped no flow phase.",))
    kernels, notes = _kernels(flow, stream), []
    constants = stored_constants(flow) if flow and stream else []
    places = [place for each in kernels.values() for place in each.places]
    places += [place for each in constants for place in each.places]
    origins = Origins(mlir, name, places, dump_path(dumps, "input"))
    uses = tuple(
        KernelUse(kernel, each.executable, each.count_of_dispatches, origins.of(each.places))
        for kernel, each in kernels.items()
    )
    if uses and not any(each.origin for each in uses):
        notes.append("No source lines: the compiler's IR has no locations that are understood.")
    vm_lines = line_starts(vm) if (vm := dump_path(dumps, "vm")) else ()
    pools = tuple(read_pools(constants, stream, vm_lines, origins)) if flow and stream else ()
    return IrFacts(uses, pools, tuple(notes))


def _kernels(flow: Dump | None, stream: Dump | None) -> dict[str, Dispatched]:
    """The stream phase adds kernels and drops dispatches, but reorders them too."""
    early = _dispatches(flow) if flow else {}
    late = _dispatches(stream) if stream else {}
    return early | {
        name: each._replace(places=early[name].places) if name in early else each
        for name, each in late.items()
    }


def _dispatches(dump: Dump) -> dict[str, Dispatched]:
    found: dict[str, Dispatched] = {}
    lines = iter(dump.lines)
    for line in lines:
        if not (dispatch := _DISPATCH.match(line)):
            continue
        last = line
        if line.endswith("{"):
            last = next((each for each in lines if each.startswith(f"{dispatch[1]}}}")), "")
        # A dispatch may name an entry point for each variant of a hand-written executable.
        named = {unquoted(each[3]): unquoted(each[1]) for each in _ENTRY_POINT.finditer(line)}
        for name, executable in named.items():
            before = found.get(name, Dispatched(executable, 0, ()))
            places = before.places or dump.places(location_of(last))
            found[name] = Dispatched(executable, before.count_of_dispatches + 1, places)
    return found
