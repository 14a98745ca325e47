"""Which processor each executable is for, where a module may hold its kernels once for each.

ROCm and CUDA executables say so themselves. For the others there is only the message with which
the module fails to find a device: from IREE 20241104 it spells out that device's targets, in the
order in which their executables are stored.
"""

import functools
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from collect_stats.model.parts import Kernel, unnamed_kernel, with_repeats_numbered
from collect_stats.read.executables.layout import Layout
from collect_stats.read.vmfb.member_names import target_by_format
from collect_stats.read.vmfb.segments import ExecutableSegment

_MESSAGE_START = b"HAL device `"
_MESSAGE = re.compile(r"HAL device `[^`]*` not found or unavailable: (#hal\.device\.\w+<.*)")
_TARGET_START = '#hal.executable.target<"'
_FORMAT = re.compile(r'[^"]*", "([^"]*)"')
_PROCESSOR = re.compile(r'\b(?:cpu|arch|target_arch) = "([\w.:+-]{1,64})"')
_FEATURES = re.compile(r'\bcpu_features = "([^"]*)"')
# IREE adds this one by itself.
_IMPLIED_FEATURE = "+reserve-x18"
_MOST_FEATURES_SHOWN = 5


class _Declared(NamedTuple):
    processor: str
    features: frozenset[str]


def kernels_of(
    flatbuffer: bytes | None, opened: Sequence[tuple[ExecutableSegment, Layout]]
) -> list[list[Kernel]]:
    """The kernels of each executable, with their variants."""
    kernels = []
    for (executable, layout), variant in zip(opened, _variants(flatbuffer, opened), strict=True):
        owners: dict[int, str] = {}
        for ordinal, (name, start, size, exact) in enumerate(layout.kernels):
            name = name or unnamed_kernel(ordinal)
            owner, resources = owners.get(start), layout.resources.get(start)
            target, stack = executable.target, layout.stack_bytes.get(start)
            kernels.append(Kernel(name, target, size, exact, owner, variant, resources, stack))
            owners.setdefault(start, name)
    numbered = iter(with_repeats_numbered(kernels))
    return [[next(numbered) for _ in layout.kernels] for _, layout in opened]


def _variants(
    flatbuffer: bytes | None, opened: Sequence[tuple[ExecutableSegment, Layout]]
) -> list[str | None]:
    declared = _declared_names(tuple(_device_descriptions(flatbuffer or b"")))
    # Unlinked executables hold different kernels, and so are not variants of each other.
    siblings: dict[tuple[str, object], list[int]] = {}
    for index, (executable, layout) in enumerate(opened):
        identity = layout.name or frozenset(code.name for code in layout.kernels)
        siblings.setdefault((executable.target, identity), []).append(index)
    variants = [layout.variant for _, layout in opened]
    for (target, _), indices in siblings.items():
        names = declared.get(target, [])
        # There are fewer where two variants came out the same, and only one copy was kept.
        if len(names) != len(indices):
            if len(indices) == 1 or len(names) != 1:
                continue
            names = names * len(indices)
        for index, name in zip(indices, names, strict=True):
            variants[index] = variants[index] or name or None
    return variants


@functools.lru_cache(maxsize=64)  # The modules of a build share a few targets.
def _declared_names(descriptions: tuple[str, ...]) -> Mapping[str, list[str]]:
    """The variants' names by target, less targets on which devices differ, in unknown order."""
    lists: dict[str, set[tuple[_Declared, ...]]] = {}
    for description in descriptions:
        own: dict[str, list[_Declared]] = {}
        for text in description.split(_TARGET_START)[1:]:
            if (form := _FORMAT.match(text)) and (target := target_by_format(form[1])):
                own.setdefault(target, []).append(_declared(text))
        for target, declared in own.items():
            lists.setdefault(target, set()).add(tuple(declared))
    return {target: _names(found.pop()) for target, found in lists.items() if len(found) == 1}


def _device_descriptions(flatbuffer: bytes) -> Iterator[str]:
    """The devices that the bytecode's messages describe. Each follows its length in two bytes."""
    position = 2
    while (start := flatbuffer.find(_MESSAGE_START, position)) >= 0:
        size = int.from_bytes(flatbuffer[start - 2 : start], "little")
        position = start + max(size, 1)
        if message := _MESSAGE.match(flatbuffer[start:position].decode("ascii", "replace")):
            yield message[1]


def _declared(text: str) -> _Declared:
    processor, listed = _PROCESSOR.search(text), _FEATURES.search(text)
    if not listed:
        return _Declared(processor[1] if processor else "", frozenset())
    features = frozenset(listed[1].split(",")) - {"", _IMPLIED_FEATURE}
    name = processor[1] if processor else "generic"
    if name.startswith("generic"):
        return _Declared(name + _spelt(sorted(features)), frozenset())
    return _Declared(name, features)


def _names(declared: Sequence[_Declared]) -> list[str]:
    """Names variants by processor and the features that set them apart; others vary by release."""
    uses = Counter(each.processor for each in declared)
    holders = Counter((each.processor, f) for each in declared for f in each.features)
    names = []
    for processor, features in declared:
        own = sorted(f for f in features if holders[processor, f] < uses[processor])
        if uses[processor] > 1 and features:
            names.append(f"{processor} {_spelt(own) or 'plain'}")
        else:
            names.append(processor)
    return names


def _spelt(features: Sequence[str]) -> str:
    """Joins features. A long list ends in a checksum, to keep it apart from similar ones."""
    whole = "".join(features)
    if len(features) <= _MOST_FEATURES_SHOWN:
        return whole
    return f"{''.join(features[: _MOST_FEATURES_SHOWN - 2])}~{zlib.crc32(whole.encode()):08x}"
