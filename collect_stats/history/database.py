"""The history file: its schema, and opening it without harming a file that is not ours."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming, require_regular

SCHEMA_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"IRcs", "big")
_BUSY_SECONDS = 300
# A report is kept as its JSON, so that it comes back whole, keys of later releases included.
# Each entry's kernels and tree are cut out of it and shared through `details`.
_SCHEMA = (
    """CREATE TABLE reports (
        id INTEGER PRIMARY KEY,
        branch TEXT NOT NULL,
        commit_id TEXT NOT NULL,
        commit_time TEXT,
        digest BLOB NOT NULL,
        detail_ids TEXT NOT NULL,  -- JSON: for each entry, an id in details or null
        body BLOB NOT NULL,        -- zlib of JSON
        UNIQUE (branch, digest)
    )""",
    "CREATE INDEX reports_by_commit ON reports (branch, commit_id, commit_time)",
    """CREATE TABLE details (
        id INTEGER PRIMARY KEY,
        digest BLOB NOT NULL UNIQUE,
        body BLOB NOT NULL         -- zlib of JSON
    )""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
# A file may lack these, and a release that does not know them can still read it and add to it.
_OPTIONAL_TABLES = (
    """parents (
        commit_id TEXT NOT NULL,
        parent_id TEXT NOT NULL,
        PRIMARY KEY (commit_id, parent_id)
    ) WITHOUT ROWID""",
    """added_again (
        turn INTEGER PRIMARY KEY,
        report_id INTEGER NOT NULL UNIQUE,
        after_id INTEGER NOT NULL  -- the last id in reports at the time
    )""",
)


@contextlib.contextmanager
def transaction(path: StrPath, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction on the file, which only a writer creates. Writers queue for their turn."""
    with naming(path, "written" if write else "read"):
        if os.path.lexists(path) or not write:
            require_regular(path)
        else:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        try:
            connection = sqlite3.connect(
                os.path.abspath(path), timeout=_BUSY_SECONDS, isolation_level=None
            )
            with contextlib.closing(connection):
                connection.execute("PRAGMA temp_store = MEMORY")
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                _require_ours(connection, path, write)
                _supply_optional_tables(connection, write)
                yield connection
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise _not_ours() from error
            raise FormatError(f"SQLite says: {error}") from error


def _supply_optional_tables(connection: sqlite3.Connection, write: bool) -> None:
    """Creates the tables that the file lacks: for a reader in memory, as it may be read-only."""
    present = {name for [name] in connection.execute("SELECT name FROM sqlite_master")}
    for table in _OPTIONAL_TABLES:
        if table.split()[0] not in present:
            connection.execute(f"CREATE TABLE {'main' if write else 'temp'}.{table}")


def _not_ours() -> FormatError:
    return FormatError("is not a collect-stats history, and is left as it is; choose another --db")


def _require_ours(connection: sqlite3.Connection, path: StrPath, write: bool) -> None:
    [owner] = connection.execute("PRAGMA application_id").fetchone()
    [version] = connection.execute("PRAGMA user_version").fetchone()
    if os.path.getsize(path) == 0:
        if not write:
            raise FormatError("is empty; `history add` stores reports in it")
        for statement in _SCHEMA:
            connection.execute(statement)
    elif owner != _APPLICATION_ID:
        raise _not_ours()
    elif version != SCHEMA_VERSION:
        raise FormatError(
            f"has schema version {version}, and this release knows {SCHEMA_VERSION}; "
            "it is left as it is; upgrade collect-stats"
        )
