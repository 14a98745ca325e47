"""Finds which of the modules that came are ones that went, under another name."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from collect_stats.model.report import Entry


class Rename(NamedTuple):
    base: Entry
    new: Entry
    is_guess: bool  # Its contents changed too.


def find_renames(
    gone: Sequence[Entry], came: Sequence[Entry], stayed: Sequence[Entry]
) -> list[Rename]:
    """Pairs modules of one target by what they have in common, from the surest sign down.

    A sign counts only where one module on each side has it, unless their contents are equal.
    """
    file_names = Counter(posixpath.basename(entry.name) for entry in (*gone, *came, *stayed))

    def file_name(entry: Entry) -> str | None:
        """The file's name, or None for one that many have, as `module.vmfb`."""
        name = posixpath.basename(entry.name)
        return name if file_names[name] == 2 else None

    renames: list[Rename] = []
    signs: tuple[Callable[[Entry], Hashable], ...] = (
        _contents,
        file_name,
        _kernel_names,
        _start_of_name,
    )
    for sign_of in signs:
        groups: dict[Hashable, tuple[list[Entry], list[Entry]]] = defaultdict(lambda: ([], []))
        for side, entries in enumerate((gone, came)):
            for entry in entries:
                if sign := sign_of(entry):
                    groups[sign, frozenset(entry.targets)][side].append(entry)
        is_guess = sign_of is not _contents
        for before, after in groups.values():
            if not is_guess or len(before) == len(after) == 1:
                renames += [Rename(*pair, is_guess) for pair in zip(before, after, strict=False)]
        paired = {id(entry) for each in renames for entry in (each.base, each.new)}
        gone, came = ([each for each in side if id(each) not in paired] for side in (gone, came))
    return renames


def _contents(entry: Entry) -> Hashable:
    keys = tuple((each.key, each.bytes) for each in entry.loaded_parameters)
    return (entry.kernels, entry.module_component_sizes, keys) if entry.kernels else None


def _kernel_names(entry: Entry) -> Hashable:
    return frozenset(kernel.name for kernel in entry.kernels or ())


def _start_of_name(entry: Entry) -> Hashable:
    """Its folder and the first word after it, as `gpu/bert` of `gpu/bert_v2.vmfb`."""
    folder, name = posixpath.split(entry.name)
    word = re.search(r"[^\W\d_]+", name)
    return (folder, word[0].lower()) if word else None
