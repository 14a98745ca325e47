"""The download size: what ships, deflated."""

import functools
import os
import zlib
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from collect_stats.collect.troubles import Troubles
from collect_stats.errors import FileError, Progress
from collect_stats.files import naming, open_regular
from collect_stats.model.report import Entry

_CHUNK_BYTES = 1 << 20
_RAW_DEFLATE = -zlib.MAX_WBITS


class Compressor:
    """Each file is deflated on its own, as in a zip, and once however many modules use it."""

    def __init__(self, troubles: Troubles, progress: Progress) -> None:
        self._troubles, self._progress = troubles, progress
        self._size_of = functools.cache(lambda path: deflated_size(self._chunks(path)))

    def with_compressed_bytes(self, entry: Entry, path: str) -> Entry:
        module = entry.module
        assert module
        if any(each.file is None for each in entry.loaded_parameters):
            cause = "its parameters are not at hand"
        elif module.shipped_bytes is None:
            cause = "not all that ships with it is known"
        else:
            try:
                files = [path, *(each.path for each in module.parameter_files)]
                size = sum(map(self._size_of, files))
                return replace(entry, module=replace(module, compressed_bytes=size))
            except FileError as error:
                self._troubles.fail(error)
                return entry
        self._troubles.warn(f"{entry.name}: {cause}, so compressed_bytes is null")
        return entry

    def _chunks(self, path: str) -> Iterator[bytes]:
        with naming(path), open_regular(path) as file:
            size = os.fstat(file.fileno()).st_size
            while chunk := file.read(_CHUNK_BYTES):
                self._progress(file.tell(), size)
                yield chunk


def deflated_size(chunks: Iterable[bytes]) -> int:
    deflater = zlib.compressobj(wbits=_RAW_DEFLATE)
    return sum(len(deflater.compress(chunk)) for chunk in chunks) + len(deflater.flush())
