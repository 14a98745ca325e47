"""What the dumps of a compile's phases tell: source lines, dispatches and constants."""

import re
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.model.ir_facts import IrFacts, KernelUse, Origin
from collect_stats.profile.constant_pools import read_pools, stored_constants
from collect_stats.profile.layer_names import owner_of
from collect_stats.profile.origins import Origins
from collect_stats.read.compiler.ir_text import (
    STRING,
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
_GLOBAL_LOAD = re.compile(rf" +(%\S+) = util\.global\.load (?:immutable )?{SYMBOL}")
_PARAMETER = re.compile(rf"  util\.global (?:\w+ )*{SYMBOL} .*\.parameter\.named<.*?({STRING})[>,]")
_VALUE = re.compile(r"%[\w$.-]+")


class Dispatch(NamedTuple):
    """One use of a kernel. `layer` is that of the first weight that it reads."""

    executable: str
    places: tuple[Place, ...]
    layer: str | None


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
    early, late = (_dispatches(each) if each else {} for each in (flow, stream))
    # The stream phase adds kernels and drops dispatches, but reorders them too.
    kernels, notes = early | {name: own for name, own in late.items() if name not in early}, []
    constants = stored_constants(flow) if flow and stream else []
    places = [place for own in kernels.values() for each in own for place in each.places]
    places += [place for each in constants for place in each.places]
    origins = Origins(mlir, name, places, dump_path(dumps, "input"))
    uses = tuple(
        KernelUse(
            kernel,
            own[0].executable,
            len(late.get(kernel, own)),
            tuple(_origin_of(each, origins) for each in own),
        )
        for kernel, own in kernels.items()
    )
    if uses and not any(any(each.origins) for each in uses):
        notes.append("No source lines: the compiler's IR has no locations that are understood.")
    vm_lines = line_starts(vm) if (vm := dump_path(dumps, "vm")) else ()
    pools = tuple(read_pools(constants, stream, vm_lines, origins)) if flow and stream else ()
    return IrFacts(uses, pools, tuple(notes))


def _origin_of(dispatch: Dispatch, origins: Origins) -> Origin | None:
    origin = origins.of(dispatch.places)
    if dispatch.layer and not (origin and origin.layer):
        return replace(origin or Origin(), layer=dispatch.layer)
    return origin


def _dispatches(dump: Dump) -> dict[str, list[Dispatch]]:
    found: dict[str, list[Dispatch]] = {}
    layers: dict[str, str | None] = {}  # Of the values that are loaded from globals.
    keys = {each[1]: each[2] for each in map(_PARAMETER.match, dump.lines) if each}
    lines = iter(dump.lines)
    for line in lines:
        if load := _GLOBAL_LOAD.match(line):
            layers[load[1]] = owner_of(unquoted(keys.get(load[2], load[2])))
        if not (dispatch := _DISPATCH.match(line)):
            continue
        last = line
        if line.endswith("{"):
            last = next((each for each in lines if each.startswith(f"{dispatch[1]}}}")), "")
        # A dispatch may name an entry point for each variant of a hand-written executable.
        named = {unquoted(each[3]): unquoted(each[1]) for each in _ENTRY_POINT.finditer(line)}
        layer = next(filter(None, map(layers.get, _VALUE.findall(line))), None)
        for name, executable in named.items():
            use = Dispatch(executable, dump.places(location_of(last)), layer)
            found.setdefault(name, []).append(use)
    return found
