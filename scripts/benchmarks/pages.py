"""How long a page takes to open and to filter. `$BENCH_AGAINST` names a checkout to compare."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from collect_stats.render.formats.data import as_json
from scripts.benchmarks.reports import kernels_of, write_report
from tests.support import builders
from tests.support.browser import chromium, open_page

ROUNDS = 9
# From the keystroke until the frame that shows its result is done.
KEYSTROKE = """async (key) => {
    const [filter, start] = [document.getElementById("filter"), performance.now()];
    filter.value = key;
    filter.dispatchEvent(new Event("input"));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - start) / 1000;
}"""


def commands(folder):
    many = write_report(folder / "many.json", 150)
    model = builders.with_layers(builders.entry("net", kernels_of(0)), 100)
    (weights := folder / "weights.json").write_bytes(as_json(builders.report(model)))
    return {
        "one module": ["render", write_report(folder / "one.json", 1)],
        "150 modules of 100 kernels": ["render", many],
        "1,000 weights": ["render", weights],
        "diff of 150 modules, every kernel grown": [
            *("diff", many, write_report(folder / "grown.json", 150, growth=40))
        ],
    }


def seconds_to_open(browser, path):
    page = browser.new_context(offline=True).new_page()
    start = time.perf_counter()
    open_page(page, path)
    seconds = time.perf_counter() - start
    page.context.close()
    return seconds


def opening(folder):
    checkouts = [Path(__file__).parents[2], *filter(None, [os.environ.get("BENCH_AGAINST")])]
    with chromium() as browser:
        for title, command in commands(folder).items():
            pages = [folder / f"{index}.html" for index in range(len(checkouts))]
            for checkout, page in zip(checkouts, pages, strict=True):
                tool = [sys.executable, "-m", "collect_stats"]
                subprocess.run([*tool, *command, "-o", page], cwd=checkout, check=True)
            rounds = [[seconds_to_open(browser, page) for page in pages] for _ in range(ROUNDS)]
            ours, *other = map(statistics.median, zip(*rounds, strict=True))
            against = f"; the other's {other[0]:.2f} s; x{ours / other[0]:.2f}" if other else ""
            print(f"{title}: {ours:.2f} s (goal: 3 s){against}", flush=True)


def first_keystroke(folder):
    """In a diff of 3,000 modules of 20 kernels, all of which grew."""
    sides = []
    for growth in (0, 40):
        entries = (builders.entry(f"net{i}", kernels_of(i, 0, growth)[:20]) for i in range(3000))
        sides.append(folder / f"{growth}.json")
        sides[-1].write_bytes(as_json(builders.report(*entries)))
    path = folder / "diff.html"
    subprocess.run([sys.executable, "-m", "collect_stats", "diff", *sides, "-o", path], check=True)

    def seconds_for(browser, key):
        page = browser.new_context(offline=True).new_page()
        open_page(page, path)
        seconds = page.evaluate(KEYSTROKE, key)
        page.context.close()
        return seconds

    with chromium() as browser:
        for key, found in (
            ("n", "every module"),
            ("7", "some"),
            ("u", "kernels"),
            ("q", "nothing"),
        ):
            seconds = statistics.median(seconds_for(browser, key) for _ in range(3))
            print(f"{key}, which finds {found}: {seconds:.2f} s (goal: 0.3 s)", flush=True)
