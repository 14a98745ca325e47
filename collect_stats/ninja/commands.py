"""From a log's lines to the current command for each output."""

import itertools
import operator
from array import array
from collections.abc import Iterator, Sequence

from collect_stats.model.log import MODULE_SUFFIX, UNTIMED, Commands, LogRows, decoded, is_absolute
from collect_stats.ninja.lines import LogLines

# Rows are compared a part at a time, since a table of them all would be as large as the log.
_PARTS = 251


def rows_of(lines: LogLines) -> LogRows:
    # Arrays of unsigned numbers fill much faster than signed ones.
    starts, ends, mtimes, fingerprints = (array("Q") for _ in range(4))
    paths: list[bytes] = []
    for new_starts, new_ends, new_mtimes, new_paths, hashes in lines.in_columns():
        starts.fromlist(new_starts)
        ends.fromlist(new_ends)
        mtimes.fromlist(new_mtimes)
        paths += new_paths
        commands = zip(new_starts, new_ends, hashes, strict=True)
        fingerprints.fromlist(list(map(abs, map(hash, commands))))
    return LogRows(starts, ends, mtimes, paths, fingerprints, lines.joined_at)


def current_commands(rows: LogRows) -> Commands:
    paths, count = rows.paths, len(rows.paths)
    is_current = _last_of_each(paths)
    is_first = bytearray(is_current)
    suffix = MODULE_SUFFIX.encode()
    writes_module = bytearray([path.endswith(suffix) for path in paths])
    next_output = array("I", [0]) * count
    for group in _rows_of_one_command(rows):
        outputs = [row for row in group if is_current[row]]
        if 0 < len(outputs) < len(group):
            rebuilt = {paths[row] for row in group}.difference(paths[row] for row in outputs)
            stale = {row for row in outputs if _is_stale_twin(paths[row], rebuilt)}
            outputs = [row for row in outputs if row not in stale]
            for row in stale:
                is_first[row] = False
        for row, following in itertools.pairwise(outputs):
            next_output[row], is_first[following] = following, False
            writes_module[outputs[0]] |= writes_module[following]

    first_rows = array("I", itertools.compress(range(count), is_first))
    durations = array("Q", map(operator.sub, rows.ends, rows.starts))
    if 0 in rows.ends:
        has_timing = any(map(rows.ends.__getitem__, first_rows))
        for row in first_rows:
            # No module compiles within ninja's first millisecond: samurai added that line.
            if not rows.ends[row] and (writes_module[row] or not has_timing):
                durations[row] = UNTIMED
    return Commands(rows, first_rows, durations, bytes(writes_module), next_output)


def _last_of_each(paths: Sequence[bytes]) -> bytearray:
    """Marks the last line for each output, which is the current one: ninja only appends."""
    unseen = set(paths)
    is_last = bytearray([True]) * len(paths)
    if len(unseen) < len(paths):
        for row in reversed(range(len(paths))):
            if paths[row] in unseen:
                unseen.remove(paths[row])
            else:
                is_last[row] = False
    return is_last


def _rows_of_one_command(rows: LogRows) -> Iterator[list[int]]:
    """The rows of each command that has several. After a rewrite, they may lie far apart."""
    fingerprints = rows.fingerprints
    parts = [array("I") for _ in range(_PARTS)]
    for row, fingerprint in enumerate(fingerprints):
        parts[fingerprint % _PARTS].append(row)
    for part in parts:
        own = [fingerprints[row] for row in part]
        if len(set(own)) < len(own):
            groups: dict[tuple[int, int], list[int]] = {}
            for row, fingerprint in zip(part, own, strict=True):
                groups.setdefault((fingerprint, rows.ends[row]), []).append(row)
            yield from (group for group in groups.values() if len(group) > 1)


def _is_stale_twin(path: bytes, rebuilt: set[bytes]) -> bool:
    """Whether it is CMake's absolute spelling of an output that was rebuilt after a move."""
    return is_absolute(decoded(path)) and any(path.endswith(b"/" + twin) for twin in rebuilt)
