"""The HTML pages, in headless Chromium with the network off."""

import re
from urllib.parse import urlencode

import pytest

from tests.support import browser as browsers
from tests.support import parameter_files
from tests.support.builders import entry, numbered_kernels, report, with_layers
from tests.support.commands import cli
from tests.support.data import DATA, E2E, MODULES
from tests.support.files import save, write
from tests.support.hostile import HOSTILE, hostile_commands, hostile_report
from tests.support.pages import (
    KERNELS,
    LABELS,
    column,
    every_page,
    history,
    names_in,
    sort_by,
    suite,
    table,
    texts,
)

pytestmark = pytest.mark.skipif(
    not browsers.CHROMIUM, reason="needs Chromium on PATH, or $CHROMIUM"
)


def crumbs(page):
    return [text.split(" · ")[0] for text in texts(page, ".crumbs button")]


def focused(page):
    return page.evaluate("document.activeElement.dataset.key ?? document.activeElement.tagName")


def test_click_zooms_from_module_to_kernel_and_back(show):
    page = show("module-sizes", MODULES / "20230524")
    page.click("#treemap .box[title^='vulkan_cuda.vmfb'] > span")
    page.click("#treemap .box[title^='dispatch'] .box[title^='cuda'] > span")
    assert crumbs(page) == ["6 modules", "vulkan_cuda.vmfb", "dispatch", "cuda"]
    assert "main_dispatch_" in page.inner_text("#treemap .boxes")
    page.click(".crumbs button >> nth=0")
    assert page.locator("#treemap .boxes > .box").count() == 6


def test_areas_are_in_proportion_and_kernels_are_seen_without_a_click(show):
    page = show("render", save("r.json", report(entry("m", [("big", 6000)], const=12_500))))
    whole, const = (
        page.locator(each).bounding_box() for each in (".boxes", ".box[title^='const']")
    )
    assert const["width"] * const["height"] / (whole["width"] * whole["height"]) == pytest.approx(
        0.5, abs=0.01
    )
    assert page.is_visible(".box[title^='dispatch'] .box[title^='big']")
    assert texts(page, "#largest-kernels .name") == ["big"]


@pytest.mark.parametrize("breakdown", [["--tree"], ["--by", "component"]])
def test_hiding_constants_changes_the_tables_too(show, breakdown):
    page = show("render", save("r.json", report(entry("m", const=6500))), *breakdown)
    assert len(re.findall(r"\bconst\b", page.inner_text("main"))) > 3
    page.check("#hide-constants")
    page.check("#exact")
    assert not re.findall(r"\bconst\b|13,000", page.inner_text("main"))
    assert column(page, "modules", "without constants") == ["6,500 B"]
    assert "6,500 B" in column(page, f"bytes-by-{breakdown[-1]}".replace("--tree", "part"), "size")


def test_the_list_has_exact_bytes_opens_its_rest_and_copies(show):
    view = {"treemap.at": ["mlp [cuda]", "dispatch", "kernels"]}
    page = show("render", suite(), view=view)
    assert crumbs(page) == ["4 modules", "mlp [cuda]", "dispatch", "kernels"]
    rest = sum(size for _, size in KERNELS[:12])
    assert texts(page, ".sizes li")[-1].split("\n") == ["[12 more]", f"{rest} B"]
    page.click(".sizes .more")
    assert texts(page, ".sizes .name") == [name for name, _ in reversed(KERNELS)]
    page.dblclick(".boxes > .box > span > span >> nth=0", position={"x": 30, "y": 5})
    assert "dispatch_31" in page.evaluate("String(getSelection())")
    page.click(".sizes .copy >> nth=1")
    page.press("#filter", "ControlOrMeta+v")
    assert page.input_value("#filter") == KERNELS[30][0]


