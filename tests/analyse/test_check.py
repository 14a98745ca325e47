"""`check`: a gate that never passes by accident."""

import tomllib
from pathlib import Path

import pytest

from collect_stats.model.report import Problem
from tests.support.builders import entry, report
from tests.support.commands import as_data, cli
from tests.support.data import E2E, X86
from tests.support.files import save, write


def budgets(text):
    return ["--budgets", write("budgets.toml", f"[[budget]]\n{text}\n")]


def test_equal_passes_and_one_more_fails_with_the_largest_parts():
    assert as_data("check", X86, *budgets("total_dispatch_component_bytes = '5 KiB'")).json[
        "passed"
    ]
    over = budgets("total_dispatch_component_bytes = 5119")
    [result] = as_data("check", X86, *over, code=1).json["results"]
    assert (result["used"], result["limit"], result["headroom"]) == (5120, 5119, -1)
    out = cli("check", X86, *over, code=1).out
    assert out.startswith("Failed")
    assert "dispatch: debug information" in out


def test_brackets_in_a_glob_are_literal():
    result = as_data(
        "check", E2E, *budgets("match = '*[cuda-sm_80-*]*'\ncompilation_time_ms = '1 s'")
    ).json
    assert ([r["used"] for r in result["results"]], len(result["unbudgeted"])) == ([849, 496], 6)


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        ("file_byte = 1", 3, "did you mean 'file_bytes'"),
        ("mach = '*'\nfile_bytes = 99999", 3, "did you mean 'match'"),
        ("file_bytes = 99999\n[[budgets]]\nfile_bytes = 1", 3, "did you mean 'budget'"),
        ("match = '*'", 3, "sets no limit"),
        *(
            (f"file_bytes = {bad}", 3, "is not a")
            for bad in ("'1 s'", "true", "-1", "inf", "nan", "1.5", "'1,000'")
        ),
        ("match = '*riscv*'\nfile_bytes = 99999", 1, "matches no module"),
        ("compilation_time_ms = '1 min'", 1, "has no value"),
    ],
)
def test_never_passes_by_accident(text, code, cause):
    result = cli("check", X86, *budgets(text), code=code)
    assert cause in result.out + result.err


def test_incomplete_input_fails_and_updates_nothing():
    flags = budgets("file_bytes = 99999")
    broken = report(entry("m"), problems=(Problem("other.vmfb", "is empty"),))
    for content, cause, code in ((report(), "no modules", 1), (broken, "other.vmfb: is empty", 3)):
        assert cause in cli("check", save("r.json", content), *flags, code=code).out
        cli("check", "r.json", *flags, "--update", code=3)
    assert "99999" in Path("budgets.toml").read_text()
    assert "no [[budget]]" in cli("check", X86, "--budgets", write("e.toml", ""), code=3).err


def test_update_writes_a_file_that_passes_with_no_room():
    results = as_data("check", E2E, "--budgets", "new.toml", "--update").json["results"]
    assert [result["headroom"] for result in results] == [0] * 24


def test_update_keeps_comments_and_units():
    text = '# Flash is tight.\nmatch = "Abs*"  # the small one\n'
    text += 'file_bytes = "1 KiB"  # measured\nstream_dispatch_count = 9'
    cli("check", E2E, *budgets(text), "--update", "--headroom", "5%")
    expected = text.replace("1 KiB", "7.144 KiB").replace("= 9", "= 1")
    assert Path("budgets.toml").read_text() == f"[[budget]]\n{expected}\n"


def saved(*names):
    return save("r.json", report(*map(entry, names)))


def test_a_written_file_is_a_complete_list_that_update_keeps_complete():
    flags = ("--budgets", "new.toml")
    cli("check", saved("a", "b", "c", "d"), *flags, "--update")
    text = (
        Path("new.toml")
        .read_text()
        .replace('[[budget]]\nmatch = "b"', '# Why.\n[[budget]]\nmatch = "b"')
    )
    write("new.toml", f"{text}\n# All.\n[[budget]]\nsum = true\nfile_bytes = '1M'\n")
    result = as_data(
        "check", saved("a", "b", "c", "d", "e"), *flags, *budgets("file_bytes = '1M'"), code=1
    )
    assert [failure[:24] for failure in result.json["failures"]] == ["e is not in the complete"]
    cli("check", saved("b", "c", "e"), *flags, "--update")
    text = Path("new.toml").read_text()
    assert [table.get("match") for table in tomllib.loads(text)["budget"]] == ["b", "c", None, "e"]
    assert '# Why.\n[[budget]]\nmatch = "b"' in text
    assert "# All.\n[[budget]]\nsum" in text
    cli("check", saved("z"), *flags, "--update")
    cli("check", saved("z", "y"), *flags, code=1)


def test_a_file_that_does_not_say_so_is_no_complete_list():
    text = "# Ceilings for `collect-stats check`. `--update` rewrites the numbers.\n\n"
    text += '[[budget]]\nmatch = "a"\nfile_bytes = 6500\n'
    for more in ([], ["--update"]):
        result = as_data("check", saved("a", "b"), "--budgets", write("b.toml", text), *more)
        assert result.json["unbudgeted"] == ["b"]
        assert Path("b.toml").read_text() == text
