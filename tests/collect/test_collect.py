"""`collect`: joining the log, the config, the modules and the statistics."""

import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pandas
import pytest

import collect_stats
from tests.support.commands import as_data, cli
from tests.support.data import CONFIG, DATA, E2E, EXPECTED, ROOT, X86
from tests.support.files import log_of, write


def retired_part(result):
    return [
        {key: entry[key] for key in EXPECTED[0]} for entry in result.json["compilation_statistics"]
    ]


def times(result):
    return {name: entry["compilation_time_ms"] for name, entry in result.entries.items()}


@pytest.fixture
def build():
    return Path(shutil.copytree(E2E, "moved build"))


@pytest.mark.parametrize("separator", ["_", "-"])
def test_drop_in_for_the_retired_script(separator):
    paths = {
        "compilation_benchmark_config": CONFIG,
        "build_log": "ninja_log",
        "e2e_test_artifacts_dir": "e2e_test_artifacts",
    }
    flags = [f"--{name.replace('_', separator)}={E2E / path}" for name, path in paths.items()]
    assert cli("collect", *flags, "--output", "report.json").out == ""
    assert retired_part(cli("render", "report.json", "--format", "json")) == EXPECTED


def test_finds_everything_in_a_moved_folder_and_repeats_itself_exactly(build):
    log = (build / "ninja_log").rename(build / ".ninja_log").read_bytes()
    result = cli("collect", build)
    assert (retired_part(result), result.err) == (EXPECTED, "")
    assert cli("collect", build, env={"PYTHONHASHSEED": "7"}).out == result.out
    assert (build / ".ninja_log").read_bytes() == log
    entry = result.json["compilation_statistics"][0]
    assert (len(entry["stream_stats"]), len(entry["module"]["kernels"])) == (12, 2)
    lean = cli("collect", build, "--no-detail").json["compilation_statistics"][0]["module"]
    assert lean == entry["module"] | {"kernels": None, "tree": None}
    assert [
        e.compilation_time_ms for e in collect_stats.collect_build(build).compilation_statistics
    ] == list(times(result).values())


def test_artifacts_folder_may_have_another_name(build):
    (build / "e2e_test_artifacts").rename("downloaded")
    flags = ["--build_log", build / "ninja_log", "--compilation_benchmark_config", build / CONFIG]
    assert (
        retired_part(cli("collect", *flags, "--e2e_test_artifacts_dir", "downloaded")) == EXPECTED
    )


def test_one_fault_loses_nothing_else(build):
    first, second, third = sorted(build.glob("e2e_test_artifacts/iree_*"))[:3]
    (first / "module.vmfb").unlink()
    write(second / "scheduling_stats.json", "{")
    (third / "scheduling_stats.json").unlink()
    lines = (build / "ninja_log").read_text().splitlines(keepends=True)
    write(build / "ninja_log", "".join(line for line in lines if third.name not in line))
    result = cli("collect", build, code=3)
    assert [Path(problem["path"]).parent for problem in result.json["problems"]] == [second, first]
    entries = result.json["compilation_statistics"]
    assert len(entries) == 7
    assert sum(entry["ir_stats"] == {"stream_dispatch_count": None} for entry in entries) == 2
    assert list(times(result).values()).count(None) == 1
    assert "has no time in the ninja log" in result.err


def test_missing_log_still_gives_sizes(build):
    (build / "ninja_log").unlink()
    write(build / "build.ninja", "")
    result = cli("collect", build, code=3)
    assert list(times(result).values()) == [None] * 8
    assert "has no .ninja_log" in result.err


def test_execution_config_is_named_for_what_it_is(build):
    write(build / CONFIG, json.dumps({"pixel": {"host_environment": {}, "shards": []}}))
    result = cli("collect", build, code=3)
    assert "execution benchmark config" in result.err
    assert sorted(times(result).values()) == sorted(e["compilation_time_ms"] for e in EXPECTED)


@pytest.mark.parametrize(
    "spell",
    [
        "{}".format,
        "./{}".format,
        "/old/build/{}".format,
        lambda p: "C:\\my build\\" + p.replace("/", "\\"),
        os.path.abspath,
    ],
    ids=["relative", "dotted", "moved", "windows", "absolute"],
)
def test_same_file_name_in_different_folders(spell):
    expected = {"m.vmfb": 10, "a/m.vmfb": 20, "b/a/m.vmfb": 30, "c/m.vmfb": None}
    for name in expected:
        write(name, X86.read_bytes())
    log_of(*((0, ms, 0, spell(name), ms) for name, ms in expected.items() if ms))
    assert times(cli("collect")) == expected


