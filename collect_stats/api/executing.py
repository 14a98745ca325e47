"""Runs the modules of a command's reports, and tells of those that could not be run."""

import numbers
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError

from msgspec.structs import replace

from collect_stats.api import arguments
from collect_stats.api.execute_options import ExecuteOptions
from collect_stats.collect.entries import ArtifactContext, Extras
from collect_stats.compile.engine import Engine, check_memory_limit
from collect_stats.compile.spec import CompileResult
from collect_stats.diagnostics import Diagnostics, warn_of_each
from collect_stats.errors import UsageError
from collect_stats.model.execution import Execution
from collect_stats.model.report import Entry, Problem, Report
from collect_stats.process.children import Bounds
from collect_stats.process.scratch import scratch_folder
from collect_stats.runtime.calls import Subject
from collect_stats.runtime.compiled import CompiledModules
from collect_stats.runtime.execute import Calling, Checked, Examiner, timed
from collect_stats.runtime.values import parse_input
from collect_stats.toolchain.runtimes import parse_launcher

_INTERRUPTED = Execution("not run", "interrupted")
_SAVED = Execution("not run", "it is in a report that was saved without --execute")


def calling_of(options: ExecuteOptions) -> Calling:
    tolerance = options.get("tolerance")
    is_number = isinstance(tolerance, numbers.Real) and not isinstance(tolerance, bool)
    if tolerance is not None and not (is_number and 0 <= tolerance < float("inf")):
        raise arguments.wrong(tolerance, "tolerance", "a number, 0 or more")
    launcher = options.get("launcher")
    calling = Calling(
        tuple(map(parse_input, arguments.texts(options.get("inputs"), "inputs"))),
        arguments.optional_text(options.get("function"), "function"),
        arguments.count(options.get("threads"), "threads", 1) or 1,
        None if tolerance is None else float(tolerance),
        arguments.optional_path(options.get("runtime"), "runtime"),
        parse_launcher(
            launcher if isinstance(launcher, str) else arguments.texts(launcher, "launcher")
        ),
    )
    if calling.runtime_folder == "":
        raise UsageError("--runtime: the folder's name is empty")
    if calling.runtime_folder:
        calling.runtime_of(None)  # A wrong folder is refused before any work.
    return calling


class Unrun:
    """Gathers the modules that were not run. It is a warning only if the user asked for a run."""

    def __init__(self, calling: Calling, diagnostics: Diagnostics, *, is_asked: bool) -> None:
        self._has_tolerance = calling.tolerance is not None
        self._unjudged: list[Problem] = []
        self._tell = diagnostics.warn if is_asked else diagnostics.note
        self._messages: list[str] = []
        self._misaddressed: list[Problem] = []
        self._some_ran = False

    def note(self, name: str, checked: Checked, *, is_compared_with: bool) -> None:
        execution = checked.execution
        is_judged = execution.max_error is not None or execution.is_broken or is_compared_with
        if self._has_tolerance and not is_judged:
            cause = execution.reason or "it has no ONNX model or baseline to give a reference"
            self._unjudged.append(Problem(name, f"--tolerance cannot be applied: {cause}"))
        if execution.status != "not run":
            self._some_ran = True
        elif checked.is_misaddressed:
            self._misaddressed.append(Problem(name, f"is not run: {execution.reason}"))
        else:
            self._messages.append(f"{name}: is not run: {execution.reason}")

    def problems(self) -> tuple[Problem, ...]:
        """Tells of them. An `--input` or a `--function` that fits no module is a problem.

        So is a `--tolerance` that judged nothing, since no gate passes on what it does not know.
        """
        misaddressed = tuple(dict.fromkeys(self._misaddressed))
        others = [f"{each.path}: {each.message}" for each in misaddressed if self._some_ran]
        warn_of_each([*dict.fromkeys(self._messages), *others], self._tell)
        return tuple(self._unjudged) or (() if self._some_ran else misaddressed)


def run_compiled(
    groups: Sequence[Sequence[CompileResult]], engine: Engine, calling: Calling, unrun: Unrun
) -> list[list[CompileResult]]:
    """The results with their executions. A group's first is its baseline, if it has several."""
    done: list[list[CompileResult]] = []
    with scratch_folder() as scratch:
        modules = CompiledModules(engine, calling, scratch)
        for group in groups:
            compiled = [each for each in group if each.entry]
            executions = [_INTERRUPTED] * len(compiled)
            try:
                if not done:
                    modules.prepare_stand_ins([r for g in groups if len(g) > 1 for r in g])
                examiner, checked = modules.examiner(), []
                for each in compiled:
                    is_first, compares = each is group[0], len(group) > 1
                    checked.append(modules.check(each, examiner, allows_stand_in=compares))
                    unrun.note(
                        each.spec.info.name, checked[-1], is_compared_with=is_first and compares
                    )
                executions = timed(checked)
            except CancelledError:
                pass
            ran = iter(executions)
            done.append([each.with_execution(next(ran)) if each.entry else each for each in group])
    return done


class FileRunner:
    """Runs modules that are read from files. Its `extras` note where each one lies."""

    def __init__(self, options: ExecuteOptions, extras: Extras, diagnostics: Diagnostics) -> None:
        self._calling, self._diagnostics = calling_of(options), diagnostics
        self._bounds = Bounds(
            threading.Event(),
            arguments.positive(options.get("timeout"), "timeout"),
            arguments.size(options.get("memory_limit"), "memory_limit"),
        )
        check_memory_limit(self._bounds.memory_limit)
        self._subjects: dict[int, Subject] = {}
        self.extras = replace(extras, steps=(*extras.steps, self._note))

    def _note(self, entry: Entry, context: ArtifactContext) -> Entry:
        file, runtime = context.file, self._calling.runtime_of(None)
        path = None if context.place else file.path
        self._subjects[id(entry)] = Subject(entry, path, runtime, file.current_source_path)
        return entry

    def run_each(self, reports: Sequence[Report]) -> list[Report]:
        return self.run(reports, ([e] for each in reports for e in each.compilation_statistics))

    def run(
        self, reports: Sequence[Report], groups: Iterable[Sequence[Entry | None]]
    ) -> list[Report]:
        """The reports with their executions. The first in each group is its baseline.

        An entry of a saved report keeps the execution that it has: its file is not ours to run.
        """
        unrun, groups = Unrun(self._calling, self._diagnostics, is_asked=True), list(groups)
        executions: dict[int, Execution] = {}
        for done, group in enumerate(groups):
            self._diagnostics.progress(done, len(groups))
            with scratch_folder() as scratch:
                examiner, checked = Examiner(self._calling, self._bounds, scratch), {}
                for entry in filter(None, group):
                    is_first, found = entry is group[0], Checked(entry.execution or _SAVED)
                    if subject := self._subjects.get(id(entry)):
                        found = checked[id(entry)] = examiner.check(subject)
                    unrun.note(entry.name, found, is_compared_with=is_first and len(group) > 1)
                executions.update(zip(checked, timed([*checked.values()]), strict=True))
        self._diagnostics.progress(len(groups), len(groups))

        def with_executions(report: Report) -> Report:
            entries = (
                replace(each, execution=executions[id(each)]) if id(each) in executions else each
                for each in report.compilation_statistics
            )
            return replace(report, compilation_statistics=tuple(entries))

        *others, last = map(with_executions, reports)
        return [*others, replace(last, problems=(*last.problems, *unrun.problems()))]
