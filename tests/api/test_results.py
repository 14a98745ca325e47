"""The functions of the Python API, and what their results can do."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pandas
import pytest

import collect_stats as cs
from collect_stats.model.metrics import METRICS
from collect_stats.model.report import Problem, Report
from tests.support.builders import entry, report
from tests.support.commands import cli
from tests.support.data import DATA, E2E, ROOT, X86
from tests.support.files import save, write

BASE, NEW = (DATA / "pairs" / "layers" / name for name in ("base.vmfb", "new.vmfb"))


def sized(size, name="net", **facts):
    return report(entry(name, [("main_dispatch_0", size)]), **facts)


def history():
    reports = [sized(100, commit="abc1"), sized(900, commit="abc2")]
    assert cs.add_to_history(reports, "h.db").added == 2
    return "h.db"


def budgets(limit):
    return write("b.toml", f"[[budget]]\nfile_bytes = {limit}")


CALLS = {
    f"module-sizes {X86} --by kernel": lambda: cs.size_modules(X86, by="kernel"),
    f"collect {E2E} --commit abc1": lambda: cs.collect_build(E2E, commit="abc1"),
    f"diff {BASE} {NEW} --top 1": lambda: cs.diff_reports(BASE, str(NEW), top=1),
    f"check {E2E} --budgets b.toml": lambda: cs.check_budgets(E2E, budgets(1 << 20)),
    f"ninja-log {E2E} --top 3": lambda: cs.read_ninja_log(E2E, top=3),
    "history show --db h.db": lambda: cs.history_trends(history()),
    "history changes --db h.db": lambda: cs.history_changes(history()),
    "history export abc2 --db h.db": lambda: cs.export_from_history("abc2", history()),
}


@pytest.mark.parametrize("command", CALLS, ids=lambda command: command.split(" /")[0])
def test_function_gives_what_its_command_prints(command):
    result = CALLS[command]()
    endings = ("txt", "json", "csv", "md", "html")
    cli(*command.split(), *(f"--output=cli.{ending}" for ending in endings))
    assert len(repr(result)) < 200
    assert str(result) == repr(result)
    for ending in endings:
        pickle.loads(pickle.dumps(result)).save(Path(f"python.{ending}"))
        assert Path(f"python.{ending}").read_text() == Path(f"cli.{ending}").read_text()
    assert "<table>" in result._repr_html_()
    frame = result.to_frame()
    assert len(frame) > 0
    assert frame["compilation_time_ms"].dtype == "Int64"
    assert "ninja-log" in command or METRICS.keys() <= {*frame}
    with pytest.raises(cs.CollectStatsError, match="choose from modules, ") as refusal:
        result.to_frame("nothing")
    for table in str(refusal.value).partition("choose from ")[2].split(", "):
        assert len(result.to_frame(table).columns) > 1


def test_report_is_still_a_record():
    result = cs.collect_build(E2E)
    result.save("r.json")
    assert result == cs.load_report("r.json") == pickle.loads(pickle.dumps(result))
    plain = msgspec.json.decode(msgspec.json.encode(result), type=Report)
    assert msgspec.structs.asdict(plain) == msgspec.structs.asdict(result)
    with pytest.raises(AttributeError):
        result.commit = "abc"


def test_frame_keeps_integers_whole_and_unknowns_unknown():
    huge = 2**60 + 1
    timed = msgspec.structs.replace(entry("a", [("k", 8)]), compilation_time_ms=huge)
    untimed = msgspec.structs.replace(entry("b", [("k", 9)]), compilation_time_ms=None)
    result = cs.load_report(save("r.json", report(timed, untimed)))
    assert result.to_frame()["compilation_time_ms"].tolist() == [huge, pandas.NA]
    kernels = result.to_frame("kernels")[["module", "name", "bytes"]]
    assert kernels.to_numpy().tolist() == [["a", "k", 8], ["b", "k", 9]]
    assert result.to_frame("weights").empty
    [row] = cs.diff_reports(BASE, NEW).to_frame().itertuples()
    assert (row.file_bytes_base, row.file_bytes) == (BASE.stat().st_size, NEW.stat().st_size)
    assert row.file_bytes_change == row.file_bytes - row.file_bytes_base
    assert row.cpu_ms is pandas.NA


@pytest.mark.filterwarnings("ignore::collect_stats.CollectStatsWarning")
@pytest.mark.parametrize(
    ("new", "code"),
    [
        (sized(100), 0),
        (sized(9000), 1),
        (report(), 1),
        (sized(100, problems=(Problem("other.vmfb", "is empty"),)), 3),
    ],
)
def test_passed_is_the_exit_code(new, code):
    base, limit = sized(100), sized(100).compilation_statistics[0].module_component_sizes.file_bytes
    files = save("base.json", base), save("new.json", new)
    cli("diff", *files, "--fail-on-regression", code=code)
    cli("check", "new.json", "--budgets", budgets(limit), code=code)
    for result in (
        cs.diff_reports(base, new),
        cs.diff_reports(*files),
        cs.check_budgets(new, "b.toml"),
    ):
        assert (result.passed, result.exit_code) == (code == 0, code)
        assert result.problems == new.problems


def test_thresholds_and_budgets_are_taken_as_people_write_them():
    limits = write("t.toml", "file_bytes = 'off'")
    for given in ("file_bytes=off", ["file_bytes=off"], {"file_bytes": "off"}, limits, "t.toml"):
        [module] = cs.diff_reports(sized(100), sized(9000), thresholds=given).modules
        assert module.metrics["file_bytes"].verdict != "regressed"
        assert module.metrics["total_dispatch_component_bytes"].verdict == "regressed"
    both = [sized(1000), sized(1000, "other")]
    assert cs.check_budgets(both, "new.toml", update=True, headroom="10%").passed
    assert cs.check_budgets([sized(1200), both[1]], "new.toml").passed
    assert not cs.check_budgets([sized(1201), both[1]], "new.toml").passed


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: cs.size_modules([]), "paths names no file"),
        (lambda: cs.size_modules(3), "paths must be a path, not 3"),
        (lambda: cs.size_modules(X86, by="kernels"), "by must be one of component,"),
        (lambda: cs.size_modules(X86, top=-1), "top must be a whole number"),
        (lambda: cs.diff_reports(X86, None), "new must be a path or a report"),
        (lambda: cs.check_budgets(cs.diff_reports(X86, X86), "b.toml"), "not <DiffResult"),
        (lambda: cs.check_budgets(X86, []), "budgets names no file"),
        (lambda: cs.check_budgets(X86, "b.toml", update=True, headroom=0.05), "such as '5%'"),
        (lambda: cs.history_trends("h.db", metric="cpu_ms"), "did you mean 'metrics'"),
        (lambda: cs.size_modules(X86).save("a.txt", format="markdwn"), "did you mean 'markdown'"),
        (lambda: cs.size_modules(X86).save("a.json", format="trace"), "a trace shows"),
    ],
)
def test_wrong_arguments_are_named(call, cause):
    with pytest.raises(cs.CollectStatsError, match=cause):
        call()
    assert os.listdir() == []


def test_save_spares_modules_histories_and_inputs():
    shutil.copy(X86, "net.vmfb")
    loaded = cs.load_report(save("r.json", sized(100)))
    checked = cs.check_budgets(loaded, budgets(1))
    for path in ("net.vmfb", history(), "r.json", "b.toml", write("net.mlir", "module {}")):
        before = Path(path).read_bytes()
        with pytest.raises(cs.CollectStatsError, match="is left as it is"):
            checked.save(path)
        assert Path(path).read_bytes() == before


def test_notebook_shows_names_as_text():
    shown = cs.load_report(save("r.json", sized(100, "<script>alert(1)</script>")))._repr_html_()
    assert "&lt;script&gt;" in shown
    assert "<script" not in shown


def test_warnings_point_at_the_caller_and_problems_are_on_the_result():
    with pytest.warns(cs.CollectStatsWarning, match="nothing was compared") as caught:
        cs.diff_reports(sized(1), report())
    assert {each.filename for each in caught} == {__file__}
    told = []
    cs.diff_reports(sized(1), report(), diagnostics=cs.Diagnostics(told.append))
    assert told == [str(each.message) for each in caught]
    result = cs.size_modules([X86, "absent.vmfb"])
    assert [problem.path for problem in result.problems] == ["absent.vmfb"]
    assert (len(result.compilation_statistics), result.passed) == (1, False)
    with pytest.warns(cs.CollectStatsWarning, match="<report 1>: names no commit"):
        assert not cs.add_to_history(sized(1), "h.db").passed


def test_history_knows_a_report_whether_from_memory_or_its_file():
    result = cs.collect_build(E2E, commit="abc1")
    result.save("r.json")
    update = cs.add_to_history([result, "r.json"], "h.db")
    assert (update.added, update.known) == (1, 1)


@pytest.mark.filterwarnings("ignore::collect_stats.CollectStatsWarning")
def test_read_module_ships_what_module_sizes_says():
    ships_more = 0
    for each in cs.size_modules(
        sorted(DATA.glob("**/*.vmfb")), detail=False
    ).compilation_statistics:
        module = cs.read_module(each.module.path)
        for key in ("shipped_bytes", "parameter_bytes", "library_bytes"):
            assert getattr(module, key) == getattr(each.module, key), each.name
        assert pickle.loads(pickle.dumps(module)) == module
        ships_more += module.shipped_bytes != module.sizes.file_bytes
    assert ships_more


def test_a_users_mypy_sees_the_types():
    lines = [f"reveal_type(cs.{name})" for name in cs.__all__]
    lines += [
        "cs.read_module('a').shipped_bytes + ''",
        "cs.diff_reports('a', 'b').pased",
        "cs.nothing",
    ]
    write("user.py", "\n".join(["import collect_stats as cs", *lines]))
    # On PYTHONPATH, as when installed, mypy reads a package only if it has py.typed.
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--strict",
            f"--cache-dir={ROOT / '.mypy_cache'}",
            "user.py",
        ],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    revealed = [line for line in done.stdout.splitlines() if "Revealed type" in line]
    assert len(revealed) == len(cs.__all__)
    assert not [line for line in revealed if line.endswith('"Any"')]
    wrong = {int(line.split(":")[1]) for line in done.stdout.splitlines() if ": error:" in line}
    assert wrong == {len(lines) - 1, len(lines), len(lines) + 1}, done.stdout
