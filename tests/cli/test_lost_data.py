"""Nothing is written over an input, a module or a history, and no stream loses a result."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.builders import entry, report
from tests.support.commands import TOOL, cli
from tests.support.data import DATA, E2E, X86
from tests.support.files import save, write


@pytest.fixture(autouse=True)
def _files():
    shutil.copy(X86, "m.vmfb")
    shutil.copy(X86, "module.json")
    shutil.copy(DATA / "released" / "history-v1.db", "h.db")
    save("r.json", report(entry("m")))
    os.symlink("r.json", "soft.json")
    os.link("r.json", "hard.json")
    write("b.toml", "[[budget]]\nmatch = '*'\nfile_bytes = '1 MiB'\n")
    write("t.toml", "[thresholds]\nfile_bytes = '1%'\n")
    write("net.mlir", "module {}")
    write("suite.toml", "models = ['net.mlir']\ntargets = ['vmvx']")
    write("weights.bin", bytes(64))
    write("cut/short.vmfb", "")


def shell(line, **options):
    line = line.replace("TOOL", shlex.join(TOOL))
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True, **options)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("TOOL history show --db h.db -o h.db", "h.db: is an input"),
        ("TOOL render r.json -o new.csv -o h.db", "h.db: is a history"),
        ("TOOL render r.json -o absent/../h.db", "absent/../h.db: is a history"),
        ("TOOL module-sizes -o m.vmfb module.json", "m.vmfb: is an IREE module"),
        ("TOOL render r.json -o module.json", "module.json: is an IREE module"),
        ("TOOL render r.json -o weights.bin", "weights.bin: is binary data"),
        ("TOOL render r.json -o soft.json", "soft.json: is an input"),
        ("TOOL diff m.vmfb soft.json -o hard.json", "hard.json: is an input"),
        ("TOOL render - -o r.json < r.json", "r.json: is an input"),
        ("TOOL render r.json -o /dev/stdout >> r.json", "/dev/stdout: is an input"),
        ("TOOL module-sizes cut -o cut/short.vmfb", "cut/short.vmfb: is an input"),
        ("TOOL check r.json --budgets b.toml -o b.toml", "b.toml: is an input"),
        ("TOOL check r.json --budgets n.toml --update -o ./n.toml", "./n.toml: is an input"),
        ("TOOL check r.json --budgets h.db --update", "h.db: is a history"),
        ("TOOL diff r.json r.json --thresholds t.toml -o t.toml", "t.toml: is an input"),
        ("TOOL run suite.toml --no-cache -o net.mlir", "net.mlir: is an input"),
        ("GITHUB_STEP_SUMMARY=m.vmfb TOOL render r.json --github-summary", "m.vmfb: is an IREE"),
    ],
)
def test_refused_before_anything_is_written(line, message):
    before = contents()
    done = shell(line)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith(f"error: {message}")
    assert contents() == before


def test_inputs_that_are_found_are_spared_and_an_earlier_report_is_not():
    shutil.copytree(E2E, "build")
    before = contents()
    for pattern in ("*ninja_log", "*config.json", "scheduling_stats.json"):
        found = next(Path("build").rglob(pattern))
        os.link(found, "alias.json")
        for target in (found, "alias.json"):
            assert f"error: {target}: is " in cli("collect", "build", "-o", target, code=2).err
        os.unlink("alias.json")
    assert contents() == before
    cli("collect", "build", "-o", write("build/report.json", Path("r.json").read_bytes()))
    assert len(json.loads(Path("build/report.json").read_text())["compilation_statistics"]) == 8


@pytest.mark.parametrize(
    ("path", "number"), [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/5", 5), ("link", 1)]
)
def test_a_stream_is_written_where_it_stands(path, number):
    os.symlink("/dev/stdout", "link")
    write("ci.log", "earlier\n")
    line = f"TOOL render r.json -o {path}; echo later >&{number}"
    shell(f"({line}) {number}>> ci.log; ({line}) {number}> new.log")
    expected = cli("render", "r.json", "--format", "json").out + "later\n"
    assert Path("ci.log").read_text() == f"earlier\n{expected}"
    assert Path("new.log").read_text() == expected


@pytest.fixture
def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


needs_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


@needs_full
@pytest.mark.parametrize(
    "command", ["--help", "--version", "diff --help", "schema", "cache info", "render r.json"]
)
def test_failing_standard_output_is_one_error(command, broken_pipe):
    for redirection in (">&-", ">/dev/full"):
        done = shell(f"TOOL {command} {redirection}")
        assert (done.returncode, done.stderr.count("\n")) == (3, 1)
        assert done.stderr.startswith("error: standard output: cannot be written")
    done = shell(f"TOOL {command} >&{broken_pipe}", pass_fds=[broken_pipe])
    assert (done.returncode, done.stderr) == (141, "")


@needs_full
@pytest.mark.parametrize("target", ["&-", "/dev/full", "&{}"])
def test_failing_standard_error_loses_no_result(target, broken_pipe):
    def run(command):
        return shell(f"TOOL {command} 2>{target.format(broken_pipe)}", pass_fds=[broken_pipe])

    done = run("module-sizes m.vmfb cut -o out.json --format table")
    assert (done.returncode, done.stdout[:8]) == (3, "1 module")
    assert len(json.loads(Path("out.json").read_text())["problems"]) == 1
    assert run("history add r.json --commit c").returncode == 0
    assert (run("--no-such-option").returncode, run("--no-such-option").stdout) == (2, "")
    assert run("render r.json -o /dev/stderr -o also.csv").returncode in (3, 141)
    assert Path("also.csv").exists()


def test_closed_streams_matter_only_where_they_are_used():
    done = shell("TOOL ninja-log - <&-")
    assert done.returncode == 3
    assert done.stderr.startswith("error: standard input: cannot be read")
    assert shell("TOOL render r.json -o out.csv <&- >&- 2>&-").returncode == 0
    assert Path("out.csv").read_text().startswith("name,")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_signal_amid_a_write_leaves_no_draft(number):
    before = contents()
    program = (
        "import os; from collect_stats.__main__ import main\n"
        f"os.fsync = lambda _: os.kill(os.getpid(), {int(number)}); main()"
    )
    argv = [TOOL[0], "-c", program, "module-sizes", "m.vmfb", "-o", "r.json"]
    done = subprocess.run(argv, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert (done.returncode, contents()) == (-number, before)
