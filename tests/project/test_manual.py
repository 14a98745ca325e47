"""Runs the examples of the README, the docs and the help, each in a folder of its own.

A command gets the files of `INPUTS` that it names. It must exit with 0, or with the code that a
comment `# exits with N` gives, and give a result of the kind that it asks for. In a `console`
block, it must print what the block shows.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import onnx
import pytest

from collect_stats.model.metrics import METRICS
from tests.support.builders import zipped
from tests.support.commands import COMPILER, build, cli, compile_module
from tests.support.data import CONFIG, DATA, E2E, SOURCES, X86
from tests.support.exporters import TFLITE, exported, use_exporters
from tests.support.files import write
from tests.support.manual import PAGES, blocks, commands, fenced
from tests.support.running import arm_runtime

PARSED_ONLY = {
    "run suite.toml --scheduler tcp://10.0.0.1:8786": "the cluster is on another machine",
}
AMOUNT = r"[1-9][\d,.]* (B|KiB|MiB|s|ms)\b"
SIZES = rf"\A[1-9]\d* [\w ,]+, (>= )?{AMOUNT}"
CHANGE = r"\A.*(larger|smaller|[Uu]nchanged|same size|[Nn]o change)"
# What a command's table must have. None is for a command that prints nothing.
TABLES = {
    "cache clear": None,
    "cache info": r"entries +\d+\n",
    "check": r"\A.*(within|kept|pass)",
    "collect": SIZES,
    "compare": rf"shipped .* variant\n.*\n.*{AMOUNT}.*\n.*{AMOUNT}",
    "diff": CHANGE,
    "generate": None,
    "history add": None,
    "history changes": r"\b1 commit",
    "history show": AMOUNT,
    "module-sizes": SIZES,
    "ninja-log": rf"\A.*{AMOUNT}",
    "profile": rf"(?s)\d s\b.*dispatch_0|{CHANGE}",
    "record": None,
    "render": SIZES,
    "tune": r"\A(The best|Nothing beats)",
    "run": f"{SIZES}|{CHANGE}",
}
FILES = {
    ".csv": r"\Aname,.*\n.*,[1-9]\d+,",
    ".html": rf"(?si)\A<!doctype html>.*({AMOUNT}|file_bytes).*</html>",
    ".md": r"\A#+ \S",
    ".toml": r"\[\[budget\]\]",
}


def make_models(path, inputs):
    write(path / "encoder.mlir", (SOURCES / "mlp.mlir").read_text())
    text = '<ir_version: 8, opset_import: ["" : 17]> net (float[8] x) => (float[8] y) {y = Relu(x)}'
    onnx.save(onnx.parser.parse_model(text), path / "net.onnx")


def make_int8(path, inputs):
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(inputs.made("mlp.onnx"), path)


def make_build(path, inputs):
    cli("generate", inputs.made("suite.toml"), "--out", "project")
    build("project", path)


def make_report(path, inputs):
    cli("collect", inputs.made("build"), "--commit", "4f2a9c1", "-o", path)


def make_profile(path, inputs):
    cli("profile", inputs.made("model.mlir"), "-o", path)


def make_history(path, inputs):
    cli("history", "add", inputs.made("report.json"), "--db", path)


def link_compiler(path, inputs):
    path.symlink_to(COMPILER)


def make_c_output(path, inputs):
    flags = ("--iree-hal-target-backends=vmvx", "--output-format=vm-c")
    compile_module(SOURCES / "add.mlir", path, *flags)


def firmware_with(module):
    def make(path, inputs):
        folder = path.parent / "array"
        copy(module, folder / "model.vmfb")
        array = subprocess.check_output(["xxd", "-i", "model.vmfb"], cwd=folder)
        source = write(path.with_suffix(".c"), b"const " + array + b"int main(void) {}")
        subprocess.run(["cc", source, "-o", path], check=True)

    return make


def make_apk(path, inputs):
    write(path, zipped({"classes.dex": b"dex\n", "assets/net.bin": X86.read_bytes()}))


def from_page(page, language, index):
    return lambda path, inputs: write(path, blocks(page, language)[index])


def copy_of(name):
    return lambda path, inputs: shutil.copy(inputs.made(name), path)


LAYERS = DATA / "pairs" / "layers"
# What the manual's names stand for: test data, or a function that makes the file. Output that a
# page shows must come from test data, which is the same everywhere.
INPUTS = {
    "model.vmfb": X86,
    "old.vmfb": LAYERS / "base.vmfb",
    "new.vmfb": LAYERS / "new.vmfb",
    "before.vmfb": LAYERS / "base.vmfb",
    "after.vmfb": LAYERS / "new.vmfb",
    "net.vmfb": DATA / "parameters" / "x86_64.vmfb",
    "net.irpa": DATA / "parameters" / "net.irpa",
    "old.safetensors": DATA / "parameters" / "incomplete.safetensors",
    "new.safetensors": DATA / "parameters" / "net.safetensors",
    "cortex_m4.vmfb": DATA / "static" / "cortex_m4.vmfb",
    "cortex_m4.o": DATA / "static" / "cortex_m4.o",
    "model.mlir": SOURCES / "add.mlir",
    "model.c": make_c_output,
    "firmware.elf": firmware_with(X86),
    "old/firmware.elf": firmware_with(LAYERS / "base.vmfb"),
    "new/firmware.elf": firmware_with(LAYERS / "new.vmfb"),
    "app.apk": make_apk,
    "nightly": E2E,
    "suite.toml": from_page("suites.md", "toml", 0),
    "thresholds.toml": from_page("diff.md", "toml", 0),
    "budgets.toml": from_page("diff.md", "toml", 1),
    "device.toml": from_page("shipping.md", "toml", 0),
    "tied.vmfb": DATA / "weights" / "tied_twice.vmfb",
    "mlp.onnx": DATA / "weights" / "mlp.onnx",
    "mlp_int8.onnx": make_int8,
    "mlp.safetensors": DATA / "weights" / "mlp.safetensors",
    "tied.onnx": DATA / "weights" / "tied.onnx",
    "models": make_models,
    "model.onnx": copy_of("models/net.onnx"),
    "net.pt2": lambda path, inputs: exported(path.name),
    "net.tflite": TFLITE,
    "profile.json": make_profile,
    "build": make_build,
    "config.json": copy_of(f"build/{CONFIG}"),
    "report.json": make_report,
    "base.json": copy_of("report.json"),
    "history.db": make_history,
    "arm": lambda path, inputs: path.symlink_to(arm_runtime()),
    "old/bin/iree-compile": link_compiler,
    "good/tools/iree-compile": link_compiler,
    "out/tools/iree-compile": link_compiler,
}
NAMED_INSIDE = {"cortex_m4.vmfb": ["cortex_m4.o"], "suite.toml": ["models"]}


def input_of(word):
    """`build/.ninja_log` is a part of `build`."""
    return next((name for name in INPUTS if Path(word).is_relative_to(name)), None)


class Inputs:
    """Makes each input once, when it is first asked for."""

    def __init__(self, folder):
        self._folder = folder

    def made(self, word):
        name = input_of(word)
        path, source = self._folder / name, INPUTS[name]
        if not path.exists():
            for other in NAMED_INSIDE.get(name, ()):
                self.made(other)
            path.parent.mkdir(parents=True, exist_ok=True)
            if callable(source):
                with contextlib.chdir(self._folder):
                    source(path, self)
            else:
                copy(source, path)
        return self._folder / word

    def provide(self, words):
        for name in filter(None, map(input_of, words)):
            self.provide(NAMED_INSIDE.get(name, ()))
            if not Path(name).exists():
                copy(self.made(name), Path(name))


def copy(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, path)
    else:
        shutil.copy(source, path, follow_symlinks=False)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return Inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(autouse=True)
def _shared_cache(_isolated, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("COLLECT_STATS_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "manual"))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")


def words_of(line):
    return shlex.split(re.split(r" [>|]", line)[0], comments=True)


def examples():
    """Each distinct command outside the `console` blocks, less the program's name."""
    texts = [fenced("console").sub("", page.read_text()) for page in PAGES]
    texts += [command.help for _, command in commands()]
    lines = re.findall(
        r"(?m)^[ -]*(?:run: )?collect-stats ([a-z].*)", "\n".join(texts).replace("\\\n", "")
    )
    return {shlex.join(words_of(line)): line for line in lines}


