"""`record` in front of the real compiler, and of stand-ins that misbehave."""

import contextlib
import json
import os
import pty
import random
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import zlib
from pathlib import Path

import psutil
import pytest
from msgspec.structs import astuple

from collect_stats.collect.recorded import record_of
from collect_stats.read.report import parse_report, read_report
from collect_stats.record.checksum import Checksum
from collect_stats.record.command_line import parse
from collect_stats.record.flag_files import expanded
from tests.support.commands import COMPILER, TOOL, cli, compile_module
from tests.support.compilers import model, script, wait_until
from tests.support.data import X86
from tests.support.files import write

VMVX = "--iree-hal-target-backends=vmvx"
STATISTICS = "--iree-scheduling-dump-statistics-"
RECORD = [*TOOL, "record", "--"]


def record(*command, **options):
    return cli("record", "--", *command, **options)


def saved(module="m.vmfb"):
    return json.loads(Path(f"{module}.record.json").read_text())


def files():
    return {path.name for path in Path().iterdir()} - {"cache"}


def stand_in(body):
    """A command that is measured, and is run just once."""
    return [script(Path("tool").absolute(), body), "-o", "m.vmfb"]


def outcome(argv, **options):
    done = subprocess.run(argv, capture_output=True, timeout=120, **options)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.quick
def test_module_is_the_same_and_its_record_is_complete():
    plain = compile_module(model(), "plain.vmfb", VMVX).read_bytes()
    result = record("iree-compile", "--iree-hal-target-backends", "vmvx", "add.mlir", "-o=m.vmfb")
    assert (result.out, result.err, Path("m.vmfb").read_bytes()) == ("", "", plain)
    assert files() == {"add.mlir", "plain.vmfb", "m.vmfb", "m.vmfb.record.json"}
    facts = saved()
    assert (facts["record_version"], facts["input"], facts["flags"]) == (1, "add.mlir", [VMVX])
    assert facts["module"]["crc32"] == f"{zlib.crc32(plain):08x}"
    assert facts["compiler_version"] in subprocess.getoutput(f"{COMPILER} --version")
    assert facts["statistics"]["stream-aggregate"]["execution"]["dispatch-count"] == 1
    assert min(facts["cpu_ms"], facts["wall_ms"], facts["wrapper_cpu_ms"]) > 0


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("a.mlir --o m --x", ("a.mlir", "m", ["--x"])),
        ("-o first -o=m --x a.mlir --y 1", ("a.mlir", "m", ["--x", "--y=1"])),
        ("--y 1 - --o=m", ("-", "m", ["--y=1"])),
        ("--x -o m -- -o", ("-o", "m", ["--x"])),
        ("a.mlir --output-format=vm-c -o", ("a.mlir", None, ["--output-format=vm-c"])),
        ("@outer --z", ("it's.mlir", "a b c", ["--x=1", "--z"])),
    ],
)
def test_command_line(arguments, expected):
    write("outer", "\ufeff-o a\\ b' c'\r\n@inner\r\n".encode())
    write("inner", "--x=1 'it\\'s.mlir'".encode("utf-16"))
    assert parse(arguments.split())[:3] == expected


def test_flag_file_and_standard_input_with_a_launcher():
    write("flags", f"{VMVX} -o 'a b.vmfb' -- -")
    record("env", "A=1", COMPILER, "@flags", input=model().read_bytes())
    facts = saved("a b.vmfb")
    assert (facts["input"], facts["flags"], bool(facts["statistics"])) == ("-", [VMVX], True)


@pytest.mark.parametrize(
    "arguments",
    [
        ["add.mlir", VMVX],
        ["add.mlir", VMVX, "-o", "-"],
        ["add.mlir", VMVX, "-o", "/dev/stdout"],
        ["add.mlir", VMVX, "-o", "no/folder.vmfb"],
        ["add.mlir", "--unknown", "-o", "m.vmfb"],
        ["--version", "-o", "m.vmfb"],
        ["@endless", "--version"],
    ],
)
def test_without_a_module_on_disk_it_only_runs_the_command(arguments):
    model(), write("endless", "@endless")
    code, out, err = outcome([*RECORD, COMPILER, *arguments])
    if "@endless" in arguments:
        warning, _, err = err.partition(b"\n")
        assert b"not recorded" in warning
    assert (code, out, err) == outcome([COMPILER, *arguments])
    assert files() == {"add.mlir", "endless"}


def test_failed_compile_leaves_no_record_though_the_old_module_stays():
    record(COMPILER, model(), VMVX, "-o", "m.vmfb")
    record(COMPILER, "gone.mlir", VMVX, "-o", "m.vmfb", code=1)
    assert files() == {"add.mlir", "m.vmfb"}
    record(*stand_in("true"))
    assert files() == {"add.mlir", "m.vmfb", "tool"}


