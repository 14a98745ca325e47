"""`ninja-log`, and its result."""

import functools
from collections.abc import Collection

from collect_stats.api import arguments
from collect_stats.api.results import Result
from collect_stats.diagnostics import Diagnostics
from collect_stats.files import StrPath, naming
from collect_stats.model.log import BuildLog, CriticalPath, LoggedCommand, Timeline
from collect_stats.model.report import Problem
from collect_stats.ninja import builds
from collect_stats.ninja.critical_path import critical_commands
from collect_stats.ninja.log import read_log
from collect_stats.ninja.timeline import slowest_first, timeline
from collect_stats.read.settings.config import devices_of
from collect_stats.render.views.log import LogListing, LogView


class LogResult(Result):
    """The commands of a ninja log."""

    _view: LogView

    @property
    def problems(self) -> tuple[Problem, ...]:
        """What kept the critical path from being found."""
        return self._view.listing.problems

    @functools.cached_property
    def commands(self) -> tuple[LoggedCommand, ...]:
        """Those that are listed, slowest first."""
        return tuple(self._view.listed)

    @property
    def summary(self) -> Timeline | None:
        """The whole build, if that was asked for."""
        return self._view.listing.summary

    @property
    def critical_path(self) -> CriticalPath | None:
        """The chain of commands that bounds the build, if that was asked for and can be told."""
        return self._view.listing.critical_chain


def read_ninja_log(
    log: StrPath,
    *,
    all: bool = False,
    summary: bool = False,
    last_build: bool = False,
    critical_path: bool = False,
    top: int | None = None,
    diagnostics: Diagnostics | None = None,
    _formats: Collection[str] = (),
) -> LogResult:
    """How long each module in a ninja log or a build folder took, as `ninja-log` lists it."""
    log, top = arguments.path(log, "log"), arguments.count(top, "top")
    tell, notes = (diagnostics or Diagnostics()).for_one_report(), []
    name = "standard input" if log == "-" else log

    def warn_of(caveats: list[str]) -> None:
        for caveat in caveats:
            tell.warn(f"{name}: {caveat}")
            notes.append(f"About this log: {caveat}.")

    build = logged = read_log(log, tell.warn, tell.progress)
    if last_build:
        with naming(name):
            build, caveats = builds.last_build(build)
        warn_of(caveats)
    chain = None
    if critical_path:
        with tell.catching():
            found, caveats = critical_commands(log, logged, build, on_one_clock=not _doubt(build))
            chain = CriticalPath.of(found)
            warn_of(caveats)
    summary = summary or critical_path
    commands = slowest_first(build.commands if all else build.commands.of_modules())
    # The timeline of a long log takes seconds, so it is made only for what shows it.
    whole = _timeline(build, chain) if summary or {"trace", "html"} & {*_formats} else None
    if whole and not whole.sound:
        message = f"{log}: {whole.reason}; wall time and parallelism are left out"
        if not last_build and builds.last_has_timeline(build):
            message += "; --last-build gives them for the latest build"
            notes.append("--last-build gives them for the latest build.")
        else:
            notes.append("The log of one clean build gives them.")
        tell.warn(message)
    if not whole and not commands:
        hint = "--all lists its other commands" if build.commands else "--all finds no others"
        scope = "the last build" if last_build else "this log"
        tell.say(f"{log}: no command in {scope} writes a .vmfb module; {hint}")
    listing = LogListing(
        log_version=build.version,
        summary=whole if summary else None,
        count=len(commands),
        summed_ms=commands.summed_ms(),
        only_modules=not all or commands.are_all_modules(),
        other_commands=len(build.commands) - len(commands),
        last_build=build.only_last_build,
        notes=tuple(notes),
        devices=devices_of(build, log),
        critical_chain=chain,
        problems=tuple(tell.problems),
    )
    view = LogView(listing, commands, top, whole or functools.partial(_timeline, build))
    return LogResult()._keeping(_view=view)._made_from([log])


def _doubt(build: BuildLog) -> str | None:
    return None if build.only_last_build else builds.doubt_about(build)


def _timeline(build: BuildLog, chain: CriticalPath | None = None) -> Timeline:
    return timeline(build, _doubt(build), set(chain.outputs if chain else ()))
