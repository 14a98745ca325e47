"""Every kind of page in Firefox, under axe-core's rules, and in a CI server's artifact viewer."""

import functools
import http.server
import threading
from pathlib import Path

import pytest

from tests.support import browser as browsers
from tests.support.builders import report
from tests.support.commands import cli
from tests.support.files import save
from tests.support.pages import KERNELS, LABELS, every_page, many_modules
from tests.support.quick import skip_if_quick
from tests.support.running import dense_onnx
from tests.support.trials import compared, swept, tuned

AXE = Path(__file__).parents[2] / ".venv-axe/node_modules/axe-core/axe.min.js"
JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';"
# Without a sandbox, a browser blocks each script but does not show what is in `noscript`.
NO_SANDBOX = "default-src 'none'; style-src 'unsafe-inline'"
# Each kind of page, and something that only its script draws.
DRAWN = {
    "collect": "#treemap .box",
    "render": "#treemap .box",
    "many": "#treemap .box .box",
    "diff": "#kernels .track i",
    "check": "#budgets .track i",
    "history": "svg .series",
    "ninja-log": ".slice",
    "profile": "#phases .track i",
    "compare": "svg .point",
    "tune": "svg .point",
    "releases": "svg .series",
}

needs_chromium = pytest.mark.skipif(
    not browsers.CHROMIUM, reason="needs Chromium on PATH, or $CHROMIUM"
)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """A folder with a page of each kind."""
    skip_if_quick()
    folder = tmp_path_factory.mktemp("pages")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("COLLECT_STATS_CACHE_DIR", str(folder / "cache"))
        patch.delenv("COLLECT_STATS_DB", raising=False)
        patch.delenv("GITHUB_STEP_SUMMARY", raising=False)
        profile = (["profile", dense_onnx(), "--execute", "--advice"], 0)
        for command, code in [*every_page(), profile]:
            cli(*command, "-o", f"{command[0]}.html", code=code)
        saved = {"compare": compared(), "tune": tuned(20), "releases": swept()}
        for kind, result in {**saved, "many": report(*many_modules())}.items():
            cli("render", save("saved.json", result), "-o", f"{kind}.html")
    return folder


class Firefox:
    def __init__(self, browser, pages):
        self._browser, self._pages = browser, pages

    def open(self, kind, view=""):
        self._browser.navigate("about:blank")
        self._browser.navigate((self._pages / f"{kind}.html").as_uri() + view)

    def find(self, selector):
        return self._browser.find_element("css selector", selector)

    def run(self, script, *arguments):
        return self._browser.execute_script(script, arguments, sandbox=None)

    def texts(self, selector):
        return self.run(
            """return [...document.querySelectorAll(arguments[0])]
                .filter((each) => each.checkVisibility() && each.getBoundingClientRect().width)
                .map((each) => each.textContent)""",
            selector,
        )

    def back(self):
        self._browser.go_back()


@pytest.fixture(scope="module")
def firefox(request, tmp_path_factory):
    if not browsers.FIREFOX:
        pytest.skip("needs Firefox on PATH, or $FIREFOX")
    pages = request.getfixturevalue("pages")
    with browsers.firefox(tmp_path_factory.mktemp("firefox")) as browser:
        browser.set_window_rect(width=1280, height=1000)
        yield Firefox(browser, pages)


def test_firefox_draws_and_filters_every_page(firefox):
    for kind, drawn in DRAWN.items():
        firefox.open(kind)
        assert firefox.texts(drawn), kind
        assert firefox.run("return document.documentElement.scrollWidth <= innerWidth"), kind
        firefox.run("window.errors = []; onerror = (message) => errors.push(message)")
        firefox.find("#exact").click()
        firefox.find("#theme").click()
        firefox.find("#filter").send_keys("no such thing")
        assert firefox.texts("#status") == ["Nothing matches “no such thing”."], kind
        assert firefox.texts("h2") == []
        firefox.back()
        assert firefox.texts(drawn), kind
        assert firefox.run("return errors") == []


