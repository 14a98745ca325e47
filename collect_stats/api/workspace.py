"""`generate` and `cache`: the commands that look after folders."""

from pathlib import Path

import msgspec

from collect_stats.api import arguments
from collect_stats.compile.cache.store import Cache
from collect_stats.diagnostics import Diagnostics
from collect_stats.files import StrPath, as_text, naming
from collect_stats.model.quantities import plural, show


class CacheInfo(msgspec.Struct, frozen=True):
    path: str
    entries: int
    bytes: int
    limit_bytes: int


def generate_project(
    suite: StrPath | None = None,
    *,
    out: StrPath,
    compiler: StrPath | None = None,
    diagnostics: Diagnostics | None = None,
) -> Path:
    """Writes a CMake project for a suite, as `generate` does, and gives its folder."""
    from collect_stats.compile.cmake_project import generate
    from collect_stats.compile.downloads import ModelStore
    from collect_stats.read.settings.suite import read_suite

    out, tell = arguments.path(out, "out"), diagnostics or Diagnostics()
    compiler = arguments.optional_path(compiler, "compiler")
    modules = read_suite(arguments.optional_path(suite, "suite"), say=tell.say)
    generate(modules, out, compiler, ModelStore(Cache(None), tell.say, tell.progress))
    tell.say(f"wrote a CMake project with {plural(len(modules), 'module')} to {out}")
    return Path(out)


def cache_info(
    *, cache_dir: StrPath | None = None, cache_limit: int | str | None = None
) -> CacheInfo:
    """Where the cache is and how large, as `cache info` says."""
    folder = arguments.optional_path(cache_dir, "cache_dir")
    cache = Cache(folder, arguments.size(cache_limit, "cache_limit"))
    return CacheInfo(as_text(cache.folder), *cache.usage(), cache.limit_bytes)


def clear_cache(*, cache_dir: StrPath | None = None, diagnostics: Diagnostics | None = None) -> int:
    """Empties the cache, as `cache clear` does, and gives the bytes freed."""
    cache = Cache(arguments.optional_path(cache_dir, "cache_dir"))
    with naming(cache.folder, "cleared"):
        before = cache.usage().bytes
        cache.clear()
        freed = max(before - cache.usage().bytes, 0)
    (diagnostics or Diagnostics()).say(f"freed {show(freed)} in {cache.folder}")
    return freed
