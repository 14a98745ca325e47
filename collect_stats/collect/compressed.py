"""The download size: what ships, deflated."""

import functools
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError, FormatError
from collect_stats.files import as_text, naming, open_regular
from collect_stats.model.report import Entry
from collect_stats.read.binary.window import open_window
from collect_stats.read.static_library import allocated_contents

_CHUNK_BYTES = 1 << 20
_RAW_DEFLATE = -zlib.MAX_WBITS


class Compressor:
    """Works out download sizes. Each file is deflated on its own, as in a zip, and only once."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._size_of = functools.cache(lambda path: deflated_size(self._chunks(path)))
        self._sizes_within = functools.cache(_deflated_modules)

    def with_compressed_bytes(
        self, entry: Entry, path: str, place: str = "", objects: Sequence[str] = ()
    ) -> Entry:
        """The entry with its download size. `place` is where the module lies in its file.

        Of `objects`, which `path` may be among, only the allocated sections count.
        """
        module = entry.module
        assert module
        if any(each.file is None for each in entry.loaded_parameters):
            cause = "its parameters are not at hand"
        elif module.shipped_bytes is None:
            cause = "not all that ships with it is known"
        else:
            try:
                size = sum(map(_deflated_object_size, objects))
                if path not in objects:
                    size += self._size_within(path, place) if place else self._size_of(path)
                size += sum(self._size_of(each.path) for each in module.parameter_files)
                return replace(entry, module=replace(module, compressed_bytes=size))
            except FileError as error:
                self._diagnostics.fail(error)
                return entry
        self._diagnostics.warn(f"{entry.name}: {cause}, so compressed_bytes is null")
        return entry

    def _size_within(self, path: str, place: str) -> int:
        if place not in self._sizes_within(path):
            raise FileError(as_text(path), "changed while it was being read")
        return self._sizes_within(path)[place]

    def _chunks(self, path: str) -> Iterator[bytes]:
        with naming(path), open_regular(path) as file:
            size = os.fstat(file.fileno()).st_size
            while chunk := file.read(_CHUNK_BYTES):
                self._diagnostics.progress(file.tell(), size)
                yield chunk


def _deflated_modules(path: str) -> dict[str, int]:
    from collect_stats.read.embedded.hosts import places

    sizes = {}
    with open_window(path) as data:
        for name, module in places(data):
            if not isinstance(module, FormatError):
                starts = range(0, len(module), _CHUNK_BYTES)
                sizes[name] = deflated_size(module[at : at + _CHUNK_BYTES] for at in starts)
    return sizes


def _deflated_object_size(path: str) -> int:
    with open_window(path) as data:
        return deflated_size(allocated_contents(data))


def deflated_size(chunks: Iterable[bytes]) -> int:
    deflater = zlib.compressobj(wbits=_RAW_DEFLATE)
    return sum(len(deflater.compress(chunk)) for chunk in chunks) + len(deflater.flush())
