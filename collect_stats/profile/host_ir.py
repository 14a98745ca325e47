"""Gets the host's program out of a compile, and the module's memory out of that program."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from collect_stats.compile.spec import ModelFile
from collect_stats.errors import CollectStatsError, FormatError
from collect_stats.model.ir_facts import HostIr
from collect_stats.model.memory import IR_MEMORY_METRICS, Memory
from collect_stats.model.report import Entry
from collect_stats.profile.onnx_nodes import node_finder
from collect_stats.profile.origins import Origins
from collect_stats.profile.source_lines import source_line
from collect_stats.read.compiler.ir_text import Dump, location_of
from collect_stats.runtime.call_arguments import Given
from collect_stats.runtime.device_memory import Asked, device_memory
from collect_stats.runtime.stream_program import Program, read_program, submits_repeatedly

# The allocations are final before either, and each kernel's bindings still show its own tensors.
# The first pass fuses them, and runs unless it is turned off.
HOST_PASSES = ("iree-stream-fuse-dispatch-bindings", "iree-stream-annotate-dispatch-arguments")
_FUSING_FLAG = re.compile(r"--?iree-scheduling-optimize-bindings(?:=(\w+))?")
_WRITES_OR_ALLOCATES = re.compile(r" +\} |.*stream\.(?:cmd\.|resource\.alloc)")
_OLD_RUNTIME = (
    "Runtimes before 3.10 may free buffers late. With a loop or several submissions, "
    "as here, their peak can be higher than the one given."
)


def host_pass(flags: Sequence[str]) -> str:
    """The pass before which the host's program is printed."""
    values = [found[1] or "true" for found in map(_FUSING_FLAG.fullmatch, flags) if found]
    return HOST_PASSES[bool(values) and values[-1].lower() in ("false", "0")]


def read_host_ir(
    printed: Path | None, mlir: Path, name: str, input_dump: Path | None = None
) -> HostIr:
    """`mlir` is the file that was compiled, and `name` what the compiler was told it is called."""
    try:
        dump = Dump(printed) if printed else None
        # Evaluating constants is a compile of its own, which prints too.
        if not dump or not dump.lines or any("public @jit_eval" in line for line in dump.lines):
            return HostIr(failure="the compiler printed no IR of its stream phase")
        locations = {location_of(line) for line in dump.lines if _WRITES_OR_ALLOCATES.match(line)}
        places = {location: dump.places(location) for location in sorted(locations)}
        origins = Origins(mlir, name, itertools.chain(*places.values()), input_dump)
        known = {
            location: origin for location, own in places.items() if (origin := origins.of(own))
        }
        return HostIr(tuple(dump.lines), known)
    except OSError as error:
        return HostIr(failure=f"the compiler's IR is unreadable ({error.strerror})")
    except RecursionError:
        return HostIr(failure="the compiler's IR has locations that are nested too deeply")


def with_nodes(host_ir: HostIr, model: Path) -> HostIr:
    as_node, _ = node_finder(model)
    nodes = {location: as_node(origin) for location, origin in host_ir.origins.items()}
    return replace(host_ir, origins={location: node for location, node in nodes.items() if node})


def with_memory(entry: Entry, host_ir: HostIr, model: ModelFile) -> Entry:
    """The entry with its memory at the model's inputs. What fails gives nulls and a reason."""
    from_file, program = entry.memory or Memory(), None
    try:
        asked, shapes = _asked(model)
        program, memory = _worked_out(host_ir, asked, entry, model.path)
        memory = replace(memory, inputs=shapes)
    except FormatError as error:
        memory = Memory(reason=host_ir.failure or f"the stream phase is not understood, as {error}")
    except CollectStatsError as error:
        memory = Memory(reason=str(error), inputs_fit=False)
    memory = replace(
        memory,
        stack_bytes=from_file.stack_bytes,
        stack_kernel=from_file.stack_kernel,
        lower_bounds=memory.lower_bounds | from_file.lower_bounds,
    )
    bounds = {key: least for key, least in memory.lower_bounds.items() if key in IR_MEMORY_METRICS}
    if entry.profile and program and _has_old_runtime(entry) and submits_repeatedly(program):
        notes = (*entry.profile.notes, _OLD_RUNTIME)
        entry = replace(entry, profile=replace(entry.profile, notes=notes))
    if bounds:
        entry = replace(entry, lower_bounds=(entry.lower_bounds or {}) | bounds)
    return replace(entry, memory=memory)


def _worked_out(host_ir: HostIr, asked: Asked, entry: Entry, model: Path) -> tuple[Program, Memory]:
    try:
        program = read_program(host_ir.lines)
        return program, device_memory(
            program,
            asked,
            entry.module_component_sizes.file_bytes,
            lambda location: source_line(host_ir.origins.get(location), model),
        )
    except (LookupError, TypeError, ValueError) as error:
        raise FormatError("an operation has other operands than in the known releases") from error


def _asked(model: ModelFile) -> tuple[Asked, tuple[str, ...]]:
    """The call, and its inputs as a report names them."""
    if not model.inputs:
        return Asked(model.function), ()
    from collect_stats.runtime.values import parse_input

    given, names = [], []
    for each in map(parse_input, model.inputs):
        number = None
        if each.values is not None and not each.shape and each.values.dtype.kind in "iub":
            number = int(each.values)
        given.append(Given(each.shape, number))
        names.append(
            "x".join([*map(str, each.shape), each.element or ""]) if each.shape else each.text
        )
    return Asked(model.function, tuple(given)), tuple(names)


def _has_old_runtime(entry: Entry) -> bool:
    version = entry.measurement.compiler_version if entry.measurement else None
    return re.match(r"(?:2\.\d+|3\.\d)\.", version or "") is not None
