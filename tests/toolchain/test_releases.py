"""Installing releases, with the real pip and stand-in wheels."""

import contextlib
import http.server
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

from collect_stats.compile.cache.store import Cache
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import CollectStatsError, FileError, UsageError
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.releases import toolchains_named
from collect_stats.toolchain.runtimes import find_runtime
from tests.support.commands import TOOL, as_data, cli
from tests.support.compilers import model, release_waiting, script, wait_until, wrapper
from tests.support.files import write

RELEASES = Path("cache/releases")


def named(*names, told=None):
    tell = Diagnostics(told.append, say=told.append) if told is not None else Diagnostics()
    return toolchains_named(names, Cache(None).releases, tell)


def releases(*names, told=None):
    return [each.release for each in named(*names, told=told)]


def cached():
    return [each["version"] for each in as_data("cache", "info").json["releases"]]


def generating(release, out="project"):
    argv = [*TOOL, "generate", "--out", out, "--compiler", release]
    return subprocess.Popen(argv, stderr=subprocess.PIPE, text=True)


@contextlib.contextmanager
def serving(index, monkeypatch, answer):
    """Serves the index on this machine, under an address with secrets. `answer` may take over."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            self.path = self.path.removeprefix("/path-secret")
            if not answer(self):
                super().do_GET()

    def handler(*arguments):
        return Handler(*arguments, directory=index.folder)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        address = f"http://user-secret:pass-secret@127.0.0.1:{server.server_port}/path-secret/"
        monkeypatch.setenv("PIP_FIND_LINKS", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.shutdown()


def test_range_is_installed_once_and_then_needs_no_index(local_index):
    local_index.add("1.8.0", "1.9.0", "1.10.0", "1.11.0rc1", "1.12.0")
    local_index.add("1.9.1", runtime=False)
    toolchains = named("1.9..1.10", told=(told := []))
    assert [each.release for each in toolchains] == ["1.9.1", "1.10.0"]
    assert [find_runtime(None, each, ()).version for each in toolchains] == ["1.9.0", "1.10.0"]
    assert told[0].startswith("about 900.0 MiB of disk is needed for 2 releases")
    assert told[1:] == ["installing IREE 1.9.1 (1 of 2)", "installing IREE 1.10.0 (2 of 2)"]

    local_index.remove()
    assert releases("v1.10", "1.9..1.10", told=(told := [])) == ["1.10.0", "1.9.1", "1.10.0"]
    assert told == []
    assert releases("1.8..1.12", told=told) == ["1.9.1", "1.10.0"]
    assert told[0].startswith("IREE 1.8.0, 1.11, 1.12.0 could not be had: pip finds no wheel")
    with pytest.raises(
        CollectStatsError, match=r"1\.8 is not in the cache.*here are 1\.9\.1, 1\.10"
    ):
        named("1.8")


def test_older_patch_does_not_stand_in_for_the_newest(local_index):
    local_index.add("1.7.0", "1.7.1", "1.8.0rc20260101")
    assert releases("1.7.0") == ["1.7.0"]
    assert releases("1.7", "1.8.0rc20260101") == ["1.7.1", "1.8.0rc20260101"]


def test_unknown_release_lists_those_that_exist(local_index):
    local_index.add("1.9.0", "1.10.0")
    with pytest.raises(UsageError, match=r"no release 1\.11 .* there are 1\.9\.0, 1\.10\.0"):
        named("1.9..1.11")
    write(local_index.folder / "iree_base_compiler-1.11.0.tar.gz", "a source is never built")
    with pytest.raises(CollectStatsError, match="pip finds no"):
        named("1.11")
    assert cached() == []


def test_release_that_fails_is_left_out_of_a_range(local_index):
    local_index.add("1.1.0", "1.2.0")
    local_index.compiler_wheel("1.1.0").write_bytes(b"cut short")
    assert releases("1.1..1.2", told=(told := [])) == ["1.2.0"]
    assert "IREE 1.1.0 could not be installed: a wheel is damaged" in told
    assert (cached(), Cache(None).releases.drafts()) == (["1.2.0"], [])


def test_installed_release_is_used_where_it_is(local_index):
    assert named(version("iree-base-compiler")) == [Toolchain.find(None)]
    assert not RELEASES.exists()


def test_file_wins_over_a_release_and_one_option_takes_no_range():
    program = script("1.2", "")
    assert named("1.2") == [Toolchain(str(program.absolute()))]
    program.chmod(0o644)
    with pytest.raises(FileError, match=r"ambiguous.*write v1\.2"):
        named("1.2")
    assert "only `compare` takes" in cli("generate", "--out=p", "--compiler=1.1..1.2", code=2).err


def test_settings_for_the_users_environment_do_not_apply(local_index, monkeypatch):
    local_index.add("1.1.0")
    settings = "user = true\nprefix = elsewhere\nroot = elsewhere\ntarget = elsewhere\n"
    config = write("pip.conf", f"[global]\nquiet = 2\nno-binary = :all:\n[install]\n{settings}")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(config.absolute()))
    monkeypatch.setenv("PYTHONUSERBASE", os.path.abspath("elsewhere"))
    monkeypatch.setenv("COLLECT_STATS_CACHE_DIR", os.path.abspath("my caché"))
    for name in ("PIP_USER", "PIP_REQUIRE_VIRTUALENV", "PIP_DRY_RUN"):
        monkeypatch.setenv(name, "true")
    [toolchain] = named("1.1")
    assert (toolchain.release, find_runtime(None, toolchain, ()).version) == ("1.1.0", "1.1.0")
    assert not Path("elsewhere").exists()


def test_python_without_pip_is_told_how_to_get_it(local_index, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    monkeypatch.setattr(sys, "executable", os.path.abspath("bare/bin/python"))
    with pytest.raises(CollectStatsError, match=r"has no pip.*ensurepip"):
        named("1.1")


def test_range_that_does_not_fit_is_refused_first(local_index, monkeypatch):
    local_index.add("1.1.0", "1.2.0")
    usage = shutil.disk_usage(".")._replace(free=600 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(FileError, match=r"600\.0 MiB free, but installing 2 releases needs"):
        named("1.1..1.2")
    assert cached() == []


def test_disk_that_fills_up_leaves_nothing(local_index):
    local_index.add("1.1.0", padding=4 << 20)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    result = cli("generate", "--out=p", "--compiler=1.1", code=3, preexec_fn=limit)
    assert "could not be installed: there is no room on the disk" in result.err
    assert as_data("cache", "info").json["release_bytes"] == 0


def test_index_secrets_are_never_shown(local_index, monkeypatch):
    local_index.add("1.1.0")

    def refuse(request):
        if request.path.endswith(".whl"):
            request.send_error(403)
            return True
        return False

    with serving(local_index, monkeypatch, refuse):
        refused = cli("generate", "--out=p", "--compiler=1.1", "--debug", code=3)
    offline = cli("generate", "--out=p", "--compiler=1.1", "--debug", code=3)
    assert "the index refuses pip's credentials" in refused.err
    assert "is not in the cache, and pip cannot reach its index" in offline.err
    stored = "".join(file.read_text() for file in Path("cache").rglob("*") if file.is_file())
    assert "-secret" not in refused.err + offline.err + stored


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopped_install_leaves_no_release_and_no_pip(local_index, monkeypatch, number):
    local_index.add("1.1.0")
    asked, go_on = threading.Event(), threading.Event()

    def stall(request):
        if "runtime" in request.path and not asked.is_set():
            asked.set()
            return go_on.wait()
        return False

    with serving(local_index, monkeypatch, stall), generating("1.1") as process:
        assert asked.wait(120)
        children = psutil.Process(process.pid).children(recursive=True)
        cli("cache", "clear")
        assert Cache(None).releases.drafts(), "an install that is under way is left alone"
        process.send_signal(number)
        assert process.wait() != 0
        wait_until(lambda: not any(map(is_alive, children)))
        go_on.set()
        assert cached() == []
        assert bool(Cache(None).releases.drafts()) == (number == signal.SIGKILL)
        assert (releases("1.1"), Cache(None).releases.drafts()) == (["1.1.0"], [])


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_processes_that_ask_together_install_once(local_index):
    local_index.add("1.1.0")
    processes = [generating("1.1", out) for out in "ab"]
    told = "".join(each.communicate()[1] for each in processes)
    assert [each.returncode for each in processes] == [0, 0]
    assert (told.count("installing IREE"), cached()) == (1, ["1.1.0"])


def test_cache_shows_and_clears_releases_but_not_one_in_use(local_index):
    local_index.add("1.1.0", padding=10_000)
    arguments = ["run", "--target=vmvx", "--compiler=1.1", "--cache-limit=1"]
    cli(*arguments, model(), "--no-cache")
    info = as_data("cache", "info").json
    assert info["release_bytes"] == info["releases"][0]["bytes"] > 10_000
    assert "more: 1.1.0\n" in cli("cache", "info").out

    waiting = [*arguments, model("wait.mlir"), "--baseline-compiler", wrapper()]
    with subprocess.Popen([*TOOL, *waiting], stdout=subprocess.DEVNULL) as process:
        wait_until(Path("calls").exists)
        cleared = cli("cache", "clear")
        release_waiting()
    assert "kept IREE 1.1.0, which another process is using" in cleared.err
    assert (process.returncode, cached()) == (0, ["1.1.0"])

    write(RELEASES / "1.2.0-mine/notes.txt", "mine")
    cli("cache", "clear")
    assert os.listdir(RELEASES) == ["1.2.0-mine"]


def test_damaged_release_is_installed_again(local_index):
    local_index.add("1.1.0")
    [toolchain] = named("1.1")
    os.chmod(toolchain.compiler, 0o644)
    assert named("1.1") == [toolchain]
    assert os.access(toolchain.compiler, os.X_OK)
