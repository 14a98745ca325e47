"""What a module's strings, imports and messages say of its executables, a vendor's included."""

import functools
import re
from collections.abc import Sequence

from collect_stats.read.binary.window import Source
from collect_stats.read.executables import gpu
from collect_stats.read.vmfb import member_names

STATIC_FORMAT = b"static"
# A longer segment is no name of a format, a library or a kernel.
LONGEST_STRING_BYTES = 1024

_LOADERS = (b"hal.executable.create", b"hal_loader.executable.load")
_AVAILABLE = (
    rb"any variant of executable `([!-_a-~]{1,1024})`; available formats: \[([ -Z^-~]{1,1024})\]"
)

_FORMAT_KEY = b"hal.executable.format"
_FORMAT = re.compile(rb"[A-Za-z][\w.+-]{1,63}")
_IDENTIFIER = re.compile(rb"[A-Z][A-Z0-9]{3}")
_MOST_FORMATS = 64
_SMALLEST_FLATBUFFER = 32


def loads_executables(program: bytes) -> bool:
    return any(name in program for name in _LOADERS)


def has_inline_kernels(program: bytes) -> bool:
    """Whether `vmvx-inline` made its kernels VM functions, which need only the inline HAL."""
    return b"hal_inline." in program and not loads_executables(program)


def executables_by_format(program: bytes) -> dict[str, set[str]]:
    """The executables' plain names by format, from a message that older modules lack."""
    found: dict[str, set[str]] = {}
    for name, formats in re.findall(_AVAILABLE, program):
        for each in formats.decode().split(", "):
            found.setdefault(each, set()).add(plain_name(name.decode()))
    return found


def plain_name(name: str) -> str:
    """A name without punctuation, the same for each symbol or file name that is made of it."""
    return re.sub(r"[^0-9A-Za-z]", "_", name)


class VendorFormats:
    """The unknown formats in a module: those `declared`, and any that a member's name confirms."""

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
        """The format of a zip member, which is named after its executable and then its format."""
        stem = plain_name(name.rpartition(".")[0] or name)
        for each in sorted(self._possible, key=len, reverse=True):
            if match := re.search(rf"(?:^|_){plain_name(each)}(?:_\d+)?$", stem):
                owners = self._executables.get(each, ())
                if not self._executables or stem[: match.start()] in owners:
                    return each
        return None

    def of_unnamed(self, data: Source) -> str | None:
        """The format of a nameless segment that is a FlatBuffer, as all public back ends write."""
        if not self.declared or len(data) < _SMALLEST_FLATBUFFER:
            return None
        head = data[:8]
        root = int.from_bytes(head[:4], "little")
        is_flatbuffer = root % 4 == 0 and 8 <= root < len(data) and _IDENTIFIER.fullmatch(head[4:])
        return " or ".join(self.declared) if is_flatbuffer or gpu.has_header(data) else None


def vendor_formats(strings: Sequence[bytes], program: bytes) -> VendorFormats | None:
    """A module's unknown formats. It is quick to give None for one with only IREE's own."""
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
