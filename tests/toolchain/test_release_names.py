import pytest

import collect_stats
from collect_stats.errors import UsageError
from collect_stats.toolchain.release_names import parse_releases

THERE = ["3.10.0", "2.9.0", "3.0.0", "3.1.0", "3.7.0", "3.7.1", "3.9.0", "3.11.0rc20260101"]


@pytest.mark.parametrize(
    ("name", "versions", "missing"),
    [
        ("3.1", "3.1.0", ""),
        ("v3.10", "3.10.0", ""),
        ("3.7", "3.7.1", ""),
        ("3.7.0", "3.7.0", ""),
        ("3.7.2", "", "3.7"),
        ("3.11", "", "3.11"),
        ("3.11.0rc20260101", "3.11.0rc20260101", ""),
        ("3.7..3.11", "3.7.1 3.9.0 3.10.0", "3.8 3.11"),
        ("2.9 .. v3.1", "2.9.0 3.0.0 3.1.0", ""),
        ("3.6..3.7.0", "3.7.0", "3.6"),
        ("3.7.1..3.7", "3.7.1", ""),
    ],
)
def test_name_chooses_the_newest_patches(name, versions, missing):
    asked = parse_releases(name)
    assert (asked.among(THERE), asked.missing_series(THERE)) == (versions.split(), missing.split())


@pytest.mark.parametrize("name", ["./3.10", "3.10/bin/iree-compile", "iree-compile", "../x", ""])
def test_paths_are_no_releases(name):
    assert parse_releases(name) is None


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("3.10..3.9", "write 3.9..3.10"),
        *((n, "as 3.5..3.14") for n in ("3", "3.5-3.9", "3.5..", "3.x")),
    ],
)
def test_mistyped_release_is_explained(name, cause):
    with pytest.raises(UsageError, match=cause):
        parse_releases(name)


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        (lambda: collect_stats.compile_models(compiler=3.10), "compiler"),
        (lambda: collect_stats.compile_models(baseline_compiler=3.10), "baseline_compiler"),
        (lambda: collect_stats.Runner(compiler=3.10), "compiler"),
        (lambda: collect_stats.generate_project(out="p", compiler=3.10), "compiler"),
    ],
)
def test_float_is_refused(call, argument):
    with pytest.raises(UsageError, match=f'^{argument} must be .* in quotes such as "3.10"'):
        call()
