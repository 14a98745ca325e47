"""Writes the inputs of a test."""

from pathlib import Path

from collect_stats.render.formats.data import as_json


def save(path, report):
    Path(path).write_bytes(as_json(report))
    return path


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def log_of(*rows, version=7):
    lines = [row if isinstance(row, str) else "\t".join(map(str, row)) for row in rows]
    return write(".ninja_log", "".join(f"{line}\n" for line in [f"# ninja log v{version}", *lines]))