@pytest.mark.parametrize("name", ["taken.vmfb", "n" * 248 + ".vmfb"], ids=["folder", "long"])
def test_record_that_cannot_be_written_does_not_fail_the_build(name):
    Path("taken.vmfb.record.json").mkdir()
    env = {"COLLECT_STATS_CACHE_DIR": f"{model()}/not a folder"}
    result = record(COMPILER, "add.mlir", VMVX, "-o", name, env=env)
    assert "cannot be written" in result.err
    assert files() == {"add.mlir", name, "taken.vmfb.record.json"}


def test_read_only_folder():
    write("out/m.vmfb", "old")
    Path("out").chmod(0o555)
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if outcome([*as_user, "sh", "-c", "! touch out/x"])[0]:
        pytest.skip("root cannot give up its right to write everywhere")
    code, _, err = outcome([*as_user, *RECORD, COMPILER, model(), VMVX, "-o", "out/m.vmfb"])
    assert (code, err.count(b"\n"), b"Permission denied" in err) == (0, 1, True)
    assert Path("out/m.vmfb").read_bytes() == compile_module("add.mlir", "m", VMVX).read_bytes()


@pytest.mark.parametrize("form", ["json", "csv"])
def test_command_keeps_the_statistics_that_it_asks_for(form):
    flags = [f"{STATISTICS}format={form}", f"{STATISTICS}file=own"]
    record(COMPILER, model(), VMVX, *flags, "-o", "m.vmfb")
    own = Path("own").read_text()
    assert "ispatch" in own
    assert saved()["statistics"] == (json.loads(own) if form == "json" else None)


def test_list_of_passes_is_unchanged():
    result = record(COMPILER, model(), VMVX, "--mlir-timing", "-o", "m.vmfb")
    assert "Total" in result.err
    assert ("DumpStatistics" in result.err, saved()["statistics"]) == (False, None)


def test_compiler_that_rejects_the_statistics_flags():
    """The real compiler is made to reject them, in LLVM's own words."""
    body = f'exec {COMPILER} $(echo "$@" | sed s/=json/=jsn/)'
    assert not record(like_pips("iree-compile", body), model(), VMVX, "-o", "m.vmfb").err
    assert (bool(saved()["compiler_version"]), saved()["statistics"]) == (True, None)


def like_pips(path, body):
    mark = ": <<END\nfrom iree.compiler.tools.scripts.__main__ import main\nEND"
    return script(path, f"{mark}\n{body}").absolute()


def test_version_is_asked_again_only_when_what_runs_behind_a_script_changes():
    like_pips("current/iree-compile", f'echo "$@" >> calls; exec {COMPILER} "$@"')
    body = f'set -eu\nexport A="$HOME"\nexec "$(dirname "$0")/current/iree-compile" "$@" {VMVX}'
    wrapper = script("cc.sh", body).absolute()

    def questions():
        record("nice", "-n", "1", wrapper, model(), "-o", "m.vmfb")
        return Path("calls").read_text().count("--version")

    assert ([questions(), questions()], bool(saved()["statistics"])) == ([1, 1], True)
    like_pips(
        "current/iree-compile", 'echo "$@" >> calls; echo IREE compiler version 9 | tee m.vmfb'
    )
    assert (questions(), saved()["compiler_version"]) == (2, "9")


@pytest.mark.parametrize(
    "command",
    [
        "./iree-compile",
        "env A=1 ./iree-compile",
        "A=1 ./iree-compile",
        "./outer",
        "./no-first-line",
    ],
)
def test_script_that_reads_its_arguments_is_run_once_and_as_it_is(command):
    body = 'echo "$@" >> calls; true iree-compile "$@"; echo > "$3"'
    script("iree-compile", body), script("outer", 'exec ./iree-compile "$@"')
    write("no-first-line", body).chmod(0o755)
    record(*command.split(), model(), "-o", "m.vmfb")
    assert (Path("calls").read_text(), saved()["input"]) == ("add.mlir -o m.vmfb\n", "add.mlir")


@pytest.mark.parametrize(
    "wrapper",
    [
        "docker run -e HF_TOKEN=SECRET image iree-compile",
        "docker run --name iree-compile --env=T=SECRET.mlir me/iree-compile:1",
        "timeout 9 sudo T=SECRET -- iree-compile",
        "env T=SECRET ssh -o SetEnv=T=SECRET me:SECRET@host iree-compile",
        """sh -c 'T=SECRET iree-compile "$@"' sh""",
        "compile.sh --token SECRET https://SECRET@host/a.mlir",
    ],
)
def test_only_the_compilers_own_arguments_are_kept(wrapper):
    for name in ("docker", "sudo", "ssh", "iree-compile", "compile.sh"):
        script(f"bin/{name}", "echo > m.vmfb")
    own = [model(), "--iree-opt-level", "O3", VMVX, "-o", "m.vmfb"]
    record(*shlex.split(wrapper), *own, env={"PATH": f"bin:{os.environ['PATH']}"})
    assert (saved()["input"], saved()["flags"]) == ("add.mlir", ["--iree-opt-level=O3", VMVX])
    assert "SECRET" not in str(saved())


