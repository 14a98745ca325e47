"""Executables of a format that the module declares and we do not know: a vendor's back end."""

import functools
import re
from collections.abc import Sequence

from collect_stats.read.binary.window import Source
from collect_stats.read.executables import gpu
from collect_stats.read.vmfb import member_names
from collect_stats.read.vmfb.declarations import (
    STATIC_FORMAT,
    executables_by_format,
    plain_name,
)

_FORMAT_KEY = b"hal.executable.format"
_FORMAT = re.compile(rb"[A-Za-z][\w.+-]{1,63}")
_IDENTIFIER = re.compile(rb"[A-Z][A-Z0-9]{3}")
_MOST_FORMATS = 64
_SMALLEST_FLATBUFFER = 32


class VendorFormats:
    """`declared` are formats for sure. A member's name can confirm any other string as one."""

    def __init__(self, strings: Sequence[bytes], first: bytes, program: bytes) -> None:
        self._executables = executables_by_format(program)
        self._possible = [each.decode() for each in strings[:_MOST_FORMATS]]
        if self._executables:
            self.declared = [each for each in self._possible if each in self._executables]
        else:
            self.declared = [
                each
                for each in self._possible
                if each.endswith("-fb") or ("-" in each and each.encode() == first)
            ]

    def of_member(self, name: str) -> str | None:
        """A member is named after its executable and then its format."""
        stem = plain_name(name.rpartition(".")[0] or name)
        for each in sorted(self._possible, key=len, reverse=True):
            if match := re.search(rf"(?:^|_){plain_name(each)}(?:_\d+)?$", stem):
                owners = self._executables.get(each, ())
                if not self._executables or stem[: match.start()] in owners:
                    return each
        return None

    def of_unnamed(self, data: Source) -> str | None:
        """The public back ends all write a FlatBuffer with an identifier, and weights are none."""
        if not self.declared or len(data) < _SMALLEST_FLATBUFFER:
            return None
        head = data[:8]
        root = int.from_bytes(head[:4], "little")
        is_flatbuffer = root % 4 == 0 and 8 <= root < len(data) and _IDENTIFIER.fullmatch(head[4:])
        return " or ".join(self.declared) if is_flatbuffer or gpu.has_header(data) else None


def vendor_formats(strings: Sequence[bytes], program: bytes) -> VendorFormats | None:
    """None, and quickly, for a module that has only IREE's own formats."""
    if _FORMAT_KEY not in strings:
        return None
    after = strings.index(_FORMAT_KEY) + 1
    first = b"".join(strings[after : after + 1])
    unknown = [each for each in strings if (b"-" in each or each == first) and _is_unknown(each)]
    return VendorFormats(unknown, first, program) if unknown else None


@functools.lru_cache(maxsize=256)
def _is_unknown(text: bytes) -> bool:
    if text == STATIC_FORMAT or not _FORMAT.fullmatch(text):
        return False
    return member_names.target_by_format(text.decode()) is None
