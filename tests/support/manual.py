"""Finds the examples in the README, the docs and the help."""

import re

import click

from collect_stats.cli.main import group
from tests.support.data import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(command=group, path=()):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name))


def fenced(language):
    """A pattern that matches what stands between the fences of a block in that language."""
    return re.compile(rf"(?ms)(?<=^```{language}\n).*?(?=^```$)")


def blocks(page, language):
    return fenced(language).findall((ROOT / "docs" / page).read_text())