def test_the_box_for_what_is_too_small_opens_the_list(show):
    kernels = [("huge", 10**6), *((name, size * 2) for name, size in numbered_kernels(40))]
    page = show("render", save("r.json", report(entry("m", kernels))))
    page.click(".box[title^='[40 more]']")
    assert (crumbs(page)[-1], len(texts(page, ".sizes .name"))) == ("kernels", 41)


def test_tables_open_their_rest(show):
    page = show("diff", suite("base.json"), suite("new.json", shrink=9))
    name = "size-change-of-attention-cuda"
    assert sum("matmul" in row for row in names_in(page, name)) == 10
    page.click(f"{table(name)} .more:text-is('[22 more]')")
    page.reload()
    assert {row for row in names_in(page, name) if "matmul" in row} == {k for k, _ in KERNELS}
    page = show("render", "base.json", "--by", "kernel", "--top", 2)
    page.click(f"{table('bytes-by-kernel')} .more")
    assert sum("matmul" in row for row in names_in(page, "bytes-by-kernel")) == 4 * 32


def test_sorting_is_by_exact_values_and_leaves_the_total_last(show):
    extras = [5, 11, 0, 7, 2, 9, 4, 1, 10, 3, 8, 6]
    entries = (entry(f"m{extra}", const=(3 << 29) + extra) for extra in extras)
    page = show("render", save("r.json", report(*entries)), "--by", "component")
    assert set(column(page, "modules", "const")) == {"1.5 GiB"}
    for expected in (sorted(extras, reverse=True), sorted(extras), extras):
        sort_by(page, "modules", "const")
        assert names_in(page, "modules") == [f"m{extra}" for extra in expected]
    assert page.get_attribute("td[data-column='const']", "title") == "1,610,612,741 B"
    page.check("#exact")
    assert column(page, "modules", "const")[0] == "1,610,612,741 B"
    sort_by(page, "bytes-by-component", "size")
    assert names_in(page, "bytes-by-component") == ["const", "vm", "dispatch", "overhead", "total"]


def test_the_address_holds_the_view_and_back_undoes_a_step(show):
    page = show("render", suite())

    def view():
        controls = page.input_value("#filter"), page.is_checked("#hide-constants")
        return *controls, crumbs(page), names_in(page, "modules"), texts(page, ".sizes .name")

    views = [view()]
    for step in (
        lambda: page.click(".sizes button:text-is('mlp [cuda]')"),
        lambda: page.locator("#filter").press_sequentially("mlp cuda"),
        lambda: page.check("#hide-constants"),
        lambda: page.fill("#filter", "mlp"),
        lambda: sort_by(page, "modules", "module") or sort_by(page, "modules", "module"),
    ):
        step()
        views.append(view())
    assert views[-1][:4] == ("mlp", True, ["4 modules", "mlp [cuda]"], LABELS[:1:-1])
    assert "const" not in views[-1][4]

    page.reload()
    assert view() == views[-1]
    page.goto("about:blank")
    page.go_back()
    assert view() == views[-1]
    page.go_back()
    for earlier in reversed(views[:-1]):
        page.go_back()
        assert view() == earlier


def test_the_filter_matches_what_is_on_the_screen_word_by_word(show):
    page = show("render", suite())
    for words in ("attention [cuda]", "CUDA  attention", "sm_80 att"):
        page.fill("#filter", words)
        assert names_in(page, "modules") == texts(page, "#times .name") == LABELS[:1]
    page.fill("#filter", "dispatch_31_ mlp")
    assert texts(page, ".sizes .name") == [KERNELS[31][0]] * 2
    assert sorted(texts(page, "#largest-kernels small")) == LABELS[2:]
    page.fill("#filter", "overhead")
    assert names_in(page, "modules") == LABELS

    page.click(".sizes .name >> nth=0")
    page.fill("#filter", "")
    page.click(".sizes button:text-is('mlp [cuda]')")
    page.fill("#filter", "attention")
    assert crumbs(page) == ["4 modules", "mlp [cuda]"]
    page.click("text=Show the matches elsewhere")
    assert sorted(texts(page, ".sizes .name")) == LABELS[:2]

    page = show("collect", E2E, view={"filter": "RISCV"})
    assert column(page, "modules", "targets") == ["riscv64"] * 2
    assert texts(page, "#targets .name") == ["riscv64"]


