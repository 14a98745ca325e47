"""What ships, in diffs, budgets, the history and every format."""

import csv
import io
import json
import zlib
from pathlib import Path

import pytest
from msgspec.structs import replace

from collect_stats.model.quantities import parse_amount
from tests.support.builders import entry, report, shipping
from tests.support.commands import as_data, cli
from tests.support.data import DATA, E2E, X86
from tests.support.files import save, write

GATE = "--fail-on-regression"
KERNELS = [("main_dispatch_0_matmul_8x8x8_f32", 900), ("main_dispatch_1_add_8_f32", 100)]


def diff(base, new, *flags, **options):
    paths = save("base.json", report(base)), save("new.json", report(new))
    [module] = as_data("diff", *paths, *flags, **options).json["modules"]
    return module, " ".join(cli("diff", *paths).out.split())


def check(text, *entries, code=0):
    budgets = write("budgets.toml", f"[[budget]]\n{text}\n")
    return as_data("check", save("r.json", report(*entries)), "--budgets", budgets, code=code).json


def test_moving_weights_out_is_no_saving_and_moving_them_back_no_regression():
    inside = shipping(entry("m", const=90_000_000))
    outside = shipping(entry("m", const=13_000), keys={"w": 90_000_000})
    module, text = diff(inside, outside, GATE)
    assert module["metrics"]["shipped_bytes"]["change"] == 13_000
    assert not {"improved", "regressed"} & {each["verdict"] for each in module["metrics"].values()}
    assert text.startswith("m is 12.7 KiB larger (now 85.8 MiB) as shipped")
    diff(outside, inside, GATE)
    diff(outside, inside, GATE, "--threshold", "file_bytes=5%", code=1)


def test_grown_parameters_regress_and_are_explained_by_key():
    base = shipping(entry("m"), keys={"same": 2000, "grew": 20_000, "gone": 5})
    new = shipping(entry("m"), keys={"same": 2000, "grew": 21_000_000, "new": 7})
    module, text = diff(base, new, GATE, code=1)
    [parameters] = module["outside_explanation"]
    assert parameters["change_bytes"] == module["metrics"]["shipped_bytes"]["change"]
    assert [
        (row["name"], row["base_bytes"], row["new_bytes"]) for row in parameters["children"]
    ] == [
        ("grew", 20_000, 21_000_000),
        ("new", None, 7),
        ("gone", 5, None),
    ]
    assert "2 metrics regressed: shipped size, parameter size" in text
    assert "+20.0 MiB grew" in text


def test_threshold_on_dispatch_counts_the_library_and_its_kernels_explain_it():
    base = shipping(entry("m", executable=False), library=KERNELS)
    new = shipping(entry("m", executable=False), library=[(KERNELS[0][0], 950), KERNELS[1]])
    limit = ["--threshold", "total_dispatch_component_bytes=10B"]
    module, text = diff(base, new, GATE, *limit, code=1)
    assert module["metrics"]["total_dispatch_component_bytes"]["change"] == 50
    assert f"+50 B {KERNELS[0][0]}" in text
    lost = shipping(entry("m", executable=False), library="not found")
    assert "not counting all that ships" in diff(base, lost, GATE, *limit, code=1)[1]


def test_size_that_neither_side_knows_is_not_passed_in_silence():
    lost = shipping(entry("m", executable=False), library="not found")
    assert "shipped_bytes cannot be judged" in diff(lost, lost, GATE, "--strict", code=3)[1]


def test_budget_on_dispatch_counts_the_library_or_is_unknown():
    found = shipping(entry("m", executable=False), library=KERNELS)
    [result] = check("total_dispatch_component_bytes = 1", found, code=1)["results"]
    assert (result["used"], result["largest_parts"][0]["name"]) == (1000, KERNELS[0][0])
    for unknown in (
        shipping(entry("m", executable=False), library="not found"),
        entry("m", executable=False, dispatches=2),
    ):
        [result] = check("total_dispatch_component_bytes = 1", unknown, code=1)["results"]
        assert result["status"] == "unknown"


