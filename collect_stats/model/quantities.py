"""Amounts as people type them and read them."""

import re
from typing import Literal

from collect_stats.errors import FormatError

Unit = Literal["bytes", "ms", "us", "count", "ratio"]
# Only a ratio is a float.
Amount = int | float
SCALES: dict[Unit, dict[str, int]] = {
    "bytes": {
        "B": 1,
        "KiB": 1 << 10,
        "MiB": 1 << 20,
        "GiB": 1 << 30,
        "kB": 10**3,
        "MB": 10**6,
        "GB": 10**9,
    },
    "ms": {"ms": 1, "s": 1000, "min": 60_000},
    "us": {"us": 1, "ms": 1000, "s": 10**6},
    "count": {},
}
_ALSO: dict[Unit, dict[str, int]] = {
    "bytes": {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30},  # As linker scripts write them.
    "us": {"\N{MICRO SIGN}s": 1, "\N{GREEK SMALL LETTER MU}s": 1, "min": 60 * 10**6},
}
_EXACT_FORMS: dict[Unit, str] = {"bytes": "{} B", "ms": "{} ms", "us": "{} \N{MICRO SIGN}s"}
_AMOUNT = r"\s*([0-9]{1,19})(?:\.([0-9]{1,12}))?\s*([^\W\d]*)\s*"
_RATIO = r"\s*(?:[0-9]{1,19}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?\s*"


def split_amount(text: str, unit: Unit) -> tuple[int, str, int]:
    """The amount in whole units (rounded down), its suffix, and the suffix's scale."""
    known = {"": 1} | SCALES[unit] | _ALSO.get(unit, {})
    scales = {suffix.lower(): scale for suffix, scale in known.items()}
    match = re.fullmatch(_AMOUNT, text)
    if not match or match[3].lower() not in scales:
        suffixes = f", with or without one of {', '.join(SCALES[unit])}" if SCALES[unit] else ""
        raise FormatError(f"{text!r} is not a plain number of 0 or more{suffixes}")
    decimals, scale = match[2] or "", scales[match[3].lower()]
    if scale == 1 and unit not in ("ms", "us") and decimals.strip("0"):
        raise FormatError(f"{text!r} is not a whole number; is a unit missing?")
    return int(match[1] + decimals) * scale // 10 ** len(decimals), match[3], scale


def parse_amount(text: str, unit: Unit) -> int:
    return split_amount(text, unit)[0]


def parse_limit(text: str, unit: Unit) -> Amount:
    """An amount in any metric's unit."""
    if unit != "ratio":
        return parse_amount(text, unit)
    if not re.fullmatch(_RATIO, text):
        raise FormatError(f"{text!r} is not a number of 0 or more, such as 0.001 or 1e-5")
    return float(text)


def difference_of(before: Amount, after: Amount) -> Amount:
    """`after - before`, without the stray digits that floats leave."""
    change = after - before
    return change if isinstance(change, int) else float(f"{change:.12g}")


def parse_percent(text: str) -> float:
    match = re.fullmatch(r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*%\s*", text)
    if not match:
        raise FormatError(f"{text!r} is not a percentage such as 5%")
    return float(match[1])


class Quantity(str):
    """A rounded number as text. It remembers the number, by which a page sorts.

    `form` is its exact text, with `{}` for the number, or empty if `value` says no more.
    """

    __slots__ = ("form", "value")
    form: str
    value: float

    @property
    def exact(self) -> str:
        return self.form.format(f"{self.value:,}")


def _quantity(text: str, value: float, form: str = "") -> Quantity:
    quantity = Quantity(text)
    quantity.value, quantity.form = value, form
    return quantity


def marked(before: str, shown: str, after: str = "") -> str:
    """`shown` with a sign or a word before it, or after. A quantity stays one."""
    text = before + shown + after
    if not isinstance(shown, Quantity):
        return text
    return _quantity(text, shown.value, shown.form and before + shown.form + after)


def followed(shown: str, after: str) -> str:
    """`shown` with a remark after it. A quantity stays one."""
    if not isinstance(shown, Quantity):
        return shown + after
    return _quantity(shown + after, shown.value, shown.form)


def show(value: Amount | None, unit: Unit = "bytes") -> str:
    if value is None:
        return "-"
    return _quantity(_rounded(value, unit), value, _EXACT_FORMS.get(unit, ""))


def _rounded(value: Amount, unit: Unit) -> str:
    if unit == "ratio":
        return f"{value:.3g}"
    if unit == "us":
        if abs(value) < 1000:
            return _EXACT_FORMS[unit].format(value)
        return f"{value / 1000:.2f} ms" if abs(value) < 10**6 else f"{value / 10**6:,.2f} s"
    if unit == "ms":
        return f"{value / 1000:,.3f} s" if 0 < abs(value) < 10 else f"{value / 1000:,.2f} s"
    if unit == "count":
        return f"{value:,}"
    for suffix in ("GiB", "MiB", "KiB"):
        if abs(value) >= SCALES["bytes"][suffix]:
            # Halves round up, as they do in the page's charts.
            return f"{value / SCALES['bytes'][suffix] * (1 + 1e-12):.1f} {suffix}"
    return f"{value} B"


def show_part(size: int | None, exact: bool, lower_bound: bool = False) -> str:
    if lower_bound:
        return marked(">= ", show(size)) if size else "unknown"
    return show(size) if exact or size is None else marked("<= ", show(size))


def show_at_least(value: Amount | None, unit: Unit, is_bound: bool) -> str:
    return marked(">= " if is_bound and value is not None else "", show(value, unit))


def show_change(value: Amount | None, unit: Unit = "bytes") -> str:
    return marked("+" if value and value > 0 else "", show(value, unit))


def show_percent(percent: float | None) -> str:
    if percent is None:
        return "-"
    if not percent:
        return _quantity("0%", 0)
    digits = f"{percent:+.1f}" if abs(percent) >= 0.1 else f"{percent:+.4f}".rstrip("0")
    return _quantity(f"{digits}%", percent)


def show_share(part: Amount, whole: Amount) -> str:
    if not whole:
        return "-"
    return _quantity("<0.1%" if 0 < part * 1000 < whole else f"{part / whole:.1%}", part / whole)


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def show_compiler_change(before: str, after: str) -> str:
    """Says from which release to which, given two versions as `RELEASE @ COMMIT`."""
    old, new = before.partition(" @ ")[0], after.partition(" @ ")[0]
    return f"from {old} to {new}" if old != new else f"to another build of {new}"
