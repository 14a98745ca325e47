"""A profile as a table, Markdown, a page, CSV and a trace."""

import csv
import io
import itertools
import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from collect_stats.model.profile import SourceLine, Stretch
from collect_stats.model.report import Problem, Report
from collect_stats.render.finished import FinishedLines
from tests.support import browser as browsers
from tests.support.builders import entry, report
from tests.support.commands import as_data, cli
from tests.support.data import SOURCES
from tests.support.files import save, write
from tests.support.profiles import MATMUL, SOFTMAX, profiled, timed

NET = profiled("net", [timed(MATMUL, 1200), timed(SOFTMAX, 300, 13, estimated=True)])
COMMAND = shlex.join(["iree-compile", "my kernels/a|`b`.mlir", *(f"--flag-{n}" for n in range(90))])


def rendered(*entries, arguments=(), **fields):
    path = save("profile.json", Report(compilation_statistics=entries, **fields))
    return cli("render", path, *arguments, env={"COLUMNS": "80"}).out


def rows(text, title):
    """The rows of the table with that title, as lists of cells."""
    lines = text.split(f"\n{title}\n")[1].split("\n\n")[0].splitlines()[2:]
    return [re.split(r"  +", line.strip()) for line in lines]


def test_table_opens_with_the_slowest_kernels():
    text = rendered(NET)
    assert text.startswith("net took 2.00 s to compile on one thread, 60.0% of it in the slowest")
    assert text.split("\n\n")[1].startswith("Slowest kernels\n")
    assert rows(text, "Slowest kernels") == [
        ["1.20 s", "2.0 KiB", "net.mlir:9", MATMUL],
        ["~0.30 s", "2.0 KiB", "net.mlir:13", SOFTMAX],
        ["~1.50 s", "all kernels"],
        ["~ marks an estimate."],
    ]
    assert rows(text, "Outside the kernels") == [["0.50 s", "25.0%", "the whole program"]]
    assert rows(text, "Phases")[-1] == ["2.00 s", "100.0%", "total"]


def test_long_names_keep_one_line_each_and_the_line_number():
    source = SourceLine("/models/a_very_long_name_of_a_model_file_v2.mlir", 12345, "linalg.generic")
    kernels = [
        timed(f"torch_jit$async_dispatch_{n}_conv_2d_nchw_fchw_1x256x14x14x256x3x3_f32", 100 + n)
        for n in range(14)
    ]
    kernels = [replace(each, source=source, bytes=123456) for each in kernels]
    text = rendered(profiled("net", kernels))
    assert max(map(len, text.splitlines())) <= 80
    listed = rows(text, "Slowest kernels")
    assert all(row[1] == "120.6 KiB" and row[2].endswith(":12345") for row in listed[:10])
    assert listed[10:12] == [["0.41 s", "[4 more]"], ["1.49 s", "all kernels"]]
    assert "more]" not in rendered(profiled("net", kernels), arguments=["--top", "0"])


def test_an_onnx_node_is_the_source():
    kernel = replace(timed(MATMUL, 10), source=SourceLine("net.onnx", None, "Gemm", "/fc1/Gemm"))
    assert "/fc1/Gemm" in rows(rendered(profiled("net", [kernel])), "Slowest kernels")[0]


def test_passes_add_up_with_the_rest():
    passes = tuple(Stretch(f"pass-{n}", 10 * n) for n in range(1, 13))
    listed = rows(rendered(profiled("net", [timed(MATMUL, 10)], passes=passes)), "Passes")
    assert listed[0] == ["0.12 s", "15.4%", "pass-12"]
    assert listed[10:12] == [["0.03 s", "3.8%", "[2 more]"], ["0.78 s", "100.0%", "total"]]


def test_a_missing_split_is_not_invented():
    note = "no time by kernel: the output was not understood"
    blind = profiled("blind", [], 700, kernels=None, phases=None, outside_kernels=(), notes=(note,))
    alone = rendered(blind)
    assert note in alone
    assert not re.search("Slowest|Outside|Phases", alone)
    together = rendered(NET, blind)
    assert f"blind: {note}" in together
    assert ["0.70 s", "25.9%", "[not split]"] in rows(together, "Phases")
    assert ["0.70 s", "25.9%", "[not split]"] in rows(together, "Outside the kernels")


def test_several_modules_share_one_ranking():
    listed = rows(rendered(NET, profiled("other", [timed(MATMUL, 700)])), "Slowest kernels")
    assert [(row[0], row[-2]) for row in listed[:3]] == [
        ("1.20 s", "net"),
        ("0.70 s", "other"),
        ("~0.30 s", "net"),
    ]


def test_a_reproducer_can_be_pasted():
    net = profiled("net", [timed(MATMUL, 1200, reproducer=COMMAND)])
    assert f"\n    {COMMAND}\n" in rendered(net)
    markdown = rendered(net, arguments=["--format", "markdown"])
    page = MarkdownIt().enable("table").render(markdown)
    assert f"<code>{COMMAND}</code>" in page


