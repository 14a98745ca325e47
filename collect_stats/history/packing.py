"""A report as the history stores it: a body, and each module's detail apart."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming
from collect_stats.read.commit import in_utc
from collect_stats.read.report import parse_report
from collect_stats.read.text import decode_json, read_text

_DETAIL_KEYS = ("kernels", "tree")
JsonObject = dict[str, Any]


class Packed(NamedTuple):
    commit: str
    commit_time: str | None
    digest: bytes
    body: bytes
    details: list[bytes | None]


def pack(path: StrPath, commit: str | None) -> Packed:
    with naming(path):
        content = read_text(path, limits.REPORT_BYTES)
        report, stored = parse_report(content), decode_json(content, JsonObject, "a report")
        if not (commit := commit or report.commit):
            raise FormatError("names no commit; give one with --commit")
        if report.commit and not (
            report.commit.startswith(commit) or commit.startswith(report.commit)
        ):
            stored["commit_time"] = None  # It was another commit's.
        stored["commit"] = commit
        time = stored.get("commit_time")
        if time and not in_utc(time):
            raise FormatError(f"its commit_time {time!r} is not an ISO 8601 time")
    digest = hashlib.sha256(msgspec.json.encode(stored, order="sorted")).digest()
    details: list[bytes | None] = []
    for entry in stored["compilation_statistics"]:
        module = entry.get("module") or {}
        detail = {key: module[key] for key in _DETAIL_KEYS if module.get(key) is not None}
        module.update(dict.fromkeys(detail))
        details.append(msgspec.json.encode(detail) if detail else None)
    return Packed(
        commit, in_utc(time) if time else None, digest, msgspec.json.encode(stored), details
    )


def inflate(blob: bytes) -> bytes:
    try:
        inflater = zlib.decompressobj()
        content = inflater.decompress(blob, limits.REPORT_BYTES)
    except (zlib.error, TypeError) as error:
        raise FormatError(f"a stored report is damaged: {error}") from error
    if not inflater.eof:
        raise FormatError("a stored report is cut short, or past the limit for a report")
    return content


def unpack(
    body: bytes, detail_ids: Sequence[int | None], detail: Callable[[int], bytes]
) -> JsonObject:
    stored = decode_json(body, JsonObject, "a stored report")
    for entry, detail_id in zip(stored["compilation_statistics"], detail_ids, strict=True):
        if detail_id is not None:
            entry["module"].update(decode_json(detail(detail_id), JsonObject, "stored detail"))
    return stored
