"""Amounts, as people write them."""

import pytest

from collect_stats.model.quantities import parse_amount


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("256 KiB", "bytes", 262144),
        ("1.5mib", "bytes", 1572864),
        ("2 KB", "bytes", 2000),
        ("3MB", "bytes", 3000000),
        ("7 b", "bytes", 7),
        ("2.5 S", "ms", 2500),
        ("40ms", "ms", 40),
        ("0.29 kB", "bytes", 290),
    ],
)
def test_units(text, unit, value):
    assert parse_amount(text, unit) == value
