"""What a module is made of."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from collect_stats.errors import FormatError

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

# The fixed names in a module's tree. Stored reports hold them, so they never change.
VM = "vm"
CONST = "const"
DISPATCH = "dispatch"
OVERHEAD = "overhead"
BYTECODE = "bytecode"
EMBEDDED_DATA = "embedded data"
DEBUG_DATABASE = "debug database"
KERNELS = "kernels"
SHARED_CODE = "shared code"
READ_ONLY_DATA = "read-only data"
DEBUG_INFORMATION = "debug information"
UNWIND_TABLES = "unwind tables"
RELOCATIONS_AND_SYMBOLS = "relocations and symbols"
REST = "[other]"


class Part(msgspec.Struct, frozen=True, gc=False):
    """A node of a module's tree. Its children, if it has any, add up to it."""

    name: str
    bytes: Count
    children: "tuple[Part, ...]" = ()

    def child(self, name: str) -> "Part | None":
        return next((child for child in self.children if child.name == name), None)

    def levels(self) -> "Iterator[list[Part]]":
        level = [self]
        while level:
            yield level
            level = [child for part in level for child in part.children]


class Kernel(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """One entry point of one executable. Where `exact` is false, `bytes` is an upper bound."""

    name: str
    target: str
    bytes: Count
    exact: bool
    shares_code_with: str | None = None

    @property
    def owned_bytes(self) -> int:
        """Code that the linker folded into another kernel's belongs to that one."""
        return 0 if self.shares_code_with else self.bytes


def unnamed_kernel(ordinal: int) -> str:
    return f"[export {ordinal}]"


def is_unnamed(kernel_name: str) -> bool:
    return kernel_name.startswith("[export ")


def with_rest(name: str, size: int, parts: Iterable[Part]) -> Part:
    """A node with the parts that hold bytes, and a row for what they leave."""
    children = [part for part in parts if part.bytes]
    rest = size - sum(part.bytes for part in children)
    if rest < 0:
        raise FormatError(f"the parts of {name} claim {-rest:,} bytes more than it holds")
    if rest and children:
        children.append(Part(REST, rest))
    return Part(name, size, tuple(children))


def sum_of(name: str, parts: Iterable[Part]) -> Part:
    children = tuple(parts)
    return Part(name, sum(part.bytes for part in children), children)
