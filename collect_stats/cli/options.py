"""Options that several commands share."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from collect_stats.errors import FormatError, UsageError
from collect_stats.render import formats

if TYPE_CHECKING:
    from collect_stats.cli.output import Output as Output  # For the commands' annotations.

DASHBOARD_FORMATS = formats.names_for("report")
TIMELINE_FORMATS = formats.names_for("timeline")
# Readers explain what is wrong with a path, under exit code 3, so click must not check it.
PATH = click.Path(readable=False, allow_dash=True)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def stacked(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda f, d: d(f), reversed(decorators), function)


def refuse_repeats(command: click.Command, words: Sequence[str]) -> None:
    """Refuses two values for an option that takes one, of which click would drop the first.

    A later number, as for `--jobs`, leaves no input or output out, and so may replace an earlier.
    """
    single = {}
    lenient = click.Command(None, add_help_option=False)
    ctx = click.Context(command, resilient_parsing=True, **command.context_settings)
    for each in command.get_params(ctx):
        if isinstance(each, click.Option):
            is_number = isinstance(each.type, click.IntRange | click.FloatRange)
            if not (each.multiple or each.is_flag or is_number):
                single[each.name] = each = copy.copy(each)
                each.multiple = True
            lenient.params.append(each)
    given, rest, _ = lenient.make_parser(ctx).parse_args(list(words))
    for name, option in single.items():
        if name in given and len(set(given[name])) > 1:
            raise UsageError(f"{option.opts[0]} takes one value, but is given several; keep one")
    if isinstance(command, click.Group) and rest and (inner := command.get_command(ctx, rest[0])):
        refuse_repeats(inner, rest[1:])


def _remember_debug(ctx: click.Context, _: click.Parameter, value: bool) -> None:
    ctx.meta["debug"] = value or ctx.meta.get("debug", False)


debug_option = click.option(
    "--debug",
    is_flag=True,
    expose_value=False,
    callback=_remember_debug,
    help="Add the traceback to an error.",
)
commit_option = click.option(
    "--commit", metavar="ID", help="The commit to record.  [default: git's, else the CI's]"
)
compiler_option = click.option(
    "--compiler",
    type=PATH,
    metavar="PATH|RELEASE",
    help="The iree-compile to use, or a release such as 3.10, which is installed in the cache.  "
    "[default: the one beside Python, else on PATH]",
)
detail_option = click.option(
    "--detail/--no-detail", default=True, help="Keep or leave out the kernels and the tree."
)


def parse_size(ctx: click.Context, _: click.Parameter, text: str | None) -> int | None:
    from collect_stats.model.quantities import parse_amount

    try:
        return None if text is None else parse_amount(text, "bytes")
    except FormatError as error:
        raise click.BadParameter(str(error)) from error


cache_options = stacked(
    click.option(
        "--cache-dir",
        type=PATH,
        metavar="DIR",
        help="[default: $COLLECT_STATS_CACHE_DIR, else the user's cache folder]",
    ),
    click.option(
        "--cache-limit",
        metavar="SIZE",
        callback=parse_size,
        envvar="COLLECT_STATS_CACHE_LIMIT",
        help="Evict the least recently used past this size.  [default: 5GiB]",
    ),
)


own_weights_option = click.option(
    "--own-weights", is_flag=True, help="Name each module's constants from its model in the build."
)


def refuse_empty(ctx: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """Refuses an empty name, so that an unset variable in a CI script switches no gate off."""
    if "" in paths:
        raise click.BadParameter("the file's name is empty")
    return paths


advice_option = click.option(
    "--advice", is_flag=True, help="Say what could be saved, and how, the largest first."
)
source_options = stacked(
    click.option(
        "--parameters",
        type=PATH,
        multiple=True,
        callback=refuse_empty,
        metavar="[SCOPE=]FILE",
        help="Check the keys that modules load against this file. Repeatable.",
    ),
    click.option(
        "--weights",
        type=PATH,
        multiple=True,
        callback=refuse_empty,
        metavar="FILE",
        help="Name the constants from this source of the model: a PyTorch checkpoint, .pt2, ONNX, "
        "TFLite, safetensors, GGUF, IRPA or MLIR. Repeatable.",
    ),
)
extras_options = stacked(
    source_options,
    click.option("--compressed", is_flag=True, help="Add the download size, by deflate."),
)


def execute_options(text: str, limited: str) -> Decorator:
    """The options for running modules. `limited` is what the limits apply to."""
    return stacked(
        click.option("--execute/--no-execute", default=None, help=text),
        click.option(
            "--input",
            "inputs",
            multiple=True,
            metavar="VALUE",
            help="One for each argument: 1x128xi64=1, @x.npy, or a bare shape for seeded values.",
        ),
        click.option("--function", metavar="NAME", help="The function to call."),
        click.option(
            "--threads", type=click.IntRange(1), metavar="N", help="For a call.  [default: 1]"
        ),
        click.option(
            "--tolerance",
            type=click.FloatRange(0),
            metavar="X",
            help="The largest max_error that is still right.  [default: by element type]",
        ),
        click.option("--runtime", type=PATH, metavar="DIR", help="The folder of iree-run-module."),
        click.option(
            "--launcher", metavar="COMMAND", help="What to put in front of it, such as an emulator."
        ),
        click.option(
            "--timeout",
            type=click.FloatRange(0, min_open=True),
            metavar="S",
            help=f"For each {limited}.",
        ),
        click.option(
            "--memory-limit",
            metavar="SIZE",
            callback=parse_size,
            help=f"For each {limited}, such as 8GiB.",
        ),
    )


execute_files_options = execute_options(
    "Run each module: does it work, and how long does a call take? Only for files you trust.",
    "call",
)


def budgets_option(text: str, *, required: bool) -> Decorator:
    return click.option(
        "--budgets",
        "budget_files",
        type=PATH,
        multiple=True,
        required=required,
        callback=refuse_empty,
        metavar="FILE",
        help=f"{text} Repeatable.",
    )


def top_option(text: str) -> Decorator:
    return click.option("--top", type=click.IntRange(0), metavar="N", help=f"{text} 0 shows all.")


breakdown_options = stacked(
    click.option(
        "--by",
        type=click.Choice(formats.GROUPINGS),
        help="Group the bytes, over all modules.",
    ),
    click.option("--tree", is_flag=True, help="Show each module's tree."),
    top_option("Show the N largest rows, and one for the rest."),
)
threshold_options = stacked(
    click.option(
        "--threshold",
        "thresholds",
        multiple=True,
        metavar="METRIC=LIMIT",
        help="The change that counts: 10%, 4KiB, '10% and 4KiB', or off. Repeatable.",
    ),
    click.option(
        "--thresholds",
        "threshold_files",
        type=PATH,
        multiple=True,
        callback=refuse_empty,
        metavar="FILE",
        help="The same, from a TOML file. Repeatable.",
    ),
)
regression_option = click.option(
    "--fail-on-regression", is_flag=True, help="Exit with 1 if anything regressed."
)


def _named_paths(arguments: dict[str, Any]) -> Iterator[str]:
    for parameter in click.get_current_context().command.params:
        value = arguments.get(parameter.name or "")
        if value and isinstance(parameter.type, click.Path):
            yield from [value] if isinstance(value, str) else value
        if value and parameter.name == "parameters":
            yield from (each.partition("=")[2] for each in value if "=" in each)
        if value and parameter.name == "inputs":
            yield from (each.partition("@")[2] for each in value if "@" in each)


def output_options(default: str, *dialects: str) -> Decorator:
    """Adds the options that say where results go, and passes them on as `output`."""

    def pass_output(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(**arguments: Any) -> Any:
            from collect_stats.cli.output import Output

            keys = ("format", "files", "github_summary", "strict", "full_names")
            chosen = [arguments.pop(key) for key in keys]
            output = Output(default, *chosen)
            output.guard(_named_paths(arguments))
            return function(output=output, **arguments)

        return wrapper

    return stacked(
        click.option(
            "--format",
            type=click.Choice([*formats.names_for(None), *dialects]),
            help=f"What goes to standard output.  [default: {default}]",
        ),
        click.option(
            "-o",
            "--output",
            "files",
            type=PATH,
            multiple=True,
            metavar="FILE",
            help="Write a file instead, in the format of its extension. Repeatable.",
        ),
        click.option(
            "--github-summary", is_flag=True, help="Append the Markdown to $GITHUB_STEP_SUMMARY."
        ),
        click.option("--full-names", is_flag=True, help="Shorten no name in a table."),
        click.option("--strict", is_flag=True, help="Exit with 3 if there was a warning."),
        debug_option,
        pass_output,
    )
