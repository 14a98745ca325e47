import argparse
import tempfile
from pathlib import Path

from scripts.benchmarks import (
    collecting,
    compiling,
    device_ram,
    executing,
    pages,
    parameters,
    profile_noise,
    profiling,
    recording,
    reports,
    tuning,
    weights,
)

USUAL = {
    "collect": collecting.against_baseline,
    "ninja-log": collecting.every_command,
    "manifest": collecting.large_manifest,
    "critical-path": collecting.critical_path,
    "help": collecting.help_against_click,
    "huge": collecting.huge_module,
    "parameters": parameters.huge_files,
    "scaling": collecting.scaling,
    "diff": reports.large_diff,
    "budgets": reports.many_budgets,
    "weights": weights.minilm,
    "own-models": weights.own_models,
    "equal-elements": weights.equal_elements,
    "time-advice": weights.time_advice,
    "large-pool": weights.large_pool,
    "history": reports.long_history,
    "change-points": reports.change_points,
    "early-rises": reports.early_rises,
    "page": pages.opening,
    "page-filter": pages.first_keystroke,
    "record": recording.added_time,
    "run": compiling.against_ninja,
    "execute": executing.exactness,
    "profile": profiling.overhead,
    "profile-memory": profiling.own_memory,
    "ram": device_ram.against_the_process,
    "ram-cost": device_ram.added_time,
}
ALL = USUAL | {
    "power": compiling.power,
    "execute-power": executing.power,
    "execute-errors": executing.errors,
    "tune-real": tuning.real_suite,
    "tune-resnet18": tuning.resnet18,
    "tune-small": tuning.small_models,
    "tune-searches": tuning.searches,
    "profile-noise": profile_noise.findings,
    "profile-ranking": profiling.ranking,
}

parser = argparse.ArgumentParser(
    "scripts/bench",
    epilog=f"Slow ones run only when named: {', '.join(n for n in ALL if n not in USUAL)}.",
)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ALL))
names = parser.parse_args().names or list(USUAL)
if unknown := set(names) - set(ALL):
    parser.error(f"unknown: {', '.join(unknown)}")
for name in names:
    print(f"== {name}", flush=True)
    with tempfile.TemporaryDirectory(prefix="collect-stats-bench-") as folder:
        ALL[name](Path(folder))
