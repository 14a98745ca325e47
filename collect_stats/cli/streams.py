"""Standard streams that may be closed or full, made safe for click and for Python's own exit."""

import contextlib
import io
import os
import sys
from typing import Any, TextIO

from collect_stats.files import naming, write_to_descriptor


class _StandardOutput(io.FileIO):
    def write(self, content: Any) -> int:
        with naming("standard output", "written"):
            write_to_descriptor(self.fileno(), content)
        return len(content)


class _StandardError(io.FileIO):
    """A message that cannot be shown is dropped, since the result matters more."""

    def write(self, content: Any) -> int:
        with contextlib.suppress(OSError):
            write_to_descriptor(self.fileno(), content)
        return len(content)


def prepare_streams() -> None:
    # The next file to be opened would take a closed stream's number, and get what is meant for
    # the stream. A placeholder that is open the wrong way round fails as the closed one would.
    for descriptor, wrong_way in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_RDONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, wrong_way), True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)))
    sys.stdout = _unbuffered(_StandardOutput(1, "w", closefd=False), sys.stdout)
    sys.stderr = _unbuffered(_StandardError(2, "w", closefd=False), sys.stderr)


def _unbuffered(raw: io.FileIO, original: TextIO | None) -> TextIO:
    """A buffer would keep what a full disk refused, and fail again as Python exits."""
    encoding = original.encoding if original else "utf-8"
    return io.TextIOWrapper(raw, encoding, "backslashreplace", write_through=True)
