"""What `--output-format=vm-c` writes: each segment as an array, and the VM part as functions."""

import functools
import re

from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.parts import Part, sum_of
from collect_stats.model.report import ModuleComponentSizes, ModuleFacts
from collect_stats.model.shapes import Shapes
from collect_stats.read.binary.window import Source
from collect_stats.read.embedded.c_source import Array, arrays_and_strings
from collect_stats.read.executables import recognise
from collect_stats.read.vmfb.module import Module
from collect_stats.read.vmfb.segments import Executable, Segments
from collect_stats.read.vmfb.shapes import shapes_of_module

_CONTAINER = "c"
# A .vmfb keeps smaller data inside its FlatBuffer, and so in the VM part.
_SMALLEST_POOL = 4096
_DESCRIPTOR = "_descriptor_"
_DECLARED_FORMAT = rb'#hal\.executable\.target<"[^"]*", "([^"]+)"'
_TABLES = "(dependencies|imports|exports|funcs)_"
_STATIC = "static"
_TAIL_BYTES = 4096


class COutput:
    """A module of which all is known but what a C compiler will make of its functions."""

    def __init__(self, name: str, path: str, segments: Segments, strings: list[bytes]) -> None:
        self.name = name
        self.sizes = ModuleComponentSizes(
            None,
            None,
            segments.sizes.const_component_bytes,
            segments.sizes.total_dispatch_component_bytes,
        )
        self._arrays, self._strings = Module(name, path, segments), strings
        self._data_bytes = segments.vm_bytes

    def facts(self, *, detail: bool) -> ModuleFacts:
        facts = replace(self._arrays.facts(detail=detail), overhead_bytes=None)
        if facts.tree:
            facts = replace(facts, tree=self._with_bounds(facts.tree))
        if any(each.startswith(b"io_parameters.") for each in self._strings):
            warning = "it loads parameters, whose keys are not read from C; their size is null"
            warnings = (*facts.warnings, warning)
            facts = replace(facts, parameter_bytes=None, parameters=None, warnings=warnings)
        if _STATIC in _declared_formats(self._strings):
            warning = "its kernels are in a static library, whose size is null"
            warnings = (*facts.warnings, warning)
            facts = replace(facts, library_bytes=None, kernels=None, warnings=warnings)
        return facts

    def _with_bounds(self, tree: Part) -> Part:
        data = Part(parts.EMBEDDED_DATA, self._data_bytes, (), "section")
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
        as_in_flatbuffer = (len(s).to_bytes(4, "little") + s + b"\0" for s in self._strings)
        return shapes_of_module(b"".join(as_in_flatbuffer))

    def waste(self) -> tuple[Strippable, list[Twins]]:
        return self._arrays.waste()


def read_c_output(source: Source, name: str, path: str) -> COutput:
    arrays, strings = _contents(source)
    declared = _declared_formats(strings) - {_STATIC}
    endings = {
        "_" + re.sub(r"\W", "_", each, flags=re.ASCII): each
        for each in sorted(declared, key=len)[::-1]
    }
    limits.check(len(endings), limits.C_FORMATS, "formats of executable")
    constants, executables, unknown, data_bytes = [], [], set(), 0
    for own, data, _ in arrays:
        size = len(data)
        if found := recognise(data):
            content = data[:] if size <= limits.PIECE_BYTES else None
            executables.append(Executable(own, found[1], size, found[0], content))
        elif ending := next(filter(functools.partial(_is_named_for, own), endings), None):
            executables.append(Executable(own, endings[ending], size, None, None))
            unknown.add(endings[ending])
        elif size >= _SMALLEST_POOL:
            constants.append(Part(own, size, (), "pool"))
        else:
            data_bytes += size
    warnings = []
    if unknown:
        warnings.append(f"executables of format {', '.join(sorted(unknown))} are sized whole")
    segments = Segments(
        _CONTAINER,
        sum(len(array.data) for array in arrays),
        data_bytes,
        None,
        data_bytes,
        0,
        tuple(constants),
        tuple(executables),
        tuple(warnings),
        messages=b"".join(len(s).to_bytes(2, "little") + s for s in strings if len(s) < 1 << 16),
    )
    return COutput(name, path, segments, strings)


def _is_named_for(name: str, ending: str) -> bool:
    return not name.startswith("_utf8_") and re.search(rf"{ending}(_\d+)?$", name) is not None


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


def _declared_formats(strings: list[bytes]) -> set[str]:
    found = (name for each in strings for name in re.findall(_DECLARED_FORMAT, each))
    return {name.decode("utf-8", "backslashreplace") for name in found}
