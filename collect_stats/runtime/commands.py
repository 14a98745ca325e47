"""The commands of a submission, and the ranges that each of them reads and writes."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from collect_stats.read.compiler.ir_text import SYMBOL, location_of, unquoted

VALUE = r"%[\w$.-]+(?:#\d+)?"
_RANGE = rf"({VALUE})\[({VALUE}) for ({VALUE})\]"
_BINDING = re.compile(rf"\b(ro|wo|rw) {_RANGE}")
_FILL = re.compile(rf"stream\.cmd\.fill {VALUE}, {_RANGE}")
_COPY = re.compile(rf"stream\.cmd\.copy ({VALUE})\[({VALUE})\], ({VALUE})\[({VALUE})\], ({VALUE})")
_KERNEL = re.compile(rf"stream\.cmd\.dispatch \{{?(?:{SYMBOL}::)+{SYMBOL}")


class Access(NamedTuple):
    """`mode` is `ro`, `wo` or `rw`. The others name values of the function."""

    mode: str
    resource: str
    offset: str
    length: str


class DeviceCommand(NamedTuple):
    step: int  # Commands that may run at the same time share one.
    kernel: str | None
    location: str
    accesses: tuple[Access, ...]


def read_commands(header: str, body: Sequence[str]) -> tuple[DeviceCommand, ...]:
    """The commands in the lines of a `stream.cmd.execute`."""
    captured = {own: outer for outer, own in re.findall(rf"({VALUE}) as ({VALUE})", header)}
    commands, step, lines = [], 0, iter(body)
    concurrent_until = None
    for line in lines:
        closing = line[: len(line) - len(line.lstrip())] + "}"
        if concurrent_until is None:
            step += 1
        if line.startswith(concurrent_until or "\0"):
            concurrent_until = None
        elif line.endswith("stream.cmd.concurrent {"):
            concurrent_until = concurrent_until or closing
        elif not line.endswith("stream.cmd.serial {"):
            own = [line]
            while line.endswith("{") and not own[-1].startswith(closing):
                own.append(next(lines, closing))
            accesses = tuple(
                each._replace(resource=captured.get(each.resource, each.resource))
                for each in _accesses("\n".join(own))
            )
            kernel = unquoted(found[2]) if (found := _KERNEL.search(line)) else None
            commands.append(DeviceCommand(step, kernel, location_of(own[-1]), accesses))
    return tuple(each for each in commands if each.accesses)


def _accesses(text: str) -> Iterator[Access]:
    if fill := _FILL.search(text):
        yield Access("wo", *fill.groups())
    elif copy := _COPY.search(text):
        yield Access("ro", copy[1], copy[2], copy[5])
        yield Access("wo", copy[3], copy[4], copy[5])
    else:
        yield from (Access(*each) for each in _BINDING.findall(text))
