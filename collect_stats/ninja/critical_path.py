"""The chain of commands that bounds a build, from its log and its manifest."""

import graphlib
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collect_stats.errors import FileError, FormatError
from collect_stats.files import naming
from collect_stats.model.log import BuildLog, Commands, LoggedCommand, decoded
from collect_stats.model.quantities import plural
from collect_stats.ninja import folders
from collect_stats.ninja.discovered import Discovered
from collect_stats.ninja.edge import Edge, canonical
from collect_stats.ninja.manifest import Manifest, read_manifest

_MOST_NAMED_OF_A_CYCLE = 6


class _Chain(NamedTuple):
    """The longest chain that ends with `edge`, and when all that the edge needs was done."""

    duration_ms: int
    length: int
    edge: Edge
    previous: Edge | None
    done_ms: int


def critical_commands(
    log_path: str, whole: BuildLog, build: BuildLog, *, on_one_clock: bool
) -> tuple[list[LoggedCommand], list[str]]:
    """The longest chain among the commands of `build`, which is part of `whole`, and caveats.

    An edge that is phony or did not run takes no time, but ninja waits for its inputs all the same.
    """
    root = _folder_with_manifest(log_path)
    if build.commands.summed_ms() is None:
        raise FileError(log_path, "has commands without timing, so the critical path is unknown")
    manifest, unknown = _fitting_manifest(root, build.commands)
    name = os.fsdecode(manifest.name)
    with naming(os.path.join(root, name)):
        if unknown and len(unknown) == len(build.commands):
            raise FormatError(
                f"makes none of the log's outputs, such as {unknown[0]}; "
                "the critical path needs the manifest of that build"
            )
        graph = _Graph(root, manifest, whole.commands, build.commands)
        commands = graph.longest_chain(on_one_clock)
    doubts = (
        (unknown, f"{name} has no rule for {{}}"),
        (graph.lack_dyndep_file, "the dyndep file is missing for {}"),
        (graph.began_early, f"{name} has changed, since the build began {{}} before an input"),
    )
    return commands, [
        "the critical path may be incomplete: " + text.replace("{}", _some(outputs))
        for outputs, text in doubts
        if outputs
    ]


def _some(outputs: Sequence[str]) -> str:
    return f"{outputs[0]} and {plural(len(outputs) - 1, 'other')}" if outputs[1:] else outputs[0]


def _folder_with_manifest(log_path: str) -> str:
    if log_path == "-":
        cause = "has no build.ninja beside it, which the critical path needs; name the build folder"
        raise FileError("standard input", cause)
    folder = log_path if os.path.isdir(log_path) else os.path.dirname(log_path) or os.curdir
    if root := folder if folders.find_manifests(folder) else folders.folder_that_logs_into(folder):
        return root
    raise FileError(
        os.path.join(folder, "build.ninja"),
        "is missing, and the log alone does not say which command needs which. "
        "For the critical path, put it beside the log, with the files that it includes",
    )


def _fitting_manifest(root: str, commands: Commands) -> tuple[Manifest, list[str]]:
    """The folder's manifest that has the most of these commands, and the outputs of the others."""
    found: list[tuple[Manifest, list[str]]] = []
    errors: list[FileError] = []
    for name in folders.find_manifests(root):
        if any(not unknown or os.fsencode(name) in each.included for each, unknown in found):
            continue
        try:
            manifest = read_manifest(root, name)
            with naming(os.path.join(root, name)):
                rows = (row for row in commands.first_rows if not _makers(manifest, commands, row))
                found.append((manifest, [each.label for each in commands.at(list(rows))]))
        except FileError as error:
            if name == "build.ninja":
                raise
            errors.append(error)
    if not found:
        raise errors[0]
    return min(found, key=lambda each: len(each[1]))


def _outputs(commands: Commands, row: int) -> list[bytes]:
    return [canonical(commands.rows.paths[each]) for each in commands.rows_at(row)]


def _makers(manifest: Manifest, commands: Commands, row: int) -> list[Edge]:
    """The edges of a logged command. There are several if they ran the same text at once."""
    edges = map(manifest.edge, _outputs(commands, row))
    return [edge for edge in edges if edge and not edge.is_phony]


