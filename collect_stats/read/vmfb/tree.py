"""Takes a module apart, so that every byte has exactly one owner."""

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.parts import Kernel, Part, sum_of, with_rest
from collect_stats.read.executables import FORMATS
from collect_stats.read.executables.layout import Code, Layout
from collect_stats.read.vmfb.bytecode import Bytecode
from collect_stats.read.vmfb.segments import Contents, Executable

_SECTION_ORDER = (
    parts.SHARED_CODE,
    parts.READ_ONLY_DATA,
    parts.DEBUG_INFORMATION,
    parts.UNWIND_TABLES,
    parts.RELOCATIONS_AND_SYMBOLS,
)


class Anatomy(msgspec.Struct, frozen=True):
    tree: Part
    kernels: tuple[Kernel, ...] | None  # None if there are executables and none would open.
    warnings: tuple[str, ...]
    layouts: tuple[tuple[Executable, Layout], ...]


def dissect(name: str, contents: Contents) -> Anatomy:
    warnings: list[str] = []
    kernels: list[Kernel] = []
    layouts = []
    by_target: dict[str, list[Part]] = {}
    for executable in contents.executables:
        part = Part(executable.name, executable.size, (), "executable", executable.target)
        try:
            if executable.format:
                layout = _take_apart(executable, executable.format)
                found = _kernels(layout.kernels, executable.target)
                part = _executable_part(executable, layout, found)
                kernels += found
                layouts.append((executable, layout))
        except FormatError as error:
            warnings.append(f"{executable.name} is sized whole, without its kernels: {error}")
        by_target.setdefault(executable.target, []).append(part)

    try:
        vm = _vm_part(contents)
    except FormatError as error:
        vm = Part(parts.VM, contents.vm_bytes, (), "component")
        warnings.append(f"the VM part is sized whole: {error}")
    const = sum_of(parts.CONST, contents.constants, "component")
    targets = (sum_of(target, own, "target", target) for target, own in by_target.items())
    dispatch = sum_of(parts.DISPATCH, targets, "component")
    rest = contents.file_bytes - vm.bytes - const.bytes - dispatch.bytes
    overhead = Part(parts.OVERHEAD, rest, (), "component")
    return Anatomy(
        Part(name, contents.file_bytes, (vm, const, dispatch, overhead), "module"),
        tuple(kernels) if layouts or not contents.executables else None,
        tuple(warnings),
        tuple(layouts),
    )


def _take_apart(executable: Executable, format_name: str) -> Layout:
    take_apart = FORMATS[format_name].take_apart
    if take_apart is None:
        raise FormatError(f"{format_name} executables are not taken apart")
    if executable.data is None:
        raise FormatError(f"it is past the limit of {limits.PIECE_BYTES:,} bytes")
    layout = take_apart(executable.data)
    limits.check(len(layout.kernels), limits.KERNELS, "kernels")
    end = 0
    for start, size in sorted({kernel[1:3] for kernel in layout.kernels}):
        if start < end or not size:
            raise FormatError(f"its kernels overlap or are empty at byte {start:,}")
        end = start + size
    if any(size < 0 for size in layout.sections.values()):
        raise FormatError("its kernels are larger than its code")
    return layout


def _kernels(codes: list[Code], target: str) -> list[Kernel]:
    owners: dict[int, str] = {}
    kernels = []
    for ordinal, (name, start, size, exact) in enumerate(codes):
        name = name or parts.unnamed_kernel(ordinal)
        kernels.append(Kernel(name, target, size, exact, owners.get(start)))
        owners.setdefault(start, name)
    return kernels


def _executable_part(executable: Executable, layout: Layout, kernels: list[Kernel]) -> Part:
    target = executable.target
    leaves = tuple(Part(k.name, k.owned_bytes, (), "kernel", target, k.exact) for k in kernels)
    size, exact = sum(leaf.bytes for leaf in leaves), all(leaf.exact for leaf in leaves)
    code = Part(parts.KERNELS, size, leaves, "section", target, exact)
    sections = (
        Part(name, layout.sections.get(name, 0), (), "section", target) for name in _SECTION_ORDER
    )
    return with_rest(executable.name, executable.size, (code, *sections), "executable", target)


def _vm_part(contents: Contents) -> Part:
    if contents.flatbuffer is None:
        return Part(parts.VM, contents.vm_bytes, (), "component")
    bytecode = Bytecode(contents.flatbuffer)
    functions = {function.start: function for function in bytecode.functions() if function.size}
    sections = (
        with_rest(
            parts.BYTECODE,
            bytecode.bytecode_bytes(),
            (Part(each.name, each.size, (), "function") for each in functions.values()),
            "section",
        ),
        Part(parts.EMBEDDED_DATA, contents.embedded_data_bytes, (), "section"),
        Part(parts.DEBUG_DATABASE, bytecode.debug_database_bytes(), (), "section"),
    )
    return with_rest(parts.VM, contents.vm_bytes, sections, "component")


def find_strippable(contents: Contents, anatomy: Anatomy) -> Strippable:
    inner = [layout.strippable for _, layout in anatomy.layouts]
    database = anatomy.tree.children[0].child(parts.DEBUG_DATABASE)
    return Strippable(
        sum(each.debug_symbol_bytes for each in inner),
        sum(each.source_map_bytes for each in inner) + (database.bytes if database else 0),
        sum(each.zip_wrapper_bytes for each in inner) + contents.zip_wrapper_bytes,
    )


def find_twins(anatomy: Anatomy) -> list[Twins]:
    groups: dict[tuple[str, bytes], list[Code]] = {}
    for executable, layout in anatomy.layouts:
        anonymise, data = FORMATS[executable.format or ""].anonymise, executable.data or b""
        for code in {code.start: code for code in layout.kernels}.values():
            plain = anonymise(code.name, data[code.start : code.start + code.size])
            groups.setdefault((executable.target, plain), []).append(code)
    return [
        Twins(target, tuple(code.name for code in group), sum(code.size for code in group[1:]))
        for (target, _), group in groups.items()
        if len(group) > 1
    ]
