"""No gate passes a build that lacks a module, or has an old one, under ninja or under Make."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builds import Seen, edit, outdated
from tests.support.commands import cli
from tests.support.data import X86
from tests.support.files import write

# As iree-compile, it deletes its output when it fails.
COMPILER = f"""#!/bin/sh
rm -f "$3"
! grep -q bad "$1" && cat {X86} "$1" > "$3"
"""
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(example NONE)
foreach(name a b c d)
  add_custom_command(OUTPUT ${name}.mlir DEPENDS ${name}.in VERBATIM
    COMMAND sh -c "! grep -q unimportable $0 && cp $0 $1"
      ${CMAKE_SOURCE_DIR}/${name}.in ${name}.mlir)
  add_custom_command(OUTPUT ${name}.vmfb DEPENDS ${CMAKE_BINARY_DIR}/${name}.mlir VERBATIM
    COMMAND ${CMAKE_SOURCE_DIR}/compile ${name}.mlir -o ${name}.vmfb)
endforeach()
add_custom_target(modules ALL DEPENDS a.vmfb b.vmfb)
add_custom_target(optional DEPENDS c.vmfb d.vmfb)
"""
MISSING = "is missing: its compile or a step before it failed, or has not run; build again"
KEEP_GOING = {"Ninja": "-k0", "Unix Makefiles": "-k"}


