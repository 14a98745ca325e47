"""What `record` left beside a module, if it is of the module as it is now."""

from __future__ import annotations

import functools
import os
import re
from typing import TYPE_CHECKING

import msgspec

from collect_stats.errors import FileError
from collect_stats.files import as_text
from collect_stats.model.report import Measurement, RecordedPaths
from collect_stats.read.find import status_of
from collect_stats.record.record_file import RECORD_SUFFIX, UNFINISHED_SUFFIX, stamp_of

if TYPE_CHECKING:
    from collect_stats.read.compiler.record import Record, RecordedInput

_CHANGED = "has changed"


class Recorded(msgspec.Struct, frozen=True):
    measurement: Measurement
    stats: dict[str, int] | None
    model_path: str | None  # Only while that file is the one that was compiled.
    is_in_place: bool  # The module lies where it was compiled, and was held against its inputs.
    outdated_by: str | None
    doubt: str | None  # Why it cannot be told whether an input has changed.


class StaleRecord(FileError):
    """A record of what the module was before it changed."""


def record_of(module: str) -> Recorded | None:
    """The module's record, held against its inputs. A `FileError` if it is damaged or stale."""
    if not os.path.lexists(module + RECORD_SUFFIX):
        return None
    from collect_stats.read.compiler.record import is_record_of, read_record

    record, stats = read_record(module + RECORD_SUFFIX)
    if not is_record_of(record, module):
        raise StaleRecord(as_text(module + RECORD_SUFFIX), "the module has changed since")
    is_in_place = os.path.realpath(_path(record, record.output)) == os.path.realpath(module)
    model_path, outdated_by, doubt = None, None, None
    for file in record.inputs:
        path = _path(record, file.path)
        change = _change_of(file, path)
        if change is None:
            if file.path == record.input:
                model_path = path
        elif is_in_place and change == _CHANGED:
            outdated_by = f"{file.path} {change}"
        elif is_in_place and os.path.isdir(os.path.dirname(path)):
            doubt = f"{file.path} {change}"
    is_in_place = is_in_place and bool(record.inputs)
    return Recorded(_measurement(record), stats, model_path, is_in_place, outdated_by, doubt)


def _change_of(file: RecordedInput, path: str) -> str | None:
    """What has become of an input since the compile. None if it is as it was."""
    if not os.path.isfile(path):
        return "is gone"
    if (stamp := stamp_of(path)) == file.stamp:
        return None
    if file.crc32 is None:
        return "was touched, and the record has no checksum of it"
    try:
        is_same = os.path.getsize(path) == file.bytes and _crc32_of(path, stamp) == file.crc32
    except OSError as error:
        return f"was touched, and cannot be read ({error.strerror})"
    return None if is_same else _CHANGED


@functools.lru_cache(maxsize=1024)  # Many modules may share one large model.
def _crc32_of(path: str, stamp: str | None) -> str:
    from collect_stats.record.checksum import Checksum

    return Checksum(path).final()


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
