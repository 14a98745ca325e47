"""Follows the manual's walk-through from top to bottom, with the real MiniLM."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from collect_stats.read.settings.suite import read_suite
from tests.support.commands import COMPILER, as_data, cli
from tests.support.data import ROOT
from tests.support.manual import blocks

PAGE = ROOT / "docs" / "walk-through.md"
STEP = re.compile(r"(?ms)^```(toml|shell-session)\n(.*?)^```$")
CUT = "...\n"


def skip_without_hub():
    """The address is spelt out here, since a wrong one from the suite must fail and not skip."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    try:
        get_hf_file_metadata(url, timeout=30)
    except Exception as error:
        pytest.skip(f"{url} cannot be reached: {error}")


def add_to_file(block):
    """The block's first line is a comment that ends in the file's name."""
    with open(block.splitlines()[0].split()[-1], "a") as file:
        file.write(block)
    return block


def run_session(block):
    """The block with the real output, cut to the same length if it ends in `...`."""
    real = ""
    for line in re.findall(r"(?m)^\$ collect-stats (.*)", block):
        stated = re.search(r"# exits with (\d+)", line)
        result = cli(*shlex.split(line, comments=True), code=int(stated[1]) if stated else 0)
        assert "warning: " not in result.err
        real += f"$ collect-stats {line}\n{result.out}"
    if block.endswith(CUT):
        return "".join(real.splitlines(keepends=True)[: block.count("\n") - 1]) + CUT
    return real


def follow(step):
    language, block = step.groups()
    return f"```{language}\n{add_to_file(block) if language == 'toml' else run_session(block)}```"


def without_what_varies(page):
    return re.sub(r"[\d.]+ s to compile|(?<=ompiler 3\.14\.).*", "", page)


def test_each_step_gives_what_the_page_shows(monkeypatch):
    version = subprocess.check_output([COMPILER, "--version"], text=True)
    skip_without_hub()
    monkeypatch.setenv("COLUMNS", "80")
    real = STEP.sub(follow, PAGE.read_text())

    [module] = read_suite("minilm.toml")
    assert module.origin in {each.origin for each in read_suite("real")}
    [lean] = as_data("run", "minilm.toml", env={"HF_HUB_OFFLINE": "1"}).entries.values()
    assert lean["measurement"]["cached"]
    [first] = json.loads(Path("first.json").read_text())["compilation_statistics"]
    for entry in (first, lean):
        named = sum(each["bytes"] for each in entry["module"]["weights"] if each["part"] == "const")
        constants = entry["module_component_sizes"]["const_component_bytes"]
        assert 20_000_000 < 0.99 * constants <= named <= constants

    if os.environ.get("UPDATE_GOLDEN"):
        PAGE.write_text(real)
    if "version 3.14." not in version:
        pytest.skip("every step ran, but only IREE 3.14 gives the very output that the page shows")
    assert without_what_varies(PAGE.read_text()) == without_what_varies(real), "see UPDATE_GOLDEN"


def test_its_workflow_is_the_tested_one_with_the_files_that_the_steps_write():
    ours, tested = (yaml.safe_load(blocks(page, "yaml")[0]) for page in (PAGE.name, "ci.md"))
    files = {"suite": "minilm.toml", "budgets": "budgets.toml", "thresholds": "thresholds.toml"}
    tested["jobs"]["stats"]["steps"][-1]["with"] |= files
    assert ours == tested
    action = yaml.safe_load((ROOT / ".github/actions/compile-stats/action.yml").read_text())
    assert files.keys() <= action["inputs"].keys()
