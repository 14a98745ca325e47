"""How jobs are compiled. What is compiled is in the jobs themselves."""

from typing import NamedTuple

from collect_stats.compile.cache.store import Cache
from collect_stats.files import StrPath


class Settings(NamedTuple):
    """In a comparison times are always fresh, and the baseline's compiler defaults to the other."""

    compiler: StrPath | None = None
    compares: bool = False
    baseline_compiler: StrPath | None = None
    jobs: int | None = None
    repeat: int = 1
    timeout: float | None = None
    passes: bool = False
    cache: Cache | None = None
    out_dir: StrPath | None = None
    scheduler: str | None = None
    memory_limit: int | None = None
    watched: bool = False  # As by `profile`.
    reproducers: StrPath | None = None
    slowest: int = 0  # How many kernels of a module that compiles go to `reproducers`.

    @property
    def compilers(self) -> list[StrPath | None]:
        """One for each side, the baseline's first."""
        if self.compares:
            return [self.baseline_compiler or self.compiler, self.compiler]
        return [self.compiler]
