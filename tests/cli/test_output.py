"""Formats, files, terminals and exit codes."""

import html.parser
import json
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from benchmark_defs import get_module_dir_path
from benchmark_defs.suite import Suite, SuiteTarget, plan
from collect_stats.errors import FileError
from collect_stats.read.report import read_report
from collect_stats.read.text import read_toml
from collect_stats.render.labels import short_labels
from tests.support.builders import entry, numbered_kernels, report
from tests.support.commands import TOOL, cli, on_terminal
from tests.support.data import DATA, E2E, X86
from tests.support.files import save, write
from tests.support.hostile import HOSTILE, hostile_commands


class Rendered(html.parser.HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.code, self.prose, self.in_code = set(), [], [], False
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.in_code = tag == "code"

    def handle_endtag(self, tag):
        self.in_code = False

    def handle_data(self, data):
        (self.code if self.in_code else self.prose).append(data)


def test_names_stay_text_in_markdown():
    ours = {
        "h3",
        "p",
        "ul",
        "li",
        "strong",
        "code",
        "br",
        "details",
        "summary",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    for command, code in hostile_commands():
        page = Rendered(cli(*command, "--format", "markdown", code=code).out)
        assert page.tags <= ours
        assert set(HOSTILE[:3]) <= set(page.code)
        assert not re.search(r"@|#12|example|:smile:", "".join(page.prose))


@pytest.mark.parametrize("name", ["table", "csv", "json", "markdown"])
def test_control_characters_never_reach_the_terminal(name):
    write(f"in/{HOSTILE[3]}.vmfb", "")
    for command, code in [*hostile_commands(), (["module-sizes", "in"], 3)]:
        result = cli(*command, "--format", name, code=code)
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", result.out + result.err)


def test_markdown_fits_a_comment_with_regressions_first_and_says_what_was_cut():
    def side(growth):
        kernels = [(name, size + 1 + growth) for name, size in numbered_kernels(20)]
        names = (f"{'模型' * 40}{index}" for index in range(600))
        return report(*(entry(n, kernels, const=9000 * growth * n.endswith("599")) for n in names))

    out = cli("diff", save("a.json", side(0)), save("b.json", side(1)), "--format", "markdown").out
    assert 50_000 < len(out.encode()) <= 65_536
    assert "2 metrics regressed in 1 of them: file size, const size" in out.splitlines()[0]
    assert out.index("599`") < out.index("<details>")
    assert out.count("<details>") == out.count("</details>")
    assert re.search(r"Cut to fit in a comment: [\d,]+ more rows and 30 more tables", out)


def test_github_summary_is_appended():
    write("summary.md", "earlier")
    result = cli("module-sizes", X86, "--github-summary", env={"GITHUB_STEP_SUMMARY": "summary.md"})
    assert result.out.startswith("1 module")
    assert Path("summary.md").read_text().startswith("earlier\n### 1 module")
    assert "is not set" in cli("module-sizes", X86, "--github-summary").err


def test_dashboard_formats_leave_out_what_is_unknown():
    path = save("r.json", report(entry("m", cpu=[30, 10, 20])))
    rows = cli("render", path, "--format", "github-benchmark").json
    assert {"name": "m cpu_ms", "unit": "ms", "value": 20} in rows
    measures = cli("render", path, "--format", "bencher").json["m"]
    assert measures["file_bytes"] == {"value": 6500}
    assert measures["cpu_ms"] == {"value": 20, "lower_value": 10, "upper_value": 30}
    assert len(rows) == len(measures) == 6


def test_one_pass_writes_files_by_their_extensions():
    starts = {
        "r.json": "{",
        "r.CSV": "name,",
        "r.md": "###",
        "new/r.html": "<!DOCTYPE",
        "r.dat": "{",
    }
    assert cli("collect", E2E, *(f"--output={name}" for name in starts)).out == ""
    for name, start in starts.items():
        assert Path(name).read_text().startswith(start)
    assert cli("collect", E2E, "-o", "r.json", "--format", "table").out.startswith("8 modules")


def test_failed_write_is_one_error_and_the_previous_file_survives():
    def tiny_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    write("r.json", "previous")
    result = cli("collect", E2E, "-o", "r.json", "-o", "r.csv", code=3, preexec_fn=tiny_disk)
    assert result.err == "error: r.json: cannot be written: File too large\n"
    assert (Path("r.json").read_text(), sorted(os.listdir())) == ("previous", ["r.csv", "r.json"])
    assert (
        "r.json/x.json: cannot be written" in cli("collect", E2E, "-o", "r.json/x.json", code=3).err
    )


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_standard_output_is_one_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*TOOL, "module-sizes", X86], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (3, 1)
    assert b"No space left" in done.stderr


def test_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    argv = [*TOOL, "module-sizes", E2E, "--format", "json"]
    done = subprocess.run(argv, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_colour_only_on_a_terminal_without_no_color():
    command = ["diff", *(DATA / "pairs" / "layers" / f"{side}.vmfb" for side in ("base", "new"))]
    assert "\x1b[31mnew.vmfb is 24.6% larger" in on_terminal(*command)
    # A slow machine also gets a progress bar, whose codes are not colours.
    assert not re.search(r"\x1b\[[\d;]*m", on_terminal(*command, NO_COLOR="1"))
    assert "\x1b" not in cli(*command).out


def test_debug_adds_the_traceback():
    assert (
        cli("render", "gone.json", code=3).err
        == "error: gone.json: cannot be read: No such file or directory\n"
    )
    assert "Traceback" in cli("render", "gone.json", "--debug", code=3).err
    assert "Traceback" in cli("--debug", "render", "gone.json", code=3).err


def test_other_scripts_and_bad_bytes_in_a_c_locale():
    for name in ("模型 größe.vmfb".encode(), b"caf\xe9.vmfb"):
        write(os.fsdecode(b"in/" + name), X86.read_bytes())
    env = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    suite = write("s.toml", "models = ['模型.mlir']\ntargets = ['vmvx']")
    assert (
        "模型.mlir: cannot be read" in cli("generate", suite, "--out", "out", code=3, env=env).err
    )
    for name in ("table", "csv", "json"):
        command = ["module-sizes", "in", "--format", name]
        assert cli(*command, env=env).out == (out := cli(*command).out)
    assert [e["compilation_info"]["name"] for e in json.loads(out)["compilation_statistics"]] == [
        "caf\\xe9.vmfb",
        "模型 größe.vmfb",
    ]


@pytest.mark.parametrize(
    "line",
    ["run --compiler a -j 1 --compiler=b", "--debug cache clear --cache-dir a --cache-dir b"],
)
def test_two_values_for_one_option_are_refused(line):
    assert "takes one value" in cli(*line.split(), code=2).err


def test_same_value_twice_or_a_later_number_is_taken():
    assert cli("module-sizes", X86, "--format=json", "--format=json", "--top=1", "--top=2").json


@pytest.mark.parametrize("read", [read_report, read_toml])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x08\x08\x12\x04test\xff", "is an ONNX model.*compile it first"),
        (b"\x1c\0\0\0TFL3\xff", "is a TensorFlow Lite model"),
        (b"\xfe\x01\x02\xff", "is binary data"),
    ],
)
def test_binary_file_is_not_taken_for_text_in_another_encoding(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(write("file", content))


def test_target_with_an_underscore_is_one_tag():
    targets = ("x86_64", SuiteTarget("no_debug", "x86_64"))
    configs = [each.config for each in plan(Suite(("m.mlir",), targets), Path())[0]]
    paths = [f"{get_module_dir_path(each, Path())}/module.vmfb" for each in configs]
    for names in (paths, [each.name for each in configs]):
        assert [*short_labels(names).values()] == ["m [x86_64]", "m [x86_64, no_debug]"]
