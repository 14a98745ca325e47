from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.support import browser as browsers
from tests.support.commands import cli


@pytest.fixture(scope="module")
def tab():
    """One tab for all the tests, and what it had to complain of."""
    with browsers.chromium() as browser:
        context, complaints = browser.new_context(offline=True, color_scheme="light"), []
        page = context.new_page()
        page.set_default_timeout(20_000)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or complaints.append(r))
        yield page, complaints


@pytest.fixture
def show(tab):
    """Opens a command's page. Any console message, error, dialog or request fails the test."""
    page, complaints = tab
    complaints.clear()
    written = []

    def open_page(*command, code=0, width=1280, view=None):
        written.append(Path(f"page{len(written)}.html"))
        cli(*command, "-o", written[-1], code=code)
        page.set_viewport_size({"width": width, "height": 900})
        browsers.open_page(page, written[-1], f"#{urlencode(view, doseq=True)}" if view else "")
        return page

    yield open_page
    assert complaints == []
