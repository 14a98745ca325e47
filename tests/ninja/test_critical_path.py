"""`ninja-log --critical-path`, against real builds and a search of every chain."""

import csv
import io
import json
import os
import random
import subprocess

import pytest

import collect_stats as cs
from tests.support.builds import NINJAS
from tests.support.commands import cli
from tests.support.files import log_of, write

RULE = "rule make\n  command = true\n"
EDGES = """
build gen.mlir: make
build net.vmfb: make gen.mlir
build util.o: make
build app: make net.vmfb util.o
"""
SPANS = [(0, 600, "gen.mlir"), (0, 800, "util.o"), (650, 1200, "net.vmfb"), (1200, 1500, "app")]
PATH = ["gen.mlir", "net.vmfb", "app"]


def logged(*spans):
    """Each span is a start, an end, and the outputs of one command."""
    return log_of(*((a, b, 0, each, outputs[0]) for a, b, *outputs in spans for each in outputs))


def project(edges=EDGES, spans=SPANS):
    write("build.ninja", RULE + edges)
    logged(*spans)


def path_of(folder=".", **options):
    return cs.read_ninja_log(folder, critical_path=True, **options).critical_path.outputs


def text_of(*arguments, **options):
    return cli("ninja-log", *arguments, "--critical-path", **options)


def test_the_table_gives_its_length_against_the_wall_time_and_its_modules():
    project()
    lines = [" ".join(line.split()) for line in text_of(".").out.splitlines()]
    assert lines[:2] == [
        "1.45 s on the critical path, of 1.50 s wall time (96.7%)",
        "It has 3 commands, with 0.55 s in 1 module.",
    ]
    assert "0.65 s 0.55 s 37.9% module net.vmfb" in lines
    assert "With these times, more jobs could save at most 0.05 s." in lines
    assert "- 0.85 s 58.6% [2 more]" in " ".join(text_of(".", "--top", 1).out.split())


def test_data_lists_the_whole_path_in_order():
    project()
    data = text_of(".ninja_log", "--top", 1, "--format", "json").json
    assert data["critical_path"] == PATH
    chain = data["critical_chain"]
    assert (chain["duration_ms"], chain["modules_ms"]) == (1450, 550)
    assert data["summary"]["wall_ms"] == 1500
    rows = csv.DictReader(io.StringIO(text_of(".", "--format", "csv").out))
    assert [row["output"] for row in rows] == PATH
    frame = cs.read_ninja_log(".", critical_path=True).to_frame("critical_path")
    assert list(frame["duration_ms"]) == [600, 550, 300]
    assert "critical_path" not in cli("ninja-log", ".", "--format", "json").json


@pytest.mark.parametrize("spans", [SPANS, SPANS[::-1]], ids=["one build", "several"])
def test_the_trace_has_it_in_a_thread_of_its_own(spans):
    project(spans=spans)
    events = json.loads(text_of(".", "--format", "trace").out)["traceEvents"]
    [thread] = [each["tid"] for each in events if each["args"].get("name") == "critical path"]
    commands = [each for each in events if each["ph"] == "X"]
    assert len(commands) == 4
    assert {each["name"] for each in commands if each["tid"] == thread} == {*PATH}
    assert {each["name"] for each in commands if each["args"]["critical_path"]} == {*PATH}


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_saved_result_renders_the_same(has_manifest):
    project()
    if not has_manifest:
        os.remove("build.ninja")
    result = cs.read_ninja_log(".", critical_path=True)
    result.save("saved.json")
    again = cs.load_result("saved.json")
    for name in ("table", "markdown", "csv", "json", "html", "trace"):
        assert again.to_text(name) == result.to_text(name)


def test_without_a_manifest_it_says_so_and_gives_the_rest():
    logged(*SPANS)
    done = text_of(".", "--format", "json", code=3)
    assert "build.ninja: is missing" in done.err
    data = json.loads(done.out)
    assert (data["critical_path"], data["summary"]["wall_ms"]) == (None, 1500)
    assert "The critical path is unknown" in text_of(".", code=3).out


@pytest.mark.parametrize(
    ("edges", "spans", "cause"),
    [
        ("include rules.ninja\n", SPANS, "rules.ninja"),
        ("build other: make\n", SPANS, "makes none of the log's outputs, such as gen.mlir"),
        (EDGES, [(0, 0, "gen.mlir"), (0, 0, "app")], "has commands without timing"),
        ("build app: make a\nbuild a: phony || app\n", SPANS, "cycle, and so no critical path: "),
    ],
)
def test_what_keeps_it_unknown_is_named(edges, spans, cause):
    project(edges, spans)
    done = text_of(".", "--format", "json", code=3)
    assert cause in " ".join(done.err.split())
    assert json.loads(done.out)["critical_path"] is None


