"""Runs what the engine has compiled, or a stand-in for what cannot run here."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from msgspec.structs import replace

from collect_stats.compile.engine import Engine
from collect_stats.compile.spec import CompileResult, CompileSpec
from collect_stats.errors import CollectStatsError
from collect_stats.files import for_system
from collect_stats.model.execution import Execution
from collect_stats.runtime.calls import OtherTarget, Subject, drivers_for
from collect_stats.runtime.execute import Calling, Checked, Examiner
from collect_stats.runtime.stand_ins import stand_in_for
from collect_stats.toolchain.runtimes import find_runtime


class CompiledModules:
    """Checks the results of an engine that keeps its files."""

    def __init__(self, engine: Engine, calling: Calling, scratch: Path) -> None:
        self._engine, self._calling, self._scratch = engine, calling, scratch
        self._stand_ins: dict[object, Future[CompileResult]] = {}

    def examiner(self) -> Examiner:
        """One for modules that are compared with each other."""
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        return Examiner(self._calling, self._engine.bounds, folder)

    def prepare_stand_ins(self, results: Sequence[CompileResult]) -> None:
        """Compiles, side by side, the stand-ins that are known to be needed."""
        needed = [self._stand_in(each.spec) for each in results if self._is_for_other_target(each)]
        for future in needed:
            future.result()

    def check(
        self,
        result: CompileResult,
        examiner: Examiner,
        *,
        allows_stand_in: bool = True,
        timeout: float | None = None,
    ) -> Checked:
        """Calls a compiled module once, or else its stand-in."""
        own = examiner.check(self._subject(result), timeout)
        if not (own.needs_stand_in and allows_stand_in):
            return own
        stand_in = self._stand_in(result.spec).result()
        if not stand_in.at_hand:
            cause = stand_in.problems[0].message.removeprefix(f"{result.spec.info.name}: ")
            reason = f"{own.error}; for a stand-in, {cause}"
            return own._replace(execution=Execution("not run", reason))
        subject = self._subject(stand_in)._replace(
            runtime=find_runtime(None, stand_in.spec.toolchain, ()), is_stand_in=True
        )
        checked = examiner.check(subject, timeout)
        reason = checked.execution.reason or str(own.error)
        return checked._replace(execution=replace(checked.execution, reason=reason))

    def _subject(self, result: CompileResult) -> Subject:
        entry, model = result.at_hand, result.spec.model
        assert entry
        runtime = self._calling.runtime_of(result.spec.toolchain)
        path = for_system(entry.module.path) if entry.module and entry.module.path else None
        return Subject(entry, path, runtime, str(model.path), model.inputs, model.function)

    def _is_for_other_target(self, result: CompileResult) -> bool:
        try:
            return bool(result.at_hand) and not drivers_for(self._subject(result), 1)
        except CollectStatsError as error:
            return isinstance(error, OtherTarget)

    def _stand_in(self, spec: CompileSpec) -> Future[CompileResult]:
        """Targets that differ in nothing else share one."""
        spec = stand_in_for(spec)
        key = (repr(spec.model), spec.toolchain, repr(spec.flags))
        if key not in self._stand_ins:
            self._stand_ins[key] = self._engine.submit(spec, repeat=0)
        return self._stand_ins[key]
