"""Adds reports to a history, and reads them back as reports and as series."""

import functools
import hashlib
import sqlite3
import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from collect_stats.errors import FormatError, Progress, no_progress
from collect_stats.history.packing import JsonObject, Packed, inflate, unpack
from collect_stats.model.budget import glob_matches
from collect_stats.model.commit import Commit
from collect_stats.model.history import History, Series
from collect_stats.model.metrics import METRICS, Samples, median
from collect_stats.model.parts import Kernel
from collect_stats.model.report import Entry
from collect_stats.read.report import parse_report
from collect_stats.read.text import decode_json

DEFAULT_BRANCH = "main"
_SHORTEST_PREFIX = 4


class Selection(NamedTuple):
    """`since` and `until` are commits, both included."""

    branch: str | None = None
    match: str = "*"
    metrics: Collection[str] = tuple(METRICS)
    since: str | None = None
    until: str | None = None
    last: int | None = None


class _Detail(msgspec.Struct):
    kernels: tuple[Kernel, ...] | None = None


class Store:
    """Lives inside one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        # By branch and commit, then by module. It only spares parsing a report twice.
        self._detail_ids: dict[tuple[str, str], dict[str, int | None]] = {}
        self._kernels = functools.lru_cache(maxsize=16)(self._read_kernels)

    def add(self, report: Packed, branch: str) -> bool:
        """False if this very report is there already."""
        query = "SELECT 1 FROM reports WHERE branch = ? AND digest = ?"
        if self._sql(query, (branch, report.digest)).fetchone():
            return False
        self._detail_ids.pop((branch, report.commit), None)
        ids = msgspec.json.encode(
            [detail and self._add_detail(detail) for detail in report.details]
        )
        self._sql(
            "INSERT INTO reports VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (branch, *report[:3], ids.decode(), zlib.compress(report.body)),
        )
        return True

    def _add_detail(self, detail: bytes) -> int | None:
        digest = hashlib.sha256(detail).digest()
        if row := self._sql("SELECT id FROM details WHERE digest = ?", (digest,)).fetchone():
            return int(row[0])
        insert = "INSERT INTO details VALUES (NULL, ?, ?)"
        return self._sql(insert, (digest, zlib.compress(detail))).lastrowid

    def _detail(self, detail_id: int) -> bytes:
        row = self._sql("SELECT body FROM details WHERE id = ?", (detail_id,)).fetchone()
        return inflate(row[0] if row else b"")

    def _reports(
        self, commit: str, branches: Sequence[str]
    ) -> list[tuple[bytes, list[int | None]]]:
        """In the order of adding."""
        rows = self._sql(
            "SELECT body, detail_ids FROM reports WHERE commit_id = ? AND branch IN "
            f"({','.join('?' * len(branches))}) ORDER BY id",
            (commit, *branches),
        )
        return [(inflate(body), msgspec.json.decode(ids)) for body, ids in rows]

    def _branches(self, chosen: str | None) -> list[str]:
        known = [row[0] for row in self._sql("SELECT DISTINCT branch FROM reports ORDER BY 1")]
        if chosen and chosen not in known:
            raise FormatError(f"has no branch {chosen!r}; it has {', '.join(known) or 'none'}")
        return [chosen] if chosen else known

    def _commits(self, branch: str) -> list[Commit]:
        """By commit time. One without a time comes after all that were added before it."""
        rows = self._sql(
            "SELECT commit_id, max(commit_time) FROM reports WHERE branch = ? "
            "GROUP BY commit_id ORDER BY min(id)",
            (branch,),
        )
        timed, latest = [], ""
        for commit, time in rows:
            latest = max(latest, time or "")
            timed.append((time or latest, Commit(commit, time)))
        return [commit for _, commit in sorted(timed, key=lambda pair: pair[0])]

    def export(self, commit: str, branch: str | None, number: int | None) -> JsonObject:
        """The commit's report. Of several: the one of that `number`, else each module's latest."""
        branches = self._branches(branch)
        ids = list({c.id: None for each in branches for c in self._commits(each)})
        reports = self._reports(ids[_position(commit, ids)], branches)
        if number:
            if number > len(reports):
                raise FormatError(f"has only {len(reports)} reports for {commit}")
            reports = [reports[number - 1]]
        unpacked = [unpack(body, detail_ids, self._detail) for body, detail_ids in reports]
        if len(unpacked) == 1:
            return unpacked[0]
        entries: dict[str, JsonObject] = {}
        problems: dict[tuple[str | None, str], JsonObject] = {}
        for (body, _), stored in zip(reports, unpacked, strict=True):
            names = [entry.name for entry in parse_report(body).compilation_statistics]
            entries.update(zip(names, stored["compilation_statistics"], strict=True))
            problems.update({(p.get("name"), p["path"]): p for p in stored.get("problems", ())})
        merged = unpacked[-1] | {"compilation_statistics": list(entries.values())}
        if problems:
            merged["problems"] = [p for (name, _), p in problems.items() if name not in entries]
        return merged

    def history(self, selection: Selection, progress: Progress = no_progress) -> History:
        branches = self._branches(selection.branch)
        if len(branches) != 1 and DEFAULT_BRANCH not in branches:
            raise FormatError(f"has the branches {', '.join(branches)}; choose one with --branch")
        branch = branches[0] if len(branches) == 1 else DEFAULT_BRANCH
        commits = _chosen_commits(self._commits(branch), selection)
        is_wanted = functools.cache(functools.partial(glob_matches, selection.match))
        readers = [(key, each.read) for key, each in METRICS.items() if key in selection.metrics]
        modules: dict[str, dict[str, Series]] = {}
        for position, commit in enumerate(commits):
            progress(position, len(commits))
            for entry in self._entries(branch, commit.id):
                if is_wanted(name := entry.name):
                    own = modules.setdefault(name, {})
                    for metric, read in readers:
                        if (value := read(entry)) is not None and value != ():
                            if metric not in own:
                                own[metric] = Series(name, metric, [], [], {})
                            _extend(own[metric], position, value)
        series = (own[metric] for own in modules.values() for metric in METRICS if metric in own)
        return History(branch, tuple(commits), tuple(series))

    def _entries(self, branch: str, commit: str) -> list[Entry]:
        """Those of all the commit's reports, in the order of adding, without their detail."""
        entries: list[Entry] = []
        by_name: dict[str, int | None] = {}
        for body, detail_ids in self._reports(commit, [branch]):
            own = parse_report(body).compilation_statistics
            by_name.update(zip([entry.name for entry in own], detail_ids, strict=True))
            entries += own
        self._detail_ids[branch, commit] = by_name
        return entries

    def kernels_at(self, branch: str, commit: str, name: str) -> tuple[Kernel, ...] | None:
        """A module's kernels in the commit's latest report on it, if that has them."""
        if (branch, commit) not in self._detail_ids:
            self._entries(branch, commit)
        detail_id = self._detail_ids[branch, commit].get(name)
        return None if detail_id is None else self._kernels(detail_id)

    def _read_kernels(self, detail_id: int) -> tuple[Kernel, ...] | None:
        return decode_json(self._detail(detail_id), _Detail, "stored detail").kernels


