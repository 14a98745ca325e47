"""What a failed or forgotten build leaves behind is never reported as current."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from collect_stats.ninja.discovered import DepsLog, parse_depfile
from collect_stats.ninja.last_runs import LastRuns
from collect_stats.ninja.manifest import read_manifest
from tests.support.builds import NINJAS, Seen, edit, outdated
from tests.support.commands import build as cmake_build
from tests.support.commands import cli
from tests.support.data import E2E, SOURCES
from tests.support.files import write

COMPILER = """#!/bin/sh
case "$*" in
  *--bad*) exit 1;;
  *-dump-statistics-format*) echo {} > "${2%.vmfb}.scheduling_stats.json";;
esac
sleep 0.03
cp "$1" "$2"
"""
STATS = "--iree-scheduling-dump-statistics-format=json --file=a.scheduling_stats.json"
MANIFEST = f"""flags =
rule compile
  command = ../src/iree-compile $in $out $flags $stats
rule import
  command = cmp -s $in $out || cp $in $out
  restat = 1
build a.vmfb: compile ../src/a.mlir | tools || ../src/order
  stats = {STATS}
build b.mlir: import ../src/b.onnx
build b.vmfb: compile b.mlir
build tools: phony ../src/tool
"""
BOTH = ["a.vmfb", "b.vmfb"]


@pytest.fixture
def ninja(request):
    program = getattr(request, "param", "ninja")

    def run(*arguments, folder="build", code=0):
        done = subprocess.run([program, "-C", folder, *arguments], capture_output=True)
        assert done.returncode == code, done.stdout + done.stderr

    run.program = shutil.which(program)
    return run


@pytest.fixture
def project(ninja):
    write("src/iree-compile", COMPILER).chmod(0o755)
    for name in ("a.mlir", "b.onnx", "tool", "order"):
        write(f"src/{name}", name)
    write("build/build.ninja", MANIFEST)
    ninja()


def test_fresh_build_is_clean_and_names_its_models(project):
    write("build/downloaded.vmfb", "")
    seen = Seen()
    assert seen.is_clean([*BOTH, "downloaded.vmfb"])
    models = [each.model_path for each in seen.inputs.values()]
    assert models == [os.path.realpath("src/a.mlir"), os.path.realpath("build/b.mlir"), None]
    assert seen.inputs["a.vmfb"].stats_path


@pytest.mark.parametrize(
    ("source", "module"), [("a.mlir", "a.vmfb"), ("tool", "a.vmfb"), ("b.onnx", "b.vmfb")]
)
def test_changed_input_outdates_only_its_module(project, ninja, source, module):
    edit(f"src/{source}")
    seen = Seen()
    assert seen.problems == {module: outdated(f"../src/{source} has changed")}
    assert list(seen.inputs) == [name for name in BOTH if name != module]
    ninja()
    assert Seen().is_clean()


def test_order_only_input_and_restat_that_changed_nothing_outdate_nothing(project, ninja):
    edit("src/b.onnx", "", "")
    ninja()
    edit("src/order")
    assert Seen().is_clean()


def test_input_dated_in_the_future_is_settled_by_a_build(project, ninja):
    time.sleep(0.02)
    os.utime("src/a.mlir", (time.time() + 999,) * 2)
    assert list(Seen().problems) == ["a.vmfb"]
    ninja()
    assert Seen().is_clean()


def test_deleted_model_is_a_problem_but_a_build_without_sources_is_not(project):
    os.remove("src/a.mlir")
    assert Seen().problems == {"a.vmfb": outdated("../src/a.mlir is gone")}
    shutil.rmtree("src")
    assert Seen().is_clean()


def test_rejected_flag_outdates_every_module_even_in_a_copy(project, ninja):
    edit("build/build.ninja", "flags =", "flags = --bad")
    ninja(code=1)
    shutil.copytree("build", "copy", copy_function=shutil.copy)
    expected = dict.fromkeys(BOTH, outdated("its command has changed"))
    assert Seen().problems == Seen("copy").problems == expected


def test_changed_command_of_an_earlier_step(project):
    edit("build/build.ninja", "cmp -s", "cmp")
    assert Seen().problems == {"b.vmfb": outdated("the command for b.mlir has changed")}


@pytest.mark.parametrize("tool", ["samurai", "siso", "future"])
def test_hashes_of_other_tools_raise_no_alarm(project, tool):
    header, *lines = Path("build/.ninja_log").read_text().splitlines()
    rows = [[*line.split("\t")[:4], "abc"] for line in lines]
    if tool == "samurai":
        rows = [["0", "0", *row[2:]] for row in rows]
    elif tool == "siso":
        write("build/.siso_fs_state", "")
    else:
        header = "# ninja log v8"
    write("build/.ninja_log", "\n".join([header, *map("\t".join, rows), ""]))
    assert Seen().problems == {}


def test_module_whose_rule_is_gone_is_left_out(project):
    edit("build/build.ninja", "build b.vmfb: compile b.mlir\n", "")
    seen = Seen()
    assert (list(seen.inputs), seen.problems) == (["a.vmfb"], {})
    assert seen.warnings == ["b.vmfb: is left out: the build no longer has a rule for it"]


def test_output_that_a_dyndep_file_adds_is_not_removed(ninja):
    write("build/dd", "ninja_dyndep_version = 1\nbuild stamp | a.vmfb: dyndep\n")
    rule = "rule r\n  command = touch stamp a.vmfb\nbuild stamp: r || dd\n  dyndep = dd\n"
    write("build/build.ninja", rule)
    ninja()
    assert Seen().is_clean(["a.vmfb"])


@pytest.mark.parametrize("where", ["in place", "without a manifest", "in a copy"])
def test_statistics_of_an_earlier_compile_are_dropped(project, ninja, where):
    edit("build/build.ninja", STATS, "")
    ninja()
    if where == "without a manifest":
        os.remove("build/build.ninja")
    elif where == "in a copy":
        os.rename("build", "old")
        shutil.copytree("old", "build", copy_function=shutil.copy)
    seen = Seen()
    assert seen.inputs["a.vmfb"].stats_path is None
    assert seen.warnings == [
        "a.vmfb: has statistics from an earlier compile, so its counts are null"
    ]


@pytest.mark.parametrize("deps", ["", "  deps = gcc\n"])
def test_input_that_only_a_depfile_names(ninja, deps):
    write("build/my header", "")
    write("build/listed", "a.vmfb: \\\n my\\ header\n")
    rule = f"rule r\n  command = cp listed $out.d && touch $out\n  depfile = $out.d\n{deps}"
    write("build/build.ninja", f"{rule}build a.vmfb: r\n")
    ninja()
    assert Seen().is_clean(["a.vmfb"])
    edit("build/my header")
    assert Seen().problems == {"a.vmfb": outdated("my header has changed")}


def test_depfile_syntax_and_cut_deps_log():
    text = b"C:/o.vmfb o2: a\\ b ./c$$ \\\n C:/d\\#\na\\ b:\n"
    assert parse_depfile(text) == [b"a b", b"c$", b"C:/d#"]
    paths = b"\10\0\0\0out\0\xff\xff\xff\xff\10\0\0\0in\0\0\xfe\xff\xff\xff"
    log = b"# ninjadeps\n\4\0\0\0" + paths + b"\20\0\0\x80" + bytes(12) + b"\1\0\0\0"
    assert DepsLog(log).inputs_of(b"out") == [b"in"]
    assert not any(DepsLog(log[:size]).inputs_of(b"out") for size in range(len(log)))


def shell(command):
    subprocess.run(command, shell=True, check=True, env=os.environ | {"PYTHON": sys.executable})


COPIES = {
    "cp -r": "mkdir new && cp -r build new",
    "cp -a with the sources": "mkdir new && cp -a build src new",
    "tar with the sources": "mkdir new && tar c build src | tar x -C new",
    "zip": "$PYTHON -m zipfile -c a.zip build && $PYTHON -m zipfile -e a.zip new",
    "moved": "mkdir new && mv build new",
    "without a manifest": "mkdir new && cp -r build src new && rm new/build/build.ninja",
    "times reversed": "mkdir new && cp -r build new && touch -d 2020-01-01 new/build/*.json"
    " && touch -d 2021-01-01 new/build/*.vmfb",
}


@pytest.mark.parametrize("how", COPIES)
def test_copy_raises_no_alarm(project, how):
    time.sleep(0.02)
    shell(COPIES[how])
    assert Seen("new/build").is_clean()


RESTORED = {
    "tar": "tar --posix -cf cache.tar build && rm -r build && tar xf cache.tar",
    "cp -r": "mv build cache && cp -r cache build && rm -r cache",
    "beside its cache": "cp -a build cache && rm -r build && cp -a cache build",
    "chmod": "chmod -R g+w build",
}


@pytest.mark.parametrize("how", RESTORED)
def test_restored_folder_is_held_against_its_sources(project, how):
    time.sleep(0.02)
    shell(RESTORED[how])
    assert Seen().problems == {}
    edit("src/a.mlir")
    assert Seen().problems == {"a.vmfb": outdated("../src/a.mlir has changed")}
    assert Seen(is_base=True).problems == {}


@pytest.mark.parametrize("flag", ["-r", "-a"])
def test_copy_kept_as_a_base_does_not_age_with_the_sources(project, ninja, flag):
    subprocess.run(["cp", flag, "build", "base"], check=True)
    edit("src/a.mlir")
    assert list(Seen().problems) == list(Seen(is_base=True).problems) == ["a.vmfb"]
    ninja()
    assert Seen("base").is_clean()


def test_build_that_lost_its_log_passes_only_away_from_its_sources(project):
    os.remove("build/.ninja_log")
    assert Seen().problems == dict.fromkeys(
        BOTH, outdated("ninja has no log that says it was built")
    )
    shutil.rmtree("src")
    assert Seen().problems == {}


def test_copy_is_judged_once_ninja_has_worked_in_it(project, ninja):
    subprocess.run(["cp", "-a", "build", "new"], check=True)
    edit("src/a.mlir")
    edit("src/b.onnx")
    ninja("b.vmfb", folder="new")
    assert list(Seen("new").problems) == ["a.vmfb"]


def test_broken_manifest_is_a_problem_but_part_of_one_in_a_copy_is_not(project):
    edit("build/build.ninja", "flags =", "include lost.ninja")
    shutil.copytree("build", "copy")
    assert Seen().problems["a.vmfb"].startswith("may be out of date: build/lost.ninja: cannot be")
    assert Seen("copy").is_clean()


RULES = """rule copy
  command = cp $in $out
