"""Times whole commands, start-up included."""

import os
import statistics
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from collect_stats.process.children import Command, run_in_turns

TOOL = str(Path(sys.executable).with_name("collect-stats"))


class Cost(NamedTuple):
    seconds: float
    mib: float

    def __str__(self):
        return f"{self.seconds:.3f} s, {self.mib:.0f} MiB"


def sample_of(argv):
    with tempfile.NamedTemporaryFile() as log:
        [finished] = run_in_turns([Command([*map(str, argv)], Path(log.name))], threading.Event())
    if finished.failure:
        raise SystemExit(f"{argv}: {finished.failure}")
    return finished.sample


def cost_of(*argv):
    sample = sample_of(argv)
    return Cost(sample.wall_ms / 1000, sample.peak_rss_bytes / 2**20)


def cpu_seconds_of(*argv):
    return sample_of(argv).cpu_ms / 1000


def print_against_other_checkout(*arguments, rounds):
    """Compares a command with that of the checkout which `$BENCH_AGAINST` names, if any."""
    if other := os.environ.get("BENCH_AGAINST"):
        ours, theirs = median_costs(
            *(
                [
                    "env",
                    f"PYTHONPATH={root}",
                    sys.executable,
                    "-P",
                    "-m",
                    "collect_stats",
                    *arguments,
                ]
                for root in (Path(__file__).parents[2], os.path.abspath(other))
            ),
            rounds=rounds,
        )
        print(f"  {ours.seconds / theirs.seconds:.2f} times the other checkout's {theirs}")


def median_costs(*commands, rounds=5):
    """Runs the commands in turn, after one round to warm up. A command may be a function."""
    runs = [[c() if callable(c) else cost_of(*c) for c in commands] for _ in range(rounds + 1)]
    return [
        Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*runs[1:], strict=True)
    ]
