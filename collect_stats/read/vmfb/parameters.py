"""The keys that a module loads, found at its calls of `io_parameters`.

A call takes its scope, a key table, the keys' text and their spans in four registers. The compiler
fills each from a rodata segment, unless the program computes it. So the bytecode is searched for
those few instructions, which have kept their encoding while others changed, and what they point
to must then fit together as a table.
"""

import itertools
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model.outside import Parameter, covered_bytes
from collect_stats.read.binary.window import Source, decode_name, take
from collect_stats.read.vmfb.bytecode import LAST_USE, Bytecode
from collect_stats.read.vmfb.container import Container

_PREFIX = "io_parameters."
WRITERS = ("io_parameters.scatter", "io_parameters.write")
_ARGUMENT_COUNTS = {"io_parameters.load": 11, "io_parameters.gather": 9}
_SCOPE_ARGUMENT = 4  # The key table, the text and the spans are the last three.
_KEY, _SPAN = struct.Struct("<II"), struct.Struct("<QQQ")
_INSTRUCTION = rb"""(?sx)(?=
      \x11 (?P<segment>...\0) (?P<filled>.[\x80-\xbf])
    | (?: \x10 | \x6d .[\x80-\xff] .{6} ) (?P<emptied>.[\x80-\xbf])  # Null, or a clone.
    | \x58 (?P<callee>..)\0\x80 \0? (?P<count>[\x09\x0b])\0 (?P<arguments>.{22})
    )"""
_SLACK = bytes(4)  # The pattern takes the longer list of arguments from either call.
_COMPUTED = "they are computed as it runs, or passed in a way that is not known here"


class Loads(msgspec.Struct, frozen=True):
    """The keys that a module loads, and their tables. `parameters` is None if unknown."""

    parameters: tuple[Parameter, ...] | None = ()
    embedded_table_bytes: int = 0
    external_tables: frozenset[int] = frozenset()  # Their offsets in the file.
    warnings: tuple[str, ...] = ()

    @property
    def parameter_bytes(self) -> int | None:
        return None if self.parameters is None else sum([each.bytes for each in self.parameters])


NO_LOADS = Loads()


class ParameterCall(NamedTuple):
    """The segments that a call of `io_parameters` takes, by ordinal."""

    scope: int | None
    table: int
    text: int
    spans: int


class Rodata(NamedTuple):
    embedded: bool
    start: int
    size: int


def read_loads(container: Container, data: Source) -> Loads:
    bytecode = container.bytecode
    if bytecode is None or _PREFIX.encode() not in bytecode.data:
        return NO_LOADS
    try:
        if not (readers := readers_among(bytecode.imports())):
            return NO_LOADS
        places = _places(bytecode, container)

        def content(ordinal: int) -> bytes:
            embedded, start, size = places[ordinal]
            return take(bytecode.data if embedded else data, start, size, "a key table")

        return loads_of(_calls(bytecode, readers), places, content)
    except FormatError as error:
        return unknown_loads(error)


def unknown_loads(cause: FormatError) -> Loads:
    warning = f"its parameter keys are not known, so parameter_bytes is null: {cause}"
    return Loads(None, warnings=(warning,))


def readers_among(imports: Iterable[str]) -> dict[int, str]:
    return {
        ordinal: name
        for ordinal, name in enumerate(imports)
        if name.startswith(_PREFIX) and name not in WRITERS
    }


def call_with(reader: str, segments: Sequence[int | None]) -> ParameterCall:
    """Makes a call from the segment, if any, in each argument. Results may follow them."""
    count = _ARGUMENT_COUNTS.get(reader)
    if count is None or len(segments) < count:
        raise FormatError(_COMPUTED)
    table, text, spans = segments[count - 3 : count]
    if table is None or text is None or spans is None:
        raise FormatError(_COMPUTED)
    return ParameterCall(segments[_SCOPE_ARGUMENT], table, text, spans)


