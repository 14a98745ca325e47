"""A document and its charts as one HTML file that needs no network.

The charts are drawn by the small scripts in `templates`. Merely loading plotly.js took about two
of the three seconds that a page may take to open, and 4.7 MB.
"""

import re
from pathlib import Path

import jinja2
import markupsafe
import msgspec

from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import Quantity
from collect_stats.render.document import Code
from collect_stats.render.formats import Style
from collect_stats.render.formats.html_tables import cards_of
from collect_stats.render.printable import printable
from collect_stats.render.view import View

_TEMPLATES = Path(__file__).parent.with_name("templates")
_CODE = re.compile(r"(`[^`]+`|(?<![\w-])--[a-z][\w-]*(?:=\S*[^\s.,;:])?)")


def write(view: View, style: Style) -> bytes:
    page = view.page()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["printable"] = printable
    environment.filters["with_code"] = _with_code
    environment.tests["quantity"] = lambda text: isinstance(text, Quantity)
    environment.tests["code"] = lambda text: isinstance(text, Code)
    metrics = {
        text: f"{metric.title} {metric.key}"
        for metric in METRICS.values()
        for text in (metric.title, metric.heading)
        if text
    }
    data = {"charts": page.charts, "aliases": {**metrics, **page.aliases, **page.full_names}}
    html = environment.get_template("page.html").render(
        document=page.document,
        tables=list(cards_of(page)),
        leading=page.leading,
        full_names=page.full_names,
        # With no `<` left in it, no name can end the script element or open a comment.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
    )
    return html.encode()


def _with_code(sentence: str) -> markupsafe.Markup:
    """A sentence whose flags and quoted commands are set as code, which wraps only if it must."""
    pieces = (
        markupsafe.Markup('<code class="whole">{}</code>').format(piece.strip("`"))
        if place % 2
        else piece
        for place, piece in enumerate(_CODE.split(sentence))
    )
    return markupsafe.Markup().join(pieces)
