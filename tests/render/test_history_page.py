"""The page of a history: what its charts lead with, and their readouts and axes."""

import itertools
from pathlib import Path

import pytest

import collect_stats as cs
from tests.support import browser as browsers
from tests.support.builders import timed_history

pytestmark = pytest.mark.skipif(
    not browsers.CHROMIUM, reason="needs Chromium on PATH, or $CHROMIUM"
)

TIMES = "#history-compilation_time_ms"
NIGHTLY = "nightly-release-candidate-2026-03-{:02}-linux-x86_64"


@pytest.fixture(scope="module")
def page():
    with browsers.chromium() as browser:
        yield browser.new_page(viewport={"width": 1280, "height": 900})


def open_history(page, reports, view=""):
    cs.add_to_history(reports, "history.db")
    cs.history_trends("history.db").save("page.html")
    browsers.open_page(page, Path("page.html"), view)


def test_a_rise_at_the_newest_commit_leads_the_page_and_its_chart(page):
    open_history(page, timed_history(13, 12))
    assert page.locator("h2").all_inner_texts()[:2] == ["Not yet confirmed", "compile time"]
    assert page.locator(f"{TIMES} .legend span").first.inner_text() == "m11"
    page.hover(f"{TIMES} .change.unconfirmed")
    assert page.inner_text(f"{TIMES} .readout").endswith("not yet confirmed")


def test_without_a_change_the_chart_leads_with_what_moved(page):
    open_history(page, timed_history(2, 1))
    assert "too short to judge" in page.inner_text("h1")
    assert page.locator(f"{TIMES} .legend span").first.inner_text() == "m11"


def test_a_click_pins_the_readout_with_the_whole_commit(page):
    open_history(page, timed_history(5, 2, commit_form="{}" + "a" * 39))
    readout, picture = page.locator(f"{TIMES} .readout"), page.locator(f"{TIMES} svg")
    page.click(f"{TIMES} .change")
    picture.hover(position={"x": 90, "y": 200})
    assert readout.inner_text().startswith("m11 at 2aaaaaaaaaaa: ")
    page.reload()
    readout.locator(".commit").click()
    assert page.evaluate("String(getSelection())") == "2" + "a" * 39
    readout.get_by_text("Unpin").click()
    picture.hover(position={"x": 90, "y": 200})
    assert " at 0aaaaaaaaaaa: " in readout.inner_text()
    for key, pins in (("Space", 1), ("Escape", 0)):
        picture.press(key)
        assert readout.locator(".commit").count() == pins


@pytest.mark.parametrize("form", [NIGHTLY, "{:040x}"])
def test_long_commits_differ_on_the_axis_and_do_not_overlap(page, form):
    open_history(page, timed_history(13, 12, commit_form=form))
    labels = page.locator(f"{TIMES} text[text-anchor='middle']")
    assert len(set(labels.all_text_contents())) == labels.count() > 1
    boxes = [each.bounding_box() for each in labels.all()]
    assert all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(boxes))


def test_one_commit_shows_its_values(page):
    open_history(page, timed_history(1, None, 3))
    assert "nothing to compare" in page.inner_text("header")
    assert page.locator("svg").count() == 0
    assert page.locator("#history-file_bytes .number").all_inner_texts() == ["6.3 KiB"] * 3


def test_flat_lines_have_an_axis_of_their_size(page):
    view = "#history-file_bytes.card=open&history-file_bytes.scale=percent"
    open_history(page, timed_history(3, None, 3), view)
    labels = page.locator("#history-file_bytes text[text-anchor='end']").all_text_contents()
    assert labels == ["-10%", "-5%", "0%", "+5%", "+10%"]