def test_report_from_before_these_metrics_is_not_compared_on_them():
    before, now = entry("m", const=90_000), shipping(entry("m"), keys={"w": 90_000})
    module, text = diff(before, now, GATE, "--strict")
    assert "shipped_bytes" not in module["metrics"]
    assert "improved" not in text
    diff(shipping(before), before, GATE, "--strict")
    cli("diff", DATA / "released" / "report-v1.json", DATA / "released" / "report-v1.json", GATE)


def test_loosened_threshold_on_the_file_holds_for_what_ships():
    base, new = (shipping(entry("m", KERNELS, const=size)) for size in (10_000, 12_000))
    loose = [f"--threshold={key}=50%" for key in ("file_bytes", "const_component_bytes")]
    assert "shipped" not in diff(base, new, GATE, *loose)[1]


def test_sum_counts_a_shared_parameter_once():
    a = shipping(entry("a"), keys={"shared": 10_000, "own": 500})
    b = shipping(entry("b"), keys={"shared": 10_000, "own": 700})
    limits = "sum = true\nparameter_bytes = 11200\nshipped_bytes = '30K'\nfile_bytes = 13000"
    result = check(limits, a, b, shipping(entry("c", const=1)), code=1)
    assert {each["metric"]: (each["used"], each["status"]) for each in result["results"]} == {
        "parameter_bytes": (11_200, "ok"),
        "shipped_bytes": (30_701, "ok"),
        "file_bytes": (19_501, "exceeded"),
    }
    assert (result["results"][0]["summed"], result["unbudgeted"]) == (["a", "b", "c"], [])
    assert "takes 9.8 KiB off" in cli("render", "r.json").out

    cli("check", "r.json", "--budgets", "budgets.toml", "--update")
    assert "file_bytes = 19501" in Path("budgets.toml").read_text()
    unknown = shipping(entry("d", executable=False), library="not found")
    [result] = check("sum = true\nshipped_bytes = '1M'", a, unknown, code=1)["results"]
    assert result["status"] == "unknown"


def test_same_key_in_different_files_is_not_shared():
    a, b = (shipping(entry(name), keys={"w": 1000}, file=f"{name}.irpa") for name in "ab")
    assert check("sum = true\nparameter_bytes = '1M'", a, b)["results"][0]["used"] == 2000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sum = 'yes'\nfile_bytes = 1", "true or false"),
        ("sum = true\npeak_rss_bytes = 1", "summed"),
    ],
)
def test_sum_that_makes_no_sense_is_refused(text, cause):
    assert (
        cause in cli("check", X86, "--budgets", write("b.toml", f"[[budget]]\n{text}"), code=3).err
    )


@pytest.mark.parametrize("status", ["missing", "too small"])
def test_parameter_that_cannot_be_loaded_fails_check(status):
    own = shipping(entry("m"), keys={"fc1.weight": 9})
    keys = tuple(replace(each, status=status) for each in own.module.parameters)
    own = replace(own, module=replace(own.module, parameters=keys))
    [failure] = check("file_bytes = '1M'", own, code=1)["failures"]
    assert failure.endswith(f"({status}): fc1.weight")


def test_check_takes_several_inputs_and_counts_each_module_once():
    for name in ("a/m.vmfb", "b/m.vmfb", "n.vmfb"):
        write(name, X86.read_bytes())
    budgets = write("b.toml", "[[budget]]\nsum = true\nfile_bytes = '1M'")
    [result] = as_data("check", "a", "b", "n.vmfb", "a/m.vmfb", "--budgets", budgets).json[
        "results"
    ]
    assert result["summed"] == ["a/m.vmfb", "b/m.vmfb", "n.vmfb"]
    assert result["used"] == 3 * X86.stat().st_size


def test_sizes_as_a_linker_script_writes_them():
    assert [parse_amount(text, "bytes") for text in ("30K", "2M", "1.5k")] == [30720, 2 << 20, 1536]


