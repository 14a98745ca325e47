"""What a ninja log remembers of the commands that made some outputs."""

import os
import re
from collections.abc import Set
from typing import NamedTuple

from collect_stats import limits
from collect_stats.read.ninja.clock import mtime_ns
from collect_stats.read.ninja.command_hash import murmur_hash, rapid_hash
from collect_stats.read.ninja.edge import Edge
from collect_stats.read.ninja.lines import LogLines
from collect_stats.read.text import open_text

# Ninja 1.11 appends its own hashes to a newer log.
_HASHES = {5: (murmur_hash,), 6: (murmur_hash,), 7: (rapid_hash, murmur_hash)}
_NINJAS_HASH = re.compile(rb"[1-9a-f][0-9a-f]{0,15}")
_SISO_FILES = (".siso_fs_state", ".siso_deps")


class Record(NamedTuple):
    mtime_ns: int | None
    duration_ms: int
    command_hash: int | None  # None where ninja may not have written it.


class Records:
    def __init__(self, log: str, outputs: Set[bytes]) -> None:
        with open_text(log, limits.LOG_BYTES) as chunks:
            lines = LogLines(chunks)
            latest = {line[3]: line for line in lines.of_outputs(outputs)}
        self.version = lines.version
        folder = os.path.dirname(log)
        # siso writes a v5 header over hashes of its own, which it pads with zeros.
        is_ninjas = (
            self.version in _HASHES
            and not any(os.path.exists(os.path.join(folder, name)) for name in _SISO_FILES)
            and all(_NINJAS_HASH.fullmatch(line[4]) for line in latest.values())
        )
        # samurai's lines all end at 0 ms.
        self.by_output = {
            path: Record(mtime_ns(mtime), end - start, int(text, 16) if is_ninjas and end else None)
            for start, end, mtime, path, text in latest.values()
        }

    def of(self, edge: Edge) -> Record | None:
        return next(filter(None, map(self.by_output.get, edge.outputs)), None)

    def has_other_command(self, edge: Edge) -> bool:
        record = self.of(edge)
        if record is None or record.command_hash is None or edge.value(b"generator"):
            return False
        return not any(
            hash_of(edge.command(on_windows=on_windows)) == record.command_hash
            for on_windows in (False, True)
            for hash_of in _HASHES[self.version]
        )
