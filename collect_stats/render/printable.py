"""Names come from files, and may hold anything."""


def printable(text: str) -> str:
    """`text` with control characters, direction overrides and the like spelt out as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