rule unpack
  command = tar xf $in
rule report
  command = cp $in $out && echo "$out: never-was.h" > $out.d
  depfile = $out.d
"""
FRESH = {
    "continuation": "n = so\nrule c\n  command = cp $n$\n   urce $out\nbuild a.vmfb: c | source\n",
    "two slashes": "root = /\nbuild a.vmfb: copy ${root}HERE/source\n",
    "old mtime before": "build old.vmfb.in: unpack all.tar\nbuild a.vmfb: copy old.vmfb.in\n",
    "old mtime": "build a.vmfb: unpack all.tar\n",
    "always": "build force: phony\nbuild b: copy source | force\nbuild a.vmfb: copy b\n",
    "no output": "rule n\n  command = :\nbuild none: n source\nbuild a.vmfb: copy source | none\n",
    "depfile names no file": "build a.vmfb: report source\n",
    "phony folder": "build out: phony other\nbuild out/a.vmfb: copy source | out\n",
    "empty phony folder": "build out: phony\nbuild out/a.vmfb: copy source | out\n",
}


@pytest.mark.parametrize("ninja", NINJAS, indirect=True)
@pytest.mark.parametrize("case", FRESH)
def test_module_is_current_after_every_good_build(ninja, case):
    for name in ("source", "other", "old.vmfb.in", "a.vmfb"):
        os.utime(write(f"build/{name}", "text"), (1e9, 1e9))
    shell("cd build && tar cf all.tar old.vmfb.in a.vmfb && rm old.vmfb.in a.vmfb")
    if case == "old mtime before":
        shell("cd build && tar --delete -f all.tar a.vmfb")
    write("build/build.ninja", RULES + FRESH[case].replace("HERE", os.path.abspath("build")))
    for changed in ("other", "source"):
        ninja()
        seen = Seen()
        assert (len(seen.inputs), seen.problems) == (1, {})
        edit(f"build/{changed}")
    os.utime("build/all.tar")
    assert len(Seen().problems) == 1


SYNTAX = """builddir = logs
x = early
dir = a$ b
# A comment does not go on $
rule r
  # Nor does it end a rule.
  command = : $x ${y}.$in $out $description '$$' $
      joined
  description = _$y
