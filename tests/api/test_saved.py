"""What a command saves as JSON, `render` shows as the command would have."""

import json
import os
import re
from pathlib import Path

import pytest

import collect_stats
from collect_stats.model.report import Problem
from tests.support.builders import entry, report
from tests.support.commands import cli
from tests.support.data import DATA
from tests.support.files import save, write

USUAL = ("table", "json", "csv", "markdown", "html")
# Each command, its exit code, and the formats in which its saved JSON shows all that it does.
COMMANDS = {
    "diff": ("diff 1.json 3.json", 3, USUAL),
    "check": ("check e2e --budgets budgets.toml", 1, USUAL),
    "log": ("ninja-log e2e", 0, USUAL[:-1]),
    "log-summary": ("ninja-log e2e --last-build --summary", 0, (*USUAL, "trace")),
    "history-show": ("history show", 0, USUAL),
    "history-changes": ("history changes", 0, USUAL),
}


@pytest.fixture(autouse=True)
def _inputs():
    os.symlink(DATA / "e2e", "e2e")
    write("budgets.toml", "[[budget]]\nmatch = 'Tiny*'\nfile_bytes = '22.8 KiB'")
    sizes = [{"a": 100, "b": 500}, {"a": 300, "b": 500}, {"a": 300}, {"a": 900, "b": 700}]
    for number, modules in enumerate(sizes, 1):
        entries = (entry(name, [("main_dispatch_0", size)]) for name, size in modules.items())
        problems = () if "b" in modules else (Problem("b.vmfb", "is empty", "b"),)
        save(f"{number}.json", report(*entries, commit=f"abc{number}", problems=problems))


def direct(command, code=0):
    """Runs a command once, for all the usual formats."""
    if command.startswith("history"):
        cli("history", "add", *(f"{number}.json" for number in range(1, 5)))
    cli(*command.split(), *outputs("direct"), code=code)


def outputs(stem):
    return [f"--output={stem}.{ending}" for ending in ("txt", "json", "csv", "md", "html")]


@pytest.mark.parametrize("name", COMMANDS)
def test_saved_json_renders_as_the_command_did(name):
    command, code, formats = COMMANDS[name]
    direct(command, code)
    cli("render", "direct.json", *outputs("later"))
    for ending in ("txt", "json", "csv", "md", "html")[: len(formats)]:
        assert Path(f"later.{ending}").read_text() == Path(f"direct.{ending}").read_text()
    if "trace" in formats:
        trace = ("--format", "trace")
        assert cli("render", "direct.json", *trace).out == cli(*command.split(), *trace).out
    assert collect_stats.load_result("direct.json").exit_code == code


@pytest.mark.parametrize("command", ["ninja-log e2e --all", "history changes", "history show"])
def test_json_cut_by_top_still_counts_everything(command):
    direct(f"{command} --top 1")
    assert cli("render", "direct.json", "--top", "1").out == Path("direct.txt").read_text()


def test_log_saved_without_its_summary_claims_no_timeline():
    direct("ninja-log e2e")
    title, *events = cli("render", "direct.json", "--format", "trace").json["traceEvents"]
    assert "saved without --summary" in title["args"]["name"]
    assert len(events) == 8
    page = cli("render", "direct.json", "--format", "html").out
    assert "saved without --summary" in re.sub("<.*?>", "", page)


@pytest.mark.parametrize("name", COMMANDS)
def test_json_of_the_last_release_renders(name):
    """tests/data/saved holds what that release wrote for these commands and inputs."""
    direct(*COMMANDS[name][:2])
    old = DATA / "saved" / f"{name}.json"
    cli("render", old, *outputs("later"))
    rows = Path("direct.csv").read_text().splitlines()
    # That release kept no failures in a history.
    assert Path("later.csv").read_text().splitlines() == [r for r in rows if ",failure," not in r]
    headline = Path("later.txt").read_text().splitlines()[0]
    assert headline in Path("direct.txt").read_text().splitlines()[0]
    assert json.loads(old.read_text()).keys() <= json.loads(Path("direct.json").read_text()).keys()


def test_other_results_are_not_taken_for_reports():
    cli("diff", "1.json", "2.json", "-o", "diff.json")
    for command in ("diff diff.json 1.json", "history add diff.json"):
        assert "diff.json: is a result of `diff`, not a report" in cli(*command.split(), code=3).err
    assert "are for reports" in cli("render", "diff.json", "--tree", code=2).err
    assert (
        "cannot be written as bencher" in cli("render", "diff.json", "--format=bencher", code=2).err
    )
    saved = json.loads(Path("diff.json").read_text())
    write("later.json", json.dumps(saved | {"schema_version": 2}))
    assert "upgrade collect-stats" in cli("render", "later.json", code=3).err
    saved["modules"][0]["kernels"] = []
    write("damaged.json", json.dumps(saved))
    assert (
        "damaged.json: is a result of `diff` that is damaged"
        in cli("render", "damaged.json", code=3).err
    )
