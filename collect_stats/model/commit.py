"""What a report is about, and what a history is ordered by."""

import msgspec


class Commit(msgspec.Struct, frozen=True):
    id: str
    time: str | None
