"""`schema`"""

import click

from collect_stats.cli import options


@click.command("schema", short_help="The report's JSON Schema.")
@options.debug_option
def command() -> None:
    """\b
    Example:
      collect-stats schema > report.schema.json

    Prints the JSON Schema of the report, generated from the types that write it.
    """
    from collect_stats.api.saved import report_schema
    from collect_stats.cli.output import print_bytes
    from collect_stats.render.formats.data import as_json

    print_bytes(as_json(report_schema()))
