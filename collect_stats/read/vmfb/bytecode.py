"""IREE's BytecodeModuleDef: the FlatBuffer at the front of every module."""

import struct

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.flatbuffer import FlatTable
from collect_stats.read.unrecognised import TOO_OLD

_RANGE = struct.Struct("<II")


class _Schema(msgspec.Struct, frozen=True):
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
_BEFORE_2023_02_24 = _Schema(5, 6, 2, 7, 10, 12, 12, 13, (0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12))
_CURRENT = _Schema(6, 7, 1, 9, 12, 20, 14, 15, (0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14))
# The root had this many slots until fields were inserted on 2022-08-08.
_SLOTS_BEFORE_2022_08_08 = range(10, 13)
# In the old layout: where the bytecode's version is, and what it has been since 2022-09-26.
_OLD_VERSION_SLOT, _OLDEST_KNOWN_VERSION = 11, 13


class TooOldError(FormatError):
    """A module that is sound, but laid out in a way that is not read."""


class VmFunction(msgspec.Struct, frozen=True):
    name: str
    exported: bool
    start: int
    size: int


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
    def predates_known_versions(self) -> bool:
        version = self._root.u32(_OLD_VERSION_SLOT) >> 16 if self.has_old_layout else None
        return version is not None and version < _OLDEST_KNOWN_VERSION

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
