"""Keys and names at their limits, and past them."""

import tomllib

import pytest
from msgspec.structs import asdict

from collect_stats import CollectStatsError, limits, load_report
from collect_stats.read.text import read_toml
from collect_stats.render.formats.aligned import aligned_lines
from tests.support.builders import entry, report
from tests.support.commands import cli
from tests.support.data import CONFIG, E2E, X86
from tests.support.files import save, write

LONGEST = "a_" * (limits.NAME_CHARACTERS // 2)


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[ {} ]]", "x = [{{ y = '#', {} = 1 }}]"])
@pytest.mark.parametrize("part", ["a", ' "a.\\"" ', "'#'", '""'])
def test_dotted_key_is_limited_wherever_it_stands(form, part):
    def document(parts):
        return write("a.toml", '# "\nz = """\n\'""""\n' + form.format(".".join([part] * parts)))

    assert len(read_toml(document(limits.TOML_KEY_PARTS))[1]) == 2
    with pytest.raises(CollectStatsError, match=r"a\.toml: line 4: 17 parts in a dotted key"):
        read_toml(document(limits.TOML_KEY_PARTS + 1))


def test_dots_outside_keys_are_free():
    dots = ".".join("a" * 100)
    text = f"# {dots}\na = '{dots}'\nb = \"\"\"\n{dots} = 1\"\"\"\nc = '''\n[{dots}]'''\n"
    text += f'"{dots}" = [{"1.5, " * 100}]\n'
    assert read_toml(write("a.toml", text))[1] == tomllib.loads(text)


def test_update_refuses_a_long_key_or_value_and_keeps_the_file():
    for text in ("a." * 20_000 + "a = 1", f"[[budget]]\nmatch = '{LONGEST * 3}'"):
        path = write("b.toml", text)
        assert "past the limit" in cli("check", X86, "--budgets", path, "--update", code=3).err
        assert path.read_text() == text


@pytest.mark.parametrize(
    "build",
    [
        lambda name: report(entry(name)),
        lambda name: report(entry("m", [(name, 1)])),
        lambda name: report(entry("m"), commit=name),
    ],
)
def test_name_in_a_report(build):
    assert asdict(load_report(save("r.json", build(LONGEST)))) == asdict(build(LONGEST))
    with pytest.raises(CollectStatsError, match="characters in a name is past the limit"):
        load_report(save("r.json", build(LONGEST + "a")))


def test_name_in_a_log_config_or_history():
    log = write("log", f"# ninja log v5\n1\t2\t3\t{LONGEST}.vmfb\tabc\n")
    assert "line 2's path is past the limit" in cli("ninja-log", log, code=3).err
    text = (E2E / CONFIG).read_text().replace("AbsProduct", LONGEST + "a")
    config = write("c.json", text)
    assert (
        "past the limit"
        in cli("collect", E2E, "--compilation-benchmark-config", config, code=3).err
    )
    saved = save("r.json", report(entry(LONGEST + "a"), commit="a"))
    assert "past the limit" in cli("history", "add", saved, "--db", "h.db", code=3).err


def test_huge_cell_is_whole_and_widens_no_other_row():
    rows = [[LONGEST, "x"], ["b", LONGEST + "b"], ["c", "y"]]
    lines = aligned_lines(["m", "n"], rows, ["left", "left"], "simple")
    assert [line.split() for line in lines[2:]] == rows
    assert lines[-1] == "c  y"
