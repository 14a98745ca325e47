"""What lies in the buffers: the tensors that commands write, and the parameters behind them.

The compiler packs many tensors into one buffer, and uses its bytes again once a tensor is dead.
"""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from collect_stats.model.grouping import grouped
from collect_stats.runtime.buffers import Buffer, Span, Tensor
from collect_stats.runtime.commands import DeviceCommand


class _Touch(NamedTuple):
    command: DeviceCommand
    mode: str
    buffer: Buffer
    span: Span


@dataclasses.dataclass
class _Life:
    """A tensor, from the step that writes it to the last that uses it."""

    tensor: Tensor
    span: Span
    first: int
    last: int
    is_read: bool = False


def note_tensors(commands: Sequence[DeviceCommand], values: Mapping[str, object]) -> None:
    """Tells each buffer of a submission what is live in it, if it was never fuller before."""
    touches = (touch for each in commands for touch in _touches(each, values))
    for buffer, own in grouped((touch.buffer, touch) for touch in touches).items():
        tensors = _fullest(_lives(own, outlast=buffer.kind not in ("transient", "input")))
        if sum(each.size for each in tensors) > sum(each.size for each in buffer.tensors):
            buffer.tensors = tensors


def note_parameters(commands: Sequence[DeviceCommand], values: Mapping[str, object]) -> None:
    """Marks what each command writes with the parameters behind all that it reads."""
    for command in commands:
        touches = list(_touches(command, values))
        keys = frozenset(
            key
            for touch in touches
            for span, behind in touch.buffer.parameters.items()
            if touch.mode != "wo" and span.overlaps(touch.span)
            for key in behind
        )
        for _, mode, buffer, written in touches:
            if mode != "ro":
                kept = {
                    at: own for at, own in buffer.parameters.items() if not written.overlaps(at)
                }
                buffer.parameters = kept | ({written: keys} if keys else {})


def _touches(command: DeviceCommand, values: Mapping[str, object]) -> Iterator[_Touch]:
    """Reads come first. A range that depends on an unknown shape is left out."""
    for mode, *names in sorted(command.accesses, key=lambda each: each.mode):
        buffer, offset, length = map(values.get, names)
        if isinstance(buffer, Buffer) and isinstance(offset, int) and isinstance(length, int):
            yield _Touch(command, mode, buffer, Span(offset, offset + length))


def _lives(touches: Sequence[_Touch], *, outlast: bool) -> list[_Life]:
    """With `outlast`, what is still in the buffer at the end is a result, and lives on."""
    lives: list[_Life] = []
    current: list[_Life] = []
    for command, mode, _, span in touches:
        touched = [each for each in current if each.span.overlaps(span)]
        tensor = Tensor(span.size, command.kernel, command.location)
        if mode == "ro" or (mode == "rw" and touched):
            for each in touched:
                each.last, each.is_read = command.step, True
        elif whole := next((t for t in touched if t.span.holds(span) and not t.is_read), None):
            # As in padding, where a fill comes first and a kernel then writes the middle.
            whole.last = command.step
            if command.kernel and not whole.tensor.kernel:
                whole.tensor = tensor._replace(size=whole.span.size)
        else:
            for each in touched:
                each.last = min(each.last, command.step - 1)
            lives.append(_Life(tensor, span, command.step, command.step))
            current = [each for each in current if not each.span.overlaps(span)] + lives[-1:]
    for each in current if outlast else ():
        each.last = touches[-1].command.step
    return lives


def _fullest(lives: Sequence[_Life]) -> tuple[Tensor, ...]:
    """The tensors at the first step at which most bytes are live."""
    changes: Counter[int] = Counter()
    for each in lives:
        changes[each.first] += each.tensor.size
        changes[each.last + 1] -= each.tensor.size
    steps = sorted(changes)
    live = dict(zip(steps, itertools.accumulate(changes[step] for step in steps), strict=True))
    step = max(live, key=live.__getitem__, default=0)
    return tuple(each.tensor for each in lives if each.first <= step <= each.last)
