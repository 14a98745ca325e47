"""Takes a module apart, so that every byte has exactly one owner."""

from collections.abc import Sequence

from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.parts import Kernel, Part, sum_of, with_rest
from collect_stats.model.report import ModuleFacts
from collect_stats.read.executables import FORMATS
from collect_stats.read.executables.layout import Code, Layout, executable_part
from collect_stats.read.vmfb.bytecode import Bytecode
from collect_stats.read.vmfb.segments import ExecutableSegment, Segments
from collect_stats.read.vmfb.variants import kernels_of


def dissect(name: str, path: str, segments: Segments) -> ModuleFacts:
    """A module's facts with its tree. `kernels` are None if no executable would open."""
    warnings = list(segments.warnings)
    layouts, failures = open_executables(segments)
    kernels: list[Kernel] = []
    found = kernels_of(
        segments.flatbuffer or segments.messages,
        [(segments.executables[i], layouts[i]) for i in layouts],
    )
    opened: dict[int, Part] = {}
    for (index, layout), own in zip(layouts.items(), found, strict=True):
        each = segments.executables[index]
        try:
            opened[index] = executable_part(each.name, each.size, each.target, own, layout.sections)
            kernels += own
        except FormatError as error:
            failures[index] = error
    by_target: dict[str, list[Part]] = {}
    for index, executable in enumerate(segments.executables):
        if index in failures:
            cause = failures[index]
            warnings.append(f"{executable.name} is sized whole, without its kernels: {cause}")
        elif index in layouts and (why := layouts[index].why_no_resources):
            warnings.append(f"the GPU resources in {executable.name} are not known: {why}")
        whole = Part(executable.name, executable.size, (), "executable", executable.target)
        by_target.setdefault(executable.target, []).append(opened.get(index, whole))

    try:
        vm = _vm_part(segments)
    except FormatError as error:
        vm = Part(parts.VM, segments.vm_bytes, (), "component")
        warnings.append(f"the VM part is sized whole: {error}")
    const = sum_of(parts.CONST, segments.constants, "component")
    targets = (sum_of(target, own, "target", target) for target, own in by_target.items())
    dispatch = sum_of(parts.DISPATCH, targets, "component")
    overhead = Part(parts.OVERHEAD, segments.overhead_bytes, (), "component")
    return replace(
        segments.facts(path),
        kernels=tuple(kernels) if opened or not segments.executables else None,
        tree=Part(name, segments.file_bytes, (vm, const, dispatch, overhead), "module"),
        warnings=tuple(warnings),
    )


def open_executables(segments: Segments) -> tuple[dict[int, Layout], dict[int, FormatError]]:
    """By an executable's position: its layout, or why it has none."""
    layouts, failures = {}, {}
    for index, executable in enumerate(segments.executables):
        if executable.format:
            try:
                layouts[index] = _take_apart(executable, executable.format)
            except FormatError as error:
                failures[index] = error
    return layouts, failures


def _take_apart(executable: ExecutableSegment, format_name: str) -> Layout:
    read_layout = FORMATS[format_name].take_apart
    if read_layout is None:
        raise FormatError(f"{format_name} executables are not taken apart")
    if executable.data is None:
        raise FormatError(f"it is past the limit of {limits.PIECE_BYTES:,} bytes")
    layout = read_layout(executable.data)
    limits.check(len(layout.kernels), limits.KERNELS, "kernels")
    end = 0
    for start, size in sorted({kernel[1:3] for kernel in layout.kernels}):
        if start < end or not size:
            raise FormatError(f"its kernels overlap or are empty at byte {start:,}")
        end = start + size
    if any(size < 0 for size in layout.sections.values()):
        raise FormatError("its kernels are larger than its code")
    return layout


def _vm_part(segments: Segments) -> Part:
    if segments.flatbuffer is None:
        return Part(parts.VM, segments.vm_bytes, (), "component")
    bytecode = Bytecode(segments.flatbuffer)
    functions = {function.start: function for function in bytecode.functions() if function.size}
    key_bytes = min(segments.loads.embedded_table_bytes, segments.embedded_data_bytes)
    sections = (
        with_rest(
            parts.BYTECODE,
            bytecode.bytecode_bytes(),
            (Part(each.name, each.size, (), "function") for each in functions.values()),
            "section",
        ),
        Part(parts.EMBEDDED_DATA, segments.embedded_data_bytes - key_bytes, (), "section"),
        Part(parts.PARAMETER_KEYS, key_bytes, (), "section"),
        Part(parts.DEBUG_DATABASE, bytecode.debug_database_bytes(), (), "section"),
    )
    return with_rest(parts.VM, segments.vm_bytes, sections, "component")


def find_waste(segments: Segments, tree: Part) -> tuple[Strippable, list[Twins]]:
    layouts = [(segments.executables[i], each) for i, each in open_executables(segments)[0].items()]
    inner = [layout.strippable for _, layout in layouts]
    sections = tree.of_kind("section")
    database_bytes = sum(each.bytes for each in sections if each.name == parts.DEBUG_DATABASE)
    strippable = Strippable(
        sum(each.debug_symbol_bytes for each in inner),
        sum(each.source_map_bytes for each in inner) + database_bytes,
        sum(each.zip_wrapper_bytes for each in inner) + segments.zip_wrapper_bytes,
    )
    return strippable, _twins(segments, layouts)


def _twins(segments: Segments, layouts: Sequence[tuple[ExecutableSegment, Layout]]) -> list[Twins]:
    groups: dict[tuple[str, str | None, bytes], list[Code]] = {}
    kernels = kernels_of(segments.flatbuffer or segments.messages, layouts)
    for (executable, layout), own in zip(layouts, kernels, strict=True):
        anonymise, data = FORMATS[executable.format or ""].anonymise, executable.data or b""
        distinct = {pair[0].start: pair for pair in zip(layout.kernels, own, strict=True)}
        for code, kernel in distinct.values():
            plain = anonymise(code.name, data[code.start : code.start + code.size])
            groups.setdefault((kernel.target, kernel.variant, plain), []).append(code)
    return [
        Twins(target, tuple(c.name for c in group), sum(c.size for c in group[1:]), variant)
        for (target, variant, _), group in groups.items()
        if len(group) > 1
    ]
