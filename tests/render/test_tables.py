"""What holds for every table: a row is one line that fits, and names stay distinct."""

import json
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from wcwidth import wcswidth

from benchmark_defs import get_module_dir_path
from benchmark_defs.suite import PRESETS, Suite, SuiteTarget, plan
from collect_stats.model.metrics import METRICS
from collect_stats.model.report import Measurement
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.formats import Style
from collect_stats.render.formats.shortening import shortened
from collect_stats.render.formats.terminal import as_text
from collect_stats.render.labels import short_labels
from tests.support import builders
from tests.support.commands import as_data, cli
from tests.support.data import E2E, X86
from tests.support.files import save, write

NARROW = {"COLUMNS": "80"}


def suite_labels(*targets):
    """The labels of a model's modules, from their names and from their paths."""
    configs = [each.config for each in plan(Suite(("my_net.mlir",), targets), Path())[0]]
    folders = (get_module_dir_path(each, Path("e2e_test_artifacts")) for each in configs)
    by_name = list(short_labels(each.name for each in configs).values())
    assert by_name == list(short_labels(f"{folder}/module.vmfb" for folder in folders).values())
    return by_name


def test_every_preset_labels_its_modules():
    assert suite_labels(*PRESETS) == [f"my_net [{preset}]" for preset in PRESETS]


def test_label_says_no_more_than_tells_modules_apart():
    assert suite_labels("x86_64", SuiteTarget("zen", "x86_64"), "cuda") == [
        "my_net [x86_64]",
        "my_net [x86_64, zen]",
        "my_net [cuda]",
    ]
    twins = ["m(linalg) [cuda-sm_70-x][a]", "m(linalg) [cuda-sm_80-x][a]", "m(onnx) [vmvx][a]"]
    assert [*short_labels([*twins, "m [vmvx]"]).values()] == [
        "m [cuda, sm_70]",
        "m [cuda, sm_80]",
        twins[2],
        "m [vmvx]",
    ]


def test_names_are_cut_between_words_and_keep_what_differs():
    names = [f"build/models/encoder/layer_{n}/attention/output/module.vmfb" for n in (7, 11)]
    assert list(shortened(dict.fromkeys(names, 30)).values()) == [
        "build…_7…/output/module.vmfb",
        "build…_11…/output/module.vmfb",
    ]


words = st.sampled_from(["a", "conv", "1", "12", "n" * 40, "模型模型", "_", "/", " ", "*", "…"])
names = st.lists(words, min_size=1, max_size=30).map(lambda own: f"<{''.join(own)}>")


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(names, min_size=1, max_size=12, unique=True), st.integers(80, 120))
def test_any_names_give_one_fitting_and_distinct_line_each(some, width):
    columns = [Column("size")] * 5
    table = Table("", "name", columns, [TableRow(name, ["100.0 KiB"] * 5) for name in some])
    lines = as_text(Document("", [], [table]), Style(width)).splitlines()
    rows = [line for line in lines if line.startswith("100.0 KiB")]
    assert len(set(rows)) == len(rows) == len(some)
    assert max(map(wcswidth, lines)) <= width


@pytest.mark.parametrize("view", [[], ["--by", "kernel"], ["--advice"], [X86]], ids=str)
def test_long_name_and_many_kernels_fit_unless_full_names_are_asked_for(view):
    name = "n" * 175 + ".vmfb"
    builders.write_flat_module(name, builders.embedded_elf(builders.numbered_kernels(3000)))
    lines = cli("module-sizes", name, *view, env=NARROW).out.splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) < 70
    if view in ([], [X86]):
        assert name in cli("module-sizes", name, *view, "--full-names", env=NARROW).out


def test_full_names_stand_in_json_and_csv_and_on_request_in_a_table():
    full = list(cli("collect", E2E).entries)
    assert len(full) == 8
    for flags in (["csv"], ["table", "--full-names"], ["markdown", "--full-names"]):
        out = cli("collect", E2E, "--format", *flags).out
        assert all(name in out for name in full)


