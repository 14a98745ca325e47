"""What `--output-format=vm-c` writes: each segment as an array, and the VM part as functions."""

import re

from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.parts import Part, sum_of
from collect_stats.model.report import ModuleComponentSizes, ModuleFacts
from collect_stats.read.binary.window import Source, narrow
from collect_stats.read.embedded.c_parameters import SMALLEST_POOL, read_loads
from collect_stats.read.embedded.c_source import Array, arrays_and_strings
from collect_stats.read.executables import recognise
from collect_stats.read.shapes import Shapes, shapes_of_module
from collect_stats.read.vmfb.declarations import LONGEST_STRING_BYTES, vendor_formats
from collect_stats.read.vmfb.library import needed_library
from collect_stats.read.vmfb.module import Module
from collect_stats.read.vmfb.parameters import NO_LOADS
from collect_stats.read.vmfb.segments import ExecutableSegment, Segments, unseen_kernels

_CONTAINER = "c"
_DESCRIPTOR = "_descriptor_"
_TABLES = "(dependencies|imports|exports|funcs)_"
_TAIL_BYTES = 4096


class COutput(Module):
    """A module of which all is known but what a C compiler will make of its functions."""

    __slots__ = ()

    @property
    def sizes(self) -> ModuleComponentSizes:
        return replace(self._segments.sizes, file_bytes=None, vm_component_bytes=None)

    def has_program_of(self, other: Module) -> bool:
        return self._segments == other._segments

    def facts(self, *, detail: bool) -> ModuleFacts:
        facts = super().facts(detail=detail)
        return replace(facts, overhead_bytes=None, tree=facts.tree and self._bounded(facts.tree))

    def _bounded(self, tree: Part) -> Part:
        data = Part(parts.EMBEDDED_DATA, self._segments.vm_bytes, (), "section")
        bounded = {
            parts.VM: sum_of(parts.VM, [data] if data.bytes else [], "component"),
            parts.OVERHEAD: Part(parts.OVERHEAD, 0, (), "component"),
        }
        children = (
            replace(bounded[each.name], lower_bound=True) if each.name in bounded else each
            for each in tree.children
        )
        return replace(tree, children=tuple(children), lower_bound=True)

    def shapes(self) -> Shapes | None:
        return shapes_of_module(self._segments.messages)


def read_c_output(source: Source, name: str, path: str) -> COutput:
    arrays, literals = _contents(source)
    program = b"".join(map(_as_in_flatbuffer, literals))
    strings = [each.data[:] for each in arrays if len(each.data) <= LONGEST_STRING_BYTES]
    vendors = vendor_formats(strings, program)
    loads = NO_LOADS
    if b"io_parameters." in program:
        start = arrays[-1].end if arrays else 0
        functions = narrow(source, start, len(source) - start)
        loads = read_loads(functions, [each.data for each in arrays])
    constants, executables, data_bytes = [], [], 0
    for ordinal, (own, data, *_) in enumerate(arrays):
        size = len(data)
        if ordinal in loads.external_tables:
            constants.append(Part(f"{parts.PARAMETER_KEYS}: {own}", size, (), "key table"))
        elif found := recognise(data):
            content = data[:] if size <= limits.PIECE_BYTES else None
            executables.append(ExecutableSegment(own, found[1], size, found[0], content))
        elif vendors and not own.startswith("_utf8_") and (declared := vendors.of_member(own)):
            executables.append(ExecutableSegment(own, declared, size, None, None))
        elif size >= SMALLEST_POOL:
            constants.append(Part(own, size, (), "pool"))
        else:
            data_bytes += size
    kernels_inside, warnings = unseen_kernels(vendors, program, executables, constants)
    segments = Segments(
        _CONTAINER,
        sum(len(array.data) for array in arrays),
        data_bytes,
        None,
        data_bytes,
        0,
        tuple(constants),
        tuple(executables),
        (*loads.warnings, *warnings),
        needed_library(strings, program, has_executables=bool(executables)),
        kernels_inside,
        loads=loads,
        messages=program,
    )
    return COutput(name, path, segments)


def _as_in_flatbuffer(text: bytes) -> bytes:
    """A string as a module stores it: after its length, in two bytes for a message, else four."""
    is_message = b" " in text and len(text) < 1 << 16
    return len(text).to_bytes(2 if is_message else 4, "little") + text + b"\0"


def _contents(source: Source) -> tuple[list[Array], list[bytes]]:
    """The segments, without the module's name in front of theirs, and the distinct strings."""
    arrays, modules = [], []
    strings: dict[bytes, None] = {}
    for each in arrays_and_strings(source):
        if isinstance(each, bytes):
            strings[re.sub(rb'\\(["\\])', rb"\1", each)] = None
        elif each.name.endswith(_DESCRIPTOR) and not each.is_whole:
            modules.append(each.name.removesuffix(_DESCRIPTOR))
        elif each.is_whole:
            arrays.append(each)
        elif len(each.data) and not modules and not each.name.endswith("_"):
            raise FormatError(f"is truncated or damaged: the array {each.name} breaks off")
    if not modules or b"#endif" not in source[max(len(source) - _TAIL_BYTES, 0) :]:
        raise FormatError("is truncated: the C of its module has no end; compile it again")
    if len(modules) > 1:
        raise FormatError("holds the C of several modules; give each in a file of its own")
    prefix = f"{modules[0]}_"
    return [
        each._replace(name=each.name.removeprefix(prefix))
        for each in arrays
        if each.name.startswith(prefix) and not re.fullmatch(_TABLES, each.name[len(prefix) :])
    ], list(strings)