class _Graph:
    """The edges that ran in a build, and all that they wait for."""

    def __init__(self, root: str, manifest: Manifest, logged: Commands, ran: Commands) -> None:
        self._manifest, self._ran = manifest, ran
        self._discovered = Discovered(root, manifest.builddir)
        self._rows = {edge: row for row in ran.first_rows for edge in _makers(manifest, ran, row)}
        # The log has the outputs that a dyndep file added, among those of their command.
        self._added_outputs = {
            output: edge
            for row in logged.first_rows
            if logged.next_output[row]
            for edge in _makers(manifest, logged, row)[:1]
            for output in _outputs(logged, row)
        }
        self.lack_dyndep_file: list[str] = []
        self.began_early: list[str] = []
        self._needs: dict[Edge, dict[Edge, bool]] = {}
        pending = list(self._rows)
        while pending:
            if (edge := pending.pop()) not in self._needs:
                self._needs[edge] = self._needs_of(edge)
                pending += self._needs[edge]

    def _needs_of(self, edge: Edge) -> dict[Edge, bool]:
        """The edges that make its inputs, and whether each is declared.

        Ninja knows of those in a depfile only from the second build on.
        """
        declared, reported = [*edge.inputs, *edge.order_only_inputs()], []
        if not edge.is_phony:
            reported = self._discovered.reported_inputs(edge)
            if added := self._discovered.additions_to(edge):
                declared += added.inputs
            elif edge in self._rows and edge.value(b"dyndep"):
                self.lack_dyndep_file.append(decoded(edge.outputs[0]))
        needs = dict.fromkeys(self._making(reported), False)
        needs |= dict.fromkeys(self._making(declared), True)
        needs.pop(edge, None)  # Old CMake writes `build a: phony a`, which ninja allows.
        return needs

    def _making(self, paths: Iterable[bytes]) -> Iterable[Edge]:
        return filter(None, (self._manifest.edge(p) or self._added_outputs.get(p) for p in paths))

    def longest_chain(self, on_one_clock: bool) -> list[LoggedCommand]:
        chains: dict[Edge, _Chain] = {}
        for edge in self._in_order():
            before = [chains[each] for each in self._needs[edge]]
            if (row := self._rows.get(edge)) is None:
                own_ms, done_ms = 0, max((each.done_ms for each in before), default=0)
            else:
                own_ms, done_ms = self._ran.durations[row], self._ran.rows.ends[row]
                if on_one_clock:
                    before = self._waited_for(edge, self._ran.rows.starts[row], before)
            longest = _longest(before) or _Chain(0, 0, edge, None, 0)
            length = longest.length if row is None else longest.length + 1
            previous = longest.edge if before else None
            chains[edge] = _Chain(longest.duration_ms + own_ms, length, edge, previous, done_ms)
        rows, chain = [], _longest(chains.values())
        while chain:
            if chain.edge in self._rows:
                rows.append(self._rows[chain.edge])
            chain = chains[chain.previous] if chain.previous else None
        return list(self._ran.at(rows[::-1]))

    def _waited_for(self, edge: Edge, start_ms: int, before: list[_Chain]) -> list[_Chain]:
        """Without the inputs that were done only after it began, which held nothing up."""
        if any(each.done_ms > start_ms and self._needs[edge][each.edge] for each in before):
            self.began_early.append(decoded(edge.outputs[0]))
        return [each for each in before if each.done_ms <= start_ms]

    def _in_order(self) -> list[Edge]:
        try:
            return list(graphlib.TopologicalSorter(self._needs).static_order())
        except graphlib.CycleError as error:
            names = [decoded(edge.outputs[0]) for edge in reversed(error.args[1])]
            if len(names) > _MOST_NAMED_OF_A_CYCLE:
                names[_MOST_NAMED_OF_A_CYCLE - 1 : -1] = ["..."]
            cycle = " -> ".join(names)
            raise FormatError(f"has a dependency cycle, and so no critical path: {cycle}") from None


def _longest(chains: Iterable[_Chain]) -> _Chain | None:
    return max(chains, key=lambda each: (each.duration_ms, each.length), default=None)
