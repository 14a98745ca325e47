"""The line that `run` prints for each module as its compile ends."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

from wcwidth import wcswidth

from collect_stats.model.metrics import median
from collect_stats.model.quantities import show
from collect_stats.model.report import Report
from collect_stats.render.labels import short_labels
from collect_stats.render.printable import printable

_FIGURES_WIDTH = len("compiled  1023.9 KiB  999.99 s CPU")
# The figures grow by two columns for a compile of over 1,000 s.
_LABEL_WIDTH = 80 - _FIGURES_WIDTH - 4


class FinishedLines:
    def __init__(self, names: Iterable[str]) -> None:
        full = {name: printable(label) for name, label in short_labels(names).items()}
        self._labels = {name: _cut(full[name], full.values(), _LABEL_WIDTH) for name in full}
        uses = Counter(self._labels.values())
        for row, name in enumerate(full, 1):
            if uses[self._labels[name]] > 1:
                number = f" #{row}"
                label = _cut(full[name], full.values(), _LABEL_WIDTH - len(number))
                self._labels[name] = label + number

    def line_for(self, sides: Sequence[Report]) -> str:
        """The figures are the last side's."""
        if failed := [each.name for side in sides for each in side.problems if each.name]:
            name, figures = failed[0], "failed"
        else:
            [entry] = sides[-1].compilation_statistics
            assert entry.measurement
            state = "cached" if entry.measurement.cached else "compiled"
            size = show(entry.module_component_sizes.file_bytes)
            cpu = show(median(entry.measurement.cpu_ms), "ms")
            name, figures = entry.name, f"{state:8}  {size:>10}  {cpu:>8} CPU"
        return f"{figures:{_FIGURES_WIDTH}}  {self._labels[name]}"


def _cut(label: str, labels: Iterable[str], width: int) -> str:
    """Keeps both ends, and the place where `label` parts from the one most like it."""
    if wcswidth(label) <= width:
        return label
    shared = (os.path.commonprefix([label, other]) for other in labels if other != label)  # noqa: RUF071
    parting = max(map(len, shared), default=0)
    for kept in range(width // 3, 0, -1):
        if 2 * kept <= parting < len(label) - kept:
            text = f"{label[:kept]}…{label[parting:-kept][:kept]}…{label[-kept:]}"
        else:
            text = f"{label[: 2 * kept]}…{label[-kept:]}"
        if wcswidth(text) <= width:
            break
    return text
