"""Headless Chromium and Firefox, for the page's tests and its benchmark."""

import contextlib
import os
import shutil
import socket

from playwright.sync_api import sync_playwright

from tests.support.quick import skip_if_quick

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
FIREFOX = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextlib.contextmanager
def chromium():
    skip_if_quick()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--disable-gpu"])


@contextlib.contextmanager
def firefox(folder):
    """The system's Firefox, through Marionette, since Playwright drives only its own build."""
    from marionette_driver.marionette import Marionette

    skip_if_quick()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    browser = Marionette(
        bin=FIREFOX, port=port, headless=True, workspace=str(folder), gecko_log=str(folder)
    )
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


def open_page(page, path, view=""):
    """Returns once the charts are drawn and the page answers again."""
    page.goto(path.resolve().as_uri() + view)
    page.evaluate("new Promise(requestAnimationFrame)")
