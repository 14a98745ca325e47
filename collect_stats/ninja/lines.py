"""The lines of a `.ninja_log`."""

import itertools
import operator
import re
from collections.abc import Iterator, Sequence, Set
from typing import Annotated

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model.quantities import plural

OLDEST_VERSION, NEWEST_VERSION = 4, 7
MS = 10**6  # In nanoseconds.
# File times come from a clock that may tick this seldom.
TICK_NS = 10 * MS
# Start, end, mtime, output path, and the command or its hash.
LogLine = tuple[int, int, bytes, bytes, bytes]
# The same five of several lines, field by field. An mtime that is no number is 0.
Columns = tuple[list[int], list[int], list[int], Sequence[bytes], Sequence[bytes]]

_HEADER = re.compile(rb"\s*# ninja log v(\d{1,9})[ \t]*\n")
_ALL_BUT_SEPARATORS = bytes(byte for byte in range(256) if byte not in b"\t\n")
_NETWORK_PATH = re.compile(rb"\t//")  # Several times as quick as `in`.
_MOST_DIGITS = 15
_WINDOWS_EPOCH_MS = 978_296_800_000
_MTIME_BOUND = (1 << 63) - 1
# Numbers are read as JSON, which is several times as quick as `int`.
_TIMES = msgspec.json.Decoder(list[Annotated[int, msgspec.Meta(lt=10**_MOST_DIGITS)]])
_MTIMES = msgspec.json.Decoder(list[Annotated[int, msgspec.Meta(lt=_MTIME_BOUND)]])


def mtime_ns(mtime: bytes) -> int | None:
    """A logged mtime as Unix time, if the log has it to better than a second.

    Its unit depends on the system and on ninja's age, and the number of digits tells it.
    """
    if not mtime.isdigit() or not 14 <= len(mtime) <= 20:
        return None
    return int(mtime) if len(mtime) >= 18 else int(mtime) * 100 + _WINDOWS_EPOCH_MS * MS


def mtime_ms(mtime: int) -> tuple[int, int] | None:
    """A logged mtime as Unix time, and by how much it may have been rounded down."""
    if mtime >= 10**17:
        return mtime // MS, 0 if mtime % 10**9 else 1000
    if mtime >= 10**13:
        return mtime // 10**4 + _WINDOWS_EPOCH_MS, 0 if mtime % 10**7 else 1000
    return (mtime * 1000, 1000) if mtime >= 10**8 else None


def _numbers(fields: list[bytes], decoder: "msgspec.json.Decoder[list[int]]") -> list[int] | None:
    listed = b",".join(fields)
    if len(listed.translate(None, b"0123456789")) >= len(fields):
        return None
    try:
        return decoder.decode(b"[%b]" % listed)
    except msgspec.DecodeError:
        return None


