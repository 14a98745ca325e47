"""The entry point. Errors are printed here, once."""

import gc
import importlib
import os
import sys
from typing import Any

import click

from collect_stats import __version__
from collect_stats.cli.options import debug_option
from collect_stats.errors import EXIT_INPUT, CollectStatsError

_COMMANDS = (
    *("module-sizes", "ninja-log", "collect", "generate", "run", "cache"),
    *("diff", "check", "history", "render", "schema"),
)
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__package__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Python flushes standard output once more as it exits, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_EXIT_BROKEN_PIPE)
        except KeyboardInterrupt:
            ctx.exit(_EXIT_INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            _report(error, debug=ctx.meta.get("debug", False))
            ctx.exit(error.exit_code if isinstance(error, CollectStatsError) else EXIT_INPUT)


def _report(error: Exception, *, debug: bool) -> None:
    from collect_stats.cli.console import console

    if debug:
        import traceback

        traceback.print_exception(error)
    if isinstance(error, CollectStatsError | OSError):
        console.error(str(error))
    elif isinstance(error, MemoryError):
        console.error("out of memory")
    else:
        console.error(f"a fault in collect-stats: {error!r}; please report it, run with --debug")


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="collect-stats")
@debug_option
def group() -> None:
    """\b
    Example:
      collect-stats module-sizes model.vmfb
      collect-stats collect build -o report.json

    Compile times and module sizes for IREE, down to single kernels.
    """


def main() -> None:
    # The records hold no cycles, and collections over millions of them would double the time.
    gc.set_threshold(200_000)
    try:
        group.main(prog_name="collect-stats", max_content_width=100)
    finally:
        gc.freeze()  # Spares the collections that Python would run on its way out.
