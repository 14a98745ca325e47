"""The cache: what makes two compiles the same, and what it survives."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from collect_stats import CollectStatsWarning, Runner, digests
from collect_stats.compile.cache import keys
from collect_stats.compile.cache.store import Cache
from collect_stats.toolchain.compiler import identify
from collect_stats.toolchain.flags import resolve
from tests.support.commands import TOOL, as_data, cli, compile_module
from tests.support.compilers import (
    calls,
    linker,
    model,
    release_waiting,
    script,
    wait_until,
    wrapper,
)
from tests.support.files import write

TUNING_SPEC = "module attributes { transform.with_named_sequence } {}\n"


def was_cached(*flags, name="add.mlir", target="vmvx", compiler=None):
    with Runner(compiler=compiler) as runner:
        report = runner.submit(name, target, flags).result()
    assert not report.problems
    return report.compilation_statistics[0].measurement.cached


def rewrite(path, old, new):
    """Changes the content, but neither the length nor the mtime."""
    status = os.stat(path)
    write(path, Path(path).read_bytes().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert os.path.getsize(path) == status.st_size


def info():
    return cli("cache", "info", "--format", "json").json


def test_key_is_the_models_content():
    model()
    assert [was_cached(), was_cached(), was_cached(name=model("copy/add.mlir"))] == [
        False,
        True,
        True,
    ]
    rewrite("add.mlir", b"addf", b"mulf")
    assert not was_cached()


def test_key_covers_flags_and_the_files_that_they_name():
    model()
    write("spec.mlir", f"{TUNING_SPEC}// one")
    write("inner.flags", f"--iree-codegen-tuning-spec-path={Path('spec.mlir').absolute()}")
    write("outer.flags", "@inner.flags --iree-opt-const-eval=0")
    assert [was_cached(), was_cached("@outer.flags"), was_cached("@outer.flags")] == [
        False,
        False,
        True,
    ]
    rewrite("spec.mlir", b"one", b"two")
    assert not was_cached("@outer.flags")
    rewrite("outer.flags", b"=0", b"=1")
    assert not was_cached("@outer.flags")


@pytest.mark.parametrize(
    ("flag", "files"),
    [
        ("--spec-path=my spec.mlir", ["my spec.mlir"]),
        ("--library=a.mlir@entry", ["a.mlir"]),
        ("--pipeline=builtin.module(preload{paths=a.mlir,objects/b.o})", ["a.mlir", "objects/b.o"]),
        ("--search-path=objects", ["objects/b.o"]),
        ("--iree-hal-target-backends=cuda", []),
        ("--a-flag-of-next-year=objects", ["objects/b.o"]),
        ("--library=job@2/c, d.mlir@entry", ["job@2/c, d.mlir"]),
        ("--import=scope=job@2/c, d.mlir,./a.mlir", ["job@2/c, d.mlir", "a.mlir"]),
        ("--pipeline=export{path=a.mlir},load{path=objects/b.o}", ["objects/b.o"]),
        ("--pipeline=load{path=a.mlir to=${MODULE_DIR}/cuda}", ["a.mlir"]),
        ("--iree-hal-dump-executable-files-to=objects", []),
    ],
)
def test_files_in_flags(flag, files):
    for name in ("my spec.mlir", "a.mlir", "objects/b.o", "cuda", "job@2/c, d.mlir"):
        write(name, "")
    [resolved] = resolve([flag], Path.cwd())
    assert (resolved.staged, list(resolved.inputs)) == (flag, files)


def test_inputs_of_one_name_are_staged_apart():
    first, second = (write(Path(name, "objects/b.o").absolute(), "") for name in "xy")
    flags = resolve([f"--search-path={each.parent}" for each in (first, second)], Path.cwd())
    flags += resolve(["--search-path=objects"], Path("x"), flags)
    flags += resolve(["--search-path=objects"], Path("y"), flags)
    assert len({name for flag in flags for name in flag.inputs}) == 4


@pytest.mark.parametrize("is_absolute", [False, True])
def test_key_covers_a_folder_of_substitutes(is_absolute):
    folder = Path("job@2/subs").absolute() if is_absolute else Path("subs")
    flag = f"--iree-hal-substitute-executable-sources-from={folder}"
    folder.mkdir(parents=True)
    model()
    assert [was_cached(flag), was_cached(flag)] == [False, True]
    dump = "--iree-hal-dump-executable-sources-to=dumped"
    compile_module("add.mlir", "m.vmfb", "--iree-hal-target-backends=vmvx", dump)
    [source] = Path("dumped").iterdir()
    (folder / source.name).symlink_to(source.absolute())
    assert [was_cached(flag), was_cached(flag)] == [False, True]
    rewrite(source, b"addf", b"mulf")
    assert not was_cached(flag)
    (folder / "linked").symlink_to(write("elsewhere/note", "one").parent.absolute())
    (folder / "loop").symlink_to(folder.absolute())
    assert not was_cached(flag)
    rewrite("elsewhere/note", b"one", b"two")
    assert not was_cached(flag)


def test_path_that_appears_later_is_noticed():
    flag = f"--iree-hal-executable-object-search-path={Path('later').absolute()}"
    model()
    assert [was_cached(flag), was_cached(flag)] == [False, True]
    Path("later").mkdir()
    assert not was_cached(flag)


def test_key_covers_objects_that_the_model_names():
    named = write(Path("kernel.o").absolute(), "one")
    attribute = f'#hal.executable.object<{{path = "{named}"}}>'
    write("add.mlir", f"module attributes {{x.object = {attribute}}} {{ {model().read_text()} }}")
    assert [was_cached(), was_cached()] == [False, True]
    rewrite(named, b"one", b"two")
    assert not was_cached()


def test_key_covers_programs_on_path_and_the_variables_that_matter(monkeypatch):
    flag = "--iree-hal-preprocess-executables-with=my-filter --quiet"
    tool = script("bin/my-filter", "cat # one $MY_MODE")
    monkeypatch.setenv("PATH", f"bin{os.pathsep}{os.environ['PATH']}")
    model()
    assert not was_cached(flag)
    rewrite(tool, b"one", b"two")
    assert not was_cached(flag)
    script("bin/ld.lld", "")
    assert not was_cached(flag)
    for name, value in (("MY_MODE", "fast"), ("ANDROID_NDK", str(Path("ndk").absolute()))):
        monkeypatch.setenv(name, value)
        assert not was_cached(flag)
    write("ndk/source.properties", "Pkg.Revision = 27")
    assert not was_cached(flag)


def test_next_job_in_another_folder_is_a_hit(monkeypatch):
    search_path, hits = os.environ["PATH"], []
    for job in (Path("job").absolute(), Path("job@2").absolute()):
        script(job / "bin/my-filter", "cat")
        write(job / "spec.mlir", TUNING_SPEC)
        monkeypatch.chdir(job)
        monkeypatch.setenv("PATH", f"{job / 'bin'}{os.pathsep}{search_path}")
        monkeypatch.setenv("IREE_LLVM_EMBEDDED_LINKER_PATH", str(linker().absolute()))
        monkeypatch.setenv("BUILD_NUMBER", job.name)
        model()
        spec = f"--iree-codegen-tuning-spec-path={job / 'spec.mlir'}"
        hits.append(was_cached(spec, "--iree-hal-preprocess-executables-with=my-filter"))
    assert hits == [False, True]


def test_output_outside_the_compiles_folder_is_written_every_time():
    model()
    for _ in range(2):
        assert not was_cached(f"--iree-hal-dump-executable-sources-to={Path('dumped').absolute()}")
        assert len(os.listdir("dumped")) == 1
        shutil.rmtree("dumped")


def test_result_that_took_longer_than_the_timeout_is_no_hit():
    was_cached(name=model())
    assert "timed out" in cli("run", "add.mlir", "--target=vmvx", "--timeout=0.01", code=3).err


def test_key_covers_the_host_cpu_only_when_a_flag_says_host(monkeypatch):
    model()
    host = "--iree-llvmcpu-target-cpu=host"
    assert [was_cached(host), was_cached(host), was_cached()] == [False, True, False]
    monkeypatch.setattr(keys, "host_cpu", lambda: "another")
    assert [was_cached(host), was_cached()] == [False, True]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_library_rebuilt_behind_a_wrapper_and_a_stub_is_another_compiler():
    def build_library(value):
        write("far/away/lib.c", f"int answer(void) {{ return {value}; }}")
        subprocess.run(
            ["cc", "-shared", "-fPIC", "lib.c", "-o", "libIREECompiler.so"],
            cwd="far/away",
            check=True,
        )

    build_library(1)
    write("bin/stub.c", "int answer(void); int main(void) { return !answer(); }")
    far = Path("far/away").absolute()
    subprocess.run(
        ["cc", "stub.c", f"-L{far}", f"-Wl,-rpath,{far}", "-lIREECompiler", "-o", "iree-compile"],
        cwd="bin",
        check=True,
    )
    outer = write(
        Path("script").absolute(), f'#!/bin/sh\nexec {Path("bin/iree-compile").absolute()} "$@"'
    )
    outer.chmod(0o755)
    before = identify(str(outer)).fingerprint
    assert identify(str(outer)).fingerprint == before
    build_library(2)
    assert identify(str(outer)).fingerprint != before


def test_library_beside_the_compiler_is_part_of_the_key():
    model()
    compiler = wrapper()
    library = write(compiler.with_name("libIREECompiler.so"), "one")
    assert [was_cached(compiler=compiler), was_cached(compiler=compiler)] == [False, True]
    rewrite(library, b"one", b"two")
    assert not was_cached(compiler=compiler)


def test_remembered_digest_notices_a_change_that_keeps_the_mtime(monkeypatch):
    monkeypatch.setattr(digests, "_SETTLED_NS", -1)
    path = write("large", b"a" * (17 << 20))
    before = digests.file_digest(path, Path("memo"))
    assert (len(os.listdir("memo")), digests.file_digest(path, Path("memo"))) == (1, before)
    rewrite(path, b"a", b"b")
    assert digests.file_digest(path, Path("memo")) == digests.file_digest(path) != before


def test_processes_that_ask_at_once_compile_once():
    argv = [*TOOL, "run", model("wait.mlir"), "--target", "vmvx", "--compiler", wrapper()]
    processes = [
        subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) for _ in range(3)
    ]
    wait_until(calls)
    subprocess.run([*argv[:-5], model(), *argv[-4:]], check=True, capture_output=True)
    release_waiting()
    states = sorted(process.communicate()[1].split()[0] for process in processes)
    assert (states, len(calls())) == ([b"cached", b"cached", b"compiled"], 2)


def test_model_edited_during_its_compile_is_not_cached():
    runner = Runner(compiler=wrapper())
    runner.submit(model("wait.mlir"), "vmvx")
    wait_until(calls)
    rewrite("wait.mlir", b"addf", b"mulf")
    with pytest.warns(CollectStatsWarning, match="changed meanwhile"), runner:
        release_waiting()
    assert info()["entries"] == 0


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("module.vmfb", b"add", b"sub"),
        ("manifest.json", b'"cpu_ms":[', b'"cpu_ms":[1'),
        ("scheduling_stats.json", b"1", b"2"),
    ],
)
def test_damaged_entry_is_compiled_again(name, old, new):
    model()
    was_cached()
    [path] = Path("cache").rglob(name)
    path.write_bytes(path.read_bytes().replace(old, new))
    assert [was_cached(), was_cached()] == [False, True]


def test_full_disk_leaves_no_entry_and_loses_no_result(monkeypatch):
    def fill_up(source, destination):
        write(destination / "module.vmfb", "half")
        raise OSError(errno.ENOSPC, "No space left on device")

    model()
    monkeypatch.setattr(shutil, "copytree", fill_up)
    with pytest.warns(CollectStatsWarning, match="No space left"):
        assert not was_cached()
    assert (info()["entries"], info()["bytes"]) == (0, 0)


def test_unusable_cache_folder_only_warns():
    result = as_data("run", model(), "--target", "vmvx", "--cache-dir", write("file", ""))
    assert (len(result.entries), "not cached" in result.err) == (1, True)


def test_more_repeats_than_are_cached_measure_again():
    def cached(repeat):
        [entry] = as_data("run", model(), "--target", "vmvx", "--repeat", repeat).entries.values()
        assert len(entry["measurement"]["cpu_ms"]) == repeat
        return entry["measurement"]["cached"]

    assert [cached(1), cached(2), cached(1)] == [False, False, True]


def test_least_recently_used_is_evicted_and_clear_spares_other_files():
    assert [was_cached(name=model(f"{name}.mlir")) for name in "aba"] == [False, False, True]
    cli("run", model("c.mlir"), "--target", "vmvx", "--cache-limit", info()["bytes"] + 1000)
    assert [was_cached(name=f"{name}.mlir") for name in "acb"] == [True, True, False]
    write("cache/mine.txt", "")
    cli("cache", "clear")
    assert (os.listdir("cache"), info()["entries"]) == (["mine.txt"], 0)


def test_files_in_folders_with_our_names_are_neither_evicted_nor_cleared():
    folders = ["downloaded-models", f"downloaded-models/{'0' * 64}", "recorded-compilers"]
    folders += ["compiles-v1", "compiles-v3", "compiles-v3/logs", "compiles-v3/drafts"]
    mine = {write(f"cache/{folder}/my.onnx", "mine") for folder in folders}
    for path in mine:
        os.utime(path, (0, 0))
    unmarked = digests.digest_of([("net.onnx", digests.file_digest(write("net.onnx", "ours")))])
    write(f"cache/downloaded-models/{unmarked}/net.onnx", "ours")
    Cache(None, 0).evict()
    cli("cache", "clear")
    assert {path for path in Path("cache").rglob("*") if path.is_file()} == mine


def test_folder_of_an_older_version_is_counted_evicted_first_and_cleared():
    older = Path("cache/compiles-v1")
    was_cached(name=model())
    own = info()["bytes"]
    write(older / "entries/0/files/module.vmfb", b"x" * 5000)
    assert (was_cached(), info()["bytes"], info()["entries"]) == (True, own + 5000, 1)
    cli("run", "add.mlir", "--target", "vmvx", "--cache-limit", own + 1000)
    assert (older.exists(), was_cached()) == (False, True)
    write(older / "digests/0", "")
    cli("cache", "clear")
    assert os.listdir("cache") == []