@pytest.mark.parametrize("columns", ["40", "80"])
def test_flags_are_never_wrapped(columns):
    builders.write_flat_module("m.vmfb", 50 << 20)
    [advice] = as_data("module-sizes", "m.vmfb", "--advice").json["advice"]
    lines = cli("module-sizes", "m.vmfb", "--advice", env={"COLUMNS": columns}).out.splitlines()
    assert shlex.quote(advice["flag"]) in map(str.strip, lines)

    for side, flags in (("a.json", ()), ("b.json", ("--short", advice["flag"]))):
        own = replace(builders.entry("m"), measurement=Measurement(flags=flags))
        save(side, builders.report(own))
    out = cli("diff", "a.json", "b.json", env={"COLUMNS": columns}).out
    assert shlex.quote(advice["flag"]) in out


def test_lines_break_at_spaces_and_nowhere_else():
    flags = [
        f"--iree-library-{n}=/opt/models/encoder/layer.{n}/a-b,c:d?e/spec.mlir" for n in range(9)
    ]
    text = as_text(Document("Flags: " + " ".join(flags), [], []), Style(80))
    assert text.split()[1:] == flags


def test_render_keeps_and_shows_saved_advice_and_breakdown():
    cli("module-sizes", X86, "--advice", "--by", "section", "-o", "r.json", "-o", "r.txt")
    assert as_data("render", "r.json").json == json.loads(Path("r.json").read_text())
    assert cli("render", "r.json").out == Path("r.txt").read_text()
    assert cli("render", "r.json", "--format", "csv").out.startswith("name,model_name,")
    assert not {"advice", "breakdown", "budgets"} & as_data("module-sizes", X86).json.keys()


def test_retired_report_has_no_overhead_but_a_bound_on_it():
    retired = E2E / "expected_report.json"
    rows = as_data("render", retired, "--by", "component").json["breakdown"]["rows"]
    assert [(row["name"], row["bytes"]) for row in rows if not row["exact"]] == [("overhead", 4896)]
    budgets = write("b.toml", "[[budget]]\noverhead_bytes = '1 MiB'")
    results = as_data("check", retired, "--budgets", budgets, code=1).json["results"]
    assert {result["status"] for result in results} == {"unknown"}


def test_released_csv_columns_keep_their_places():
    released = (
        "name,model_name,model_tags,model_source,target_arch,compile_tags,gen_config_id,commit,"
        "commit_time,file_bytes,vm_component_bytes,const_component_bytes,"
        "total_dispatch_component_bytes,overhead_bytes,compilation_time_ms,stream_dispatch_count,"
        "cpu_ms,wall_ms,peak_rss_bytes,constant_size,variable_size,transient_memory_size,"
        "constant_count,variable_count,await_count,submission_count,fill_count,copy_count,"
        "call_count,executable_count,dispatch_bytes_x86_64,dispatch_bytes_riscv64,"
        "dispatch_bytes_riscv32,dispatch_bytes_aarch64,dispatch_bytes_arm32,dispatch_bytes_wasm32,"
        "dispatch_bytes_vulkan,dispatch_bytes_cuda,dispatch_bytes_rocm,dispatch_bytes_metal,"
        "dispatch_bytes_vmvx,dispatch_bytes_webgpu,dispatch_bytes_other,kernel_count,container,"
        "path,cached,compiler_version,host"
    )
    header = cli("module-sizes", X86, "--format", "csv").out.splitlines()[0]
    assert header.startswith(released)
    assert METRICS.keys() <= set(header.split(","))


def test_comparison_of_many_modules_always_shows_cpu_times():
    for side, cpu in (("a.json", 1000), ("b.json", 1001)):
        save(side, builders.report(*(builders.entry(name, cpu=[cpu]) for name in "mn")))
    assert len(re.findall(r"1\.00 s .* CPU time +[mn]\n", cli("diff", "a.json", "b.json").out)) == 2
