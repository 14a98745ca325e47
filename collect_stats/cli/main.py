"""The group of commands, and the standard streams. Errors are printed here, once."""

import contextlib
import importlib
import io
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

import click

from collect_stats import __version__
from collect_stats.cli.options import debug_option, refuse_repeats
from collect_stats.errors import EXIT_INPUT, CollectStatsError, without_url_secrets
from collect_stats.files import cleaning_up_on_signals, naming, write_to_descriptor

_COMMANDS = (
    *("module-sizes", "ninja-log", "record", "collect", "generate", "run", "profile"),
    *("compare", "tune", "cache", "diff", "check", "history", "render", "schema"),
)
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__package__}.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    # Left to itself, click ends with 1, the verdict's code, on a broken pipe or an interrupt.
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exiting_on_error(ctx.meta):
            if not ctx.resilient_parsing:  # As for shell completion.
                refuse_repeats(self, args)
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exiting_on_error(ctx.meta):
            return super().invoke(ctx)


@contextlib.contextmanager
def _exiting_on_error(meta: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        sys.exit(_EXIT_BROKEN_PIPE)
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)
    except (click.ClickException, click.exceptions.Exit, click.Abort):
        raise
    except Exception as error:
        _report(error, debug=meta.get("debug", False))
        sys.exit(error.exit_code if isinstance(error, CollectStatsError) else EXIT_INPUT)


def _report(error: Exception, *, debug: bool) -> None:
    from collect_stats.cli.console import console

    if debug:
        import traceback

        sys.stderr.write(without_url_secrets("".join(traceback.format_exception(error))))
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


class _StandardOutput(io.FileIO):
    def write(self, content: Any) -> int:
        with naming("standard output", "written"):
            write_to_descriptor(self.fileno(), content)
        return len(content)


class _StandardError(io.FileIO):
    """Drops a message that cannot be shown, since the result matters more."""

    def write(self, content: Any) -> int:
        with contextlib.suppress(OSError):
            write_to_descriptor(self.fileno(), content)
        return len(content)


def _prepare_streams() -> None:
    """Makes standard streams that are closed or full safe for click and for Python's exit."""
    # The next file to be opened would take a closed stream's number, and get what is meant for
    # the stream. A placeholder that is open the wrong way round fails as the closed one would.
    for descriptor, wrong_way in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_RDONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, wrong_way), True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)))
    sys.stdout = _unbuffered(_StandardOutput(1, "w", closefd=False), sys.stdout)
    sys.stderr = _unbuffered(_StandardError(2, "w", closefd=False), sys.stderr)


def _unbuffered(raw: io.FileIO, original: TextIO | None) -> TextIO:
    """A text stream without a buffer, which would fail again at exit after a full disk."""
    encoding = original.encoding if original else "utf-8"
    return io.TextIOWrapper(raw, encoding, "backslashreplace", write_through=True)


def main() -> None:
    _prepare_streams()
    # Shell completion prints before any command is parsed.
    with cleaning_up_on_signals(), _exiting_on_error({}):
        group.main(prog_name="collect-stats", max_content_width=100)
