"""What `3.10`, `3.7.1` and `3.5..3.14` mean, given the versions that there are."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from collect_stats.errors import UsageError

VERSION = r"\d+\.\d+\.\d+(?:rc\d+)?"
_STABLE = r"\d{1,9}\.\d{1,9}(?:\.\d{1,9})?"
_LONGEST_RANGE = 100

Numbers = tuple[int, ...]


def numbers_of(version: str) -> Numbers:
    """Of a nightly build, those of the release that it leads to."""
    return tuple(map(int, version.partition("rc")[0].split(".")))


def stable(versions: Iterable[str]) -> list[str]:
    """Those that are no nightly builds, oldest first."""
    return sorted({each for each in versions if "rc" not in each}, key=numbers_of)


def series_of(version: str) -> str:
    """`3.7` for 3.7.1."""
    return ".".join(version.split(".")[:2])


class ReleaseRange(NamedTuple):
    """The releases that a name asks for. One release is both `first` and `last`."""

    first: str
    last: str
    is_sweep: bool

    def among(self, versions: Iterable[str]) -> list[str]:
        """The newest patch of each series that it takes in, oldest first."""
        if "rc" in self.first:
            return [self.first] if self.first in versions else []
        low, high = numbers_of(self.first), numbers_of(self.last)
        inside = (
            v for v in stable(versions) if low <= (n := numbers_of(v)) and n[: len(high)] <= high
        )
        return list({series_of(each): each for each in inside}.values())

    def missing_ends(self, versions: Iterable[str]) -> list[str]:
        chosen = {series_of(each) for each in self.among(versions)}
        return [
            end for end in dict.fromkeys((self.first, self.last)) if series_of(end) not in chosen
        ]

    def missing_series(self, versions: Iterable[str]) -> list[str]:
        """Its ends, and the series between them, of which `versions` has no release."""
        chosen = self.among(versions)
        ends = {numbers_of(each)[:2] for each in (self.first, self.last, *chosen)}
        series = set(ends)
        for major in {major for major, _ in ends}:
            minors = [minor for each, minor in ends if each == major]
            lowest = min(minors) if major == numbers_of(self.first)[0] else 0
            series |= {(major, minor) for minor in range(lowest, max(minors))[:_LONGEST_RANGE]}
        absent = series - {numbers_of(each)[:2] for each in chosen}
        return [f"{major}.{minor}" for major, minor in sorted(absent)]


def parse_releases(name: str) -> ReleaseRange | None:
    """None for a name that does not look like a release, and so is a path."""
    name = name.strip()
    if one := re.fullmatch(rf"[vV]?({_STABLE}|{VERSION})", name):
        return ReleaseRange(one[1], one[1], is_sweep=False)
    if ends := re.fullmatch(rf"[vV]?({_STABLE}) *\.\. *[vV]?({_STABLE})", name):
        first, last = numbers_of(ends[1]), numbers_of(ends[2])
        if first[: len(last)] > last:
            raise UsageError(f"the range {name} runs backwards; write {ends[2]}..{ends[1]}")
        return ReleaseRange(ends[1], ends[2], is_sweep=True)
    if re.fullmatch(r"[vV]?\d(?:[\d.,x*v -]|rc)*", name):
        raise UsageError(
            f"{name} is neither a file nor a release; write one as 3.10 or 3.7.1, "
            "and a range of stable releases as 3.5..3.14"
        )
    return None
