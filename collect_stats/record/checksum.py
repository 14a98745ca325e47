"""The CRC-32 of a module and of its inputs, read while the compiler works."""

import contextlib
import os
import threading
import zlib

from collect_stats.files import as_text
from collect_stats.record.record_file import stamp_of

# Up to here, reading a whole file takes some milliseconds.
SMALL_BYTES = 8 << 20
_CHUNK_BYTES = 1 << 20
_SAMPLE_BYTES = 64
_POLL_SECONDS = 0.02


class Checksum:
    """The CRC-32 of a file that may grow between one call and the next."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._start_over(None)

    def _start_over(self, inode: int | None) -> None:
        self._inode, self._crc, self.bytes = inode, 0, 0
        self._samples: list[tuple[int, bytes]] = []

    def read_on(self) -> None:
        with open(self._path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if status.st_ino != self._inode or status.st_size < self.bytes:
                self._start_over(status.st_ino)
            file.seek(self.bytes)
            while chunk := file.read(_CHUNK_BYTES):
                self._samples.append((self.bytes, chunk[:_SAMPLE_BYTES]))
                self._crc = zlib.crc32(chunk, self._crc)
                self.bytes += len(chunk)

    def final(self) -> str:
        """The whole file's checksum, begun anew if a script has written the file again.

        Should the samples miss that, the record fits no module, and so is never used.
        """
        if self._samples:
            with open(self._path, "rb", buffering=0) as file:
                if any(os.pread(file.fileno(), len(was), at) != was for at, was in self._samples):
                    self._start_over(None)
        self.read_on()
        return f"{self._crc:08x}"


class Follower(threading.Thread):
    """Keeps a checksum up with a compiler's output. `old_stamp` is of the file that it replaces."""

    def __init__(self, path: str, old_stamp: str | None) -> None:
        super().__init__(daemon=True)
        self._path, self._old_stamp, self._is_written = path, old_stamp, threading.Event()
        self._checksum = Checksum(path)

    def run(self) -> None:
        while not self._is_written.wait(_POLL_SECONDS):
            with contextlib.suppress(OSError):
                is_large = os.path.getsize(self._path) > SMALL_BYTES
                if is_large and stamp_of(self._path) != self._old_stamp:
                    self._checksum.read_on()

    def finish(self) -> Checksum:
        self._is_written.set()
        if self.is_alive():
            self.join()
        return self._checksum


class InputReader(threading.Thread):
    """Sums the files that a compile reads. `stamps` has those from before it started."""

    def __init__(self, stamps: dict[str, str]) -> None:
        super().__init__(daemon=True)
        self._stamps = stamps
        self._files: list[object] = []

    def run(self) -> None:
        for path, stamp in self._stamps.items():
            file: dict[str, object] = {"path": as_text(path), "bytes": None, "crc32": None}
            with contextlib.suppress(OSError):
                checksum = Checksum(path)
                crc32 = checksum.final()
                if stamp_of(path) == stamp:
                    file |= {"bytes": checksum.bytes, "crc32": crc32}
            self._files.append(file | {"stamp": stamp})

    def finish(self) -> list[object]:
        """A record's `input_files`, with size and CRC-32 where nothing changed a file first."""
        if self.ident is None:
            self.run()
        else:
            self.join()
        return self._files