def test_layers_are_seen_without_a_click_and_weights_are_found(show):
    page = show("render", save("r.json", report(with_layers(entry("m"), 6))))
    assert page.locator(".box.open[title^='model.layers.']").count() >= 6
    assert texts(page, "#largest-weights .name")[0] == "model.layers.5.mlp.w9"
    page.fill("#filter", "layers.2. attention w3")
    assert texts(page, ".sizes .name") == ["model.layers.2.attention.w3"]
    assert texts(page, ".crumbs span") == ["of which 16.3 KiB match the filter"]


def test_every_page_says_when_nothing_matches_and_fits_400_px(show):
    overflowing = """[...document.querySelectorAll("main :is(td, .name, .number, .boxes)")]
        .filter((each) => each.getBoundingClientRect().right > 400
            || each.scrollWidth > each.clientWidth + 1)
        .map((each) => each.textContent)"""
    for command, code in every_page():
        page = show(*command, code=code, width=400)
        assert page.evaluate(overflowing) == [], command
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        rounded = page.locator(
            "td.number:not([data-value]):not([data-column='limit'])",
            has_text=re.compile(r"\d (s|.iB)"),
        )
        assert rounded.count() == 0
        page.fill("#filter", "no such thing")
        assert page.inner_text("#status") == "Nothing matches “no such thing”."
        assert page.inner_text("main").strip() == ""


def test_cut_labels_keep_what_tells_them_apart(show):
    names = [f"out/release/models/bert_large_{kind}_x86_64/module.vmfb" for kind in ("f16", "i8")]
    page = show("render", save("r.json", report(*map(entry, names))), width=400)
    assert [text.split("_")[0] for text in texts(page, ".boxes > .box > span > span")] == [
        "…f16",
        "…i8",
    ]
    page = show("ninja-log", E2E, width=400)
    in_sight = "all => all.map((each) => each.textContent.slice(0, each.clientWidth / 7))"
    cuda, cpu = page.locator(".slice[title*='[']:has(span)").evaluate_all(in_sight)
    assert re.fullmatch(r"Tiny.*…cuda\]?", cuda)
    assert re.fullmatch(r"Tiny.*…x86_64\]?", cpu)


def test_everything_works_by_keyboard_and_keeps_the_focus(show):
    page = show("render", suite())
    page.focus(".crumbs button")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
        return focused(page)

    assert press("Tab", "ArrowRight") == "box:mlp [cuda]"
    assert page.inner_text("#treemap .readout") == "mlp [cuda] · 20,044 B"
    assert press("Enter") == "box:mlp [cuda]/const"
    assert press("ArrowRight", "ArrowRight", "ArrowDown") == "box:mlp [cuda]/dispatch/kernels"
    assert press("Enter").startswith("box:mlp [cuda]/dispatch/kernels/main_dispatch_31")
    assert press("Escape") == "box:mlp [cuda]/dispatch/kernels"
    assert press("Tab", "Enter").startswith("row:mlp [cuda]/dispatch/kernels/")
    page.focus(".sizes .more")
    assert press("Enter") == "more:20"
    assert press("Tab").endswith(KERNELS[11][0])
    page.focus(f"{table('modules')} th button:text-is('const')")
    assert (press("Space"), names_in(page, "modules")) == ("BUTTON", LABELS[::-1])

    page = show("ninja-log", E2E)
    page.focus("#timeline input")
    assert press("ArrowRight", "ArrowRight") == "zoom:"
    assert page.url.endswith("#timeline.zoom=1")
    press("Tab", "End")
    assert page.inner_text("#timeline .readout").startswith("TinyMLP_fp32 [")


