"""The result of `compare` and `tune`. Showing a saved one loads nothing that compiles."""

import functools
import shlex

from collect_stats.api import arguments
from collect_stats.api.overwriting import refuse_saving
from collect_stats.api.results import Result
from collect_stats.errors import UsageError
from collect_stats.files import StrPath, write_whole
from collect_stats.model.trials import Trials
from collect_stats.render.view import View
from collect_stats.render.views.trials.view import TrialsView


class TrialsResult(Result, Trials, frozen=True, dict=True, kw_only=True):
    """Variants side by side. It has `passed` unless it has problems, or none keeps the budgets."""

    @functools.cached_property
    def _view(self) -> View:
        return TrialsView(self)

    def _fails_verdict(self) -> bool:
        return self.misses_budgets

    def save_flags(self, path: StrPath) -> None:
        """Writes all the flags of the best build, its target's too, as an `@FILE`."""
        path = arguments.path(path, "path")
        if not (self.best and self.tuning):
            raise UsageError("there is no best build whose flags could be saved")
        refuse_saving(path, self._inputs)
        write_whole(path, "".join(f"{_quoted(each)}\n" for each in self.tuning.all_flags).encode())


def _quoted(flag: str) -> str:
    """LLVM takes a backslash for an escape, also between quotes."""
    if shlex.quote(flag) == flag:
        return flag
    return '"{}"'.format(flag.replace("\\", "\\\\").replace('"', '\\"'))
