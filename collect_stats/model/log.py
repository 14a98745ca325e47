"""A ninja log, and what it tells of the build."""

import itertools
import operator
from collections.abc import Iterator, Sequence

import msgspec

MODULE_SUFFIX = ".vmfb"
ARTIFACTS_DIR = "e2e_test_artifacts"
UNTIMED = 1 << 63
_BATCH = 1000


def module_target(path: str) -> str | None:
    """The CMake target `e2e_test_artifacts/iree_*/module.vmfb` that `path` ends in, if any."""
    if not path.endswith("module.vmfb"):
        return None
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")][-3:]
    if parts[::2] == [ARTIFACTS_DIR, "module.vmfb"] and parts[1].startswith("iree_"):
        return "/".join(parts)
    return None


def is_absolute(logged_path: str) -> bool:
    """Whether it is absolute on the system that wrote the log, which may not be this one."""
    return logged_path.startswith(("/", "\\")) or logged_path[1:3] in (":/", ":\\")


class LoggedCommand(msgspec.Struct, frozen=True, gc=False):
    """One command, with its outputs as the log spells them. Times are null where none was taken."""

    outputs: tuple[str, ...]
    target: str | None
    start_ms: int | None
    end_ms: int | None
    duration_ms: int | None

    @property
    def modules(self) -> list[str]:
        return [output for output in self.outputs if output.endswith(MODULE_SUFFIX)]

    @property
    def label(self) -> str:
        if len(self.outputs) == 1:
            return self.outputs[0]
        return min(self.modules or self.outputs, key=is_absolute)


def decoded(logged_path: bytes) -> str:
    return logged_path.decode("utf-8", "backslashreplace")


class LogRows(msgspec.Struct, frozen=True):
    """A log's usable lines, in columns: as records, a million would fill a gigabyte."""

    starts: Sequence[int]
    ends: Sequence[int]
    mtimes: Sequence[int]  # In the unit of the system that wrote them; 0 where there is none.
    paths: Sequence[bytes]
    # A hash of the times and the command, and so the same for all rows of one command.
    fingerprints: Sequence[int]
    joined_at: int | None  # The row that follows the last header, if there are several.

    def command_of(self, row: int) -> tuple[int, int, int]:
        return self.starts[row], self.ends[row], self.fingerprints[row]


class Commands(msgspec.Struct, frozen=True):
    """Commands in some order. Each becomes a record only while it is looked at."""

    rows: LogRows
    first_rows: Sequence[int]
    # These go by row. The first two mean something only for a command's first row.
    durations: Sequence[int]  # UNTIMED where none was taken.
    writes_module: bytes
    next_output: Sequence[int]  # The row of the same command's next output, or 0.

    def __len__(self) -> int:
        return len(self.first_rows)

    def __getitem__(self, part: slice) -> "Commands":
        return self.at(self.first_rows[part])

    def __iter__(self) -> Iterator[LoggedCommand]:
        batches = (self.first_rows[at : at + _BATCH] for at in range(0, len(self), _BATCH))
        return itertools.chain.from_iterable(map(self._records, batches))

    def _records(self, batch: Sequence[int]) -> list[LoggedCommand]:
        """The commands of a batch, made by columns as if all were plain, and then put right."""
        if len(batch) == 1:  # For which `itemgetter` would give no tuple.
            return [self._record(batch[0])]
        rows, pick = self.rows, operator.itemgetter(*batch)
        paths = decoded(b"\n".join(pick(rows.paths))).split("\n")
        starts, ends = pick(rows.starts), pick(rows.ends)
        times = map(operator.sub, ends, starts)
        records = list(map(LoggedCommand, zip(paths), itertools.repeat(None), starts, ends, times))
        modules, next_outputs = pick(self.writes_module), pick(self.next_output)
        if any(modules) or any(next_outputs) or not all(ends):
            for index, row in enumerate(batch):
                if modules[index] or next_outputs[index] or not ends[index]:
                    records[index] = self._record(row)
        return records

    def _record(self, row: int) -> LoggedCommand:
        outputs, rows = self.outputs_at(row), self.rows
        target = next(filter(None, map(module_target, outputs)), None)
        if self.durations[row] == UNTIMED:
            return LoggedCommand(outputs, target, None, None, None)
        return LoggedCommand(outputs, target, rows.starts[row], rows.ends[row], self.durations[row])

    def outputs_at(self, row: int) -> tuple[str, ...]:
        return tuple(decoded(self.rows.paths[each]) for each in self.rows_at(row))

    def rows_at(self, row: int) -> list[int]:
        """The rows of all the outputs of the command whose first row this is."""
        rows = [row]
        while row := self.next_output[row]:
            rows.append(row)
        return rows

    def at(self, first_rows: Sequence[int]) -> "Commands":
        return msgspec.structs.replace(self, first_rows=first_rows)

    def of_modules(self) -> "Commands":
        return self.at([row for row in self.first_rows if self.writes_module[row]])

    def are_all_modules(self) -> bool:
        return all(map(self.writes_module.__getitem__, self.first_rows))

    def summed_ms(self) -> int | None:
        summed = sum(map(self.durations.__getitem__, self.first_rows))
        return summed if summed < UNTIMED else None


class BuildLog(msgspec.Struct, frozen=True):
    """The current command for each output, of the whole log or only of its last build."""

    version: int
    commands: Commands
    only_last_build: bool = False


class Slice(msgspec.Struct, frozen=True, gc=False):
    """A command's place in the build. The last three are null where the timeline is unsound."""

    name: str
    module: bool
    duration_ms: int | None
    weighted_ms: int | None
    start_ms: int | None
    lane: int | None


class Share(msgspec.Struct, frozen=True):
    """The commands of one kind, summed."""

    commands: int
    summed_ms: int | None
    weighted_ms: int | None


class Timeline(msgspec.Struct, frozen=True, kw_only=True):
    """The times of a whole build. `slices` come costliest first."""

    sound: bool
    reason: str | None
    wall_ms: int | None
    summed_ms: int | None
    parallelism: float | None
    modules: Share
    other: Share
    slices: tuple[Slice, ...]


class CriticalPath(msgspec.Struct, frozen=True):
    """The longest chain of `commands` in which each needs the one before it."""

    duration_ms: int
    modules_ms: int
    commands: tuple[LoggedCommand, ...]

    @classmethod
    def of(cls, commands: Sequence[LoggedCommand]) -> "CriticalPath":
        modules_ms = sum(each.duration_ms or 0 for each in commands if each.modules)
        return cls(sum(each.duration_ms or 0 for each in commands), modules_ms, tuple(commands))

    @property
    def outputs(self) -> list[str]:
        """One for each command."""
        return [command.label for command in self.commands]