@pytest.mark.parametrize(
    ("old", "new", "doubt"),
    [
        ("build util.o: make", "", "has no rule for util.o"),
        ("make gen.mlir", "make gen.mlir util.o", "began net.vmfb before an input"),
        ("util.o: make", "util.o: make || a.dd\n  dyndep = a.dd", "dyndep file is missing"),
    ],
)
def test_a_manifest_that_does_not_fit_the_build_is_warned_of(old, new, doubt):
    project(EDGES.replace(old, new))
    with pytest.warns(cs.CollectStatsWarning, match=doubt):
        assert path_of() == PATH


def test_the_manifest_is_found_from_builddir_and_under_another_name():
    project("builddir = out\n" + EDGES)
    os.renames(".ninja_log", "out/.ninja_log")
    assert path_of(".") == path_of("out") == path_of("out/.ninja_log") == PATH
    project("build debug: make\n")
    write("build-Release.ninja", RULE + EDGES)
    assert path_of() == PATH


def test_an_alias_of_itself_and_a_cycle_outside_the_build_do_no_harm():
    cycles = "build a: phony a\nbuild b: make c\nbuild c: make b\n"
    project(EDGES.replace("gen.mlir: make", "gen.mlir: make a") + cycles)
    assert path_of() == PATH


def test_a_chain_may_be_deeper_than_pythons_stack():
    edges = "".join(f"build f{n + 1}: make f{n}\n" for n in range(3000))
    project(edges, [(n, n + 1, f"f{n + 1}") for n in range(3000)])
    assert path_of() == [f"f{n + 1}" for n in range(3000)]


def random_build(chance):
    """Writes a build of up to nine edges. Gives what each needs, and the times of those run."""
    needs, done, statements, spans = {}, {}, [], {}
    for n in range(chance.randint(1, 9)):
        groups = {mark: [] for mark in ("", "|", "||", "|@")}
        needs[n] = set()
        for other in range(n):
            if chance.random() < 0.4:
                mark = chance.choice(list(groups))
                groups[mark].append(chance.choice([f"o{other}", f"./x/../also$ {other}"]))
                if mark != "|@":
                    needs[n].add(other)
        kind = chance.choice(["ran", "ran", "ran", "idle", "phony"]) if n else "ran"
        inputs = " ".join(" ".join([mark, *paths]) for mark, paths in groups.items() if paths)
        rule = "phony" if kind == "phony" else "make"
        statements.append(f"build o{n} {chance.choice(['', '|'])} also$ {n}: {rule} {inputs}\n")
        done[n] = max((done[other] for other in needs[n]), default=0)
        if kind == "ran":
            start = done[n] + chance.choice([1, 1, 40])
            done[n] = start + chance.randrange(100)
            spans[n] = (start, done[n], f"o{n}", f"also {n}")
    chance.shuffle(statements)
    project("".join(statements), sorted(spans.values(), key=lambda span: span[1]))
    return needs, {n: end - start for n, (start, end, *_) in spans.items()}


def test_no_chain_is_longer():
    chance = random.Random(24)
    for _ in range(300):
        needs, times = random_build(chance)
        chains = [[n] for n in needs]
        for chain in chains:
            chains += [[other, *chain] for other in needs[chain[0]]]
        lengths = {
            tuple(f"o{n}" for n in chain if n in times): sum(times.get(n, 0) for n in chain)
            for chain in chains
        }
        result = cs.read_ninja_log(".", critical_path=True)
        found = result.critical_path
        assert found.duration_ms == lengths[tuple(found.outputs)] == max(lengths.values())
        assert found.duration_ms <= result.summary.wall_ms


REAL = """
rule step
  command = sleep $time && touch $out $also
rule scan
  command = cp scanned $out
rule reports
  command = sleep $time && touch $out && echo "$out: found.h" > $out.d
  depfile = $out.d
  deps = gcc
time = 0.05
build first | first.h: step source
build headers: phony first.h
build idle: step || headers
build order.dd: scan
build provider: step || idle order.dd
  dyndep = order.dd
  also = provided.mod
build user.vmfb: step source || order.dd |@ check
  dyndep = order.dd
build check: step
  time = 0.15
build found.h: step | user.vmfb
build last.o: reports source
"""
SCANNED = """ninja_dyndep_version = 1
build provider | provided.mod: dyndep
build user.vmfb: dyndep | provided.mod
"""


@pytest.mark.parametrize("ninja", NINJAS)
def test_real_builds(ninja):
    write("build.ninja", REAL)
    write("scanned", SCANNED)
    write("source", "")
    subprocess.run([ninja, "-j8"], check=True, capture_output=True)
    # Ninja did not yet know that `last.o` needs `found.h`, and did not wait for it.
    assert path_of() == ["first", "idle", "provider", "user.vmfb", "found.h"]

    os.remove("first")
    os.remove("provider")
    subprocess.run([ninja, "-j8"], check=True, capture_output=True)
    assert path_of(last_build=True) == ["first", "provider", "user.vmfb", "found.h", "last.o"]
    with pytest.warns(cs.CollectStatsWarning, match="several builds"):
        assert path_of() == ["first", "idle", "provider", "user.vmfb", "found.h", "last.o"]
