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
from collect_stats.history.branches import MAIN, USUAL_TRUNKS, GitBranches, stored_trunk
from collect_stats.history.commits import SHORTEST_PREFIX, Commits, full_names
from collect_stats.history.failures import CommitOutcome, Failures, outcome_of
from collect_stats.history.packing import JsonObject, Packed, inflate, parse_body, unpack
from collect_stats.history.series import SeriesBuilder
from collect_stats.model.budget import glob_matches
from collect_stats.model.commit import Commit
from collect_stats.model.history import Detail, History
from collect_stats.model.metrics import METRICS
from collect_stats.model.report import Report
from collect_stats.read.text import decode_json


class Selection(NamedTuple):
    """Which part of a history to read. `since` and `until` are commits, both included."""

    branch: str | None = None
    match: str = "*"
    metrics: Collection[str] = tuple(METRICS)
    since: str | None = None
    until: str | None = None
    last: int | None = None


class Addition(NamedTuple):
    status: Literal["new", "known", "latest again"]
    # The modules whose values at this commit it overrules, by other sizes or by a failure.
    overruled: Sequence[str] = ()


class _Stored(NamedTuple):
    id: int
    digest: bytes
    body: bytes
    detail_ids: list[int | None]


class HistoryStore:
    """The reports of a history, for the length of one transaction."""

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

    def branch_for(self, own: str | None, checkout: GitBranches) -> str:
        """A report's `own` branch, except that the trunk goes on under the name it has here."""
        stored = self.branches()
        trunk = stored_trunk(stored, checkout)
        if not (own and trunk) or own in stored:
            return own or trunk or MAIN
        if checkout.trunk:
            return trunk if own == checkout.trunk else own
        return trunk if own in USUAL_TRUNKS and self._last_named(trunk) in (None, own) else own

    def may_split_from(self, branch: str, checkout: GitBranches) -> str | None:
        """The stored trunk, if `branch` is new and could be what its reports were really of."""
        stored = self.branches()
        trunk = stored_trunk(stored, checkout)
        if not trunk or branch in stored or checkout.declared_trunk or trunk == checkout.trunk:
            return None
        return None if self._last_named(trunk) else trunk

    def _last_named(self, branch: str) -> str | None:
        """The branch that the latest report on this one names as its own."""
        latest = (
            "SELECT body FROM reports WHERE id = (SELECT max(id) FROM reports WHERE branch = ?)"
        )
        [body] = self._sql(latest, (branch,)).fetchone()
        return parse_body(inflate(body)).branch

    def add(self, packed: Packed, branch: str) -> Addition:
        """Stores a report. One that is there already only becomes the latest."""
        commit = packed.commit
        self._detail_ids.clear()
        self._known_commits = None
        self._connection.executemany(
            "INSERT OR IGNORE INTO parents VALUES (?, ?)",
            ((child, each) for child, own in (commit.ancestry or {}).items() for each in own),
        )
        earlier = self._reports(self._spellings_of(commit.id), [branch])
        reports = [parse_body(each.body) for each in earlier]
        overruled = merging.overruled(reports, packed.report)
        for index, each in enumerate(earlier):
            if each.digest == packed.digest:
                if not merging.is_covered(packed.report, reports[index + 1 :]):
                    return Addition("known")
                again = "REPLACE INTO added_again SELECT NULL, ?, max(id) FROM reports"
                self._sql(again, (each.id,))
                return Addition("latest again", overruled)
        ids = msgspec.json.encode(
            [detail and self._add_detail(detail) for detail in packed.details]
        )
        row = (branch, commit.id, commit.time, packed.digest, ids.decode())
        inserted = self._sql(
            "INSERT OR IGNORE INTO reports VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (*row, zlib.compress(packed.body)),
        )
        return Addition("new", overruled) if inserted.rowcount else Addition("known")

    def _spellings_of(self, commit: str) -> list[str]:
        """The stored names of one commit. `Commits` for each report would take quadratic time."""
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
        """The reports of one commit. The one that was last added, or added again, comes last."""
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

    def branches(self, chosen: str | None = None) -> list[str]:
        """All branches, or only the `chosen` one, which must be there."""
        known = [row[0] for row in self._sql("SELECT DISTINCT branch FROM reports ORDER BY 1")]
        if chosen and chosen not in known:
            raise FormatError(f"has no branch {chosen!r}; it has {', '.join(known) or 'none'}")
        return [chosen] if chosen else known

    def export(self, commit: str, branch: str | None, number: int | None) -> JsonObject:
        """The commit's report. Of several: the one of that `number`, else each module's latest."""
        branches = self.branches(branch)
        found = self.commits.find(commit, branches)
        stored = self._reports(self.commits.spellings(found), branches)
        if number:
            if number > len(stored):
                raise FormatError(f"has only {len(stored)} reports for {commit}")
            stored = [sorted(stored)[number - 1]]
        documents = [unpack(each.body, each.detail_ids, self._detail) for each in stored]
        return merging.merged([parse_body(each.body) for each in stored], documents)

    def history(self, selection: Selection, progress: Progress = no_progress) -> History:
        branches = self.branches(selection.branch)
        branch = branches[0] if len(branches) == 1 else stored_trunk(branches, GitBranches())
        if branch is None:
            raise FormatError(f"has the branches {', '.join(branches)}; choose one with --branch")
        order = self.commits.in_order(branch)
        commits = self._chosen(order.commits, branch, selection)
        is_wanted = functools.cache(functools.partial(glob_matches, selection.match))
        series = SeriesBuilder([each for key, each in METRICS.items() if key in selection.metrics])
        failures = Failures()
        for position, commit in enumerate(commits):
            progress(position, len(commits))
            reports = self._parsed(branch, commit.id)
            standing = merging.standing_entries(reports)
            failures.follow(outcome := outcome_of(commit.id, reports, standing))
            if selection.match != "*" or outcome.failed:
                kept = (name for name in standing if name in outcome.built and is_wanted(name))
                standing = {name: standing[name] for name in kept}
            series.add(position, commit.id, standing)
        earlier = order.commits[: order.commits.index(commits[0])]
        failed = failures.traced_back(self._outcome(branch, each.id) for each in reversed(earlier))
        shown = {commit.id for commit in commits}
        return History(
            branch,
            tuple(commits),
            series.finished(),
            tuple(tie for tie in order.ties if shown.intersection(tie)),
            tuple(each for each in failed if not each.name or is_wanted(each.name)),
            tuple(series.compiler_changes),
            tuple(each for each in branches if each != branch),
            tuple(series.condition_changes),
        )

    def _outcome(self, branch: str, commit: str) -> CommitOutcome:
        reports = self._parsed(branch, commit)
        return outcome_of(commit, reports, merging.standing_entries(reports))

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
            reports.append(parse_body(stored.body))
            names = [entry.compilation_info.name for entry in reports[-1].compilation_statistics]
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