rule rsp
  command = :
  rspfile = $out.rsp
  rspfile_content = $in_newline
build $dir/o$:1 ./d/../o'2 | $dir//o3: r ./i$ 1 | i2 || i2 |@ i2
  y = $x
build $name: rsp i2 i$ 1
  name = bound
x = late
include part.ninja
subninja sub.ninja
build last$z: r
"""


@pytest.mark.parametrize("ninja", NINJAS, indirect=True)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_commands_and_hashes_are_those_of_ninja(ninja, newline):
    lengths = "".join(f"build n{n}: r\n  command = :{' ' * n}\n" for n in range(150))
    files = {
        "build.ninja": SYNTAX + lengths,
        "part.ninja": "z = 1\n",
        "sub.ninja": "z = 2\nrule r\n  command = : $x $z $$\nbuild sub$z: r\n",
        "i 1": "",
        "i2": "",
    }
    for name, text in files.items():
        write(f"build/{name}", text.replace("\n", newline))
    ninja("-j4")
    manifest = read_manifest("build", "build.ninja")
    outputs = {b"a b/o:1", b"o'2", b"a b/o3", b"bound", b"last1", b"sub2"}
    outputs |= {b"n%d" % n for n in range(150)}
    records = LastRuns(f"build/{manifest.builddir}/.ninja_log", outputs)
    assert records.by_output.keys() == outputs
    assert records.has_ninjas_hashes
    assert sum(each.duration_ms is not None for each in records.by_output.values()) > 140
    assert not [each for each in outputs if records.has_other_command(manifest.edge(each))]
    assert manifest.edge(b"o'2").inputs == [b"i 1", b"i2"]


def test_multi_config_build_with_a_report_made_inside_it(ninja):
    module = next(E2E.rglob("module.vmfb"))
    write("src/model", module.read_bytes())
    write(
        "src/CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.20)
project(p NONE)
add_custom_command(OUTPUT $<CONFIG>/m.vmfb DEPENDS model
  COMMAND ${{CMAKE_COMMAND}} -E copy ${{CMAKE_SOURCE_DIR}}/model $<CONFIG>/m.vmfb)
add_custom_target(stats ALL DEPENDS $<CONFIG>/m.vmfb
  COMMAND {sys.executable} -m collect_stats collect . --strict -o report.json)
""",
    )
    generator = ["-G", "Ninja Multi-Config", f"-DCMAKE_MAKE_PROGRAM={ninja.program}"]
    subprocess.run(["cmake", *generator, "-S", "src", "-B", "build"], check=True)
    ninja("-f", "build-Release.ninja")
    ninja()
    names = ["Debug/m.vmfb", "Release/m.vmfb"]
    assert Seen().is_clean(names)
    edit("src/CMakeLists.txt")
    problems = Seen().problems
    assert list(problems) == names
    assert "CMakeLists.txt has changed, and build.ninja is older" in problems[names[0]]
    os.rename("build", "moved")
    assert Seen("moved").is_clean(names)


