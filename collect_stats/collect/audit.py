"""What a build system's own files say of its modules: which are out of date, and which missing."""

from typing import NamedTuple

from collect_stats.ninja.log import ModuleLine


class BuiltFile(NamedTuple):
    """A file to hold against a build. Its paths start from the build's folder."""

    path: str
    stats_path: str | None = None
    line: ModuleLine | None = None


class FileState(NamedTuple):
    """What the rule that makes a file says of it."""

    is_removed: bool = False  # The build made it once, and has no rule for it any more.
    outdated_by: str | None = None
    doubt: str | None = None  # Why it cannot be told whether the file is current.
    saw_sources: bool = False  # It was held against its sources, and not only against the log.
    model_path: str | None = None
    imported_from: str | None = None
    made_from: tuple[str, ...] = ()  # The real paths of the modules among its inputs.
    command: bytes | None = None  # Where it is known.
    has_outdated_stats: bool | None = None  # Known if another rule writes the statistics.


class Audit(NamedTuple):
    states: dict[str, FileState]  # By path, for the files that the build knows.
    missing: list[str]  # The modules that it should have made, and that are not there.
