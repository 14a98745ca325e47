"""How large a change must be to count."""

import msgspec


class Threshold(msgspec.Struct, frozen=True, gc=False):
    """A change counts when it is greater than both. With neither, no change is judged."""

    percent: float | None = None
    amount: int | None = None

    @property
    def is_set(self) -> bool:
        return self.percent is not None or self.amount is not None

    def tolerance(self, base: int) -> float:
        return max(base * (self.percent or 0) / 100, self.amount or 0)