def test_no_gate_passes_on_a_generated_project_that_failed_to_build():
    shutil.copy(SOURCES / "add.mlir", "add.mlir")
    write("suite.toml", 'targets = ["x86_64"]\nmodels = ["add.mlir"]\n')
    write("budgets.toml", '[[budget]]\nfile_bytes = "1 MiB"\n')
    cli("generate", "suite.toml", "--out", "project")
    cmake_build("project")
    cli("collect", "build", "--strict", "-o", "base.json")
    edit("suite.toml", "", 'flags = ["--no-such-flag"]\n')
    cli("generate", "suite.toml", "--out", "project")
    assert subprocess.run(["cmake", "--build", "build"], capture_output=True).returncode

    def snapshot():
        return {path: path.stat().st_ctime_ns for path in Path("build").rglob("*")}

    before = snapshot()
    report = cli("collect", "build", code=3).json
    assert report["compilation_statistics"] == []
    assert [each["name"] for each in report["problems"]] == list(
        cli("render", "base.json", "--format", "json").entries
    )
    assert "out of date" in cli("diff", "base.json", "build", "--fail-on-regression", code=3).err
    assert "out of date" in cli("check", "build", "--budgets", "budgets.toml", code=3).err
    assert snapshot() == before


def test_broken_link_that_may_be_a_folder_is_a_problem():
    shutil.copy(next(E2E.rglob("module.vmfb")), write("out/a.vmfb", ""))
    os.symlink("/no/such/release-1.0", "out/models")
    os.symlink("libx.so.1", "out/libx.so")
    result = cli("module-sizes", "out", "--format", "json", code=3)
    assert list(result.entries) == ["a.vmfb"]
    assert [each["path"] for each in result.json["problems"]] == ["out/models"]
