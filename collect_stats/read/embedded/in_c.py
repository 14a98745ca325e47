"""Modules that were turned into arrays, by `iree-c-embed-data`, `xxd -i` or the like."""

from collections.abc import Iterator

from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Source
from collect_stats.read.embedded.c_source import Array, arrays_and_strings
from collect_stats.read.embedded.place import Place
from collect_stats.read.embedded.scan import module_size
from collect_stats.read.vmfb.container import starts_with_vm_member


def places(source: Source) -> Iterator[Place]:
    for array in arrays_and_strings(source):
        if isinstance(array, Array) and _starts_as_module(array.data):
            try:
                yield Place(array.name, _module(array))
            except FormatError as error:
                yield Place(array.name, error)


def _starts_as_module(data: Source) -> bool:
    try:
        head = data[:64]
    except FormatError:
        return False  # An array of wider numbers.
    return starts_with_vm_member(head) or head[8:12] == b"IREE"


def _module(array: Array) -> Source:
    if not array.is_whole:
        raise FormatError(f"its array breaks off after {len(array.data):,} bytes; write it again")
    # iree-c-embed-data adds a NUL.
    return array.data.within(0, module_size(array.data))
