"""What `record` left beside a module, if it is of the module as it is now."""

import os
from typing import NamedTuple

from collect_stats.collect.troubles import Troubles
from collect_stats.errors import FileError
from collect_stats.files import as_text
from collect_stats.model.record import Record
from collect_stats.model.report import Measurement, RecordedPaths
from collect_stats.record.record_file import RECORD_SUFFIX, stamp_of


class Recorded(NamedTuple):
    measurement: Measurement
    stats: dict[str, int] | None
    model_path: str | None  # Only while that file is the one that was compiled.


class Records:
    def __init__(self, troubles: Troubles) -> None:
        self._troubles = troubles
        self._stale: list[str] = []

    def of(self, module: str) -> Recorded | None:
        path = module + RECORD_SUFFIX
        if not os.path.lexists(path):
            return None
        from collect_stats.read.compiler.record import is_record_of, read_record

        try:
            record, stats = read_record(path)
            if is_record_of(record, module):
                return Recorded(_measurement(record), stats, _unchanged_model(record))
            self._stale.append(as_text(path))
        except FileError as error:
            self._troubles.fail(error)
        return None

    def warn_of_stale(self) -> None:
        self._troubles.warn_of(self._stale, "is not used: the module has changed since")


def has_recorded_statistics(module: str) -> bool:
    recorded = Records(Troubles(lambda _: None)).of(module)
    return recorded is not None and recorded.stats is not None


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


def _unchanged_model(record: Record) -> str | None:
    if record.input is None or record.input_stamp is None:
        return None
    path = os.path.join(record.directory, record.input)
    return path if stamp_of(path) == record.input_stamp and os.path.isfile(path) else None
