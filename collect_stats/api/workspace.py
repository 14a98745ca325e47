"""`generate` and `cache`: the commands that look after folders."""

from pathlib import Path

import msgspec

from collect_stats.api import arguments
from collect_stats.compile.cache.store import Cache
from collect_stats.diagnostics import Diagnostics
from collect_stats.files import StrPath, as_text, naming
from collect_stats.model.quantities import plural, show
from collect_stats.toolchain.release_store import bytes_under


class CachedRelease(msgspec.Struct, frozen=True):
    version: str
    path: str
    bytes: int


class CacheInfo(msgspec.Struct, frozen=True):
    path: str
    entries: int
    bytes: int
    limit_bytes: int
    releases: tuple[CachedRelease, ...]
    release_bytes: int  # With what killed installs left. It is no part of `bytes`.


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
    from collect_stats.toolchain.releases import toolchain_named

    out, tell = arguments.path(out, "out"), diagnostics or Diagnostics()
    compiler = arguments.compiler(compiler, "compiler")
    modules = read_suite(arguments.optional_path(suite, "suite"), say=tell.say)
    cache = Cache(None)
    toolchain = toolchain_named(compiler, cache.releases, tell)
    generate(modules, out, toolchain.compiler, ModelStore(cache, tell.say, tell.progress))
    tell.say(f"wrote a CMake project with {plural(len(modules), 'module')} to {out}")
    return Path(out)


def cache_info(
    *, cache_dir: StrPath | None = None, cache_limit: int | str | None = None
) -> CacheInfo:
    """Where the cache is and how large, as `cache info` says."""
    folder = arguments.optional_path(cache_dir, "cache_dir")
    cache = Cache(folder, arguments.size(cache_limit, "cache_limit"))
    releases = tuple(
        CachedRelease(version, as_text(path), bytes_under(path))
        for version, path in cache.releases.installed()
    )
    size = sum(each.bytes for each in releases) + sum(map(bytes_under, cache.releases.drafts()))
    return CacheInfo(as_text(cache.folder), *cache.usage(), cache.limit_bytes, releases, size)


def clear_cache(*, cache_dir: StrPath | None = None, diagnostics: Diagnostics | None = None) -> int:
    """Empties the cache, as `cache clear` does, and gives the bytes freed."""
    cache = Cache(arguments.optional_path(cache_dir, "cache_dir"))
    tell = diagnostics or Diagnostics()
    with naming(cache.folder, "cleared"):
        before = cache_info(cache_dir=cache.folder)
        cache.clear()
        in_use = cache.releases.clear()
        after = cache_info(cache_dir=cache.folder)
    freed = max(before.bytes + before.release_bytes - after.bytes - after.release_bytes, 0)
    if in_use:
        tell.note(f"kept IREE {', '.join(in_use)}, which another process is using")
    tell.say(f"freed {show(freed)} in {cache.folder}")
    return freed
