"""The HTML page, in headless Chromium with the network off."""

from pathlib import Path

import pytest

from tests.support import browser as browsers
from tests.support.builders import entry, report
from tests.support.commands import cli
from tests.support.data import DATA, E2E, MODULES
from tests.support.files import save, write
from tests.support.hostile import HOSTILE, hostile_commands, hostile_report

pytestmark = pytest.mark.skipif(
    not browsers.CHROMIUM, reason="needs Chromium on PATH, or $CHROMIUM"
)


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as running:
        yield running


@pytest.fixture
def show(browser):
    """Opens a command's page. Any console message, error, dialog or request fails the test."""
    context, complaints = browser.new_context(offline=True, color_scheme="light"), []

    def open_page(*command):
        cli(*command, "-o", "page.html")
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or complaints.append(r))
        browsers.open_page(page, Path("page.html"))
        return page

    yield open_page
    context.close()
    assert complaints == []


def column(page, index):
    return page.locator(f"tbody tr:visible td:nth-child({index})").all_inner_texts()


def test_click_zooms_from_module_to_kernel_and_back(show):
    page = show("module-sizes", MODULES / "20230524")
    page.click("#treemap .box[title^='vulkan_cuda.vmfb'] > span")
    page.click("#treemap .box[title^='dispatch'] .box[title^='cuda']")
    assert [text.split(" · ")[0] for text in page.locator(".crumbs button").all_inner_texts()] == [
        "6 modules",
        "vulkan_cuda.vmfb",
        "dispatch",
        "cuda",
    ]
    assert page.locator("#treemap .box[title^='kernels']").count() == 2
    page.click("#treemap .box[title^='kernels'] >> nth=0")
    assert "main_dispatch_" in page.inner_text("#treemap .boxes")
    page.click(".crumbs button >> nth=0")
    assert page.locator("#treemap .boxes > .box").count() == 6


def test_areas_are_in_proportion_and_constants_can_be_hidden(show):
    page = show("render", save("r.json", report(entry("m", const=6500))))
    whole, const = (
        page.locator(each).bounding_box() for each in (".boxes", ".box[title^='const']")
    )
    assert const["width"] * const["height"] / (whole["width"] * whole["height"]) == pytest.approx(
        0.5, abs=0.01
    )
    page.check("#hide-constants")
    assert page.locator("[title^='const']").count() == 0


def test_table_sorts_and_the_filter_filters_charts_too(show):
    page = show("collect", E2E)
    page.click("th:text-is('overhead')")
    assert column(page, 7) == [f"{size} B" for size in (865, 849, 714, 648, 459, 457, 453, 451)]
    page.click("th:text-is('overhead')")
    assert column(page, 7)[0] == "451 B"
    page.fill("#filter", "RISCV")
    assert column(page, 2) == ["riscv64"] * 2
    assert (
        page.locator("#times .name").count(),
        page.locator("#targets .name").all_inner_texts(),
    ) == (2, ["riscv64"])
    page.fill("#filter", "nothing is called this")
    assert column(page, 1) == []


def test_light_and_dark(show):
    page = show("collect", E2E)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("#theme")
    assert (light, page.evaluate(background)) == ("rgb(244, 245, 247)", "rgb(20, 23, 28)")


def test_diff_shows_what_grew_and_shrank(show):
    page = show("diff", *(DATA / "pairs" / "layers" / f"{side}.vmfb" for side in ("base", "new")))
    assert page.inner_text("#modules .number") == "+3.6 KiB"
    assert "main_dispatch_0_matmul_8x64x80_f32" in page.locator("#kernels .name").all_inner_texts()


def test_history_marks_change_points(show):
    reports = (report(entry("m", const=900 * (i > 3), time=70), commit=f"c{i}") for i in range(8))
    cli("history", "add", *(save(f"{i}.json", each) for i, each in enumerate(reports)))
    page = show("history", "show")
    assert page.locator("h2").all_inner_texts() == [
        "file_bytes",
        "total_dispatch_component_bytes",
        "compilation_time_ms",
    ]
    assert page.locator(".change title").all_text_contents() == ["m\nc4: 6.3 KiB to 7.2 KiB"]
    page.hover("#history-file_bytes svg")
    assert page.inner_text("#history-file_bytes p").endswith(" KiB, m")


def test_timeline_is_drawn_only_where_it_is_sound(show):
    assert show("ninja-log", E2E).locator(".slice").count() == 10
    page = show("ninja-log", DATA / "ninja" / "recompact-v6.log")
    assert (page.locator(".slice").count(), page.locator("#timeline .name").count()) == (0, 6)
    assert "unknown" in page.inner_text("header")


def test_names_stay_text_everywhere(show):
    cli("history", "add", save("h.json", hostile_report()))
    log = write("log", f"# ninja log v7\n0\t5\t0\t{HOSTILE[0]}\ta\n")
    commands = [command for command, code in hostile_commands() if not code]
    for command in [*commands, ["history", "show"], ["ninja-log", log]]:
        page = show(*command)
        assert (page.locator("img, a").count(), page.locator("script").count()) == (0, 2)
        assert HOSTILE[0] in page.text_content("#charts")