def test_time_of_a_deleted_module_goes_to_no_other():
    write("m.vmfb", X86.read_bytes())
    log_of((0, 9, 0, "gone/m.vmfb", "a"), (0, 9, 0, "/old/gone/m.vmfb", "a"))
    result = cli("collect")
    assert times(result) == {"m.vmfb": None}
    assert "gone/m.vmfb: is in the ninja log, but no longer on disk" in result.err


def test_statistics_are_not_shared_between_neighbours():
    stats = next(E2E.rglob("scheduling_stats.json")).read_bytes()
    for name in ("one/a", "two/a", "two/b"):
        write(f"{name}.vmfb", X86.read_bytes())
    for name in ("one/", "two/", "two/b."):
        write(f"{name}scheduling_stats.json", stats)
    log_of()
    known = {
        name: entry["stream_stats"] is not None for name, entry in cli("collect").entries.items()
    }
    assert known == {"one/a.vmfb": True, "two/a.vmfb": False, "two/b.vmfb": True}


def test_commit_comes_from_the_flag_then_git_then_ci(build):
    def commit(*flags, **env):
        report = cli("collect", build, *flags, env=env).json
        return report["commit"], report["commit_time"]

    assert commit() == (None, None)
    assert commit(GITHUB_SHA="abc") == ("abc", None)
    gitlab = {"CI_COMMIT_SHA": "def", "CI_COMMIT_TIMESTAMP": "2026-03-01T12:00:00+02:00"}
    assert commit(**gitlab) == ("def", "2026-03-01T10:00:00Z")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    when = os.environ | {"GIT_COMMITTER_DATE": "2026-04-01T01:00:00+01:00"}
    for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "x"]):
        subprocess.run([*git, *words], check=True, env=when)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert commit(GITHUB_SHA="abc") == (head, "2026-04-01T00:00:00Z")
    assert commit("--commit", "chosen") == ("chosen", None)


def test_csv_loads_in_pandas_with_stable_columns_and_no_formulas():
    frame = pandas.read_csv(io.StringIO(cli("collect", E2E, "--format", "csv").out))
    assert list(frame["name"]) == [entry["compilation_info"]["name"] for entry in EXPECTED]
    assert list(frame["compilation_time_ms"]) == [
        entry["compilation_time_ms"] for entry in EXPECTED
    ]
    for start in "=+-@":
        write(f"in/{start}SUM(1).vmfb", X86.read_bytes())
    other = pandas.read_csv(io.StringIO(cli("module-sizes", "in", "--format", "csv").out))
    assert list(other.columns) == list(frame.columns)
    assert [name[0] for name in other["name"]] == ["'"] * 4
    assert other["compilation_time_ms"].isna().all()


SCHEMA = json.loads((ROOT / "collect_stats" / "report.schema.json").read_text())


def meaning(schema):
    """What a schema accepts, without its prose or the spellings that differ between msgspecs."""
    if not isinstance(schema, dict):
        return schema
    plain = {}
    for key, value in schema.items():
        if key in ("$defs", "properties"):
            plain[key] = {name: meaning(each) for name, each in value.items()}
        elif key in ("anyOf", "enum", "required"):
            plain[key] = sorted(json.dumps(meaning(each), sort_keys=True) for each in value)
        elif key == "prefixItems":
            plain[key] = [meaning(each) for each in value]
        elif key not in ("title", "description", "default"):
            plain[key] = meaning(value)
    if "enum" in plain:
        plain.pop("type", None)
    return {key: value for key, value in plain.items() if value != []}


def test_shipped_schema_is_current():
    assert meaning(SCHEMA) == meaning(cli("schema").json)


def test_shipped_schema_fits_real_output_and_refuses_wrong_values():
    write("budgets.toml", '[[budget]]\nfile_bytes = "1 KiB"\n')
    source = DATA / "modules/sources/add.mlir"
    measured = as_data("run", source, "missing.mlir", "--target", "vmvx", code=3).json
    advised = as_data("module-sizes", DATA / "modules", "--advice", "--by", "kernel").json
    tree = as_data("module-sizes", X86, "--tree").json
    checked = as_data("run", source, "--target", "vmvx", "--budgets", "budgets.toml", code=1).json
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for report in (cli("collect", E2E).json, measured, advised, tree, checked):
        validator.validate(report)
    for report, part, key in (
        (measured, measured["compilation_statistics"][0]["module_component_sizes"], "file_bytes"),
        (advised, advised["advice"][0], "saving_bytes"),
        (tree, tree["breakdown"]["rows"][0], "bytes"),
        (checked, checked["budgets"]["results"][0], "limit"),
    ):
        assert isinstance(part[key], int)
        part[key] = "many"
        assert not validator.is_valid(report)
    measured["compilation_statistics"][0]["module_component_sizes"]["file_bytes"] = -1
    assert not validator.is_valid(measured)
