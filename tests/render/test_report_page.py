"""A report's page says all that the terminal says, and its controls do what they promise."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from collect_stats.api.results import GROUPINGS, broken_down
from collect_stats.model.report import Measurement, PassTime
from tests.support import browser as browsers
from tests.support.builders import entry, report, shipping, with_layers
from tests.support.commands import COMPILER, cli
from tests.support.compilers import model, script
from tests.support.data import DATA, E2E
from tests.support.files import save
from tests.support.pages import (
    KERNELS,
    LABELS,
    NAMES,
    column,
    many_modules,
    names_in,
    sort_by,
    suite,
    table,
    texts,
)
from tests.support.profiles import MATMUL, profiled, timed

pytestmark = pytest.mark.skipif(
    not browsers.CHROMIUM, reason="needs Chromium on PATH, or $CHROMIUM"
)

PARAMETERS = DATA / "parameters"
# The lines of each text that end inside a word or a number.
BROKEN_WORDS = """() => {
    const [broken, range] = [[], document.createRange()];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const node = walker.currentNode;
        if (!node.parentElement.checkVisibility()) continue;
        for (const word of node.data.matchAll(/[a-z0-9]+(-[a-z0-9]+)*/gi)) {
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            const tops = new Set([...range.getClientRects()].map((box) => Math.round(box.top)));
            if (tops.size > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""


def measured(name):
    measurement = Measurement(cpu_ms=(900, 1000, 1100), passes=(PassTime("Canonicalizer", 420),))
    plain = shipping(with_layers(entry(name, KERNELS, time=900), 2), {"w": 4096}, "w.irpa")
    return replace(plain, measurement=measurement)


def with_profile(name):
    """It has weights too, so that it can be broken down in every way."""
    profile = profiled(name, [timed(kernel, size) for kernel, size in KERNELS]).profile
    return replace(measured(name), profile=profile)


def names_of(rows):
    """The names of the rows, with those behind `[22 more]` in place of that."""
    every = (each for row in rows for each in row.folded or [row])
    return {row.name for row in every if not re.fullmatch(r"\[\d+ more.*\]", row.name)}


@pytest.mark.parametrize(
    "options", [{}, {"tree": True}, {"top": 1}, *({"by": by} for by in GROUPINGS)], ids=str
)
@pytest.mark.parametrize("names", ["a", "ab"])
@pytest.mark.parametrize("build", [measured, with_profile])
def test_the_page_has_all_that_the_terminal_has(build, names, options):
    view = broken_down(report(*map(build, names)), **options)._view
    terminal, page = view.document(False), view.page().document
    assert terminal.filled_tables
    assert page.headline == terminal.headline
    assert {*terminal.notes} <= {*page.notes}
    for own in terminal.filled_tables:
        shown = next(each for each in page.tables if each.title == own.title)
        assert names_of(own.rows) <= names_of(shown.rows), own.title
        assert own.footnote == shown.footnote


def test_passes_are_shown_or_said_to_be_missing(show):
    page = show("render", save("r.json", report(measured("a"))))
    assert names_in(page, "slowest-passes-of-a") == ["Canonicalizer"]
    page = show("render", save("p.json", report(profiled("a", [timed(MATMUL, 900)]))))
    assert "no times of passes" in page.inner_text("header")


def test_the_page_says_why_passes_that_were_asked_for_are_missing():
    refusing = script(
        "iree-compile", f'case "$*" in *mlir-timing*) exit 1;; esac\nexec {COMPILER} "$@"'
    )
    result = cli(
        "run",
        model(),
        "--target",
        "vmvx",
        "--compiler",
        refusing.resolve(),
        "--passes",
        "-o",
        "r.html",
    )
    assert result.err.count("no pass times") == 1
    assert "no pass times: with --mlir-timing" in Path("r.html").read_text()


def test_a_module_that_cannot_load_its_parameters_comes_first(show):
    files = [PARAMETERS / "x86_64.vmfb", "--parameters", PARAMETERS / "incomplete.safetensors"]
    page = show("module-sizes", *files)
    assert re.match(
        r"\S*x86_64.vmfb cannot load 1 parameter \(missing\)", page.inner_text("h1.bad")
    )
    assert texts(page, "h2")[0] == "Parameters"


def test_targets_come_from_a_library_or_else_from_the_name(show):
    static = shipping(entry("static", executable=False), library=KERNELS[:2])
    static = replace(static, module=replace(static.module, dispatch_bytes_by_target={}))
    retired = replace(entry(NAMES[0]), module=None)
    page = show("render", save("r.json", report(static, retired)))
    assert column(page, "modules", "targets") == ["arm32", "cuda"]
    assert sorted(texts(page, "#targets .name")) == ["arm32", "cuda"]


def test_a_sort_by_size_outlives_hiding_the_constants(show):
    entries = (entry(f"m{i}", KERNELS[:i], const=100 * i) for i in (2, 1, 3))
    page = show("render", save("r.json", report(*entries)))
    sort_by(page, "modules", "file")
    page.check("#hide-constants")
    assert names_in(page, "modules") == ["m3", "m2", "m1"]
    sort_by(page, "modules", "without constants")
    page.uncheck("#hide-constants")
    assert names_in(page, "modules") == ["m1", "m2", "m3"]
    assert texts(page, "th[aria-sort='ascending']") == ["file"]


def test_the_filter_finds_metrics_and_components(show):
    page = show("render", suite())
    for words, title in (
        ("file size", "file"),
        ("file_bytes", "file"),
        ("dispatch size", "dispatch"),
        ("compilation_time_ms", "time"),
        ("vm", "vm"),
    ):
        page.fill("#filter", words)
        assert names_in(page, "modules") == LABELS
        assert texts(page, f"{table('modules')} th.found") == [title]
    assert texts(page, ".sizes .name") == ["vm"] * 4
    page.check("#exact")
    assert texts(page, "#targets .number") == ["20,000 B"]
    page.fill("#filter", "dispatch_31_ mlp")
    assert texts(page, "#targets .number") == [f"{2 * KERNELS[31][1]} B"]
    page.fill("#filter", "llvm_cpu")
    assert names_in(page, "modules") == LABELS[1::2]


def test_a_filter_reaches_closed_tables_and_folds_its_many_matches(show):
    def saved(name, growth):
        kernels = [(kernel, size + growth) for kernel, size in KERNELS[:12]]
        entries = (entry(f"m{i}", [*kernels, (f"only_{i}_", 50 + growth)]) for i in range(120))
        return save(name, report(*entries))

    page = show("diff", saved("base.json", 0), saved("new.json", 900))
    page.fill("#filter", "only_119_")
    assert names_in(page, "size-change-of-m119")[-1] == "only_119_"
    assert texts(page, "h2") == ["Size change by kernel", "Size change of m119"]
    page.fill("#filter", "file_bytes")
    assert names_in(page, "regressed")[100:] == ["[20 more]"]
    page.click(f"{table('regressed')} .more")
    assert len(names_in(page, "regressed")) == 121
    page.fill("#filter", "dispatch_3_")
    page.click(f"{table('size-change-of-m50')} summary")
    assert names_in(page, "size-change-of-m50")[-1] == KERNELS[3][0]


def test_cards_after_the_first_200_wait_for_a_button_or_the_filter(show):
    base, new = (
        save(f"{size}.json", report(*(entry(f"m{i}", [("a<b&c", size)]) for i in range(210))))
        for size in (50, 60)
    )
    page = show("diff", base, new)
    assert len(texts(page, "h2")) == 200
    page.fill("#filter", "m209 a<b&c")
    assert names_in(page, "size-change-of-m209")[-1] == "a<b&c"
    assert not page.is_visible("#all-tables")
    page.fill("#filter", "")
    page.click("#all-tables")
    assert sum(title.startswith("Size change of") for title in texts(page, "h2")) == 210


def test_many_modules_are_drawn_by_model_with_labels_and_colours(show):
    page = show("render", save("r.json", report(*many_modules())))
    closed = page.locator(".box:not(.open)").evaluate_all(
        "all => all.map((e) => [e.innerText, e.style.background, e.offsetWidth])"
    )
    of_modules = [text for text, bands, width in closed if "gradient" in bands and width > 25]
    assert len(of_modules) > 40
    assert all(of_modules)
    assert page.locator(".box.plain:not(.open)").count() == 0
    page.click(".box[title^='Net5_fp32'] > span >> nth=0")
    page.reload()
    assert texts(page, ".crumbs button")[-1].startswith("Net5_fp32 · ")
    assert "cuda, mmt4d" in texts(page, ".boxes > .box > span > span")
    page.click(".sizes .name:has-text('Net5_fp32 [cuda, mmt4d]')")
    assert page.url.endswith("#treemap.at=Net5_fp32+%5Bcuda%2C+mmt4d%5D")


@pytest.mark.parametrize("width", [400, 800])
def test_names_wrap_between_words(show, width):
    kernel = "main$async_dispatch_12_batch_matmul_transpose_b_1x96x512x128x4096_f16xf16xf32"
    long = profiled(NAMES[1], [timed(kernel, 900), timed(MATMUL, 500)])
    for command in (["collect", E2E], ["render", save("r.json", report(long)), "--tree"]):
        assert show(*command, width=width).evaluate(BROKEN_WORDS) == []