def test_a_failure_has_its_kernel_phase_time_and_memory():
    failed = Problem("a.mlir", "timed out", "a", None, None, MATMUL, "hal", 61_000, 3 << 30)
    text = rendered(problems=(failed, Problem("b.mlir", "no such file")))
    assert rows(text, "Problems") == [
        ["61.00 s", "3.0 GiB", "a"],
        [f"In kernel {MATMUL}, phase hal"],
        ["timed out"],
        ["-", "-", "b.mlir"],
        ["no such file"],
    ]


def test_a_failure_has_its_source_and_reproducer_and_repeats_nothing():
    message, source = "in phase hal, kernel k failed", SourceLine("a.mlir", 7, "linalg.pack")
    failed = Problem("a", message, kernel="k", phase="hal", source=source, reproducer=COMMAND)
    assert rows(rendered(problems=(failed,)), "Problems") == [
        ["a"],
        [message],
        ["The kernel comes from a.mlir:7 (linalg.pack)."],
        [COMMAND],
    ]


def test_finished_line():
    assert "2.00 s CPU  net" in FinishedLines(["net"]).line_for(
        "net", *report(NET).compilation_statistics
    )


def test_csv_has_a_row_for_each_module_or_with_top_for_each_part():
    [row] = csv.DictReader(io.StringIO(rendered(NET, arguments=["--format", "csv"])))
    assert (row["profile_cpu_ms"], row["cpu_ms"], row["slowest_kernel"]) == ("2000", "", MATMUL)
    for top in ("0", "1"):
        text = rendered(NET, arguments=["--format", "csv", "--top", top])
        parts = list(csv.DictReader(io.StringIO(text)))
        for kinds in ({"total"}, {"phase"}, {"kernel", "outside"}):
            assert sum(int(part["cpu_ms"]) for part in parts if part["kind"] in kinds) == 2000
        assert (parts[1]["name"], parts[1]["line"], parts[1]["bytes"]) == (MATMUL, "9", "2000")


def test_budgets_and_the_history_keep_a_profiles_time_apart():
    save("profile.json", report(NET))
    for metric, limit, code in (
        ("profile_cpu_ms", 3, 0),
        ("profile_cpu_ms", 1, 1),
        ("cpu_ms", 3, 1),
    ):
        budgets = write("budgets.toml", f"[[budget]]\n{metric} = '{limit} s'")
        cli("check", "profile.json", "--budgets", budgets, code=code)
    cli("history", "add", "profile.json", "--commit", "abc")
    shown = cli("history", "show", "--format", "csv").out
    assert "profile_cpu_ms" in shown
    assert not re.search(r"\bcpu_ms", shown)


def test_trace_of_a_real_profile_nests_also_from_a_saved_one():
    arguments = ["--target", "x86_64", "--format", "trace", "-o", "trace.json", "--no-cache"]
    cli("profile", SOURCES / "add.mlir", *arguments)
    saved = as_data("profile", SOURCES / "add.mlir", "--target", "x86_64", "--no-cache")
    [profile] = (each["profile"] for each in saved.entries.values())
    trace = cli("render", write("saved.json", saved.out), "--format", "trace").json
    slices = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert slices[0]["dur"] == 1000 * profile["cpu_ms"]
    assert profile["kernels"][0]["name"] in {event["name"] for event in slices}
    assert '"executable-targets"' in Path("trace.json").read_text()
    for first, second in itertools.combinations(slices, 2):
        end = first["ts"] + first["dur"]
        assert first["ts"] <= second["ts"]
        assert end <= second["ts"] or second["ts"] + second["dur"] <= end


def test_trace_of_a_plain_report_is_refused():
    result = cli("render", save("r.json", report(entry("a"))), "--format", "trace", code=2)
    assert "`profile`" in result.err


@pytest.mark.skipif(not browsers.CHROMIUM, reason="needs Chromium on PATH, or $CHROMIUM")
def test_pages_draw_the_times_and_keep_names_text():
    name = "</script><img src=x onerror=alert(1)>"
    save("base.json", report(profiled("net", [timed(MATMUL, 100), timed(name, 300)])))
    slower = [timed(MATMUL, 900, reproducer=COMMAND), timed(name, 310)]
    save("new.json", report(profiled("net", slower)))
    cli("render", "new.json", "-o", "profile.html")
    cli("diff", "base.json", "new.json", "-o", "diff.html")
    complaints = []
    with browsers.chromium() as browser:
        page = browser.new_context(offline=True).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        browsers.open_page(page, Path("profile.html"))
        assert page.locator("#slowest-kernels .name").all_inner_texts() == [MATMUL, name]
        assert page.locator("#phases .number").all_inner_texts() == ["1.21 s", "0.50 s"]
        assert page.locator("td code").inner_text() == COMMAND
        browsers.open_page(page, Path("diff.html"))
        assert page.locator("#time-kernels .number").all_inner_texts() == ["+0.80 s", "+0.01 s"]
    assert complaints == []
