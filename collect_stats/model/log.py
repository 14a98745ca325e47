"""A ninja log, and what it tells of the build."""

import msgspec

MODULE_SUFFIX = ".vmfb"
ARTIFACTS_DIR = "e2e_test_artifacts"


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


class BuildLog(msgspec.Struct, frozen=True):
    """The current command for each output. `doubt` says why they are not on one clock, if so."""

    version: int
    commands: tuple[LoggedCommand, ...]
    doubt: str | None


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
    """The whole build. `slices` come costliest first."""

    sound: bool
    reason: str | None
    wall_ms: int | None
    summed_ms: int | None
    parallelism: float | None
    modules: Share
    other: Share
    slices: tuple[Slice, ...]