def loads_of(
    found: Iterable[ParameterCall], places: Sequence[Rodata], content: Callable[[int], bytes]
) -> Loads:
    calls = dict.fromkeys(found)
    if any((ordinal or 0) >= len(places) for call in calls for ordinal in call):
        raise FormatError(_COMPUTED)
    limits.check(sum(places[c.table].size for c in calls) // _KEY.size, limits.KEYS, "keys")
    text_bytes = sum(places[c.text].size for c in calls)
    limits.check(text_bytes, limits.PARAMETER_HEADER_BYTES, "bytes of keys")

    scopes: dict[int | None, str] = {None: ""}
    ranges: dict[tuple[str, str], list[tuple[int, int]]] = {}
    for call in calls:
        count, rest = divmod(places[call.table].size, _KEY.size)
        if rest or places[call.spans].size != count * _SPAN.size:
            raise FormatError(_COMPUTED)
        if call.scope is not None and call.scope not in scopes:
            limits.check(places[call.scope].size, limits.NAME_BYTES, "bytes in a name")
            scopes[call.scope] = decode_name(content(call.scope))
        keys = _keys(content(call.table), content(call.text))
        spans = _SPAN.iter_unpack(content(call.spans))
        for key, (offset, _, length) in zip(keys, spans, strict=True):
            ranges.setdefault((scopes[call.scope], key), []).append((offset, length))

    parameters = tuple(_parameter(*name, own) for name, own in ranges.items())
    reach = sum(each.needed_bytes or each.bytes for each in parameters)
    limits.check(reach, limits.PARAMETER_BYTES, "bytes of parameters")
    tables = {places[ordinal] for call in calls for ordinal in call[1:]}
    return Loads(
        parameters,
        sum(table.size for table in tables if table.embedded),
        frozenset(table.start for table in tables if not table.embedded),
    )


def _calls(bytecode: Bytecode, readers: dict[int, str]) -> Iterator[ParameterCall]:
    uncalled = set(readers)
    starts = sorted({function.start for function in bytecode.functions()})
    for start, end in itertools.pairwise([*starts, bytecode.bytecode_end()]):
        segments: dict[int, int] = {}  # By register.
        for found in re.finditer(_INSTRUCTION, bytecode.data[start:end] + _SLACK):
            if found["filled"]:
                segments[_number(found["filled"])] = _number(found["segment"])
            elif found["emptied"]:
                segments.pop(_number(found["emptied"]), None)
            elif (callee := _number(found["callee"])) in readers:
                count = _number(found["count"])
                if count == _ARGUMENT_COUNTS.get(readers[callee]):
                    uncalled.discard(callee)
                    registers = struct.unpack_from(f"<{count}H", found["arguments"])
                    yield call_with(readers[callee], _passed(registers, segments))
    if uncalled:
        raise FormatError(f"it calls {readers[min(uncalled)]} in a way that is not known here")


def _number(raw: bytes) -> int:
    return int.from_bytes(raw, "little")


def _passed(registers: tuple[int, ...], segments: dict[int, int]) -> list[int | None]:
    """The segment in each register. Forgets those that the call frees: anything may fill them."""
    passed = [segments.get(register & ~LAST_USE) for register in registers]
    for register in (registers[_SCOPE_ARGUMENT], *registers[-3:]):
        if register & LAST_USE:
            segments.pop(register & ~LAST_USE, None)
    return passed


def _places(bytecode: Bytecode, container: Container) -> list[Rodata]:
    """Where each segment lies. External ones are in the file in the order of their offsets."""
    places = [Rodata(*each) for each in bytecode.rodata_by_ordinal()]
    listed = sorted((place, ordinal) for ordinal, place in enumerate(places) if not place.embedded)
    members = sorted(member[1:] for member in container.external)
    if [place.size for place, _ in listed] != [size for _, size in members]:
        raise FormatError("its segments are not where the FlatBuffer expects them")
    for (_, ordinal), (start, size) in zip(listed, members, strict=True):
        places[ordinal] = Rodata(False, start, size)
    return places


def _keys(table: bytes, text: bytes) -> list[str]:
    """The keys of a table. They lie end to end; segments that do not fit so are something else."""
    keys, end = [], 0
    for start, size in _KEY.iter_unpack(table):
        if start != end:
            raise FormatError(_COMPUTED)
        end = start + size
        keys.append(decode_name(text[start:end]))
    if end != len(text):
        raise FormatError(_COMPUTED)
    return keys


def _parameter(scope: str, key: str, ranges: list[tuple[int, int]]) -> Parameter:
    size, end = covered_bytes(ranges), max(start + length for start, length in ranges)
    return Parameter(
        key, size, "unchecked", scope or None, needed_bytes=end if end > size else None
    )
