"""Reading `build.ninja`."""

import pytest

from collect_stats import limits
from collect_stats.errors import FileError
from collect_stats.ninja.manifest import read_manifest
from tests.support.files import write


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("include build.ninja\n", "levels of included files"),
        ("x = 12345678\n" + "x = $x$x\n" * 60, "bytes of expanded variables"),
        ("<<<<<<< HEAD\n", "no ninja statement"),
        ("x = $!\n", "bad .-escape"),
        ("build a\n", "without a rule"),
    ],
)
def test_bad_manifest_is_refused(monkeypatch, text, cause):
    monkeypatch.setattr(limits, "MANIFEST_EXPANDED_BYTES", limits.MIB)
    write("build.ninja", text)
    with pytest.raises(FileError, match=cause):
        read_manifest(".", "build.ninja")
