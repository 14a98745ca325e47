"""WebAssembly executables. The kernels are the functions in the module's function table."""

from collections.abc import Iterator

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.advice import Strippable
from collect_stats.read.binary.window import Source, decode_name, past_end, take
from collect_stats.read.executables.layout import (
    QUERY_FUNCTION,
    Code,
    Format,
    Layout,
    kernel_bytes,
    pick,
)

_CUSTOM, _IMPORT, _EXPORT, _ELEMENT, _CODE, _DATA = 0, 2, 7, 9, 10, 11
_MOST_SECTIONS = 256
_END_OF_EXPRESSION = 0x0B


class _WasmCursor:
    def __init__(self, data: Source, position: int, end: int) -> None:
        self.data, self.position, self.end = data, position, end

    def number(self) -> int:
        raw = self.data[self.position : min(self.position + 10, self.end)]
        value = 0
        for index, byte in enumerate(raw):
            value |= (byte & 0x7F) << (7 * index)
            if byte < 0x80:
                self.position += index + 1
                return value
        raise past_end("a WebAssembly number", self.position)

    def repeat(self) -> range:
        count = self.number()
        limits.check(count, limits.KERNELS, "entries in a WebAssembly section")
        return range(count)

    def block(self) -> "_WasmCursor":
        """A cursor over the length-prefixed bytes here, which this one skips."""
        size = self.number()
        if size > self.end - self.position:
            raise past_end("a WebAssembly section", self.position)
        self.position += size
        return _WasmCursor(self.data, self.position - size, self.position)

    def __len__(self) -> int:
        return max(self.end - self.position, 0)

    def rest(self) -> bytes:
        return take(self.data, self.position, len(self), "a WebAssembly section")

    def name(self) -> str:
        return decode_name(self.block().rest())

    def sections(self) -> "Iterator[tuple[int, _WasmCursor]]":
        for _ in range(_MOST_SECTIONS):
            if not len(self):
                return
            yield self.number(), self.block()
        raise FormatError(f"it has more than {_MOST_SECTIONS} WebAssembly sections")


def target(data: Source) -> str | None:
    for kind, section in _WasmCursor(data, 8, len(data)).sections():
        if kind == _EXPORT and len(section) < limits.MIB:
            return "wasm32" if QUERY_FUNCTION.encode() in section.rest() else None
    return None


def _count_imported_functions(section: _WasmCursor) -> int:
    count = 0
    for _ in section.repeat():
        section.block()
        section.block()
        kind = section.number()
        if kind == 0:
            count += 1
        if kind == 1:  # A table has an element type, then limits like a memory's.
            section.number()
        first = section.number()
        if kind != 0:
            section.number()
        if kind in (1, 2) and first & 1:
            section.number()
    return count


def _table_functions(section: _WasmCursor) -> list[int]:
    functions = []
    for _ in section.repeat():
        flags, _opcode, _operand, end = (section.number() for _ in range(4))
        if flags != 0 or end != _END_OF_EXPRESSION:
            raise FormatError("its function table has an unknown form")
        functions += [section.number() for _ in section.repeat()]
    return functions


def _function_names(section: _WasmCursor) -> dict[int, str]:
    for kind, names in section.sections():
        if kind == 1:
            return {names.number(): names.name() for _ in names.repeat()}
    return {}


def take_apart(data: bytes) -> Layout:
    imported, bodies, exports, names = 0, [], [], {}
    code = debug = symbols = constants = name_bytes = 0
    for kind, section in _WasmCursor(data, 8, len(data)).sections():
        size = len(section)
        if kind in (_IMPORT, _EXPORT, _ELEMENT):
            symbols += size
        if kind == _IMPORT:
            imported = _count_imported_functions(section)
        elif kind == _ELEMENT:
            exports = _table_functions(section)
        elif kind == _CODE:
            code, bodies = size, [section.block() for _ in section.repeat()]
        elif kind == _DATA:
            constants += size
        elif kind == _CUSTOM:
            title = section.name()
            if title == "name":
                name_bytes, names = size, _function_names(section)
            elif title.startswith(".debug"):
                debug += size
    kernels = []
    for ordinal, function in enumerate(index for index in exports if index >= imported):
        body = pick(bodies, function - imported, "function")
        name = names.get(function) or parts.unnamed_kernel(ordinal)
        kernels.append(Code(name, body.position, len(body)))
    if not kernels:
        raise FormatError("its function table is empty")
    sections = {
        parts.SHARED_CODE: code - kernel_bytes(kernels),
        parts.READ_ONLY_DATA: constants,
        parts.DEBUG_INFORMATION: debug,
        parts.RELOCATIONS_AND_SYMBOLS: symbols + name_bytes,
    }
    return Layout(kernels, sections, Strippable(debug_symbol_bytes=debug))


FORMAT = Format(((0, b"\0asm"),), target, take_apart)
