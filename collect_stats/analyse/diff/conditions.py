"""How two sides were compiled and measured differently: compiler, flags, host and method."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from collect_stats.model.quantities import plural, show_compiler_change
from collect_stats.model.report import Entry, Measurement, RecordedPaths

_Measured = Sequence[tuple[Measurement, Measurement]]


def condition_notes(pairs: Sequence[tuple[Entry, Entry]], *, interleaved: bool) -> Iterator[str]:
    """Sides are `interleaved` where the user has set two compilers against each other."""
    measured = [(a.measurement, b.measurement) for a, b in pairs if a.measurement and b.measurement]
    if not interleaved:
        yield from _compiler_notes(measured, len(pairs))
    if any(a.host != b.host for a, b in measured):
        yield "Times were measured on different hosts."
    if any((a.recorded is None) != (b.recorded is None) for a, b in measured):
        yield (
            "One side was measured by `run`, the other by `record` amid a build's other jobs, "
            "so times and memory may differ for that alone."
        )
    yield from _flag_notes(measured)
    for side, ours in (("base", 0), ("new", 1)):
        lacking = [pair for pair in pairs if not pair[ours].measurement]
        if count := sum(_is_recorded(pair[1 - ours]) for pair in lacking):
            yield (
                f"In {side}, there is no record of {plural(count, 'module')}, so a change of "
                "compiler or flags would not show."
            )


def _is_recorded(entry: Entry) -> bool:
    return entry.measurement is not None and entry.measurement.recorded is not None


def _compiler_notes(measured: _Measured, compared: int) -> Iterator[str]:
    changes = Counter(
        (a.compiler_version, b.compiler_version)
        for a, b in measured
        if a.compiler_version and b.compiler_version and a.compiler_version != b.compiler_version
    )
    for (before, after), count in changes.items():
        change = show_compiler_change(before, after)
        where = f" for {plural(count, 'module')}" if count < compared else ""
        yield f"The compiler changed {change}{where}, which may explain the differences."


def _flag_notes(measured: _Measured) -> Iterator[str]:
    only: dict[str, dict[str, None]] = {"base": {}, "new": {}}
    reordered: dict[str, None] = {}
    for base, new in measured:
        if base.flags == new.flags:
            continue
        before, after = _telling(base.flags), _telling(new.flags)
        if base.recorded and new.recorded:
            moves = _moves(base.recorded, new.recorded)
            before = [_as_in(after, flag, moves) for flag in before]
        only["base"] |= {flag: None for flag in before if flag not in after}
        only["new"] |= {flag: None for flag in after if flag not in before}
        if set(before) == set(after):
            reordered |= {name: None for name, _ in _last(before).items() - _last(after).items()}
    for side, flags in only.items():
        if flags:
            yield f"Flags only in {side}: {shlex.join(flags)}"
    if reordered:
        yield f"Flags whose values are in another order: {shlex.join(sorted(reordered))}"


def _telling(flags: Sequence[str]) -> list[str]:
    """Asking for statistics changes nothing in a module."""
    return [flag for flag in flags if "-iree-scheduling-dump-statistics-" not in flag]


def _last(flags: Sequence[str]) -> dict[str, str]:
    return {flag.partition("=")[0]: flag for flag in flags if "=" in flag}


def _moves(base: RecordedPaths, new: RecordedPaths) -> list[tuple[str, str]]:
    """The folders that stand for each other: /a/build/x and /b/build/x give /a and /b."""
    moves = []
    for before, after in zip(_folders(base), _folders(new), strict=True):
        while before != after and posixpath.basename(before) == posixpath.basename(after):
            parents = posixpath.dirname(before), posixpath.dirname(after)
            if {"", "/"} & set(parents):
                break
            before, after = parents
        if before and after and before != after:
            moves.append((before, after))
    return moves


def _folders(paths: RecordedPaths) -> list[str]:
    spelt = [posixpath.dirname(path or "") for path in (paths.output, paths.input)]
    absolute = [posixpath.normpath(posixpath.join(paths.directory, each)) for each in spelt]
    return [paths.directory, *absolute, *spelt]


def _as_in(others: Sequence[str], flag: str, moves: Sequence[tuple[str, str]]) -> str:
    """`flag` as `others` have it, if it differs only by the folders in `moves`."""
    if flag in others:
        return flag
    moved = flag
    for before, after in moves:
        # A bare word may be no path: `-o cuda/m.vmfb` must not hide a change of device to cuda.
        is_path = "/" in before or re.search(r"(?:-to|dir|path)=", flag)
        end = r"(?![^/\s,;}\"'])" if is_path else "(?=/)"
        pieces = re.split(rf"(?<=[=\s,@{{\"']){re.escape(before)}{end}", moved)
        if (moved := after.join(pieces)) in others:
            return moved
    return flag