def test_firefox_zooms_sorts_and_unfolds(firefox):
    names = "[data-id='table-modules'] td:first-child > span"
    firefox.open("render")
    firefox.find(".box[title^='mlp [cuda]'] > span").click()
    assert firefox.texts(".crumbs button")[-1].startswith("mlp [cuda]")
    firefox.find("[data-id='table-modules'] th.number button").click()
    assert firefox.texts(names) == LABELS[::-1]
    firefox.find("#hide-constants").click()
    assert "const" not in firefox.texts(".sizes .name")
    firefox.open("render", firefox.run("return location.hash"))
    assert firefox.texts(".crumbs button")[-1].startswith("mlp [cuda]")
    assert firefox.texts("th[aria-sort]") == ["without constants"]

    firefox.open("diff")
    card = "[data-id='table-size-change-of-attention-cuda']"
    firefox.find(f"{card} .more").click()
    assert {name for name, _ in KERNELS} <= {*firefox.texts(f"{card} td > span")}
    assert firefox.texts("pre") == []


def test_firefox_moves_through_the_pictures_by_keyboard(firefox):
    from marionette_driver.keys import Keys

    firefox.open("render")
    firefox.find(".box[tabindex='0']").send_keys(Keys.ARROW_RIGHT)
    assert firefox.texts("#treemap .readout") == ["mlp [cuda] · 20,044 B"]
    firefox.open("history")
    firefox.find("#history-file_bytes svg").send_keys(Keys.HOME, Keys.ENTER, " ")
    assert firefox.texts(".commit") == ["c4"]
    firefox.open("ninja-log")
    firefox.find("#timeline input").send_keys(Keys.ARROW_RIGHT, Keys.ARROW_RIGHT)
    widths = "const e = document.querySelector('.timeline'); return e.scrollWidth / e.clientWidth"
    assert firefox.run(widths) == pytest.approx(2, abs=0.01)


@needs_chromium
@pytest.mark.skipif(not AXE.exists(), reason="needs axe-core, which scripts/test gets with npm")
@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 400)])
def test_axe_finds_no_violation(pages, tab, theme, width):
    page, _ = tab
    page.set_viewport_size({"width": width, "height": 900})
    found = []
    for kind in DRAWN:
        browsers.open_page(page, pages / f"{kind}.html", f"#theme={theme}")
        page.evaluate(AXE.read_text())
        result = page.evaluate("axe.run({ resultTypes: ['violations'] })")
        assert result["passes"]
        found += [(kind, v["id"], v["nodes"][0]["html"][:200]) for v in result["violations"]]
    assert not found, "\n".join(map(str, found))


class Viewer(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Content-Security-Policy", self.server.policy)
        super().end_headers()


@needs_chromium
@pytest.mark.parametrize("policy", [JENKINS, NO_SANDBOX], ids=["jenkins", "no sandbox"])
def test_every_row_can_be_read_under_a_strict_policy(pages, tab, policy):
    handler = functools.partial(Viewer, directory=pages)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.policy = policy
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = tab[0].context.browser.new_page()
        try:
            for kind in DRAWN:
                page.goto(f"http://127.0.0.1:{server.server_port}/{kind}.html")
                assert not page.is_visible("nav"), "The script ran."
                assert page.inner_text("h1")
                assert page.locator("td.number >> visible=true").count() > 0, kind
                assert page.locator("[data-constants='hidden'] >> visible=true").count() == 0

            page.goto(f"http://127.0.0.1:{server.server_port}/diff.html")
            card = page.locator("[data-id='table-size-change-of-attention-cuda']")
            assert sum(name in card.inner_text() for name, _ in KERNELS) == 10
            card.locator(".more").click()
            assert all(name in card.inner_text() for name, _ in KERNELS)
            assert f"95 B  86 B    -9 B  {KERNELS[31][0]}" in card.inner_text()
            lefts = [
                card.locator(f"tr[data-depth='{depth}'] span").first.bounding_box()["x"]
                for depth in (0, 1)
            ]
            assert lefts[0] + 10 < lefts[1]
        finally:
            page.close()
            server.shutdown()
