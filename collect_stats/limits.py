"""Bounds on input, far above real use. docs/inputs.md lists them."""

from collections.abc import Iterable

from collect_stats.errors import FormatError

MIB = 1 << 20

LOG_LINE_BYTES = 4 * MIB
LOG_BYTES = 2048 * MIB
REPORT_BYTES = 512 * MIB
CONFIG_BYTES = 64 * MIB
RECORD_BYTES = 64 * MIB
TOML_BYTES = 16 * MIB
TOML_KEY_PARTS = 16
# A value may be a compiler flag, and Linux passes no longer argument to a program.
TOML_WORD_CHARACTERS = 131_072
# A ninja manifest, together with the files that it includes.
MANIFEST_BYTES = 1024 * MIB
MANIFEST_EXPANDED_BYTES = 256 * MIB
MANIFEST_FILES = 100_000
MANIFEST_DEPTH = 64
# Of MLIR text. Printers write a larger tensor in hexadecimal, which has no limit.
LITERAL_BYTES = 64 * MIB
TREE_DEPTH = 32
SEGMENTS = 500_000
KERNELS = 500_000
# A static library has about five for each kernel. ELF numbers any more in another way.
OBJECT_SECTIONS = 65_279
ELF_NAMES_BYTES = 256 * MIB
HSACO_NOTE_BYTES = 64 * MIB
SHARED_MEMORY_BYTES = 4096 * MIB  # That one shader declares.
KEYS = 500_000  # That a module loads, or that one parameter file holds.
PARAMETER_BYTES = 1 << 60
PARAMETER_HEADER_BYTES = 100 * MIB
PARAMETER_FILE_PARTS = 10_000  # Shards, or chained headers.
GGUF_VALUES = 4_000_000
GGUF_DIMENSIONS = 8
NAME_BYTES = 16_384
# Of a name in a text file. One from a module fits, even with each byte spelt as `\xNN`.
NAME_CHARACTERS = 4 * NAME_BYTES
# The most that is read in one piece: the VM FlatBuffer, an executable, a zip directory.
PIECE_BYTES = 1024 * MIB
# A comment, a string literal or a number in C source.
C_TOKEN_BYTES = MIB
# What is inflated from one file in the search for modules, nested zips included.
UNPACKED_BYTES = 4096 * MIB
ARCHIVE_DEPTH = 4
INPUT_BYTES = 2048 * MIB  # Of one argument of a call.


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise FormatError(f"{count:,} {what} is past the limit of {limit:,}")


def check_names(names: Iterable[str | None]) -> None:
    check(max(map(len, filter(None, names)), default=0), NAME_CHARACTERS, "characters in a name")
