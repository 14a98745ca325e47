"""A history as a pandas DataFrame."""

import pandas

from collect_stats.errors import python_warning
from collect_stats.files import StrPath, as_text
from collect_stats.history import doubts
from collect_stats.history.database import transaction
from collect_stats.history.store import Selection, Store
from collect_stats.model.history import POINT_COLUMNS


def as_frame(path: StrPath, branch: str | None) -> pandas.DataFrame:
    with transaction(path) as connection:
        history = Store(connection).history(Selection(branch))
    for doubt in doubts.of_history(history):
        python_warning(f"{as_text(path)}: {doubt}")
    frame = pandas.DataFrame(list(history.rows()), columns=list(POINT_COLUMNS))
    frame["commit_time"] = pandas.to_datetime(frame["commit_time"], utc=True)
    return frame
