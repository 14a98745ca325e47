"""The file that `record` leaves beside a module. docs/record.md says what each key holds."""

import os
from typing import Any

import msgspec
from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.model.parts import Count
from collect_stats.read.compiler.statistics import stream_stats_in
from collect_stats.read.text import decode_json, read_found_text
from collect_stats.record.checksum import SMALL_BYTES, Checksum
from collect_stats.record.command_line import without_wrapper
from collect_stats.record.record_file import RECORD_VERSION, stamp_of

_WHAT = "a record from `collect-stats record`"


class RecordedModule(msgspec.Struct, frozen=True):
    bytes: Count
    crc32: str
    stamp: str | None = None


class RecordedInput(msgspec.Struct, frozen=True):
    path: str
    stamp: str
    bytes: Count | None = None
    crc32: str | None = None


class Record(msgspec.Struct, frozen=True):
    module: RecordedModule
    cpu_ms: Count
    wall_ms: Count
    peak_rss_bytes: Count | None
    compiler_version: str | None
    host: str | None
    directory: str
    input: str | None
    output: str
    flags: tuple[str, ...]
    statistics: dict[str, Any] | None
    input_stamp: str | None = None
    input_files: tuple[RecordedInput, ...] = ()

    @property
    def inputs(self) -> tuple[RecordedInput, ...]:
        """The model and the flag files. A record without `input_files` has the model's stamp."""
        if self.input_files or self.input is None or self.input_stamp is None:
            return self.input_files
        return (RecordedInput(self.input, self.input_stamp),)


class _Versioned(msgspec.Struct):
    record_version: int


def read_record(path: str) -> tuple[Record, dict[str, int] | None]:
    """The record, and the numbers of its statistics."""
    with naming(path):
        text = read_found_text(path, limits.RECORD_BYTES)
        version = decode_json(text, _Versioned, _WHAT).record_version
        if version != RECORD_VERSION:
            raise FormatError(
                f"has record_version {version}, but this collect-stats reads only "
                f"{RECORD_VERSION}; upgrade it, or compile again"
            )
        record = decode_json(text, Record, _WHAT)
        limits.check_names((record.compiler_version, record.host))
        flags, model = without_wrapper(record.flags, record.input, record.compiler_version)
        # What has a stamp was a file.
        record = replace(record, flags=flags, input=record.input if record.input_stamp else model)
        return record, None if record.statistics is None else stream_stats_in(record.statistics)


def is_record_of(record: Record, module: str) -> bool:
    """Whether the module is as it was recorded. A large one that is untouched is not read."""
    with naming(module):
        size = os.path.getsize(module)
        if size != record.module.bytes:
            return False
        if size > SMALL_BYTES and stamp_of(module) == record.module.stamp:
            return True
        return Checksum(module).final() == record.module.crc32
