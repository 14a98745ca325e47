"""The file that `record` leaves beside a module. docs/record.md says what each key holds."""

from typing import Any

import msgspec

from collect_stats.model.parts import Count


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
