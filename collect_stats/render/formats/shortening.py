"""Makes names fit, at the edges of their words, and never so that two look alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from collect_stats.model.grouping import grouped

GAP = "\N{HORIZONTAL ELLIPSIS}"
# A word with the punctuation before it. A long one, such as a hash, counts as several.
_WORD = re.compile(r"[\W_]{0,4}(?:[^\W_]{1,20}(?![^\W_])|[^\W_]{1,8})|[\W_]{1,4}")
_SHORTEST_SHARED, _LONGEST_SHARED = 8, 200
_MOST_ROUNDS = 8


def width_of(text: str) -> int:
    """The width of a text, in a terminal's cells."""
    if text.isascii():
        return len(text)
    import wcwidth

    return max(wcwidth.wcswidth(text), 0)


def shared_start(too_long: Collection[str], names: Collection[str]) -> str:
    """The longest start, up to a `/`, `_` or space, that most of those `too_long` share."""

    def starts(name: str) -> Iterator[str]:
        for edge in re.finditer(r"[/\\_ ](?=[^/\\_ ])", name[:_LONGEST_SHARED]):
            if edge.end() >= _SHORTEST_SHARED:
                yield name[: edge.end()]

    uses = Counter(start for name in names for start in starts(name))
    helps = Counter(start for name in too_long for start in starts(name))
    common = [s for s, count in helps.items() if uses[s] > 1 and 2 * count > len(too_long)]
    return max(common, key=lambda start: (helps[start], len(start)), default="")


def shortened(rooms: Mapping[str, int]) -> dict[str, str]:
    """Each name within its room. Names that would look alike keep the words that differ."""
    result = {name: name for name in rooms}
    words = {name: _WORD.findall(name) for name, room in rooms.items() if width_of(name) > room}
    telling: dict[str, list[int]] = {name: [] for name in words}
    unsettled = list(words)
    for _ in range(_MOST_ROUNDS):
        for name in unsettled:
            result[name] = _elided(words[name], telling[name], rooms[name])
        unsettled = []
        for group in _look_alikes(result):
            long = [name for name in group if name in words]
            place = _first_difference([words[name] for name in long])
            for name in long:
                telling[name].append(min(place, len(words[name]) - 1))
            unsettled += long
        if not unsettled:
            return result
    twins = (name for group in _look_alikes(result) for name in group if name in words)
    for number, name in enumerate(twins, 1):
        tag = f" #{number}"
        result[name] = _elided(words[name], telling[name], rooms[name] - len(tag)) + tag
    return result


def clipped(text: str, room: int) -> str:
    """The words at the start of `text` that fit."""
    if width_of(text) <= room:
        return text
    kept = ""
    for word in _WORD.finditer(text):
        if width_of(kept + word[0]) >= room:
            break
        kept += word[0]
    return kept + GAP


def _look_alikes(shown: Mapping[str, str]) -> list[list[str]]:
    groups = grouped((text, name) for name, text in shown.items())
    return [group for group in groups.values() if len(group) > 1]


def _first_difference(names: list[list[str]]) -> int:
    columns = enumerate(zip(*names, strict=False))
    return next((place for place, words in columns if len(set(words)) > 1), min(map(len, names)))


def _elided(words: list[str], telling: list[int], room: int) -> str:
    """The `telling` words, a path's file name, and then what fits from either end."""
    kept: set[int] = set()

    def keep(place: int) -> bool:
        fits = width_of(_joined(words, kept | {place})) <= room
        if fits:
            kept.add(place)
        return fits

    for place in telling:
        keep(place)
    head, tail = 0, len(words) - 1
    file_name = next((p for p in range(tail, 0, -1) if "/" in words[p]), len(words))
    while tail >= file_name and keep(tail):
        tail -= 1
    growing = True
    while growing and head <= tail:
        growing = False
        if keep(head):
            head, growing = head + 1, True
        if head <= tail and keep(tail):
            tail, growing = tail - 1, True
    return _joined(words, kept)


def _joined(words: list[str], kept: set[int]) -> str:
    text, expected = "", 0
    for place in sorted(kept):
        text += words[place] if place == expected else GAP + words[place]
        expected = place + 1
    return text if expected == len(words) else text + GAP