@pytest.mark.parametrize(
    ("version", "flags", "kept"),
    [
        (None, ["run", "-e=HF_TOKEN=SECRET", "--x=SECRET"], []),
        ("3.5", ["--hf-token=SECRET"], []),
        ("3.5", ["--x86-asm-syntax=intel"], ["--x86-asm-syntax=intel"]),
    ],
)
def test_secret_that_is_already_stored_is_not_read(version, flags, kept):
    record(*stand_in(f"cp {X86} m.vmfb"))
    stored = {"flags": [*flags, VMVX], "compiler_version": version}
    source = {"input": "a.mlir" if kept else "T=SECRET"}
    write("m.vmfb.record.json", json.dumps(saved() | stored | source))
    report = cli("module-sizes", "m.vmfb", "--format", "json")
    measurement = report.entries["m.vmfb"]["measurement"]
    assert (measurement["flags"], "SECRET" in report.out) == ([*kept, VMVX], False)

    document = report.json
    document["compilation_statistics"][0]["measurement"] |= stored
    document["compilation_statistics"][0]["measurement"]["recorded"] |= source
    assert read_report(write("r.json", json.dumps(document))) == parse_report(report.out.encode())

    cli("history", "add", "--db", "h.db", "r.json", "--commit", "abc1234")
    with contextlib.closing(sqlite3.connect("h.db")) as history, history:
        [[body]] = history.execute("SELECT body FROM reports")
        assert b"SECRET" not in zlib.decompress(body)
        body = json.loads(zlib.decompress(body))
        body["compilation_statistics"][0]["measurement"] |= stored
        history.execute("UPDATE reports SET body = ?", [zlib.compress(json.dumps(body).encode())])
    exported = cli("history", "export", "--db", "h.db", "abc1234")
    assert exported.entries["m.vmfb"]["measurement"]["flags"] == [*kept, VMVX]


def test_users_file_with_a_records_name_stays():
    write("m.vmfb.record.json", '{"mine": 1}')
    assert "not ours" in record(*stand_in("echo > m.vmfb")).err
    assert saved() == {"mine": 1}


