"""Our verdict on each module is ninja's own, over generated graphs and edits.

Set NINJA_EXAMPLES to try more of them than CI does.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.builds import NINJAS, Seen
from tests.support.files import write

# A step fails on a source with the word `bad`: by deleting its output, keeping it or writing it.
RULES = """
check = ! grep -qs bad
rule deletes
  command = rm -f $out && $check $in && cat $in > $out # $salt
rule keeps
  command = $check $in && cat $in > $out # $salt
rule writes
  command = cat $in > $out && $check $in # $salt
rule lazy
  command = $check $in && { cat $in | cmp -s - $out || cat $in > $out; } # $salt
rule reports
  command = $check $in && cat $in > $out && echo "$out: $header" > $out.d # $salt
  depfile = $out.d
"""
SOURCES = [f"../src/s{n}" for n in range(4)]
SPELLINGS = ["{}", "./{}", "$nothing$\n  {}", "${{nothing}}{}", "x/../{}"]
KINDS = ["deletes", "keeps", "writes", "restat", "dyndep", "depfile", "deps", "phony"]
TICK = 0.012


class Project:
    def __init__(self, draw, ninja):
        self.draw, self.program, self.statements, self.modules = draw, ninja, [], []
        files, aliases = [*SOURCES, f"/{os.path.abspath('src/s0')}"], []
        for source in SOURCES:
            write(source[3:], "text\n")
        count = draw(st.integers(2, 6))
        for n in range(count):
            kind = self.pick(KINDS if n < count - 1 else KINDS[:-1])
            is_module = kind != "phony" and (n == count - 1 or draw(st.booleans()))
            name = f"m{n}.vmfb" if is_module else f"step{n}"
            self.statements.append(self.statement(name, kind, files, files + aliases))
            (aliases if kind == "phony" else files).append(name)
            if is_module:
                self.modules.append(name)
        self.salts = [0] * count
        self.write_manifest()

    def pick(self, choices):
        return self.draw(st.sampled_from(choices))

    def statement(self, name, kind, files, any_input):
        first = self.pick(files)
        if not first.startswith("/"):
            first = self.pick(SPELLINGS).format(first)
        implicit = self.pick(["", f" | {self.pick(any_input)}"])
        order_only = self.pick(["", self.pick(any_input)])
        rule, bindings = kind, ""
        if kind == "restat":
            rule, bindings = "lazy", "  restat = 1\n"
        elif kind == "dyndep":
            added = f"build {name}: dyndep | {self.pick(SOURCES)}\n  restat = 1\n"
            write(f"build/{name}.dd", f"ninja_dyndep_version = 1\n{added}")
            rule, bindings, order_only = "lazy", f"  dyndep = {name}.dd\n", f"{name}.dd"
        elif kind in ("depfile", "deps"):
            rule, bindings = "reports", f"  header = {self.pick(SOURCES)}\n"
            if kind == "deps":
                bindings += "  deps = gcc\n"
        order_only = f" || {order_only}" if order_only else ""
        return f"build {name}: {rule} {first}{implicit}{order_only}\n{bindings}"

    def write_manifest(self):
        salted = zip(self.statements, self.salts, strict=True)
        write("build/build.ninja", RULES + "".join(f"{s}  salt = {n}\n" for s, n in salted))

    def ninja(self, *arguments):
        return subprocess.run([self.program, "-C", "build", *arguments], capture_output=True)

    def edit(self):
        time.sleep(TICK)
        source = Path(self.pick(SOURCES)[3:])
        match self.pick(["touch", "change", "break", "flag", "delete", "chmod", "restore"]):
            case "touch":
                source.touch()
            case "change":
                source.write_text(f"{time.time()}\n")
            case "break":
                source.write_text("bad\n")
            case "flag":
                self.salts[self.pick(range(len(self.salts)))] += 1
                self.write_manifest()
            case "delete":
                Path("build", self.pick(self.modules)).unlink(missing_ok=True)
            case "chmod":
                subprocess.run(["chmod", "-R", "u+w", "build"], check=True)
            case "restore":
                os.rename("build", "cache")
                shutil.copytree("cache", "build")
                shutil.rmtree("cache")
        time.sleep(TICK)

    def ninja_would_build(self, module):
        """Whether it would run the module's own command. Order-only steps do not count."""
        plan = self.ninja("-n", "-v", module)
        assert plan.returncode == 0, plan.stdout + plan.stderr
        return f"> {module}".encode() in plan.stdout


@pytest.mark.parametrize("ninja", NINJAS)
@settings(
    max_examples=int(os.environ.get("NINJA_EXAMPLES", 12)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_a_module_is_refused_just_where_ninja_would_build_it(ninja, tmp_path, data):
    os.chdir(tempfile.mkdtemp(dir=tmp_path))
    project = Project(data.draw, ninja)
    time.sleep(TICK)
    assert project.ninja().returncode == 0
    for _ in range(4):
        project.edit()
        if data.draw(st.booleans()):
            project.ninja("-k0", *project.pick([[], [project.pick(project.modules)]]))
        refused = set(Seen().problems)
        stale = set(filter(project.ninja_would_build, project.modules))
        # Ninja also makes a deleted module again, and all that is made from it.
        if all(Path("build", each).exists() for each in project.modules):
            assert refused == stale
        else:
            assert {m for m in project.modules if not Path("build", m).exists()} <= refused <= stale