def _extend(series: Series, position: int, value: int | Samples) -> None:
    """Another report on the same commit adds samples. Of an exact metric, the latest counts."""
    samples = (value,) if isinstance(value, int) else value
    if series.positions and series.positions[-1] == position:
        samples = (*series.repeats.get(position, series.values[-1:]), *samples)
        del series.positions[-1], series.values[-1]
    series.positions.append(position)
    series.values.append(median(samples) if METRICS[series.metric].noisy else samples[-1])
    if len(samples) > 1:
        series.repeats[position] = samples


def _chosen_commits(commits: list[Commit], selection: Selection) -> list[Commit]:
    ids = [commit.id for commit in commits]
    start = _position(selection.since, ids) if selection.since else 0
    end = _position(selection.until, ids) + 1 if selection.until else len(ids)
    if start >= end:
        raise FormatError(
            f"has {selection.since} after {selection.until}; swap --since and --until"
        )
    return commits[start:end][-(selection.last or 0) :]


def _position(commit: str, ids: list[str]) -> int:
    if commit in ids:
        return ids.index(commit)
    can_be_prefix = len(commit) >= _SHORTEST_PREFIX
    found = [i for i, each in enumerate(ids) if can_be_prefix and each.startswith(commit)]
    if len(found) != 1:
        cause = f"{len(found)} commits that start with" if found else "no commit"
        raise FormatError(f"has {cause} {commit!r}")
    return found[0]
