"""A history as a pandas DataFrame."""

import pandas

from collect_stats.files import StrPath
from collect_stats.history.database import transaction
from collect_stats.history.store import Selection, Store
from collect_stats.model.history import POINT_COLUMNS


def as_frame(path: StrPath, branch: str | None) -> pandas.DataFrame:
    with transaction(path) as connection:
        history = Store(connection).history(Selection(branch))
    frame = pandas.DataFrame(list(history.rows()), columns=list(POINT_COLUMNS))
    frame["commit_time"] = pandas.to_datetime(frame["commit_time"], utc=True)
    return frame
