"""Downloads MiniLM and compiles it, as the manual's worked example does."""

import os
import re
import shlex
from pathlib import Path

import pytest

from collect_stats.read.settings.suite import read_suite
from tests.support.commands import as_data, cli
from tests.support.data import ROOT
from tests.support.files import write
from tests.support.manual import blocks

PAGE = "weights.md"


def skip_without_hub(address):
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(address.repository, address.path, revision=address.revision)
    try:
        get_hf_file_metadata(url, timeout=30)
    except Exception as error:
        pytest.skip(f"{address} cannot be reached: {error}")


def without_what_varies(output):
    return re.sub(r"[\d.]+ s to compile|(?m:^Compiler .*)", "", output)


def test_minilm_is_named_and_its_growth_is_explained_as_the_manual_shows(monkeypatch):
    [suite] = blocks(PAGE, "toml")
    write(Path("minilm.toml"), suite)
    [module] = read_suite("minilm.toml")
    assert module.origin in {each.origin for each in read_suite("real")}
    skip_without_hub(module.origin.model.address)

    monkeypatch.setenv("COLUMNS", "80")
    [shown] = blocks(PAGE, "shell-session")
    lines = re.findall(r"(?m)^\$ collect-stats (.*)", shown)
    real = "".join(f"$ collect-stats {line}\n{cli(*shlex.split(line)).out}" for line in lines)

    [entry] = as_data("run", "minilm.toml", env={"HF_HUB_OFFLINE": "1"}).entries.values()
    assert entry["measurement"]["cached"]
    named = sum(each["bytes"] for each in entry["module"]["weights"] if each["part"] == "const")
    constants = entry["module_component_sizes"]["const_component_bytes"]
    assert constants > 20_000_000
    assert 0.99 * constants <= named <= constants

    if os.environ.get("UPDATE_GOLDEN"):
        page = ROOT / "docs" / PAGE
        page.write_text(page.read_text().replace(shown, real))
    elif "Compiler 3.14." in real:  # Another compiler may store the weights in another way.
        assert without_what_varies(shown) == without_what_varies(real), "see UPDATE_GOLDEN"
