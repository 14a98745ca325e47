"""The download size: what ships, deflated."""

import functools
import zlib
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError, FormatError
from collect_stats.files import as_text
from collect_stats.model.report import Entry
from collect_stats.read.binary.window import Source, open_window
from collect_stats.read.static_library import allocated_contents

_CHUNK_BYTES = 1 << 20
_RAW_DEFLATE = -zlib.MAX_WBITS


class Compressor:
    """Works out download sizes. Each file is deflated on its own, as in a zip, and only once."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._sizes_in = functools.cache(self._deflate)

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
            with self._diagnostics.catching():
                size = sum(map(_deflated_object_size, objects))
                if path not in objects:
                    size += self._size_of(path, place)
                size += sum(self._size_of(each.path) for each in module.parameter_files)
                return replace(entry, module=replace(module, compressed_bytes=size))
            return entry
        self._diagnostics.warn(f"{entry.name}: {cause}, so compressed_bytes is null")
        return entry

    def _size_of(self, path: str, place: str = "") -> int:
        if (size := self._sizes_in(path, bool(place)).get(place)) is None:
            raise FileError(as_text(path), "changed while it was being read")
        return size

    def _deflate(self, path: str, holds_modules: bool) -> dict[str, int]:
        """The size of each module in a file by its place, or else that of the whole file."""
        from collect_stats.read.embedded.hosts import places

        with open_window(path) as data:
            return {
                place: _deflated_size(self._chunks(content))
                for place, content in (places(data) if holds_modules else [("", data)])
                if not isinstance(content, FormatError)
            }

    def _chunks(self, data: Source) -> Iterator[bytes]:
        for start in range(0, len(data), _CHUNK_BYTES):
            self._diagnostics.progress(min(start + _CHUNK_BYTES, len(data)), len(data))
            yield data[start : start + _CHUNK_BYTES]


def _deflated_object_size(path: str) -> int:
    with open_window(path) as data:
        return _deflated_size(allocated_contents(data))


def _deflated_size(chunks: Iterable[bytes]) -> int:
    deflater = zlib.compressobj(wbits=_RAW_DEFLATE)
    return sum(len(deflater.compress(chunk)) for chunk in chunks) + len(deflater.flush())
