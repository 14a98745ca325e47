"""The two wrappings of a module, zip and flat: a FlatBuffer, then its external segments."""

import msgspec

from collect_stats.errors import FormatError
from collect_stats.read.binary import zip_directory
from collect_stats.read.binary.window import U32, Source, align_up, integer, take
from collect_stats.read.binary.zip_directory import ZipMember
from collect_stats.read.unrecognised import describe
from collect_stats.read.vmfb.bytecode import Bytecode, TooOldError

VM_COMPONENT_NAME = "module.fb"
CONST_COMPONENT_NAME = "_const.bin"
NOUN = "an IREE module"
_ALIGNMENT = 64
_SEGMENT_ALIGNMENT = 16


class Container(msgspec.Struct, frozen=True):
    """Where a module's segments lie, before any of them is looked into."""

    kind: str
    vm_bytes: int
    bytecode: Bytecode | None  # None for a zip whose module.fb is not IREE's.
    embedded: list[tuple[int, int]]
    external: list[ZipMember]
    warnings: list[str]

    def zip_wrapper_bytes(self, file_bytes: int) -> int:
        """How much smaller the flat form is, to within the padding that hides in module.fb."""
        if self.kind != "zip":
            return 0
        flat = align_up(self.vm_bytes, _ALIGNMENT)
        for member in self.external:
            flat = align_up(flat, _SEGMENT_ALIGNMENT) + member.size
        return max(file_bytes - flat, 0)


def starts_with_vm_member(head: bytes) -> bool:
    """Whether it is a zip that starts with module.fb, as all do that iree-compile wrote."""
    name = VM_COMPONENT_NAME.encode()
    return head[:4] == zip_directory.MAGIC and head[26:28] == b"\x09\0" and head[30:39] == name


def is_module(data: Source) -> bool:
    """Whether it is a module, however damaged or repacked, and not a zip of other things."""
    head = data[:64]
    if not head.startswith(zip_directory.MAGIC):
        return head[8:12] == b"IREE" and b"\0" in head
    if starts_with_vm_member(head):
        return True
    from collect_stats.read.embedded.archives import Zip

    try:
        return any(member.filename == VM_COMPONENT_NAME for member in Zip(data).members)
    except FormatError:
        return False


def end_of_segments(data: Source, start: int) -> int:
    """Where the last segment ends of the FlatBuffer at `start`. Other bytes may follow."""
    vm_bytes = 4 + integer(U32, data, start, "the size prefix")
    base = align_up(start + vm_bytes, _ALIGNMENT)
    _require_length(data, base)
    listed = _read_flatbuffer(data[start : start + vm_bytes])[2]
    end = base + max((offset + size for offset, size in listed), default=0)
    _require_length(data, end)
    return end


def open_container(data: Source) -> Container:
    head = data[:12]
    if head.startswith(zip_directory.MAGIC):
        return _open_zip(data)
    if head[8:12] != b"IREE":
        raise FormatError(describe(data, NOUN))
    return _open_flat(data)


def _read_flatbuffer(data: bytes) -> tuple[Bytecode, list[tuple[int, int]], list[tuple[int, int]]]:
    try:
        bytecode = Bytecode(data)
        return bytecode, *bytecode.rodata()
    except TooOldError:
        raise
    except FormatError as error:
        raise FormatError(f"its FlatBuffer cannot be read: {error}; rebuild the module") from error


def _open_zip(data: Source) -> Container:
    members = zip_directory.read_members(data)
    # A constant may be called module.fb too. The real one comes first.
    vm = next((member for member in members if member.name == VM_COMPONENT_NAME), None)
    if vm is None:
        raise FormatError(f"is a zip without {VM_COMPONENT_NAME}, so not an IREE module")
    others = [member for member in members if member is not vm]
    if vm.size < 12 or data[vm.start + 8 : vm.start + 12] != b"IREE":
        warning = f"{VM_COMPONENT_NAME} is not an IREE FlatBuffer, so sizes go by member names"
        return Container("zip", vm.size, None, [], others, [warning])
    bytecode, embedded, listed = _read_flatbuffer(take(data, vm.start, vm.size, vm.name))
    base = align_up(vm.start + 4 + integer(U32, bytecode.data, 0, "the size prefix"), _ALIGNMENT)
    warnings = []
    if sorted((base + start, size) for start, size in listed) != sorted(m[1:] for m in others):
        warnings.append(
            "its zip members are not where the FlatBuffer expects them, so it was repacked or is "
            "damaged, and IREE cannot load it; these are the sizes of the members"
        )
    return Container("zip", vm.size, bytecode, embedded, others, warnings)


def _open_flat(data: Source) -> Container:
    vm_bytes = 4 + integer(U32, data, 0, "the size prefix")
    end = base = align_up(vm_bytes, _ALIGNMENT)
    _require_length(data, base)
    bytecode, embedded, listed = _read_flatbuffer(data[:vm_bytes])
    external = [
        ZipMember(f"[segment {index}]", base + start, size)
        for index, (start, size) in enumerate(listed)
    ]
    for segment in sorted(external, key=lambda segment: segment[1:]):
        if segment.start < end:
            raise FormatError(f"its segments overlap at byte {segment.start:,}; rebuild the module")
        end = segment.start + segment.size
    _require_length(data, end)
    warnings = []
    if len(data) > end:
        warnings.append(f"{len(data) - end:,} bytes follow its last segment, counted as overhead")
    return Container("flat", vm_bytes, bytecode, embedded, external, warnings)


def _require_length(data: Source, needed: int) -> None:
    if len(data) < needed:
        raise FormatError(
            f"is truncated: it has {len(data):,} bytes of at least {needed:,}; "
            "rebuild it or copy it again"
        )