def promised_files(words):
    options = {"-o", "--output", "--out", "--out-dir"}
    if "--update" in words:
        options.add("--budgets")
    if words[:2] == ["history", "add"]:
        options.add("--db")
    files = [value for option, value in pairwise(words) if option in options and value != "-"]
    if "--github-summary" in words:
        files.append(os.environ["GITHUB_STEP_SUMMARY"])
    return files


def assert_has_numbers(json_text):
    assert re.search(r'": [1-9]', json.dumps(json.loads(json_text)))


def assert_prints_its_result(words, out):
    options = dict(pairwise(words))
    usual = "json" if words[0] in ("collect", "schema") else "table"
    form = options.get("--format", "markdown" if "diff.md" in words else usual)
    if {"-o", "--output"} & {*words} and "-" not in words and "table" not in words:
        assert not out
    elif form == "csv":
        assert re.search(FILES[".csv"], out)
    elif form in ("table", "markdown"):
        [pattern] = (TABLES[name] for name in TABLES if " ".join(words).startswith(name))
        assert re.search(pattern, out) if pattern else not out, out
    else:
        assert_has_numbers(out)


def run(line, inputs):
    assert "://" not in line, "a command with an address belongs in PARSED_ONLY"
    words = words_of(line)
    if any(word.endswith((".pt2", ".tflite")) for word in words):
        use_exporters()
    promised = promised_files(words)
    inputs.provide(word for word in words if word not in promised)
    stated = re.search(r"#.*exits with (\d+)", line)
    if "--repeat" in words:
        words.append("--repeat=2")  # The last one holds. More would only take longer.
    if "--repeat" in words and "--fail-on-regression" in words:
        # The machine's noise must not decide the exit code.
        words += [f"--threshold={key}=off" for key, metric in METRICS.items() if metric.noisy]
    if words[0] == "tune":
        words.append("--time-limit=20")
    words = [word.replace("3.5..3.14", "3.13..3.14") for word in words]  # Each is a download.
    # One example of each command shows that it starts cold, with only its own imports.
    fresh = line in FIRST_EXAMPLES.values()
    result = cli(*words, code=int(stated[1]) if stated else 0, fresh=fresh)
    # The manual's suite has a target that cannot run here.
    assert not re.search(r"(?m)^(warning|error): (?!.*no riscv64 device)", result.err), result.err
    assert_prints_its_result(words, result.out)
    for path in map(Path, promised):
        if path.suffix == ".json":
            assert_has_numbers(path.read_text())
        elif path.suffix in FILES:
            assert re.search(FILES[path.suffix], path.read_text())
        else:
            assert list(path.iterdir()) if path.is_dir() else path.read_bytes()
    return result


