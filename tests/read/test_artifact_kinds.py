"""A new kind of file is one entry in the table: everything else follows from it."""

import json
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from collect_stats.cli.main import group
from collect_stats.errors import FormatError
from collect_stats.model.advice import Strippable
from collect_stats.model.report import ModuleComponentSizes, ModuleFacts
from collect_stats.read import artifacts
from collect_stats.read.artifact_kind import ArtifactKind
from tests.support.commands import Result
from tests.support.data import X86
from tests.support.files import write


class Toy(NamedTuple):
    name: str
    path: str
    sizes: ModuleComponentSizes

    def facts(self, *, detail):
        return ModuleFacts(self.path, "toy", self.sizes.remainder)

    def shapes(self):
        return None

    def waste(self):
        return Strippable(debug_symbol_bytes=self.sizes.const_component_bytes), []


def read_toys(data, name, path):
    """After the first line, each line is a toy of that many constant bytes."""
    lines = data[:].splitlines()[1:]
    for index, line in enumerate(lines):
        if not line.isdigit():
            raise FormatError(f"toy {index} has no size")
        own = name if len(lines) == 1 else f"{name}:{index}"
        yield Toy(own, path, ModuleComponentSizes(int(line) + 4, 0, int(line), 0))


@pytest.fixture(autouse=True)
def toy_kind(monkeypatch):
    kind = ArtifactKind("a toy box", (".toy",), lambda data: data[:4] == b"TOY\n", read_toys)
    monkeypatch.setattr(artifacts, "KINDS", [*artifacts.KINDS, kind])


def run(*arguments, code=0):
    """In this process, since that is where the table has the entry."""
    done = CliRunner().invoke(group, [*arguments, "-o", "out.json"], catch_exceptions=False)
    assert done.exit_code == code, done.output
    with open("out.json") as file:
        return Result(code, file.read(), done.output)


def const_bytes(result):
    return {
        name: entry["module_component_sizes"]["const_component_bytes"]
        for name, entry in result.entries.items()
    }


def test_found_in_a_folder_beside_modules_and_advised_on():
    write("in/m.vmfb", X86.read_bytes())
    write("in/one.toy", "TOY\n7000\n")
    write("in/two.toy", "TOY\n10\n20\n")
    write("in/unsearched.bin", "TOY\n5\n")
    result = run("module-sizes", "in", "--advice")
    assert const_bytes(result) == {
        "m.vmfb": 10240,
        "one.toy": 7000,
        "two.toy:0": 10,
        "two.toy:1": 20,
    }
    assert result.entries["one.toy"]["module"]["container"] == "toy"
    assert ("one.toy", 7000) in [(a["module"], a["saving_bytes"]) for a in result.json["advice"]]


def test_content_decides_the_kind_whatever_the_name():
    write("toy.vmfb", "TOY\n5\n")
    write("module.toy", X86.read_bytes())
    write("toy.bin", "TOY\n5\n")
    result = run("module-sizes", "toy.vmfb", "module.toy", "toy.bin")
    assert const_bytes(result) == {"toy.vmfb": 5, "module.toy": 10240, "toy.bin": 5}
    write("larger.bin", "TOY\n5000\n")
    assert run("diff", "toy.bin", "larger.bin", "--fail-on-regression", code=1).json["modules"]


def test_messages_name_what_was_expected_and_damage_loses_nothing_else():
    for name in ("a.toy", "b.vmfb", "c.bin", "empty/d.bin"):
        write(name, "neither one nor the other")
    write("cut.toy", "TOY\n10\n?\n")
    write("none.toy", "TOY\n")
    paths = ("empty", "a.toy", "b.vmfb", "c.bin", "cut.toy", "none.toy")
    result = run("module-sizes", *paths, code=3)
    assert [problem["message"].split(":")[0] for problem in result.json["problems"]] == [
        "holds no .vmfb or .toy files",
        "is not a toy box",
        "is not an IREE module",
        "is not an IREE module or a toy box",
        "toy 1 has no size",
        "is a toy box that holds nothing to size",
    ]
    assert const_bytes(result) == {"cut.toy:0": 10}


def test_build_joins_a_time_and_statistics_only_to_a_file_of_one_artifact():
    stats = json.dumps({"stream-aggregate": {"execution": {"dispatch-count": 3}}})
    for name, content in {"one": "TOY\n7\n", "two": "TOY\n10\n20\n"}.items():
        write(f"build/{name}.toy", content)
        write(f"build/{name}.scheduling_stats.json", stats)
    write("build/.ninja_log", "# ninja log v5\n1\t41\t0\tone.toy\taa\n2\t92\t0\ttwo.toy\tbb\n")
    assert {
        name: (entry["compilation_time_ms"], entry["ir_stats"]["stream_dispatch_count"])
        for name, entry in run("collect", "build").entries.items()
    } == {"one.toy": (40, 3), "two.toy:0": (None, None), "two.toy:1": (None, None)}
