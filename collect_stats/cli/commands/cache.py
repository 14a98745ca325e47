"""`cache`"""

import click

from collect_stats.cli import options


@click.group("cache", short_help="The cache of `run`.")
def command() -> None:
    """\b
    Example:
      collect-stats cache info

    Shows or empties the cache of compiled modules.
    """


@command.command(short_help="Say where the cache is, and how large.")
@options.cache_options
@click.option("--format", "name", type=click.Choice(["table", "json"]), default="table")
@options.debug_option
def info(cache_dir: str | None, cache_limit: int | None, name: str) -> None:
    """\b
    Example:
      collect-stats cache info --format json

    Says where the cache is, how many entries it has and how large it is.
    """
    from collect_stats.cli.output import print_bytes
    from collect_stats.compile.cache.store import Cache
    from collect_stats.files import as_text
    from collect_stats.model.quantities import show
    from collect_stats.render.formats.data import as_json
    from collect_stats.render.printable import printable

    cache = Cache(cache_dir, cache_limit)
    path, usage = as_text(cache.folder), cache.usage()
    if name == "json":
        print_bytes(as_json({"path": path, **usage._asdict(), "limit_bytes": cache.limit_bytes}))
        return
    size = f"{show(usage.bytes)} of {show(cache.limit_bytes)}"
    print_bytes(f"folder   {printable(path)}\nentries  {usage.entries}\nsize     {size}\n".encode())


@command.command(short_help="Empty the cache.")
@options.cache_options
@options.debug_option
def clear(cache_dir: str | None, cache_limit: int | None) -> None:
    """\b
    Example:
      collect-stats cache clear

    Removes every entry, saved log and downloaded model, and nothing else that the
    folder holds.
    """
    from collect_stats.cli.console import console
    from collect_stats.compile.cache.store import Cache
    from collect_stats.files import naming
    from collect_stats.model.quantities import show

    cache = Cache(cache_dir, cache_limit)
    with naming(cache.folder, "cleared"):
        before = cache.usage().bytes
        cache.clear()
        freed = max(before - cache.usage().bytes, 0)
    console.say(f"freed {show(freed)} in {cache.folder}")
