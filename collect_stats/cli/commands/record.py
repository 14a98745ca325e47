"""`record`, for its help and its usage errors. `__main__` takes a shorter way to the usual case."""

import click

from collect_stats.cli import options


@click.command(
    "record",
    short_help="Measure a compile inside any build system.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@options.debug_option
def command(words: tuple[str, ...]) -> None:
    """\b
    Example:
      collect-stats record -- iree-compile model.mlir -o net.vmfb \\
        --iree-hal-target-backends=vmvx

    Runs COMMAND with the same output and exit status as without it, and leaves
    net.vmfb.record.json beside net.vmfb: CPU time, wall time, compiler memory, the
    compiler's version, its flags and its statistics. `collect`, `diff`, `check`
    and `module-sizes` read that file for as long as the module is unchanged.
    """
    from collect_stats.record.recording import record

    record(list(words))
