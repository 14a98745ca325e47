"""The page of `compare` and `tune`: the scatter plot, a point's panel, and a sweep's charts."""

import shlex
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

import collect_stats as cs
from collect_stats.model.trials import Cause
from tests.support import browser as browsers
from tests.support import trials
from tests.support.files import write
from tests.support.trials import CODE, KERNEL, PIPELINE, RAM, SIZE, TILING

pytestmark = pytest.mark.skipif(
    not browsers.CHROMIUM, reason="needs Chromium on PATH, or $CHROMIUM"
)


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as own:
        yield own


@pytest.fixture
def show(browser):
    """Opens a result's page. Any console message, error or dialog fails the test."""
    complaints, pages = [], []

    def open_page(result, view="", width=1280, **options):
        write("result.json", msgspec.json.encode(result))
        cs.load_result("result.json").save("page.html")
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.goto(Path("page.html").resolve().as_uri() + view)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert complaints == []


def middle_of(page, name):
    box = page.locator(f".scatter [data-name='{name}']").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def heading(page):
    return page.inner_text(".variant h3").split("\n")[0]


def axes(page):
    return [each.input_value() for each in page.locator("#variants select").all()]


def test_each_kind_of_trial_has_its_own_shape_and_its_place(show):
    page = show(trials.tuned())
    points = page.locator(".scatter .point").all()
    assert {each.get_attribute("data-name"): each.get_attribute("class") for each in points} == {
        "default": "point is-first",
        "try 1": "point is-best",
        "try 2": "point is-front hollow",
        "try 3": "point is-over hollow",
        "try 4": "point is-other hollow",
    }
    assert len({each.get_attribute("d").partition("m")[2] for each in points}) == 5
    (x0, y0), (x1, y1), (x4, y4) = (middle_of(page, n) for n in ("default", "try 1", "try 4"))
    assert (x1 - x0) / (x4 - x0) == pytest.approx(9 / 12, abs=0.02)
    assert (y4 - y0) / (y1 - y0) == pytest.approx(150 / 570, abs=0.02)
    assert y1 > y0
    assert "Not drawn: 1 that failed" in page.inner_text("#variants")


def test_a_click_pins_a_point_with_its_diff_and_the_link_keeps_it(show):
    page = show(trials.tuned())
    assert heading(page) == "best (try 1)"
    page.mouse.click(*middle_of(page, "try 3"))
    page.mouse.move(*middle_of(page, "try 4"))
    assert heading(page) == "try 3"
    page.reload()
    panel = " ".join(page.inner_text(".variant").split())
    assert "Over budget: RAM is 1.1 MiB, over 1.0 MiB." in panel
    assert f"shipped size 97.7 KiB 103.5 KiB +6% +5.9 KiB {KERNEL}" in panel
    assert "latency 850 µs 400 µs -53%" in panel
    page.click("text=Unpin")
    assert heading(page) == "best (try 1)"


def test_flags_are_copied_as_one_line_for_a_shell(show):
    page = show(trials.tuned())
    page.click(".variant .copy")
    page.focus("#filter")
    page.keyboard.press("ControlOrMeta+V")
    assert page.input_value("#filter") == shlex.join([TILING, PIPELINE])


def test_the_keys_reach_points_that_lie_on_each_other(show):
    result = trials.compared()
    twin = replace(result.trials[4], name="try 6", flags=("--same",), same_as="try 4")
    page = show(replace(result, trials=(*result.trials, twin)))
    page.focus(".scatter")
    seen = []
    for key in ("Home", *["ArrowRight"] * 5):
        page.keyboard.press(key)
        seen.append(heading(page))
    assert seen == ["try 2", "default", "try 3", "try 1", "try 4", "try 6"]
    page.keyboard.press("Space")
    assert page.url.endswith("#variants.point=try+6")
    page.keyboard.press("Escape")
    assert page.url.endswith("#")
    page.mouse.click(*middle_of(page, "try 4"))
    page.click(".alike button")
    assert heading(page) == "try 6"


def test_without_latency_the_axes_are_size_and_ram_and_can_be_swapped(show):
    page = show(trials.compared(timed=False), "#variants.x=latency_us&variants.point=gone")
    assert axes(page) == [SIZE, RAM]
    assert "latency" not in page.inner_text("#variants")
    page.locator("#variants select").first.select_option(RAM)
    page.reload()
    assert axes(page) == [RAM, SIZE]
    assert middle_of(page, "try 3")[1] < middle_of(page, "try 4")[1]


def test_the_filter_finds_points_by_their_flags(show):
    page = show(trials.tuned(), "#filter=channels-last")
    names = [each.get_attribute("data-name") for each in page.locator(".scatter .point").all()]
    assert sorted(names) == ["default", "try 1", "try 3"]


def test_a_sweep_has_a_chart_for_each_metric_with_its_steps_and_gaps(show):
    page = show(trials.swept())
    titles = page.locator("#charts h2").all_inner_texts()
    assert titles[:3] == ["The lines", "dispatch size", "shipped size: no step"]
    assert page.locator(".gap-note").all_inner_texts() == [
        "\N{MULTIPLICATION SIGN} 3.10.0 does not compile: error: failed to legalize operation",
        f"\N{MULTIPLICATION SIGN} 3.5.0 to 3.6.0 does not compile: there is no {TILING}",
    ]
    chart = page.locator(f"#sweep-{CODE}")
    assert [chart.locator(kind).count() for kind in (".change", ".failed")] == [2, 3]
    step = " ".join(chart.locator(".steps > li").first.inner_text().split())
    assert step == f"3.8.0 +74.0% 9.8 KiB to 17.0 KiB default +6.8 KiB {KERNEL}"
    for key in ("Enter", "ArrowRight", "ArrowRight", "Space"):
        chart.locator("svg").press(key)
    page.reload()
    assert "default at 3.10.0: does not compile: error" in chart.locator(".readout").inner_text()


def test_a_sweep_in_which_a_line_never_works_says_why(show):
    result = trials.swept()
    lacking = [
        replace(trials.failed(t.name, t.flags, "it crashed"), compiler=t.compiler) if t.flags else t
        for t in result.trials
    ]
    page = show(replace(result, trials=tuple(lacking), steps=result.steps[:1]))
    assert "3.5.0 to 3.14.0 does not compile: it crashed" in page.inner_text("#sweep")
    assert page.locator(f"#sweep-{CODE} .change").count() == 1


@pytest.mark.parametrize("result", [trials.tuned(300), trials.swept()], ids=["tune", "sweep"])
def test_a_narrow_window_does_not_scroll_sideways(show, result):
    page = show(result, width=360)
    assert page.locator("#charts svg[role]").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_names_stay_text(show):
    name = "</script><img src=x onerror=alert(1)>"
    first, other, *_ = trials.variants()
    other = replace(other, name=name, flags=(name,), causes=(Cause(SIZE, name, 1),))
    later = replace(other, name="later", compiler=name, status="wrong", reason=name)
    page = show(replace(trials.compared(), trials=(first, other, later)))
    page.locator(".scatter").press("End")
    assert page.inner_text(".variant").count(name) == 3
    assert page.inner_text("#sweep").count(name) == 3
    assert page.locator("img").count() == 0


def test_without_scripts_the_tables_have_every_point(show):
    page = show(trials.tuned(), java_script_enabled=False)
    every = page.locator("[data-id='table-every-variant']")
    rows = every.locator("tbody tr").all_text_contents()
    assert len(rows) == 6
    assert all(each in rows[1] for each in (TILING, KERNEL, "on the front", "9.8 KiB to 18.6 KiB"))
    assert "one quick look, except for default, best." in every.inner_text()