def test_compressed_size_is_that_of_deflate():
    [own] = as_data("module-sizes", X86, "--compressed").entries.values()
    assert own["module"]["compressed_bytes"] == len(zlib.compress(X86.read_bytes(), wbits=-15))
    assert as_data("module-sizes", X86).entries[str(X86)]["module"]["compressed_bytes"] is None
    budgets = ["--budgets", write("b.toml", "[[budget]]\ncompressed_bytes = '20K'")]
    cli("check", X86, *budgets, "--compressed")
    cli("check", X86, *budgets, code=1)
    assert "download" in cli("collect", E2E, "--compressed", "--format", "table").out


def test_every_format_leads_with_what_ships():
    own = shipping(entry("m", executable=False), keys={"fc.weight": 40_000}, library=KERNELS)
    path = save("r.json", report(own, shipping(entry("plain"))))
    [row, _] = csv.DictReader(io.StringIO(cli("render", path, "--format", "csv").out))
    sizes = [row[f"{name}_bytes"] for name in ("parameter", "library", "shipped")]
    assert sizes == ["40000", "1000", "46500"]
    for form in ("table", "markdown", "html"):
        out = cli("render", path, "--format", form).out
        assert "51.8 KiB as shipped (11.7 KiB in the file)" in out
        assert "45.4 KiB" in out
    for view in (["--tree"], ["--by", "component"], ["--by", "section"]):
        assert as_data("render", path, *view).json["breakdown"]["total_bytes"] == 53_000


def test_history_follows_what_ships_only_where_that_is_more_than_the_file():
    for commit, size in (("c1", 1000), ("c2", 9000)):
        modules = shipping(entry("m"), keys={"w": size}), shipping(entry("plain", const=size))
        cli("history", "add", save("r.json", report(*modules, commit=commit)))
    changes = json.loads(cli("history", "changes", "--format", "json").out)["changes"]
    assert {(each["name"], each["metric"]) for each in changes} == {
        ("m", "shipped_bytes"),
        ("m", "parameter_bytes"),
        ("plain", "file_bytes"),
        ("plain", "const_component_bytes"),
    }
    assert len(as_data("history", "show", "--metric", "shipped_bytes").json["series"]) == 2


def at(path, own):
    return replace(own, module=replace(own.module, path=path))


def test_reports_that_use_one_path_are_all_judged_and_share_no_file():
    sides = {
        name: at("build/m.vmfb", shipping(own, {"w": 1000}, "build/w.irpa", library=KERNELS))
        for name, ms in (("a.json", 100), ("b.json", 900))
        for own in [replace(entry("m", executable=False), compilation_time_ms=ms)]
    }
    paths = [save(name, report(own)) for name, own in sides.items()]
    text = "[[budget]]\nmatch = 'm'\ncompilation_time_ms = 500\n"
    text += "[[budget]]\nsum = true\nparameter_bytes = '1M'\nlibrary_bytes = '1M'"
    again = save("again.json", report(sides["a.json"]))
    result = as_data("check", *paths, again, "--budgets", write("b.toml", text), code=1).json
    assert [(each["name"], each["used"]) for each in result["results"]] == [
        ("b.json/m", 900),
        ("a.json/m", 100),
        ("[sum of 2 modules]", 2000),
        ("[sum of 2 modules]", 2000),
    ]


def test_constant_memory_stays_when_weights_move_to_parameters():
    inside = replace(shipping(entry("m", const=90_000)), stream_stats={"constant_size": 90_000})
    outside = replace(shipping(entry("m"), keys={"w": 90_000}), stream_stats={"constant_size": 0})
    change = diff(inside, outside, GATE)[0]["metrics"]["constant_size"]
    assert (change["base"], change["new"]) == (90_000, 90_000)
    uncounted = replace(entry("m"), stream_stats={"constant_size": 0})
    assert "constant_size" not in diff(uncounted, outside, GATE)[0]["metrics"]