def test_flag_files_are_split_as_the_compiler_splits_them():
    """The compiler quotes each flag that it does not know."""
    chance = random.Random(0)
    for number in range(200):
        text = "".join(chance.choices("ab \t\r\n\v\\\\''\"\"#é\0", k=chance.randrange(12)))
        write(f"f{number}", f"--zz{text}".encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
    files = [f"@f{number}" for number in range(200)]
    ours = [word.encode() for word in expanded(files)]
    refused = outcome([COMPILER, *files])[2]
    theirs = re.findall(rb"(?s)Unknown command line argument '(.*?)'\.  Try", refused)
    assert len(theirs) == 200
    assert theirs == [word for word in ours if word.startswith(b"-")]


def test_other_programs_are_run_once_and_as_they_are():
    tool, *output = stand_in('printf "%s\\n" "$@" >> calls; echo > "$3"')
    record(tool, "$HOME *;", *output)
    record(tool, "", "-o", "x.o")
    assert Path("calls").read_text() == "$HOME *;\n-o\nm.vmfb\n\n-o\nx.o\n"
    assert (saved()["compiler_version"], Path("x.o.record.json").exists()) == (None, False)
    assert "cannot run" in record("no-such-iree-compile", *output, code=127).err
    assert "cannot run" in record(write("text", "echo").absolute(), *output, code=126).err


def test_streams_descriptors_environment_and_signal_handling_are_inherited():
    ours, theirs = os.pipe()
    command = stand_in(
        f"cat; env >&2; grep 'Sig[BI]' /proc/self/status; ls /proc/self/fd; "
        f"echo token > /dev/fd/{theirs}; exit 7"
    )
    options = {"input": b"\xff in", "pass_fds": [theirs]}
    options["env"] = {name: os.environ.get(name, "") for name in ("PATH", "PYTHONPATH")}
    assert outcome(["nohup", *RECORD, *command], **options) == outcome(
        ["nohup", *command], **options
    )
    assert os.read(ours, 99) == b"token\n" * 2


@pytest.mark.parametrize("name", ["SEGV", "KILL", "INT", "PIPE"])
def test_death_by_a_signal_is_passed_up(name):
    command = stand_in(f"echo > m.vmfb; kill -{name} $$")
    assert outcome([*RECORD, *command]) == (-signal.Signals[f"SIG{name}"], b"", b"")
    assert not Path("m.vmfb.record.json").exists()


@pytest.mark.parametrize("name", ["TERM", "INT", "USR1", "KILL"])
def test_signal_is_passed_down(name):
    half_a_minute = "for _ in $(seq 600); do sleep 0.05; done"
    command = stand_in(f"trap 'exit 9' TERM INT USR1; echo $$; {half_a_minute}")
    with subprocess.Popen([*RECORD, *command], stdout=subprocess.PIPE) as process:
        child = psutil.Process(int(process.stdout.readline()))
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.wait(60) == (-9 if name == "KILL" else 9)
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_interrupt_from_the_terminal_arrives_once():
    counting = (
        "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [2]); print(flush=True)\n"
        "s.sigwait([2]); exit(6 if s.sigtimedwait([2], 0.5) else 5)"
    )
    ours, theirs = pty.openpty()
    argv = ["setsid", "--ctty", *RECORD, sys.executable, "-c", counting, "-o", "m.vmfb"]
    with subprocess.Popen(argv, stdin=theirs, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        os.write(ours, b"\x03")
        assert process.wait(60) == 5


def test_costs_are_the_commands_own():
    work = "import time; x = b'x' * 200_000_000\nwhile time.process_time() < 0.5: pass"
    record(*stand_in(f'{sys.executable} -S -c "{work}"; sleep 0.3; echo > m.vmfb'))
    facts = saved()
    assert 200e6 < facts["peak_rss_bytes"] < 220e6
    assert 490 < facts["cpu_ms"] < facts["wall_ms"] - 250
    record(*stand_in("echo > m.vmfb"))
    assert saved()["peak_rss_bytes"] is None


def test_large_module_is_summed_while_it_is_written():
    grow = "head -c 9000000 /dev/urandom >> m.vmfb; sleep 0.2"
    write("m.vmfb", bytes(20_000_000))
    record(*stand_in(f"sleep 0.2; : > m.vmfb; {grow}; {grow}"))
    assert saved()["module"]["crc32"] == f"{zlib.crc32(Path('m.vmfb').read_bytes()):08x}"


@pytest.mark.parametrize("final", [b"first and more", b"other and more", b"f"])
def test_checksum_of_a_file_that_is_written_again(final):
    checksum = Checksum(str(write("m", b"first")))
    checksum.read_on()
    write("m", final)
    assert (checksum.final(), checksum.bytes) == (f"{zlib.crc32(final):08x}", len(final))


def recorded(module="m.vmfb"):
    return record_of(module)


@pytest.mark.parametrize("name", ["src/net.mlir", "outer", "inner"])
def test_inputs_are_compared_by_content(name):
    write("src/net.mlir", "model"), write("outer", "@inner"), write("inner", "--x=1")
    record(*stand_in("echo > m.vmfb"), "src/net.mlir", "@outer")
    content = Path(name).read_bytes()
    write(name, content[::-1])
    assert recorded().outdated_by == f"{name} has changed"
    shutil.copytree(".", "copy", ignore=shutil.ignore_patterns("copy"))
    assert recorded("copy/m.vmfb").outdated_by is None
    Path(name).unlink()
    assert recorded().doubt == f"{name} is gone"
    write(name, content)
    assert astuple(recorded())[2:] == (str(Path("src/net.mlir").absolute()), True, None, None)
    shutil.rmtree("src")
    assert astuple(recorded())[2:] == (None, True, None, None)


def test_record_without_checksums_of_its_inputs_cannot_vouch_for_a_touched_one():
    name = os.fsdecode(b"n\xff.mlir")
    record(*stand_in("echo > m.vmfb"), write(name, "model"))
    write(
        "m.vmfb.record.json", json.dumps({k: v for k, v in saved().items() if k != "input_files"})
    )
    assert recorded().outdated_by is None
    os.utime(name, (1, 1))
    assert "n\\xff.mlir was touched" in recorded().doubt


def test_nothing_heavy_is_loaded():
    argv = [sys.executable, "-X", "importtime", *RECORD[1:], COMPILER, model(), VMVX, "-o", "m"]
    outcome(argv)
    loaded = {line.rpartition("|")[2].strip() for line in outcome(argv)[2].decode().splitlines()}
    assert "collect_stats.record.checksum" in loaded
    assert not loaded & {"click", "msgspec", "platformdirs", "subprocess", "tempfile"}


def test_usage():
    assert "COMMAND" in cli("record", "--", code=2).err
    assert cli("record", "echo", "--help-me").out == "--help-me\n"
    assert cli("--debug", "record", "--", "echo", "-n", "a").out == "a"
