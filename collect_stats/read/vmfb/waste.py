"""What a module holds that it could do without."""

from collections.abc import Sequence

from collect_stats.model import parts
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.parts import Part
from collect_stats.read.executables import FORMATS
from collect_stats.read.executables.layout import Code, Layout
from collect_stats.read.vmfb.segments import Executable, Segments
from collect_stats.read.vmfb.tree import open_executables
from collect_stats.read.vmfb.variants import kernels_of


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


def _twins(segments: Segments, layouts: Sequence[tuple[Executable, Layout]]) -> list[Twins]:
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
