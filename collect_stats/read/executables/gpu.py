"""The FlatBuffer wrapping that all GPU executables share."""

import struct
from collections.abc import Callable, Iterable

from collect_stats.errors import FormatError
from collect_stats.model.parts import Resources
from collect_stats.read.binary.flatbuffer import FlatTable
from collect_stats.read.binary.window import U16, U32, Source, integer, unpack
from collect_stats.read.executables.layout import Code, Layout

# From IREE 3.10 a header with the identifier, a version and the size precedes the FlatBuffer.
_HEADER = struct.Struct("<4sIQ")
_HEADER_BYTES = 64
_I32 = struct.Struct("<i")


def marks(*identifiers: bytes) -> tuple[tuple[int, bytes], ...]:
    return tuple((offset, identifier) for identifier in identifiers for offset in (0, 4))


def has_header(data: Source) -> bool:
    if len(data) < _HEADER_BYTES + 8:
        return False
    identifier, _, size = unpack(_HEADER, data, 0, "the header")
    return bool(size == len(data) - _HEADER_BYTES and data[68:72] == identifier)


def recogniser(target: str) -> Callable[[Source], str | None]:
    """Tells a FlatBuffer from text or weights that happen to spell its identifier."""

    def recognise(data: Source) -> str | None:
        start = _HEADER_BYTES if has_header(data) else 0
        root = start + integer(U32, data, start, "the root offset")
        vtable = root - integer(_I32, data, root, "the root table")
        vtable_bytes = integer(U16, data, vtable, "the root's layout")
        sound = root >= start + 8 and root % 4 == 0 and vtable_bytes in range(6, 128, 2)
        return target if sound else None

    return recognise


def unwrap(data: bytes) -> tuple[bytes, FlatTable]:
    """The identifier, which tells the schema, and the root table."""
    start = _HEADER_BYTES if has_header(data) else 0
    if start and (version := integer(U32, data, 4, "the header")):
        raise FormatError(f"its header has version {version}, and only 0 is known")
    return data[start + 4 : start + 8], FlatTable.root(data, start)


def distinct_spans(data: bytes, spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The code images to parse, each once, so that the work is bounded by the file's size."""
    distinct = list(dict.fromkeys(spans))
    if sum(size for _, size in distinct) > len(data):
        raise FormatError("its code images overlap")
    return distinct


def shader_layout(
    data: bytes,
    kernels: list[Code],
    sections: dict[str, int],
    shared_bytes: Callable[[bytes, int, int], int | None],
) -> Layout:
    """A shader's layout, with only shared memory as a resource: the driver allots registers."""
    resources = {}
    try:
        for start, size in distinct_spans(data, ((each.start, each.size) for each in kernels)):
            if (shared := shared_bytes(data, start, size)) is not None:
                resources[start] = Resources(shared_bytes=shared)
    except FormatError as error:
        return Layout(kernels, sections, why_no_resources=str(error))
    return Layout(kernels, sections, resources=resources)


def debug_bytes(exports: list[FlatTable], debug_slot: int, source_files: list[FlatTable]) -> int:
    """The text in the exports' debug records, and the source files embedded with them."""
    spans = {file.vector(slot) for file in source_files for slot in (0, 1)}
    for record in filter(None, (export.table(debug_slot) for export in exports)):
        spans.add(record.vector(0))
        if location := record.table(1):
            spans.add(location.vector(0))
    return sum(size for _, size in spans)