def _flawless_columns(block: bytes) -> Columns | None:
    """The block's columns, if every line is just as ninja writes it."""
    separators = block.translate(None, _ALL_BUT_SEPARATORS)
    if separators != b"\t\t\t\t\n" * (len(separators) // 5):
        return None
    fields = block.replace(b"\n", b"\t").split(b"\t")
    fields.pop()
    starts, ends = (_numbers(fields[column::5], _TIMES) for column in (0, 1))
    mtimes, paths, commands = _numbers(fields[2::5], _MTIMES), fields[3::5], fields[4::5]
    if not (starts and ends and mtimes and all(paths) and all(commands)):
        return None
    if any(map(operator.gt, starts, ends)) or not b"".join(commands).isalnum():
        return None
    if max(map(len, paths)) > limits.NAME_CHARACTERS:
        return None
    return starts, ends, mtimes, paths, commands


def _mtime(field: bytes) -> int:
    number = int(field) if field.isdigit() and len(field) < 20 else 0
    return number if number < _MTIME_BOUND else 0


class LogLines:
    """Reads a log once, in blocks of whole lines, and counts the lines that cannot be used."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._skipped = self._first_skipped = 0
        self._previous: LogLine | None = None
        self._unterminated = False
        self._usable = 0
        self.joined_at: int | None = None  # How many usable lines precede the last extra header.
        blocks = self._whole_lines(chunks)
        first = next(blocks, b"")
        header = _HEADER.match(first)
        if not header:
            found = f"starts with {first[:24]!r}" if first.strip() else "is empty"
            raise FormatError(f"is not a ninja log: it {found}, with no '# ninja log vN' line")
        self.version = int(header[1])
        if self.version < OLDEST_VERSION:
            raise FormatError(
                f"is a v{self.version} log; only v{OLDEST_VERSION} and later are read"
            )
        self._blocks = itertools.chain([first[header.end() :]], blocks)
        self._lines_before = header[0].count(b"\n")

    def _whole_lines(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        rest = b""
        for chunk in chunks:
            end = chunk.rfind(b"\n") + 1
            if end:
                yield b"".join((rest, memoryview(chunk)[:end]))
                rest = b""
            rest += chunk[end:]
            limits.check(len(rest), limits.LOG_LINE_BYTES, "bytes in one line")
        if rest:
            self._unterminated = True
            yield rest + b"\n"

    def every_line(self) -> Iterator[LogLine]:
        for block in self._blocks:
            yield from self._parse_block(block)

    def in_columns(self) -> Iterator[Columns]:
        """What `every_line` gives, a block at a time, which is much quicker."""
        for block in self._blocks:
            if not self._unterminated and (columns := _flawless_columns(block)):
                starts, ends, _, paths, commands = columns
                self._previous = (starts[-1], ends[-1], b"", paths[-1], commands[-1])
                self._lines_before += len(paths)
                self._usable += len(paths)
                yield columns
            elif lines := list(self._parse_block(block)):
                begun, ended, mtimes, paths, commands = zip(*lines, strict=True)
                yield [*begun], [*ended], [*map(_mtime, mtimes)], paths, commands

    def ending_in(self, suffixes: tuple[str, ...]) -> Iterator[LogLine]:
        """Only the lines for such outputs. Of the others, just the number of fields is checked."""
        endings = tuple(suffix.encode() for suffix in suffixes)
        # Without the dot, which every path has, this takes half the time of `bytes.find`.
        marks = [each.lstrip(b".") + b"\t" for each in endings]
        mark = re.compile(b"|".join(map(re.escape, marks)))
        # One pass over a block leaves its outline: separators, dots, and the marks' letters that
        # no hash has. That is a tenth of it, and rules out a mark in most blocks.
        kept = b"\t\n." + b"".join(marks).translate(None, b"0123456789abcdef")
        dropped = bytes(range(256)).translate(None, kept)
        outlined = re.compile(b"|".join(re.escape(m.translate(None, dropped)) for m in marks))
        for block in self._blocks:
            outline = block.translate(None, dropped)
            separators = outline.translate(None, _ALL_BUT_SEPARATORS)
            count = len(separators) // 5
            if separators != b"\t\t\t\t\n" * count:
                yield from (line for line in self._parse_block(block) if line[3].endswith(endings))
                continue
            position = 0 if outlined.search(outline) else len(block)
            number = self._lines_before + 1
            while found := mark.search(block, position):
                start = block.rfind(b"\n", 0, found.start()) + 1
                number += block.count(b"\n", position, start)
                position = block.find(b"\n", found.start())
                if line := self._parse(block[start:position], number):
                    yield line
            self._lines_before += count

    def of_outputs(self, outputs: Set[bytes]) -> Iterator[LogLine]:
        """Only the lines for these canonical paths. The others are not checked."""
        for block in self._blocks:
            if b"\\" in block or _NETWORK_PATH.search(block):
                block = block.replace(b"\\", b"/").replace(b"\t//", b"\t/")
            if outputs.isdisjoint(block.split(b"\t")):
                continue
            for text in block.split(b"\n"):
                fields = text.split(b"\t", 4)
                if len(fields) == 5 and fields[3] in outputs and (line := self._parse(text, 0)):
                    yield line

    def _parse_block(self, block: bytes) -> Iterator[LogLine]:
        for text in block.split(b"\n")[:-1]:
            self._lines_before += 1
            if line := self._parse(text, self._lines_before):
                yield line

    def _parse(self, text: bytes, number: int) -> LogLine | None:
        fields = text.rstrip().split(b"\t", 4)
        if len(fields) == 5:
            start, end, mtime, path, command = fields
            # More fields mean an entry glued to a cut one, except in v4 and perhaps in the future.
            whole = b"\t" not in command or not OLDEST_VERSION < self.version <= NEWEST_VERSION
            timed = start.isdigit() and end.isdigit() and len(start) <= len(end) <= _MOST_DIGITS
            if whole and timed and path and (start_ms := int(start)) <= (end_ms := int(end)):
                if (size := len(path)) > limits.NAME_CHARACTERS:
                    limits.check(size, limits.NAME_CHARACTERS, f"bytes in line {number}'s path")
                before = self._previous
                # A last line that was cut inside its hash still belongs to its twin's command.
                if self._unterminated and before and before[:2] == (start_ms, end_ms):
                    command = before[4] if before[4].startswith(command) else command
                self._previous = (start_ms, end_ms, mtime, path, command)
                self._usable += 1
                return self._previous
        if _HEADER.match(text + b"\n"):
            self.joined_at = self._usable
        elif text.strip():
            self._skipped += 1
            self._first_skipped = self._first_skipped or number
        return None

    def warnings(self) -> list[str]:
        """What was wrong with the lines that have been read."""
        found = []
        if self.version > NEWEST_VERSION:
            found.append(f"log v{self.version} is newer than v{NEWEST_VERSION}; read as that")
        if self._skipped:
            skipped = plural(self._skipped, "unusable line")
            found.append(f"skipped {skipped}, the first at line {self._first_skipped}")
        return found