def run(*command, fails=False):
    done = subprocess.run(command, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stdout + done.stderr


def sources(folder, suffix):
    write(f"{folder}/compile", COMPILER).chmod(0o755)
    for name in "abcd":
        write(f"{folder}/{name}{suffix}", name)


def cmake(generator):
    sources("src", ".in")
    write("src/CMakeLists.txt", PROJECT)
    run("cmake", "-G", generator, "-S", "src", "-B", "build")

    def build(*targets, fails=False):
        run("cmake", "--build", "build", "--", KEEP_GOING[generator], *targets, fails=fails)

    return build


@pytest.mark.parametrize("generator", KEEP_GOING)
def test_cmake_build_that_fails_from_a_clean_folder_and_later(generator):
    build = cmake(generator)
    for fault in ("unimportable", "bad"):
        write("src/b.in", fault)
        build(fails=True)
        assert (list(Seen().inputs), Seen().problems) == (["a.vmfb"], {"b.vmfb": MISSING})
    edit("src/b.in", "bad", "b")
    build()
    assert Seen().is_clean()
    edit("src/b.in", "b", "unimportable")
    build(fails=True)
    assert Seen().problems == {"b.vmfb": outdated(f"{os.path.abspath('src/b.in')} has changed")}
    shutil.copytree("build", "base")
    assert Seen("base").is_clean()
    edit("src/b.in", "unimportable", "bad")
    build(fails=True)
    shutil.copytree("build", "download")
    assert Seen().problems == Seen("download").problems == {"b.vmfb": MISSING}


@pytest.mark.parametrize("generator", KEEP_GOING)
def test_edit_to_the_cmake_project_outdates_every_module(generator):
    cmake(generator)()
    edit("src/CMakeLists.txt")
    assert all("CMakeLists.txt has changed" in Seen().problems[f"{n}.vmfb"] for n in "ab")


def test_target_that_is_not_built_by_default_counts_once_it_was_tried():
    build = cmake("Ninja")
    write("src/d.in", "bad")
    build()
    assert Seen().is_clean()
    build("optional", fails=True)
    assert Seen().problems == {"d.vmfb": MISSING}
    edit("src/d.in", "bad", "d")
    build("optional")
    for name in "cd":
        edit(f"src/{name}.in", name, "bad")
    build("optional", fails=True)
    assert Seen().problems == {"c.vmfb": MISSING, "d.vmfb": MISSING}


def test_modules_that_were_cleaned_away_are_no_failure():
    build = cmake("Ninja")
    build("all", "optional")
    build("clean")
    build()
    assert (list(Seen().inputs), Seen().problems) == (["a.vmfb", "b.vmfb"], {})


RULE = "rule c\n  command = ./compile $in -o $out && $after\nafter = :\n"


def test_command_that_wrote_its_module_and_then_failed():
    sources("build", ".mlir")
    edges = "build a.vmfb: c a.mlir\n  after = false\nbuild b.vmfb: c b.mlir\n"
    write("build/build.ninja", RULE + edges)
    run("ninja", "-C", "build", "-k0", fails=True)
    assert Seen().problems == {"a.vmfb": outdated("its command has never succeeded")}


def test_only_what_is_missing_from_the_named_part_of_a_build_counts():
    sources("build", ".mlir")
    write("build/b.mlir", "bad")
    edges = "build x/a.vmfb: c a.mlir\nbuild x/b.vmfb: c b.mlir\nbuild y/c.vmfb: c c.mlir\n"
    write("build/build.ninja", RULE + edges)
    run("ninja", "-C", "build", "-k0", fails=True)
    assert (Seen("build/x").problems, Seen("build/y").problems) == ({"b.vmfb": MISSING}, {})


def test_each_manifest_that_ninja_was_given_counts():
    sources("build", ".mlir")
    write("build/a-rules.ninja", RULE)
    for name, modules in (("build", "a"), ("other", "bc"), ("unused", "d")):
        edges = "".join(f"build {each}.vmfb: c {each}.mlir\n" for each in modules)
        write(f"build/{name}.ninja", f"include a-rules.ninja\n{edges}")
    run("ninja", "-C", "build")
    run("ninja", "-C", "build", "-f", "other.ninja")
    assert Seen().is_clean(["a.vmfb", "b.vmfb", "c.vmfb"])
    edit("build/b.mlir")
    os.remove("build/c.vmfb")
    assert Seen().problems == {"b.vmfb": outdated("b.mlir has changed"), "c.vmfb": MISSING}
    run("ninja", "-C", "build", "-f", "other.ninja")
    os.rename("build/other.ninja", "elsewhere.ninja")
    assert "a manifest that is not among" in Seen().problems["b.vmfb"]


def test_module_named_by_its_own_path_is_held_against_its_build():
    write("build/model", X86.read_bytes())
    write("build/build.ninja", "rule c\n  command = cp $in $out\nbuild out/a.vmfb: c model\n")
    write("budgets.toml", '[[budget]]\nfile_bytes = "1 MiB"\n')
    run("ninja", "-C", "build")
    cli("check", "build/out/a.vmfb", "--budgets", "budgets.toml", "--strict")
    shutil.copy("build/out/a.vmfb", "copy.vmfb")
    os.symlink("build/out/a.vmfb", "link.vmfb")
    edit("build/build.ninja", "cp ", "cp -f ")
    for path in ("build/out/a.vmfb", "link.vmfb"):
        assert "out of date" in cli("check", path, "--budgets", "budgets.toml", code=3).err
    cli("diff", "copy.vmfb", "build/out/a.vmfb", "--fail-on-regression", code=3)
    cli("diff", "build/out/a.vmfb", "copy.vmfb", "--fail-on-regression")


MAKEFILES = {
    "plain": "all: out/a.vmfb out/b.vmfb\nout/a.vmfb: a.mlir\n\tRUN\n"
    "out/b.vmfb: b.mlir | out\n\tRUN\n",
    "pattern": "OUT ?= out\nALL = $(OUT)/a.vmfb \\\n  ${OUT}/b.vmfb # both\n"
    ".PHONY: all\nall: $(ALL)\n"
    "$(OUT)/%.vmfb: %.mlir out\n\tRUN\n",
}


def makefile(text, before=""):
    sources(".", ".mlir")
    Path("out").mkdir()
    write("Makefile", text.replace("RUN", f"{before} ./compile $< -o $@"))


@pytest.mark.parametrize("kind", MAKEFILES)
def test_makefile_written_by_hand(kind):
    makefile(MAKEFILES[kind])
    run("make")
    assert Seen("out").is_clean()
    shutil.copytree("out", "base")
    edit("a.mlir")
    edit("b.mlir", "b", "bad")
    run("make", "out/b.vmfb", fails=True)
    assert Seen("out").problems == {"a.vmfb": outdated("a.mlir has changed"), "b.vmfb": MISSING}
    assert Seen("base").is_clean()


COMPUTED = "all: $(addprefix out/,a.vmfb b.vmfb)\nout/%.vmfb: %.mlir $(wildcard *.h)\n\tRUN\n"


def test_makefile_that_only_make_can_work_out_does_not_pass():
    makefile(COMPUTED)
    run("make")
    assert "under `collect-stats record`" in Seen("out").problems["a.vmfb"]


def test_records_vouch_for_such_a_makefile():
    makefile(COMPUTED, f"{sys.executable} -m collect_stats record --")
    write("b.mlir", "bad")
    run("make", "-k", fails=True)
    assert list(Seen("out").problems) == ["b.vmfb"]
    edit("b.mlir", "bad", "b")
    run("make")
    assert Seen("out").is_clean()
    os.utime(write("a.mlir", "A"), (1e9, 1e9))  # Which make would not notice.
    assert Seen("out").problems == {"a.vmfb": outdated("a.mlir has changed")}
