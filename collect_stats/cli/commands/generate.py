"""`generate`"""

import click

from collect_stats.cli import options


@click.command("generate", short_help="A CMake project for a suite of models and targets.")
@click.argument("suite", type=options.PATH, required=False)
@click.option("--out", type=options.PATH, metavar="DIR", required=True, help="Where to write it.")
@options.compiler_option
@options.debug_option
def command(suite: str | None, out: str, compiler: str | None) -> None:
    """\b
    Example:
      collect-stats generate --out project
      cmake -G Ninja -S project -B build && cmake --build build
      collect-stats collect build

    Writes a CMake project and its benchmark config for SUITE: a TOML file, or a
    built-in one, small (the default) or real, which downloads MiniLM.
    """
    from collect_stats.api.workspace import generate_project
    from collect_stats.cli.console import diagnostics

    generate_project(suite, out=out, compiler=compiler, diagnostics=diagnostics)
