"""Variants side by side, as `compare` and `tune` show them."""

import shlex

from collect_stats.model.metrics import METRICS
from collect_stats.model.trials import Trials
from collect_stats.render.document import Document
from collect_stats.render.page import Page
from collect_stats.render.view import Records, View
from collect_stats.render.views.trials.charts import charts_of
from collect_stats.render.views.trials.comparison import comparison_document
from collect_stats.render.views.trials.tuning import tuning_document


class TrialsView(View):
    def __init__(self, trials: Trials) -> None:
        self._trials = trials

    def data(self) -> object:
        return self._trials

    def records(self) -> Records:
        best, front = self._trials.best, {each.name for each in self._trials.front}
        own = ("model", "target", "compiler", "flags", "status", "reason", "is_best", "on_front")
        yield "name", *own, *METRICS
        for t in self._trials.trials:
            marks = (t == best, t.name in front) if self._trials.tuning else (None, None)
            words = (t.model, t.target, t.compiler, shlex.join(t.flags), t.status, t.reason)
            yield t.name, *words, *marks, *map(t.metrics.get, METRICS)

    def tables(self) -> dict[str, Records]:
        return {"modules": self.records(), "trials": self.records(), "steps": self._steps()}

    def _steps(self) -> Records:
        yield "model", "target", "flags", "metric", "compiler", "before", "after", "causes"
        for s in self._trials.steps:
            causes = "; ".join(each.name for each in s.causes) or None
            flags = shlex.join(s.flags)
            yield s.model, s.target, flags, s.metric, s.compiler, s.before, s.after, causes

    def document(self, full_names: bool) -> Document:
        if self._trials.tuning:
            return tuning_document(self._trials, self._trials.tuning, is_whole=False)
        return comparison_document(self._trials)

    def page(self) -> Page:
        if self._trials.tuning:
            document = tuning_document(self._trials, self._trials.tuning, is_whole=True)
        else:
            document = comparison_document(self._trials)
        return Page(document, charts_of(self._trials))
