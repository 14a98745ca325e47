"""What a module is made of: its tree of parts, its kernels, and its bytes as rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal

import msgspec

from collect_stats.errors import FormatError

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

# The fixed names in a module's tree. Stored reports hold them, so they never change.
VM = "vm"
CONST = "const"
DISPATCH = "dispatch"
OVERHEAD = "overhead"
COMPONENTS = (VM, CONST, DISPATCH, OVERHEAD)
BYTECODE = "bytecode"
EMBEDDED_DATA = "embedded data"
PARAMETER_KEYS = "parameter keys"
DEBUG_DATABASE = "debug database"
KERNELS = "kernels"
SHARED_CODE = "shared code"
READ_ONLY_DATA = "read-only data"
DEBUG_INFORMATION = "debug information"
UNWIND_TABLES = "unwind tables"
RELOCATIONS_AND_SYMBOLS = "relocations and symbols"
EXECUTABLE_SECTIONS = (
    SHARED_CODE,
    READ_ONLY_DATA,
    DEBUG_INFORMATION,
    UNWIND_TABLES,
    RELOCATIONS_AND_SYMBOLS,
)
REST = "[other]"
PARAMETERS = "parameters"
UNUSED_PARAMETERS = "unused parameters"
PARAMETER_HEADERS = "parameter headers"
LIBRARY = "library"
UNNAMED = "[unnamed]"
IN_PARAMETER_FILES = (PARAMETERS, UNUSED_PARAMETERS, PARAMETER_HEADERS)
CONSTANTS = (CONST, *IN_PARAMETER_FILES)


Kind = Literal[
    "module",
    "component",  # Its name is one of `COMPONENTS`.
    "section",  # Of the VM part or of an executable.
    "function",  # Of the VM's bytecode.
    "pool",
    "key table",  # Of parameters, where it is large enough to lie among the pools.
    "target",
    "executable",
    "kernel",
    "outside",  # What ships beside the module: one of IN_PARAMETER_FILES, or LIBRARY.
    "parameter",
    "group",  # Of weights whose names start alike.
    "weight",
    "constant",  # One without a name, which goes by the line that made it.
    "rest",  # What the named parts of its parent leave.
]


def _no_children() -> "tuple[Part, ...]":
    """A default by factory: the JSON leaves out a plain one, and always has had `children`."""
    return ()


class Part(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A node of a module's tree. Its children, if it has any, add up to it."""

    name: str
    bytes: Count
    children: "tuple[Part, ...]" = msgspec.field(default_factory=_no_children)
    kind: Kind | None = None  # Absent in the first release's files; their reader supplies it.
    target: str | None = None  # Of a target and of everything in it.
    exact: bool = True  # If false, `bytes` is an upper bound.
    offset: Count | None = None  # Of a pool, from the start of the file.
    lower_bound: bool = False  # If true, `bytes` is only what is known of it.
    description: str | None = None  # A weight's shape and type, as in 384x1536xf32.
    node: str | None = None  # The node that uses a weight whose own name says nothing.

    def of_kind(self, kind: Kind) -> "Iterator[Part]":
        """The outermost nodes of that kind below this one, in order."""
        for child in self.children:
            if child.kind == kind:
                yield child
            elif child.children:
                yield from child.of_kind(kind)

    def child(self, name: str) -> "Part | None":
        return next((child for child in self.children if child.name == name), None)

    def levels(self) -> "Iterator[list[Part]]":
        level = [self]
        while level:
            yield level
            level = [child for part in level for child in part.children]


class Resources(msgspec.Struct, frozen=True, gc=False):
    """What a kernel needs of a GPU. What its executable does not store is null."""

    vector_registers: Count | None = None  # Of one thread.
    spills: Count | None = None  # Vector and scalar registers that did not fit.
    shared_bytes: Count | None = None  # Of one workgroup.


class Kernel(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """One entry point of one executable. Where `exact` is false, `bytes` is an upper bound."""

    name: str
    target: str
    bytes: Count
    exact: bool
    shares_code_with: str | None = None
    variant: str | None = None  # The processor, such as gfx942; with `#n` if that is not enough.
    resources: Resources | None = None
    stack_bytes: Count | None = None  # Its own frame, on a CPU.

    @property
    def owned_bytes(self) -> int:
        """Its bytes, or 0 if the linker folded its code into another kernel's."""
        return 0 if self.shares_code_with else self.bytes


def unnamed_kernel(ordinal: int) -> str:
    return f"[export {ordinal}]"


def is_unnamed(kernel_name: str) -> bool:
    return kernel_name.startswith("[export ")


def with_repeats_numbered(kernels: Sequence[Kernel]) -> Sequence[Kernel]:
    """Numbers the variants of kernels whose name recurs, which only their order tells apart."""
    if len({kernel.name for kernel in kernels}) == len(kernels):
        return kernels
    keys = [(kernel.target, kernel.variant, kernel.name) for kernel in kernels]
    uses = Counter(keys)
    seen: Counter[object] = Counter()
    numbered = []
    for key, kernel in zip(keys, kernels, strict=True):
        # Every unlinked executable without names has an `[export 0]`.
        if uses[key] > 1 and not is_unnamed(kernel.name):
            seen[key] += 1
            variant = f"{kernel.variant or ''} #{seen[key]}".lstrip()
            kernel = msgspec.structs.replace(kernel, variant=variant)
        numbered.append(kernel)
    return numbered


def is_identified(variant: str | None) -> bool:
    """Whether the name says what the variant is, and so holds from one build to the next."""
    return variant is not None and "#" not in variant


def targets_with_variants(places: Iterable[tuple[str, str | None]]) -> set[str]:
    """The targets that have several variants among these pairs of target and variant."""
    counts = Counter(target for target, _ in set(places))
    return {target for target, count in counts.items() if count > 1}


def with_rest(
    name: str, size: int, parts: Iterable[Part], kind: Kind, target: str | None = None
) -> Part:
    """A node with the parts that hold bytes, and a row for what they leave."""
    children = [part for part in parts if part.bytes]
    rest = size - sum(part.bytes for part in children)
    if rest < 0:
        raise FormatError(f"the parts of {name} claim {-rest:,} bytes more than it holds")
    if rest and children:
        children.append(Part(REST, rest, (), "rest", target))
    return Part(name, size, tuple(children), kind, target)


def sum_of(name: str, parts: Iterable[Part], kind: Kind, target: str | None = None) -> Part:
    children = tuple(parts)
    return Part(name, sum(part.bytes for part in children), children, kind, target)


class Row(msgspec.Struct, frozen=True, gc=False):
    """A row of a breakdown. A tree's come depth first, and those with `leaf` make the total."""

    name: str
    bytes: int
    module: str | None = None
    target: str | None = None
    exact: bool = True
    depth: int = 0
    leaf: bool = True
    variant: str | None = None  # Of a kernel.
    lower_bound: bool = False  # If true, `bytes` is only what is known of it.
    description: str | None = None  # A weight's shape and type.
    node: str | None = None  # The node that uses a weight whose own name says nothing.
    source_bytes: int | None = None  # By weight and by type: its size in the model's source.
    source_type: str | None = None  # Of a weight, if it is stored in another.


class Breakdown(msgspec.Struct, frozen=True):
    by: str
    total_bytes: int
    rows: tuple[Row, ...]
