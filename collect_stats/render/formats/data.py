"""Data as the JSON that we write."""

import itertools
import re
from collections.abc import Iterator

import msgspec

from collect_stats.render.formats import Style
from collect_stats.render.view import View

_UNESCAPED_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")
_PIECE = 1 << 16  # In bytes. Larger pieces cost more in fresh memory than they save in calls.
_LIST_END = b"\n  ]"


def write(view: View, style: Style) -> bytes | Iterator[bytes]:
    data = view.data()
    if isinstance(data, dict) and any(isinstance(value, Iterator) for value in data.values()):
        return _in_pieces(data)
    return as_json(data)


def _in_pieces(data: dict[str, object]) -> Iterator[bytes]:
    """The same text as if each iterator were a list, without ever holding it whole."""
    for index, (key, value) in enumerate(data.items()):
        yield b",\n" if index else b"{\n"
        if not isinstance(value, Iterator):
            yield _member(key, value)
        elif batch := list(itertools.islice(value, 1)):
            piece = _member(key, batch).removesuffix(_LIST_END)
            yield piece
            while batch := list(itertools.islice(value, len(batch) * _PIECE // len(piece) + 1)):
                piece = _member(key, batch).partition(b"\n")[2].removesuffix(_LIST_END)
                yield from (b",\n", piece)
            yield _LIST_END
        else:
            yield _member(key, [])
    yield b"\n}\n"


def _member(key: str, value: object) -> bytes:
    return as_json({key: value})[len(b"{\n") : -len(b"\n}\n")]


def as_json(data: object) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(data), indent=2) + b"\n"
    # JSON lets these control characters stand as they are, but terminals act on them.
    if b"\xc2" in text or b"\x7f" in text:
        return _UNESCAPED_CONTROLS.sub(lambda match: b"\\u%04x" % match[0][-1], text)
    return text
