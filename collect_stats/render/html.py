"""A document and its charts as one HTML file that needs no network."""

import importlib.util
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from collect_stats.errors import CollectStatsError
from collect_stats.render.printable import printable
from collect_stats.render.view import Document

_TEMPLATES = Path(__file__).with_name("templates")


def as_html(document: Document, charts: dict[str, object]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["printable"] = printable
    # With no `<` left in it, no name can end the script element or open a comment.
    data = msgspec.json.encode(charts).decode().replace("<", "\\u003c")
    scripts = [_TEMPLATES / "tables.js"]
    if charts:
        scripts = [_plotly_js(), _TEMPLATES / "charts.js", *scripts]
    return environment.get_template("page.html").render(
        document=document,
        data=Markup(data),
        style=Markup((_TEMPLATES / "page.css").read_text("utf-8")),
        scripts=[Markup(path.read_text("utf-8")) for path in scripts],
    )


def _plotly_js() -> Path:
    """Only the JavaScript in plotly's wheel is used, so the package is found and not imported."""
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise CollectStatsError("the HTML page needs plotly; install it with `pip install plotly`")
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"
