"""Supervised children."""

import re
import sys
import threading
from pathlib import Path

import pytest

from collect_stats.process.children import Command, run_in_turns


@pytest.mark.quick
def test_peak_memory_is_not_that_of_the_caller():
    ballast = b"x" * (300 << 20)
    [finished] = run_in_turns([Command(["true"], Path("log"))], threading.Event())
    assert finished.sample.peak_rss_bytes < len(ballast) / 5


def test_commands_take_turns():
    script = "import sys, time; out = open('turns', 'ab', 0)\n"
    script += "while time.process_time() < 0.5: out.write(sys.argv[1].encode())"
    commands = [Command([sys.executable, "-c", script, name], Path(name)) for name in "ab"]
    assert [each.failure for each in run_in_turns(commands, threading.Event())] == [None] * 2
    turns = re.findall("a+|b+", Path("turns").read_text())
    assert len(turns) > 10
