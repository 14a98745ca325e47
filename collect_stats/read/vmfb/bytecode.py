"""IREE's BytecodeModuleDef: the FlatBuffer at the front of every module."""

import re
import struct
from typing import NamedTuple

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.flatbuffer import FlatTable
from collect_stats.read.unrecognised import TOO_OLD

LAST_USE = 0x4000  # In the number of a register that holds a reference.
_RANGE = struct.Struct("<II")


class _Schema(msgspec.Struct, frozen=True):
    dependencies: int
    version: int
    imports: int
    exports: int
    export_ordinal: int
    rodata: int
    descriptors: int
    descriptor_bytes: int
    bytecode: int
    debug_database: int
    references: tuple[int, ...]  # Every slot that holds an offset rather than a number.


# Two fields were inserted in mid-table on 2023-02-24. Slots have not moved since.
_BEFORE_2023_02_24 = _Schema(4, 11, 5, 6, 2, 7, 10, 12, 12, 13, (0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12))
_CURRENT = _Schema(5, 13, 6, 7, 1, 9, 12, 20, 14, 15, (0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14))
# The root had this many slots until fields were inserted on 2022-08-08.
_SLOTS_BEFORE_2022_08_08 = range(10, 13)
_OLDEST_KNOWN_VERSION = 13  # Since 2022-09-26.
_SIGNATURES_SLOT = 8  # The old layout has no such table.
_OPTIONAL = 2  # Among a dependency's flags.
_MOST_DEPENDENCIES, _MOST_ATTRIBUTES = 1000, 100

Requirements = tuple[tuple[str, str | int], ...]


class TooOldError(FormatError):
    """A module that is sound, but laid out in a way that is not read."""


class VmFunction(msgspec.Struct, frozen=True):
    name: str
    exported: bool
    start: int
    size: int


class Convention(NamedTuple):
    """How a function is called: a letter for each argument and result, and its reflection data."""

    arguments: str
    results: str
    attributes: dict[str, str]


class Bytecode:
    """A module's FlatBuffer. `data` starts with the size prefix, and positions count from it."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._root = FlatTable.root(data, 4)
        if self._root.slots in _SLOTS_BEFORE_2022_08_08 and self._root.has(0):
            raise TooOldError(f"is an IREE module from before September 2022, which is {TOO_OLD}")
        self.has_old_layout = self._root.slots < 15
        self._schema = _BEFORE_2023_02_24 if self.has_old_layout else _CURRENT
        if not self._root.has(0) or not self._root.has(self._schema.bytecode):
            raise FormatError("it has no name or no bytecode")

    @property
    def version(self) -> tuple[int, int]:
        return divmod(self._root.u32(self._schema.version), 1 << 16)

    @property
    def predates_known_versions(self) -> bool:
        return self.has_old_layout and self.version[0] < _OLDEST_KNOWN_VERSION

    def requirements(self) -> Requirements | None:
        """The bytecode's version, then each module that it cannot do without, and its version."""
        major, minor = self.version
        if major < _OLDEST_KNOWN_VERSION:
            return None
        slot = self._schema.dependencies
        limits.check(self._root.vector(slot, 4)[1], _MOST_DEPENDENCIES, "dependencies")
        found: dict[str, str | int] = {"bytecode": f"{major}.{minor}"}
        for dependency in self._root.tables(slot):
            if not (name := dependency.string(0)):
                raise FormatError("a dependency has no name")
            if not dependency.u32(2) & _OPTIONAL:
                found.setdefault(name, dependency.u32(1))
        return tuple(found.items())

    def exports(self) -> dict[str, int]:
        """The ordinal of each exported function. Several names may share one."""
        tables = self._root.tables(self._schema.exports)
        return {each.string(0): each.u32(self._schema.export_ordinal) for each in tables}

    def convention(self, ordinal: int) -> Convention:
        if self.has_old_layout:
            raise TooOldError("is an IREE module from before March 2023, too old to be called")
        signatures = self._root.tables(_SIGNATURES_SLOT)
        if ordinal >= len(signatures):
            raise FormatError(f"function {ordinal} has no signature; rebuild the module")
        signature = signatures[ordinal]
        letters = re.fullmatch(r"0(?:v|([iIfFr]*))_(?:v|([iIfFr]*))", signature.string(0))
        if not letters:
            raise FormatError(f"function {ordinal} has a calling convention that is not known")
        limits.check(signature.vector(1, 4)[1], _MOST_ATTRIBUTES, "attributes of a function")
        attributes = {}
        for each in signature.tables(1):
            start, size = each.vector(1)  # A declaration can be far longer than a name.
            if size <= limits.MIB:
                attributes[each.string(0)] = self.data[start : start + size].decode(
                    errors="replace"
                )
        return Convention(letters[1] or "", letters[2] or "", attributes)

    def rodata(self) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
        """The start and size of each embedded segment, and of each external one from the base."""
        limits.check(self._root.vector(self._schema.rodata, 4)[1], limits.SEGMENTS, "segments")
        embedded, external = [], []
        for segment in self._root.tables(self._schema.rodata):
            if segment.has(2):
                embedded.append(segment.vector(2))
            else:
                external.append((segment.u64(3), segment.u64(4)))
        if sum(size for _, size in embedded) > len(self.data):
            raise FormatError("its embedded segments overlap")
        return embedded, external

    def rodata_by_ordinal(self) -> list[tuple[bool, int, int]]:
        """Whether each segment is embedded, and its start and size as `rodata` gives them."""
        return [
            (True, *segment.vector(2))
            if segment.has(2)
            else (False, segment.u64(3), segment.u64(4))
            for segment in self._root.tables(self._schema.rodata)
        ]

    def imports(self) -> list[str]:
        return [each.string(0) for each in self._root.tables(self._schema.imports)]

    def bytecode_end(self) -> int:
        return sum(self._root.vector(self._schema.bytecode))

    def bytecode_bytes(self) -> int:
        return self._root.vector(self._schema.bytecode)[1]

    def functions(self) -> list[VmFunction]:
        schema, root = self._schema, self._root
        code_start, code_size = root.vector(schema.bytecode)
        first, count = root.vector(schema.descriptors, schema.descriptor_bytes)
        limits.check(count, limits.KERNELS, "functions")
        exports = {
            export.u32(schema.export_ordinal): export.string(0)
            for export in reversed(root.tables(schema.exports))
        }
        database = root.table(schema.debug_database) if len(exports) < count else None
        source_maps = database.tables(2) if database else []
        if len(source_maps) != count:  # IREE 3.14 files every function's map under ordinal 0.
            source_maps = []
        functions = []
        for ordinal in range(count):
            start, size = _RANGE.unpack_from(self.data, first + ordinal * schema.descriptor_bytes)
            if start + size > code_size:
                raise FormatError(f"function {ordinal} lies outside the bytecode")
            name = exports.get(ordinal)
            if not name and source_maps:
                name = source_maps[ordinal].string(0)
            name = name or f"[function {ordinal}]"
            functions.append(VmFunction(name, ordinal in exports, code_start + start, size))
        return functions

    def debug_database_bytes(self) -> int:
        # The compiler builds the database in one go, and a FlatBuffer is written back to front.
        # So it runs from its own table to the next thing that the root refers to, and its many
        # thousands of locations need not be walked.
        database = self._root.table(self._schema.debug_database)
        if database is None:
            return 0
        neighbours = (self._root.target(slot) for slot in self._schema.references)
        end = min((start for start in neighbours if start > database.position), default=0)
        if not database.position < database.target(2) < end <= len(self.data):
            raise FormatError("the debug database is not stored in one piece")
        return end - database.position
