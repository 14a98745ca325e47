"""What a module's strings, imports and error messages say about its executables."""

import re

STATIC_FORMAT = b"static"
# A longer segment is no name of a format, a library or a kernel.
LONGEST_STRING_BYTES = 1024

_LOADERS = (b"hal.executable.create", b"hal_loader.executable.load")
_AVAILABLE = (
    rb"any variant of executable `([!-_a-~]{1,1024})`; available formats: \[([ -Z^-~]{1,1024})\]"
)


def loads_executables(program: bytes) -> bool:
    return any(name in program for name in _LOADERS)


def has_inline_kernels(program: bytes) -> bool:
    """`vmvx-inline` turns kernels into VM functions, which need no HAL but the inline one."""
    return b"hal_inline." in program and not loads_executables(program)


def executables_by_format(program: bytes) -> dict[str, set[str]]:
    """Their plain names. Empty for a module without this message, as older ones are."""
    found: dict[str, set[str]] = {}
    for name, formats in re.findall(_AVAILABLE, program):
        for each in formats.decode().split(", "):
            found.setdefault(each, set()).add(plain_name(name.decode()))
    return found


def plain_name(name: str) -> str:
    """The same for every way in which the compiler makes a symbol or a file name of it."""
    return re.sub(r"[^0-9A-Za-z]", "_", name)
