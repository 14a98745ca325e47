"""What a module holds that it could do without."""

import contextlib
from collections.abc import Iterator, Sequence

from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.parts import Part
from collect_stats.read.executables import FORMATS
from collect_stats.read.executables.layout import Code, Layout
from collect_stats.read.vmfb.segments import Executable, Segments
from collect_stats.read.vmfb.tree import take_apart


def find_waste(segments: Segments, tree: Part) -> tuple[Strippable, list[Twins]]:
    layouts = list(_layouts(segments))
    inner = [layout.strippable for _, layout in layouts]
    sections = tree.of_kind("section")
    database_bytes = sum(each.bytes for each in sections if each.name == parts.DEBUG_DATABASE)
    strippable = Strippable(
        sum(each.debug_symbol_bytes for each in inner),
        sum(each.source_map_bytes for each in inner) + database_bytes,
        sum(each.zip_wrapper_bytes for each in inner) + segments.zip_wrapper_bytes,
    )
    return strippable, _twins(layouts)


def _layouts(segments: Segments) -> Iterator[tuple[Executable, Layout]]:
    for executable in segments.executables:
        if executable.format:
            with contextlib.suppress(FormatError):  # The module's warnings say so already.
                yield executable, take_apart(executable, executable.format)


def _twins(layouts: Sequence[tuple[Executable, Layout]]) -> list[Twins]:
    groups: dict[tuple[str, bytes], list[Code]] = {}
    for executable, layout in layouts:
        anonymise, data = FORMATS[executable.format or ""].anonymise, executable.data or b""
        for code in {code.start: code for code in layout.kernels}.values():
            plain = anonymise(code.name, data[code.start : code.start + code.size])
            groups.setdefault((executable.target, plain), []).append(code)
    return [
        Twins(target, tuple(code.name for code in group), sum(code.size for code in group[1:]))
        for (target, _), group in groups.items()
        if len(group) > 1
    ]
