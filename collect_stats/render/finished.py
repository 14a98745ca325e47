"""The line that `run` and `profile` print for each module as its compile ends."""

from collections.abc import Iterable

from collect_stats.model.metrics import FILE_BYTES, median
from collect_stats.model.quantities import show
from collect_stats.model.report import Entry
from collect_stats.render.formats.shortening import shortened
from collect_stats.render.labels import short_labels
from collect_stats.render.printable import printable
from collect_stats.render.views.sizes.size_tables import shown_total

_FIGURES_WIDTH = len("compiled  1023.9 KiB  999.99 s CPU")
# The figures grow by two columns for a compile of over 1,000 s.
_LABEL_WIDTH = 80 - _FIGURES_WIDTH - 4


class FinishedLines:
    def __init__(self, names: Iterable[str]) -> None:
        full = {name: printable(label) for name, label in short_labels(names).items()}
        short = shortened(dict.fromkeys(full.values(), _LABEL_WIDTH))
        self._labels = {name: short[label] for name, label in full.items()}

    def line_for(self, name: str, entry: Entry | None) -> str:
        """The line of a module, which has no entry if it failed."""
        figures = "failed"
        if entry and entry.measurement:
            state = "cached" if entry.measurement.cached else "compiled"
            cpu_ms = entry.profile.cpu_ms if entry.profile else median(entry.measurement.cpu_ms)
            figures = (
                f"{state:8} {shown_total(FILE_BYTES, [entry]):>11}  {show(cpu_ms, 'ms'):>8} CPU"
            )
        return f"{figures:{_FIGURES_WIDTH}}  {self._labels[name]}"
