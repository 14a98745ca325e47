"""What a ninja log remembers of the commands that made some outputs."""

import functools
import os
import re
from collections.abc import Set

from collect_stats import limits
from collect_stats.ninja.command_hash import murmur_hash, rapid_hash
from collect_stats.ninja.edge import Edge
from collect_stats.ninja.lines import MS, TICK_NS, LogLines
from collect_stats.ninja.log import ModuleLine
from collect_stats.read.text import open_text

# Ninja 1.11 appends its own hashes to a newer log.
_HASHES = {5: (murmur_hash,), 6: (murmur_hash,), 7: (rapid_hash, murmur_hash)}
_NINJAS_HASH = re.compile(rb"[1-9a-f][0-9a-f]{0,15}")
_LAST_END = re.compile(rb"\n\d+\t(\d{1,15})\t.*\n\Z")
_TAIL_BYTES = 1 << 16
# Ninja writes a command's line within this time of its end.
_LOGGING_NS = 100 * MS
_SISO_FILES = (".siso_fs_state", ".siso_deps")


class LastRuns:
    """The last run of the command for each of `outputs`."""

    def __init__(self, log: str, outputs: Set[bytes]) -> None:
        with open_text(log, limits.LOG_BYTES) as chunks:
            lines = LogLines(chunks)
            latest = {line[3]: line for line in lines.of_outputs(outputs)}
        self._log, self.version = log, lines.version
        folder = os.path.dirname(log)
        # siso writes a v5 header over hashes of its own, which it pads with zeros.
        self.has_ninjas_hashes = (
            self.version in _HASHES
            and not any(os.path.exists(os.path.join(folder, name)) for name in _SISO_FILES)
            and all(_NINJAS_HASH.fullmatch(line[4]) for line in latest.values())
        )
        self.by_output = {path: ModuleLine.of(line) for path, line in latest.items()}

    def of(self, edge: Edge) -> ModuleLine | None:
        return next(filter(None, map(self.by_output.get, edge.outputs)), None)

    def was_running_at(self, run: ModuleLine, moment_ns: int) -> bool:
        """Whether the logged command ran at that time.

        Before v6 a line has its output's mtime, which a command such as `tar x` sets far back.
        The log's own mtime then dates the commands of the last build.
        """
        span_ns = (run.duration_ms or 0) * MS + TICK_NS
        if run.mtime_ns is not None and abs(moment_ns - run.mtime_ns) <= span_ns:
            return True
        if self.version > 5 or self._last_build_ns is None:
            return False
        _, end_ms, _ = run.command
        ago_ns = self._last_build_ns + end_ms * MS - moment_ns
        return -TICK_NS <= ago_ns <= span_ns + _LOGGING_NS

    @functools.cached_property
    def _last_build_ns(self) -> int | None:
        """When the last build began."""
        with open(self._log, "rb") as file:
            status = os.fstat(file.fileno())
            file.seek(max(status.st_size - _TAIL_BYTES, 0))
            last = _LAST_END.search(file.read())
        return status.st_mtime_ns - int(last[1]) * MS if last else None

    def has_other_command(self, edge: Edge) -> bool:
        run = self.of(edge)
        if run is None or run.duration_ms is None or not self.has_ninjas_hashes:
            return False
        return not any(
            hash_of(edge.command(on_windows=on_windows)) == int(run.command[2], 16)
            for on_windows in (False, True)
            for hash_of in _HASHES[self.version]
        )
