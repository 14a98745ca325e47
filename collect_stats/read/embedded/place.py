"""Where a module lies in a file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Source


class Place(NamedTuple):
    name: str
    # It can be read only until the next place is asked for.
    module: Source | FormatError


def numbered(places: Iterable[Place]) -> Iterator[Place]:
    """No two names alike. A number outlasts a rebuild, which an address would not."""
    uses: Counter[str] = Counter()
    for place in places:
        name = place.name
        while uses[name]:
            uses[place.name] += 1
            name = f"{place.name}#{uses[place.name]}"
        uses[name] += 1
        yield Place(name, place.module)
