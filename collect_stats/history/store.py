"""Adds reports to a history, and reads them back as reports and as series."""

import functools
import hashlib
import sqlite3
import zlib
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import msgspec

from collect_stats.errors import FormatError, Progress, no_progress
from collect_stats.history import merging
from collect_stats.history.commits import SHORTEST_PREFIX, Commits
from collect_stats.history.order import full_names
from collect_stats.history.packing import JsonObject, Packed, inflate, unpack
from collect_stats.model.budget import glob_matches
from collect_stats.model.commit import Commit
from collect_stats.model.history import CompilerChange, Detail, History, Series
from collect_stats.model.metrics import DEVICE_PEAK_BYTES, METRICS, Metric, Samples, median
from collect_stats.model.report import Entry, Report
from collect_stats.read.report import parse_report
from collect_stats.read.text import decode_json

DEFAULT_BRANCH = "main"


class Selection(NamedTuple):
    """`since` and `until` are commits, both included."""

    branch: str | None = None
    match: str = "*"
    metrics: Collection[str] = tuple(METRICS)
    since: str | None = None
    until: str | None = None
    last: int | None = None


class Added(NamedTuple):
    status: Literal["new", "known", "latest again"]
    # The modules whose values at this commit it overrules, by other sizes or by a failure.
    overruled: Sequence[str] = ()


class _Stored(NamedTuple):
    id: int
    digest: bytes
    body: bytes
    detail_ids: list[int | None]


class Store:
    """Lives inside one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._sql = connection.execute
        self._known_commits: Commits | None = None
        # By branch and commit, then by module. It only spares parsing a report twice.
        self._detail_ids: dict[tuple[str, str], dict[str, int | None]] = {}
        self._details = functools.lru_cache(maxsize=16)(self._read_detail)

    @property
    def commits(self) -> Commits:
        self._known_commits = self._known_commits or Commits(self._connection)
        return self._known_commits

    def add(self, packed: Packed, branch: str) -> Added:
        """A report that is there already is not stored twice, but it becomes the latest."""
        commit = packed.commit
        self._detail_ids.clear()
        self._known_commits = None
        self._connection.executemany(
            "INSERT OR IGNORE INTO parents VALUES (?, ?)",
            ((child, each) for child, own in (commit.ancestry or {}).items() for each in own),
        )
        earlier = self._reports(self._spellings_of(commit.id), [branch])
        reports = [parse_report(each.body) for each in earlier]
        overruled = merging.overruled(reports, packed.report)
        for index, each in enumerate(earlier):
            if each.digest == packed.digest:
                if not merging.is_covered(packed.report, reports[index + 1 :]):
                    return Added("known")
                again = "REPLACE INTO added_again SELECT NULL, ?, max(id) FROM reports"
                self._sql(again, (each.id,))
                return Added("latest again", overruled)
        ids = msgspec.json.encode(
            [detail and self._add_detail(detail) for detail in packed.details]
        )
        row = (branch, commit.id, commit.time, packed.digest, ids.decode())
        inserted = self._sql(
            "INSERT OR IGNORE INTO reports VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (*row, zlib.compress(packed.body)),
        )
        return Added("new", overruled) if inserted.rowcount else Added("known")

    def _spellings_of(self, commit: str) -> list[str]:
        """Working out all commits for each of many reports would take quadratic time."""
        start = commit[:SHORTEST_PREFIX]
        rows = self._sql(
            "SELECT DISTINCT commit_id FROM reports WHERE commit_id LIKE ?", (f"{start}%",)
        )
        names = full_names({commit, *(name for [name] in rows)}, {})
        return [name for name, full in names.items() if full == names[commit]]

    def _add_detail(self, detail: bytes) -> int | None:
        digest = hashlib.sha256(detail).digest()
        if row := self._sql("SELECT id FROM details WHERE digest = ?", (digest,)).fetchone():
            return int(row[0])
        insert = "INSERT INTO details VALUES (NULL, ?, ?)"
        return self._sql(insert, (digest, zlib.compress(detail))).lastrowid

    def _detail(self, detail_id: int) -> bytes:
        row = self._sql("SELECT body FROM details WHERE id = ?", (detail_id,)).fetchone()
        return inflate(row[0] if row else b"")

    def _reports(self, spellings: Sequence[str], branches: Sequence[str]) -> list[_Stored]:
        """Those of one commit. The one that was last added, or added again, comes last."""
        rows = self._sql(
            "SELECT id, digest, body, detail_ids FROM reports "
            "LEFT JOIN added_again ON report_id = id "
            f"WHERE commit_id IN ({','.join('?' * len(spellings))}) "
            f"AND branch IN ({','.join('?' * len(branches))}) "
            "ORDER BY coalesce(after_id, id), coalesce(turn, 0)",
            (*spellings, *branches),
        )
        return [
            _Stored(number, digest, inflate(body), msgspec.json.decode(ids))
            for number, digest, body, ids in rows
        ]

    def _branches(self, chosen: str | None) -> list[str]:
        known = [row[0] for row in self._sql("SELECT DISTINCT branch FROM reports ORDER BY 1")]
        if chosen and chosen not in known:
            raise FormatError(f"has no branch {chosen!r}; it has {', '.join(known) or 'none'}")
        return [chosen] if chosen else known

    def export(self, commit: str, branch: str | None, number: int | None) -> JsonObject:
        """The commit's report. Of several: the one of that `number`, else each module's latest."""
        branches = self._branches(branch)
        found = self.commits.find(commit, branches)
        stored = self._reports(self.commits.spellings(found), branches)
        if number:
            if number > len(stored):
                raise FormatError(f"has only {len(stored)} reports for {commit}")
            stored = [sorted(stored)[number - 1]]
        documents = [unpack(each.body, each.detail_ids, self._detail) for each in stored]
        return merging.merged([parse_report(each.body) for each in stored], documents)

    def history(self, selection: Selection, progress: Progress = no_progress) -> History:
        branches = self._branches(selection.branch)
        if len(branches) != 1 and DEFAULT_BRANCH not in branches:
            raise FormatError(f"has the branches {', '.join(branches)}; choose one with --branch")
        branch = branches[0] if len(branches) == 1 else DEFAULT_BRANCH
        order = self.commits.in_order(branch)
        commits = self._chosen(order.commits, branch, selection)
        is_wanted = functools.cache(functools.partial(glob_matches, selection.match))
        metrics = [each for key, each in METRICS.items() if key in selection.metrics]
        modules: dict[str, dict[str, Series]] = {}
        failed: set[str] = set()
        compilers = _Compilers()
        for position, commit in enumerate(commits):
            progress(position, len(commits))
            reports = self._parsed(branch, commit.id)
            standing = merging.standing_entries(reports)
            failed = {name for each in reports for name in merging.failed_in(each)} - {*standing}
            for name, entries in standing.items():
                if is_wanted(name):
                    _add_points(modules.setdefault(name, {}), position, entries, metrics)
                    compilers.follow(commit.id, entries[-1])
        series = (own[metric] for own in modules.values() for metric in METRICS if metric in own)
        shown = {commit.id for commit in commits}
        return History(
            branch,
            tuple(commits),
            tuple(series),
            tuple(tie for tie in order.ties if shown.intersection(tie)),
            tuple(sorted(filter(is_wanted, failed))),
            tuple(compilers.changes),
        )

    def _chosen(self, commits: list[Commit], branch: str, selection: Selection) -> list[Commit]:
        ids = [commit.id for commit in commits]
        since, until = selection.since, selection.until
        start = ids.index(self.commits.find(since, [branch])) if since else 0
        end = ids.index(self.commits.find(until, [branch])) + 1 if until else len(ids)
        if start >= end:
            raise FormatError(f"has {since} after {until}; swap --since and --until")
        return commits[start:end][-(selection.last or 0) :]

    def _parsed(self, branch: str, commit: str) -> list[Report]:
        """The commit's reports, with the latest last, and without their detail."""
        reports = []
        by_name: dict[str, int | None] = {}
        for stored in self._reports(self.commits.spellings(commit), [branch]):
            reports.append(parse_report(stored.body))
            names = [entry.name for entry in reports[-1].compilation_statistics]
            by_name.update(zip(names, stored.detail_ids, strict=True))
        self._detail_ids[branch, commit] = by_name
        return reports

    def detail_at(self, branch: str, commit: str, name: str) -> Detail:
        """A module's kernels and weights in the commit's latest report on it."""
        if (branch, commit) not in self._detail_ids:
            self._parsed(branch, commit)
        detail_id = self._detail_ids[branch, commit].get(name)
        return Detail() if detail_id is None else self._details(detail_id)

    def _read_detail(self, detail_id: int) -> Detail:
        return decode_json(self._detail(detail_id), Detail, "stored detail")


