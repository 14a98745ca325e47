"""Real builds, and what the tool makes of them."""

import time
from pathlib import Path

import pytest

from collect_stats.collect.build import Build
from collect_stats.diagnostics import Diagnostics

# Ninja's releases write their logs differently. `.ci/run` installs the older ones.
_OLDER = sorted(Path(__file__).parents[2].glob(".venv-ninja-*/bin/ninja"))
NINJAS = [
    pytest.param("ninja", id="newest"),
    *(pytest.param(str(p), id=p.parts[-3][12:]) for p in _OLDER),
]


def edit(path, old="", new=" "):
    time.sleep(0.02)  # Past the tick of the file system's clock.
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def outdated(cause):
    return f"is out of date: {cause}; build again"


class Seen:
    """The modules of a folder that count as current, and the problems and warnings."""

    def __init__(self, folder="build", **options):
        self.warnings = []
        diagnostics = Diagnostics(self.warnings.append)
        found = Build.open(folder, diagnostics, **options)
        self.inputs = {each.info.name: each for each in found.inputs}
        self.problems = {each.name: each.message for each in diagnostics.problems if each.name}

    def is_clean(self, names=("a.vmfb", "b.vmfb")):
        return (list(self.inputs), self.problems, self.warnings) == (list(names), {}, [])
