"""`cache`"""

import click

from collect_stats.cli import options


@click.group("cache", short_help="The cache of `run`.")
def command() -> None:
    """\b
    Example:
      collect-stats cache info

    Shows or empties the cache of compiled modules, models and IREE releases.
    """


@command.command(short_help="Say where the cache is, and how large.")
@options.cache_options
@click.option("--format", "name", type=click.Choice(["table", "json"]), default="table")
@options.debug_option
def info(cache_dir: str | None, cache_limit: int | None, name: str) -> None:
    """\b
    Example:
      collect-stats cache info --format json

    Says where the cache is, how many entries it has, how large it is, and which
    IREE releases it holds.
    """
    from collect_stats.api.workspace import cache_info
    from collect_stats.cli.output import print_bytes
    from collect_stats.model.quantities import show
    from collect_stats.render.formats.data import as_json
    from collect_stats.render.printable import printable

    cache = cache_info(cache_dir=cache_dir, cache_limit=cache_limit)
    size = f"{show(cache.bytes)} of {show(cache.limit_bytes)}"
    table = f"folder   {printable(cache.path)}\nentries  {cache.entries}\nsize     {size}\n"
    if cache.release_bytes:
        versions = ", ".join(each.version for each in cache.releases) or "unfinished installs"
        table += f"releases {show(cache.release_bytes)} more: {versions}\n"
    print_bytes(as_json(cache) if name == "json" else table.encode())


@command.command(short_help="Empty the cache.")
@options.cache_options
@options.debug_option
def clear(cache_dir: str | None, cache_limit: int | None) -> None:
    """\b
    Example:
      collect-stats cache clear

    Removes every entry, saved log, downloaded model and IREE release, and nothing
    else that the folder holds. A release that another process is using stays.
    """
    from collect_stats.api.workspace import clear_cache
    from collect_stats.cli.console import diagnostics

    clear_cache(cache_dir=cache_dir, diagnostics=diagnostics)
