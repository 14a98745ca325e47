"""A report as the history stores it: a body, and each module's detail apart."""

import contextlib
import hashlib
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming
from collect_stats.model.commit import Commit, is_hash, same_commit
from collect_stats.model.report import SCHEMA_VERSION, Report
from collect_stats.read.commit import from_git, in_utc
from collect_stats.read.report import modernised, parse_report
from collect_stats.read.text import decode_json, read_text
from collect_stats.record.command_line import without_wrapper

_DETAIL_KEYS = ("kernels", "tree", "weights", "parameters", "library")
JsonObject = dict[str, Any]


class Packed(NamedTuple):
    commit: Commit
    report: Report
    digest: bytes
    body: bytes
    details: list[bytes | None]

    @property
    def is_moved(self) -> bool:
        """Whether it is stored under another commit than the one that it names."""
        return not same_commit(self.commit.id, self.report.commit or "")


def pack(path: StrPath, chosen: Commit | None, given: bytes | None = None) -> Packed:
    """The report in a file, or the `given` JSON. `chosen` takes the place of its own commit."""
    with naming(path):
        content = given or read_text(path, limits.REPORT_BYTES)
        report, stored = parse_report(content), decode_json(content, JsonObject, "a report")
        if report.uncommitted:
            raise FormatError(
                "was made with uncommitted edits, so its values are no commit's, whatever --commit "
                "says; commit or stash the edits, then build and make the report again"
            )
        limits.check_names([report.branch])
        commit = _commit_of(report, chosen)
        stored["commit"] = commit.id
        if chosen:
            for key, value in (("commit_time", commit.time), ("ancestry", commit.ancestry)):
                if value != getattr(report, key):
                    stored[key] = value
        if commit.time and not in_utc(commit.time):
            raise FormatError(f"its commit_time {commit.time!r} is not an ISO 8601 time")
    # Only a hash is looked up: a name such as `main` may have moved since the report was made.
    if not (chosen or commit.ancestry) and is_hash(commit.id):
        known = from_git(["."], commit.id)
        if known and same_commit(known.id, commit.id):
            commit = replace(known, time=commit.time or known.time)
    digest = hashlib.sha256(msgspec.json.encode(stored, order="sorted")).digest()
    details: list[bytes | None] = []
    for entry in stored["compilation_statistics"]:
        _drop_wrappers_arguments(entry)
        module = entry.get("module") or {}
        detail = {key: module[key] for key in _DETAIL_KEYS if module.get(key) is not None}
        module.update(dict.fromkeys(detail))
        details.append(msgspec.json.encode(detail) if detail else None)
    commit = replace(commit, time=in_utc(commit.time) if commit.time else None)
    return Packed(commit, report, digest, msgspec.json.encode(stored), details)


def _drop_wrappers_arguments(entry: JsonObject) -> None:
    """Cleans an entry in place, as reading a report does: the arguments may hold a secret."""
    measured = entry.get("measurement") or {}
    if paths := measured.get("recorded"):
        stored = tuple(measured["flags"]), paths.get("input"), measured.get("compiler_version")
        measured["flags"], paths["input"] = without_wrapper(*stored)


def _commit_of(report: Report, chosen: Commit | None) -> Commit:
    if not report.commit:
        if not chosen:
            raise FormatError("names no commit; give one with --commit")
        return replace(chosen, time=chosen.time or report.commit_time)
    if not chosen:
        return Commit(report.commit, report.commit_time, report.ancestry)
    if not same_commit(chosen.id, report.commit):
        return chosen
    return Commit(
        max(report.commit, chosen.id, key=len),
        report.commit_time or chosen.time,
        report.ancestry or chosen.ancestry,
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


def parse_body(body: bytes) -> Report:
    """A stored report without its detail. Its names were checked when it was added."""
    with contextlib.suppress(FormatError):
        report = decode_json(body, Report, "a stored report")
        if report.schema_version == SCHEMA_VERSION:
            entries = tuple(map(modernised, report.compilation_statistics))
            return replace(report, compilation_statistics=entries)
    return parse_report(body)


def unpack(
    body: bytes, detail_ids: Sequence[int | None], detail: Callable[[int], bytes]
) -> JsonObject:
    stored = decode_json(body, JsonObject, "a stored report")
    for entry, detail_id in zip(stored["compilation_statistics"], detail_ids, strict=True):
        _drop_wrappers_arguments(entry)
        if detail_id is not None:
            entry["module"].update(decode_json(detail(detail_id), JsonObject, "stored detail"))
    return stored