EXAMPLES = examples()
FIRST_EXAMPLES = {line.split()[0]: line for line in reversed(EXAMPLES.values())}


@pytest.mark.parametrize("command", [key for key in EXAMPLES if key not in PARSED_ONLY])
def test_example_runs(command, inputs):
    run(EXAMPLES[command], inputs)


@pytest.mark.parametrize("command", PARSED_ONLY)
def test_example_that_cannot_run_here_parses(command):
    name, *arguments = words_of(EXAMPLES[command])
    context = dict(commands())[name,].make_context(name, arguments)
    assert context.params["scheduler"]


def test_every_command_has_an_example():
    for path, _ in commands():
        assert any(tuple(key.split()[: len(path)]) == path for key in EXAMPLES), path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda page: page.name
)
def test_shown_output_is_real(page, inputs):
    def session(block):
        lines = re.findall(r"(?m)^\$ collect-stats (.*)", block[0])
        return "\n".join(f"$ collect-stats {line}\n{run(line, inputs).out}" for line in lines)

    real = fenced("console").sub(session, page.read_text())
    if os.environ.get("UPDATE_GOLDEN"):
        page.write_text(real)
    assert page.read_text() == real, "if the new output is right, run again with UPDATE_GOLDEN=1"


def test_python_examples_run(inputs, monkeypatch):
    monkeypatch.setenv("COLLECT_STATS_CACHE_DIR", "empty")  # So that the compile takes a while.
    script = "".join(blocks("python.md", "python"))
    inputs.provide(re.findall(r'"(.*?)"', script))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    line, largest, change, checked, sizes, finished, cpu_ms = done.stdout.splitlines()
    assert line == f"<ReportResult: 1 module, {X86.stat().st_size / 1024:.1f} KiB>"
    assert largest == "main_dispatch_0_matmul_4x32x64_f32"
    assert largest in Path("sizes.html").read_text()
    growth = Path("new.vmfb").stat().st_size - Path("old.vmfb").stat().st_size
    assert (change, checked) == (f"False {growth}", "True")
    assert sizes.startswith(f"{X86.stat().st_size} [('main_dispatch_0_matmul_4x32x64_f32', 508)")
    assert finished == "False"
    assert re.fullmatch(r"\([1-9]\d*,\)", cpu_ms)