class _Compilers:
    """Each module's latest known compiler, and the commits at which one changed."""

    def __init__(self) -> None:
        self._latest: dict[str, str] = {}
        self.changes: dict[CompilerChange, None] = {}

    def follow(self, commit: str, entry: Entry) -> None:
        if entry.measurement and (version := entry.measurement.compiler_version):
            before = self._latest.get(entry.name, version)
            if before != version:
                self.changes[CompilerChange(commit, before, version)] = None
            self._latest[entry.name] = version


def _add_points(
    own: dict[str, Series], position: int, entries: Sequence[Entry], metrics: Sequence[Metric]
) -> None:
    """Every measurement adds samples to a noisy metric. Of an exact one, the latest counts."""
    latest, measurements = entries[-1], merging.distinct_measurements(entries)
    for metric in metrics:
        if len(entries) == 1:
            value = metric.read(latest)
        elif metric.noisy:
            value = tuple(each for entry in measurements for each in _samples(metric.read(entry)))
        elif metric is DEVICE_PEAK_BYTES:  # Only a profile has it, and a run may have come later.
            value = metric.read(next((each for each in entries[::-1] if each.memory), latest))
        else:  # As many samples as there are reports that agree with the latest.
            value = metric.read(latest)
            value = _samples(value) * sum(metric.read(entry) == value for entry in entries)
        if value is None or value == ():
            continue
        if metric.key not in own:
            own[metric.key] = Series(latest.name, metric.key, [], [], {})
        series = own[metric.key]
        series.positions.append(position)
        if latest.lower_bounds and metric.key in latest.lower_bounds:
            series.bounds.append(position)
        if isinstance(value, int):
            series.values.append(value)
        else:
            series.values.append(median(value))
            if len(value) > 1:
                series.repeats[position] = value


def _samples(value: int | Samples | None) -> Samples:
    return (value,) if isinstance(value, int) else value or ()
