"""Headless Chromium, for the page's tests and its benchmark."""

import contextlib
import os
import shutil

from playwright.sync_api import sync_playwright

from tests.support.quick import skip_if_quick

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextlib.contextmanager
def chromium():
    skip_if_quick()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--disable-gpu"])


def open_page(page, path, view=""):
    """Returns once the charts are drawn and the page answers again."""
    page.goto(path.resolve().as_uri() + view)
    page.evaluate("new Promise(requestAnimationFrame)")