def test_light_and_dark(show):
    page = show("collect", E2E)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("#theme")
    page.reload()
    assert (light, page.evaluate(background)) == ("rgb(244, 245, 247)", "rgb(20, 23, 28)")


def test_diff_shows_what_grew_and_shrank(show):
    page = show("diff", *(DATA / "pairs" / "layers" / f"{side}.vmfb" for side in ("base", "new")))
    assert "dispatch" in texts(page, "#parts .name")
    assert "main_dispatch_0_matmul_8x64x80_f32" in texts(page, "#kernels .name")


def test_diff_leads_with_what_regressed_and_names_each_kernels_module(show):
    page = show("diff", suite("base.json"), suite("new.json", shrink=9, slow=2))
    assert texts(page, "h2")[:2] == ["Regressed", "Metrics that regressed or improved"]
    first = texts(page, "#verdicts .bar")[0]
    assert first.split("\n") == ["compile time", "mlp [cuda]", "+350.0% (+7.00 s)"]
    page.fill("#filter", "dispatch_31_")
    assert sorted(texts(page, "#kernels small")) == LABELS
    assert names_in(page, "size-change-of-mlp-cuda")[-1] == KERNELS[31][0]
    page.fill("#filter", "compilation_time_ms")
    assert names_in(page, "regressed") == texts(page, "#verdicts small") == ["mlp [cuda]"]


def test_check_ranks_modules_by_the_share_of_their_limit(show):
    budgets = write("b.toml", "[[budget]]\nfile_bytes = 20500")
    page = show("check", suite(), "--budgets", budgets, code=1)
    assert texts(page, "h2")[0] == "Over budget"
    assert texts(page, "#budgets .name") == LABELS[::-1]
    assert texts(page, "#budgets .number")[0] == "20.6 KiB of 20.0 KiB (102.7%)"


def test_history_leads_with_its_changes_and_reads_out_the_truth(show):
    history()
    page = show("history", "show")
    assert texts(page, "h2")[:4] == [
        "Changes",
        "dispatch size",
        "file size",
        "compile time: no change",
    ]
    assert not page.is_visible("#history-compilation_time_ms svg")
    chart = page.locator("#history-file_bytes")
    readout = chart.locator(".readout")
    chart.locator(".change").hover(position={"x": 8, "y": 3}, force=True)
    assert readout.inner_text() == "near at c4: 6.3 KiB to 7.2 KiB (+834 B)"
    for keys, expected in (
        (["ArrowRight"], "near at c5: 7.2 KiB"),
        (["ArrowRight"], "near at c6: not measured"),
        (["ArrowDown"], "flat at c6: 7.2 KiB"),
        (["Home", "Enter"], "near at c4: 6.3 KiB to 7.2 KiB (+834 B)"),
    ):
        for key in keys:
            chart.locator("svg").press(key)
        assert readout.inner_text() == expected

    page.fill("#filter", "c4 file size")
    assert column(page, "changes", "metric") == ["file size"]
    assert texts(page, ".legend span") == ["near"]
    page.fill("#filter", "c6 near file_bytes")
    assert readout.inner_text() == "near at c6: not measured"
    page.fill("#filter", "dispatch_1_")
    assert KERNELS[1][0] in page.inner_text(table("changes"))


@pytest.mark.parametrize("command", ["show", "changes"])
def test_top_0_shows_every_change_of_a_history(show, command):
    for i in range(2):
        entries = (entry(f"m{n}", const=i * n) for n in range(1, 511))
        cli("history", "add", save(f"{i}.json", report(*entries, commit=f"c{i}")))
    arguments = ("history", command, "--metric", "file_bytes")
    page = show(*arguments)
    assert "10 smaller ones are not shown; --top 0 shows all." in page.inner_text(table("changes"))
    page = show(*arguments, "--top", 0)
    assert len(names_in(page, "changes")) == 510
    assert "not shown" not in page.inner_text("main")
    assert names_in(show(*arguments, "--top", 1), "changes") == ["m510"]


