"""Retakes the README's picture: `python -m scripts.screenshot`. It compiles the suite `real`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.browser import chromium, open_page

PICTURE = Path(__file__).parent.parent / "docs" / "report.png"
WIDTH = 1280
# What is clicked in the treemap, to get from all modules down to the layers of one.
ZOOM = ("minilm_int8",)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        report = Path(folder, "report.html")
        run = ["run", "real", "--target", "x86_64", "-o", str(report)]
        # Outside the checkout, whose commit the page would show.
        subprocess.run([sys.executable, "-m", "collect_stats", *run], check=True, cwd=folder)
        page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, color_scheme="light")
        open_page(page, report)
        for name in ZOOM:
            page.locator(f'.boxes > .box[title^="{name}"]').first.dispatch_event("click")
        charts = page.locator("[data-id='largest-weights']").bounding_box()
        height = charts["y"] + charts["height"] + 8
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


if __name__ == "__main__":
    main()
