"""The members of a static archive, or of a zip that is not itself a module, such as an APK."""

import contextlib
import io
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary import zip_directory
from collect_stats.read.binary.window import (
    Source,
    Window,
    decode_name,
    narrow,
    seeking_reader,
    take,
    unpack,
)

_IN_MEMORY_BYTES = 16 * limits.MIB
_HEAD_BYTES = 64
_ENCRYPTED_FLAG = 1
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    ValueError,
    NotImplementedError,
    OverflowError,
)

AR_MAGIC = b"!<arch>\n"
_AR_HEADER = struct.Struct("16s32x10s2s")


class _File(io.RawIOBase):
    def __init__(self, data: Source) -> None:
        self._data, self._position = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, len(self._data))[whence] + offset, 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._data[self._position : None if size < 0 else self._position + size]
        self._position += len(data)
        return data


class Zip:
    def __init__(self, data: Source) -> None:
        try:
            self._file = zipfile.ZipFile(_File(data))
        except _DAMAGE as error:
            raise _unreadable() from error
        self._data, self.members = data, self._file.infolist()
        limits.check(len(self.members), limits.SEGMENTS, "zip members")
        # In a zip that is cut short, zipfile may have found the directory of a member instead.
        if min((each.header_offset for each in self.members), default=0) != 0:
            raise _unreadable()
        if sum(each.compress_size for each in self.members) > len(data):
            raise FormatError("its zip members overlap")

    def head(self, member: zipfile.ZipInfo) -> bytes:
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise FormatError("is encrypted, so it was not searched; unpack it first")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError("is neither stored nor deflated, so it was not searched; unpack it")
        with _unpacking(), self._file.open(member) as stream:
            return stream.read(_HEAD_BYTES)

    @contextlib.contextmanager
    def content(self, member: zipfile.ZipInfo) -> Iterator[Source]:
        if member.compress_type == zipfile.ZIP_STORED:
            start = zip_directory.data_start(self._data, member.header_offset)
            if start + member.compress_size > len(self._data):
                raise FormatError("runs past the end of the zip")
            yield narrow(self._data, start, member.compress_size)
            return
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            with _unpacking(), self._file.open(member) as stream:
                shutil.copyfileobj(stream, spool)
            yield Window(seeking_reader(cast(BinaryIO, spool)), 0, spool.tell())


def _unreadable() -> FormatError:
    return FormatError("is a truncated or damaged zip: its directory cannot be read; copy it again")


@contextlib.contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise FormatError(f"cannot be unpacked: {error or 'it is cut short'}") from error


def ar_members(data: Source) -> Iterator[tuple[str, Source]]:
    position, long_names, count = len(AR_MAGIC), b"", 0
    while position < len(data):
        count += 1
        limits.check(count, limits.SEGMENTS, "archive members")
        name, digits, end_mark = unpack(_AR_HEADER, data, position, "an archive member's header")
        if end_mark != b"`\n" or not digits.strip().isdigit():
            raise FormatError(f"its member at byte {position:,} is damaged; rebuild the archive")
        name, start, size = name.rstrip(), position + _AR_HEADER.size, int(digits)
        if start + size > len(data):
            raise FormatError("is truncated: its last member is cut off; copy it again")
        position = start + size + size % 2
        if name == b"//":
            long_names = data[start : start + size]
            continue
        if name.startswith(b"/") and name[1:].isdigit():
            first = int(name[1:])
            name = long_names[first : first + limits.NAME_BYTES].partition(b"\n")[0]
        elif name.startswith(b"#1/") and name[3:].isdigit():
            length = min(int(name[3:]), size)
            name = take(data, start, length, "a member's name").rstrip(b"\0")
            start, size = start + length, size - length
        yield decode_name(name.removesuffix(b"/")), narrow(data, start, size)