def test_timeline_is_drawn_only_where_it_is_sound(show):
    assert show("ninja-log", E2E).locator(".slice").count() == 10
    page = show("ninja-log", DATA / "ninja" / "recompact-v6.log")
    assert (page.locator(".slice").count(), page.locator("#timeline .name").count()) == (0, 6)
    assert "unknown" in page.inner_text("header")


def test_a_logs_page_ranks_by_time_and_says_what_it_leaves_out(show):
    """`slow` runs beside the objects, so `alone` has more weighted time."""
    spans = [*((0, 3000, f"{i}.o") for i in range(1010)), (0, 3001, "slow.vmfb")]
    lines = (
        f"{a}\t{b}\t0\t{name}\t{name}\n" for a, b, name in [*spans, (3001, 5000, "alone.vmfb")]
    )
    log = write("log", "# ninja log v7\n" + "".join(lines))
    page = show("ninja-log", log, "--top", 1, "--summary")
    assert names_in(page, "slowest-modules") == ["slow.vmfb"]
    assert names_in(page, "costliest-commands-by-weighted-time") == ["alone.vmfb"]
    assert "the first 1,000 of 1,010; --top 0" in show("ninja-log", log).inner_text("main")
    page = show("ninja-log", log, "--top", 0)
    assert page.locator(f"{table('slowest-other-commands')} tbody tr").count() == 1010


def test_names_stay_text_everywhere(show):
    cli("history", "add", save("h.json", hostile_report()))
    log = write("log", f"# ninja log v7\n0\t5\t0\t{HOSTILE[0]}\ta\n")
    commands = [command for command, code in hostile_commands() if not code]
    folded = ["render", "new.json", "--by", "kernel", "--top", 1]
    for command in [*commands, folded, ["history", "show"], ["ninja-log", log]]:
        page = show(*command, view={"filter": HOSTILE[0], "treemap.at": HOSTILE[0]})
        assert (page.locator("img, a").count(), page.locator("script").count()) == (0, 2)
        assert HOSTILE[0] in page.inner_text("#charts")


def test_a_folded_name_cannot_end_its_comment(show):
    names = ["--><img src=x>", "--!><img src=x>", "--"]
    kernels = [("first", 900), *((name, 100) for name in names)]
    page = show("render", save("r.json", report(entry("m", kernels))), "--by", "kernel", "--top", 1)
    page.click(f"{table('bytes-by-kernel-of-x86_64')} .more")
    assert names_in(page, "bytes-by-kernel-of-x86_64")[2:5] == names
    page.fill("#filter", "!><img")
    assert names_in(page, "bytes-by-kernel-of-x86_64") == [names[1]]


def test_an_address_that_makes_no_sense_is_only_text(show):
    keys = ("treemap.at", "treemap.more", "table-modules.sort", "theme", "__proto__")
    page = show("render", suite(), view=dict.fromkeys(keys, HOSTILE[0]))
    assert (crumbs(page), names_in(page, "modules")) == (["4 modules"], LABELS)
    page.goto(f"{page.url}&{urlencode({'filter': HOSTILE[0]})}&%zz")
    assert HOSTILE[0] in page.inner_text("#status")
    assert page.locator("img").count() == 0


def test_shared_parameter_file_is_drawn_once_with_what_is_unused(show):
    for name in ("a.vmfb", "b.vmfb"):
        write(name, (DATA / "parameters" / "x86_64.vmfb").read_bytes())
    parameter_files.irpa(
        "w.irpa", {"fc0.weight": 2560, "fc1.weight": 5120, "fc2.weight": 1280, "x": 8 << 20}
    )
    text = show("module-sizes", ".").inner_text("body")
    assert "2 modules · 8.0 MiB" in text
    assert "unused parameters" in text
