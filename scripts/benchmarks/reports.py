"""Diffs, budgets and histories of many modules."""

import random
import statistics

import msgspec

from collect_stats.analyse.history.ends import usual_noise
from collect_stats.analyse.history.trends import noisy_steps
from collect_stats.history.database import transaction
from collect_stats.history.packing import pack
from collect_stats.history.store import HistoryStore
from collect_stats.model.history import SHORTEST_LEVEL
from collect_stats.render.formats.data import as_json
from scripts.benchmarks.timing import TOOL, cost_of, cpu_seconds_of, median_costs
from tests.support import builders


def kernels_of(module, shift=0, growth=0):
    return [
        (f"main_dispatch_{i + shift}_matmul_{i + 2}x{module + 2}x32_f32", 300 + 7 * i + growth)
        for i in range(100)
    ]


def write_report(path, count, shift=0, growth=0):
    entries = (
        builders.entry(f"net{i}", kernels_of(i, shift, growth), const=10**5, time=900 + i)
        for i in range(count)
    )
    path.write_bytes(as_json(builders.report(*entries)))
    return path


def large_diff(folder):
    base = write_report(folder / "base.json", 1500)
    new = write_report(folder / "new.json", 1500, shift=1, growth=40)
    for name in ("table", "json"):
        same, changed = median_costs(
            *([TOOL, "diff", base, other, "--format", name] for other in (base, new)), rounds=3
        )
        print(f"{name}: every kernel renamed and grown {changed} (goal: 5 s); no change {same}")


def many_budgets(folder):
    def costs(count):
        entries = (builders.entry(f"net{i} [x86_64]", dispatches=9) for i in range(count))
        (path := folder / f"{count}.json").write_bytes(as_json(builders.report(*entries)))
        check = [TOOL, "check", path, "--budgets", folder / f"{count}.toml", "--format", "json"]
        return median_costs([*check, "--update"], check, rounds=3)

    for title, small, large in zip(("--update", "check"), costs(450), costs(4500), strict=True):
        ratio = large.seconds / small.seconds
        print(f"{title}: 450 modules {small}; 4,500 {large}; x{ratio:.1f} (linear: at most 10)")


def long_history(folder):
    """Each commit changes the kernels of 2% of the modules. Every time is noisy."""
    chance, db, path = random.Random(1), folder / "history.db", folder / "report.json"
    times = [builders.noisy_series(chance, 2001, 1000 if i < 10 else None) for i in range(150)]
    entries = [builders.entry(f"net{i}", kernels_of(i), dispatches=100) for i in range(150)]

    def write(commit):
        for i in chance.sample(range(150), 3):
            entries[i] = builders.entry(f"net{i}", kernels_of(i, 0, commit), dispatches=100)
        timed = (
            msgspec.structs.replace(entry, compilation_time_ms=own[commit])
            for entry, own in zip(entries, times, strict=True)
        )
        path.write_bytes(msgspec.json.encode(builders.report(*timed, commit=f"{commit:040x}")))
        return path

    with transaction(db, write=True) as connection:
        store = HistoryStore(connection)
        for commit in range(2000):
            store.add(pack(write(commit), None), "main")
    stored, reports = db.stat().st_size / 2**20, 2000 * path.stat().st_size / 2**20
    print(f"2,000 commits: {stored:.0f} MiB for {reports:,.0f} MiB of reports")
    print(f"add: {cost_of(TOOL, 'history', 'add', write(2000), '--db', db)} (goal: 1 s)")
    for name in ("table", "markdown", "csv", "html", "json"):
        changes = [TOOL, "history", "changes", "--db", db, "--format", name]
        seconds = statistics.median(cpu_seconds_of(*changes) for _ in range(3))
        print(f"changes as {name}: {seconds:.2f} s of CPU time (goal: 3 s)")


def steps_of(history):
    noise = usual_noise(history)
    return [noisy_steps(values, noise) for values in history]


def change_points(folder):
    chance, histories, placed, alarms, unconfirmed = random.Random(2), 200, 0, [], 0
    for _ in range(histories):
        at = chance.randrange(20, 130)
        found = steps_of([builders.noisy_series(chance, 150, own) for own in [at, *[None] * 19]])
        hit = any(abs(step - at) <= 2 for step in found[0])
        is_new = [step > 150 - SHORTEST_LEVEL for steps in found for step in steps]
        placed += hit
        alarms.append(is_new.count(False) - hit)
        unconfirmed += is_new.count(True)
    print(f"of {histories} histories: step placed within two commits in {placed};")
    print(f"  {sum(alarms)} false alarms in all, more than one in {sum(a > 1 for a in alarms)};")
    print(f"  {unconfirmed} more that were not yet confirmed")


def early_rises(folder):
    """A rise of 40% in one module, or in all. The noise is normal, and has no spikes."""
    chance, histories = random.Random(3), 200

    def series(commits, noise, at=None):
        levels = (1.4 if at is not None and i >= at else 1 for i in range(commits))
        return [round(10_000 * level * chance.lognormvariate(0, noise)) for level in levels]

    for modules, risen in ((20, 1), (20, 20), (1, 1)):
        for commits, at in ((3, 2), (5, 2), (13, 12), (13, 11), (60, 59)):
            results = []
            for noise in (0.02, 0.05, 0.08):
                found = alarms = 0
                for _ in range(histories):
                    places = [at] * risen + [None] * (modules - risen)
                    found += at in steps_of([series(commits, noise, own) for own in places])[0]
                    if risen == 1:
                        quiet = steps_of([series(commits, noise) for _ in places])
                        alarms += sum(map(bool, quiet))
                told = f", {alarms / histories / modules:.2%} false" if risen == 1 else ""
                results.append(f"{noise:.0%} noise {found / histories:.0%} found{told}")
            print(f"{risen} of {modules}, at commit {at + 1} of {commits}: {'; '.join(results)}")
