"""The page of a ninja log at the size of a real build."""

from pathlib import Path

import pytest

import collect_stats as cs
from tests.support import browser as browsers
from tests.support.builders import scheduled_build
from tests.support.commands import cli

pytestmark = pytest.mark.skipif(
    not browsers.CHROMIUM, reason="needs Chromium on PATH, or $CHROMIUM"
)

MIDDLE = "e => (e.scrollLeft + e.clientWidth / 2) / e.scrollWidth"


@pytest.fixture(scope="module")
def page():
    with browsers.chromium() as browser:
        yield browser.new_page(viewport={"width": 1280, "height": 900})


def open_build(page, *options, view="", count=3000):
    cli("ninja-log", scheduled_build(Path("build"), count, 64), *options, "-o", "page.html")
    browsers.open_page(page, Path("page.html"), view)


def test_long_commands_have_labels_among_thousands(page):
    open_build(page)
    label = page.locator("[data-key='slice:models/llama_x86_64.vmfb'] span")
    assert label.inner_text().startswith("models/llama_x86_64.vmfb \u00b7 ")
    assert label.bounding_box()["height"] <= label.locator("..").bounding_box()["height"] + 1
    wide = "all => all.filter(e => e.offsetWidth > 100).map(e => e.textContent)"
    labels = page.locator(".slice").evaluate_all(wide)
    assert len(labels) > 5
    assert all(labels)


def test_the_critical_path_has_the_top_lane_to_itself(page):
    open_build(page, "--critical-path", count=200)
    path = cs.read_ninja_log("build", critical_path=True).critical_path.outputs
    places = page.locator(".slice").evaluate_all("a => a.map(e => [e.offsetTop, e.dataset.key])")
    top = min(places)[0]
    assert [key for place, key in places if place == top] == [f"slice:{each}" for each in path]
    assert page.locator(".caption").all_inner_texts() == ["Critical path", "Other commands"]
    page.fill("#filter", "critical path")
    assert page.locator(".slice").count() == len(path)


def test_a_link_opens_where_the_timeline_was_scrolled_to(page):
    open_build(page, view="#timeline.zoom=3", count=200)
    scroller = page.locator("#timeline .scroll")
    assert scroller.evaluate(MIDDLE) == pytest.approx(0.5, abs=0.001)
    scroller.evaluate("e => e.scrollLeft = 0.8 * e.scrollWidth - e.clientWidth / 2")
    page.wait_for_url("**timeline.at=*")
    view = "#" + page.url.partition("#")[2]
    page.go_back()
    assert scroller.evaluate(MIDDLE) == pytest.approx(0.5, abs=0.001)

    page.goto("about:blank")
    page.set_viewport_size({"width": 700, "height": 900})
    browsers.open_page(page, Path("page.html"), view + "&timeline.card=closed")
    page.click("[data-id='timeline'] summary")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert scroller.evaluate(MIDDLE) == pytest.approx(0.8, abs=0.001)
    page.set_viewport_size({"width": 1280, "height": 900})
