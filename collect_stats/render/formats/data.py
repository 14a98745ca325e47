"""Data as the JSON that we write."""

import re

import msgspec

from collect_stats.render.formats import Style
from collect_stats.render.view import View

_UNESCAPED_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def write(view: View, style: Style) -> bytes:
    return as_json(view.data())


def as_json(data: object) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(data), indent=2) + b"\n"
    # JSON lets these control characters stand as they are, but terminals act on them.
    if b"\xc2" in text or b"\x7f" in text:
        return _UNESCAPED_CONTROLS.sub(lambda match: b"\\u%04x" % match[0][-1], text)
    return text
