"""The scopes of a ninja manifest, and the expansion of `$` in its text."""

import bisect
import re
from collections.abc import Callable

from collect_stats import limits
from collect_stats.errors import FormatError

Lookup = Callable[[bytes], bytes]
DOLLAR = re.compile(rb"\$(?:\{([\w.-]+)\}|([\w-]+)|(.?))")
_ESCAPES = {b"$": b"$", b" ": b" ", b":": b":", b"^": b"\n"}


class Expander:
    """Expands `$` forms up to a limit, since a few lines can double a value again and again."""

    def __init__(self) -> None:
        self._produced = 0

    def __call__(self, text: bytes, lookup: Lookup) -> bytes:
        if b"$" not in text:
            return text

        def replacement(found: re.Match[bytes]) -> bytes:
            if name := found[1] or found[2]:
                return self.counted(lookup(name))
            if found[3] not in _ESCAPES:
                raise FormatError("has a bad $-escape; a literal $ is written $$")
            return _ESCAPES[found[3]]

        return DOLLAR.sub(replacement, text)

    def counted(self, value: bytes) -> bytes:
        self._produced += len(value)
        limits.check(self._produced, limits.MANIFEST_EXPANDED_BYTES, "bytes of expanded variables")
        return value


class Scope:
    """Keeps every value that a variable has had, so that an edge can be evaluated later.

    A moment is the number of assignments that were read before it, in all files.
    """

    def __init__(self, parent: "Scope | None" = None) -> None:
        self._parent = parent
        self._history: dict[bytes, tuple[list[int], list[bytes]]] = {}
        self.rules: dict[bytes, dict[bytes, bytes]] = {}

    def assign(self, name: bytes, value: bytes, moment: int) -> None:
        moments, values = self._history.setdefault(name, ([], []))
        moments.append(moment)
        values.append(value)

    def defines(self, name: bytes) -> bool:
        return name in self._history

    def value(self, name: bytes, moment: int | None = None) -> bytes:
        """A variable as it was at `moment`, or at the end."""
        if name in self._history:
            moments, values = self._history[name]
            if count := len(values) if moment is None else bisect.bisect(moments, moment):
                return values[count - 1]
        return self._parent.value(name, moment) if self._parent else b""

    def rule(self, name: bytes) -> dict[bytes, bytes] | None:
        if name in self.rules:
            return self.rules[name]
        return self._parent.rule(name) if self._parent else None
