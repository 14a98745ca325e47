"""Takes a Python caller's arguments as people write them, and refuses others by name."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

from collect_stats.errors import FormatError, UsageError
from collect_stats.files import StrPath
from collect_stats.model.quantities import parse_amount
from collect_stats.model.report import Report

Paths = StrPath | Iterable[StrPath]
# What a gate reads: a report, or the path of one, of a module or of a folder.
Source = StrPath | Report
Texts = str | Iterable[str]


def wrong(value: object, name: str, wanted: str) -> UsageError:
    return UsageError(f"{name} must be {wanted}, not {value!r:.80}")


def several(value: object) -> list[Any]:
    """One thing, or a collection of them, as a list. A string is one thing."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike | Mapping):
        return list(value)
    return [] if value is None else [value]


def text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise wrong(value, name, "a string")
    return value


def optional_text(value: object, name: str) -> str | None:
    return None if value is None else text(value, name)


def texts(value: Texts | None, name: str) -> tuple[str, ...]:
    return tuple(text(each, name) for each in several(value))


def path(value: object, name: str) -> str:
    found = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(found, str) or "\0" in found:
        raise wrong(value, name, "a path")
    return found


def optional_path(value: object, name: str) -> str | None:
    return None if value is None else path(value, name)


def compiler(value: object, name: str) -> str | None:
    """A path, a release or a range of releases."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        wanted = 'a path, or a release in quotes such as "3.10" (as a number, that is 3.1)'
        raise wrong(value, name, wanted)
    return optional_path(value, name)


def paths(value: Paths | None, name: str, *, required: bool = False) -> tuple[str, ...]:
    found = tuple(path(each, name) for each in several(value))
    if required and not found:
        raise UsageError(f"{name} names no file")
    return found


def source(value: object, name: str, title: str) -> tuple[str, str | Report]:
    """A path or a report, and what messages call it. A report goes by `title`."""
    if isinstance(value, Report):
        return title, value
    if not isinstance(value, str | os.PathLike):
        raise wrong(value, name, "a path or a report")
    return (found := path(value, name)), found


def sources(value: Source | Iterable[Source], name: str) -> list[tuple[str, str | Report]]:
    if not (given := several(value)):
        raise UsageError(f"{name} names no report")
    return [source(each, name, f"<report {number}>") for number, each in enumerate(given, 1)]


def count(value: int | None, name: str, least: int = 0) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise wrong(value, name, f"a whole number, {least} or more")
    return int(value)


def positive(value: float | None, name: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not value > 0:
        raise wrong(value, name, "a number above 0")
    return float(value)


def size(value: int | str | None, name: str) -> int | None:
    """Bytes, given as a number or as text such as `8GiB`."""
    try:
        return parse_amount(value, "bytes") if isinstance(value, str) else count(value, name)
    except FormatError as error:
        raise UsageError(f"{name}: {error}") from None
