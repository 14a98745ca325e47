"""What `record` left beside a module, if it is of the module as it is now."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from collect_stats.errors import FileError
from collect_stats.files import as_text
from collect_stats.model.report import Measurement, RecordedPaths
from collect_stats.read.find import status_of
from collect_stats.record.record_file import RECORD_SUFFIX, UNFINISHED_SUFFIX, stamp_of

if TYPE_CHECKING:
    from collect_stats.read.compiler.record import Record, RecordedInput

_CHANGED = "has changed"


class Recorded(NamedTuple):
    measurement: Measurement
    stats: dict[str, int] | None
    model_path: str | None  # Only while that file is the one that was compiled.
    is_in_place: bool  # The module lies where it was compiled, and was held against its inputs.
    outdated_by: str | None
    doubt: str | None  # Why it cannot be told whether an input has changed.


class StaleRecord(FileError):
    """A record of what the module was before it changed."""


class Records:
    """Reads records, and holds each against its module and the inputs of its compile."""

    def __init__(self) -> None:
        self._crc32_of: dict[str, str] = {}  # Many modules may share one large model.

    def of(self, module: str) -> Recorded | None:
        """The module's record, if it has one. A `FileError` if that is damaged or stale."""
        path = module + RECORD_SUFFIX
        if not os.path.lexists(path):
            return None
        from collect_stats.read.compiler.record import is_record_of, read_record

        record, stats = read_record(path)
        if not is_record_of(record, module):
            raise StaleRecord(as_text(path), "the module has changed since")
        return self._recorded(record, stats, module)

    def _recorded(self, record: Record, stats: dict[str, int] | None, module: str) -> Recorded:
        is_in_place = os.path.realpath(_path(record, record.output)) == os.path.realpath(module)
        model_path, outdated_by, doubt = None, None, None
        for file in record.inputs:
            path = _path(record, file.path)
            change = self._change_of(file, path)
            if change is None:
                if file.path == record.input:
                    model_path = path
            elif is_in_place and change == _CHANGED:
                outdated_by = f"{file.path} {change}"
            elif is_in_place and os.path.isdir(os.path.dirname(path)):
                doubt = f"{file.path} {change}"
        is_in_place = is_in_place and bool(record.inputs)
        return Recorded(_measurement(record), stats, model_path, is_in_place, outdated_by, doubt)

    def _change_of(self, file: RecordedInput, path: str) -> str | None:
        """What has become of an input since the compile. None if it is as it was."""
        from collect_stats.record.checksum import Checksum

        if not os.path.isfile(path):
            return "is gone"
        if stamp_of(path) == file.stamp:
            return None
        if file.crc32 is None:
            return "was touched, and the record has no checksum of it"
        try:
            if os.path.getsize(path) != file.bytes:
                return _CHANGED
            if path not in self._crc32_of:
                self._crc32_of[path] = Checksum(path).final()
        except OSError as error:
            return f"was touched, and cannot be read ({error.strerror})"
        return None if self._crc32_of[path] == file.crc32 else _CHANGED


def has_failed_since(module: str) -> bool:
    """Whether `record` saw a compile of it begin that has not succeeded."""
    mark = status_of(module + UNFINISHED_SUFFIX)
    if mark is None:
        return False
    status = status_of(module)
    return status is None or status.st_mtime_ns <= mark.st_mtime_ns


def _measurement(record: Record) -> Measurement:
    return Measurement(
        compiler_version=record.compiler_version,
        flags=record.flags,
        cpu_ms=(record.cpu_ms,),
        wall_ms=(record.wall_ms,),
        peak_rss_bytes=() if record.peak_rss_bytes is None else (record.peak_rss_bytes,),
        host=record.host,
        recorded=RecordedPaths(record.directory, record.input, record.output),
    )


def _path(record: Record, spelt: str) -> str:
    """A path of the record as this process must spell it. Bytes that are no UTF-8 were escaped."""
    raw = os.path.join(record.directory, spelt).replace("\0", "").encode()
    return os.fsdecode(re.sub(rb"\\x([89a-f][0-9a-f])", lambda at: bytes([int(at[1], 16)]), raw))
