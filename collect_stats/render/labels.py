"""Short labels for modules, such as `mlp [cuda]`, worked out from their names or paths."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

_LONGEST_NAME = 1000
_IMPORTERS = "linalg|tflite|stablehlo|mhlo|onnx|torch|tf_v1|tf_v2"
_IN_FOLDER = r"(?P<folder>(?:.*[/\\])??)(?:e2e_test_artifacts[/\\])?iree_{}[/\\]module\.vmfb"
_FORMS = (
    # A config's name, and the one that we give a module of a config without names.
    r"(?P<model>[^\[]+)\((?P<source>\w+)\) \[(?P<device>[^\]]*)\]\[(?P<tags>[^\]]*)\]",
    r"(?P<model>\S+)(?: \[[^\]]*\])? \((?P<source>exported_\w+)\) \[(?P<device>[^\]]*)\] ?"
    r"(?P<tags>\S*)",
    # A module's folder: the first of those with `_` for its punctuation, or the model and an id.
    _IN_FOLDER.format(
        rf"module_(?P<model>[^/\\]+?)_(?P<source>{_IMPORTERS})___(?P<device>[^/\\]*?)__"
        r"(?P<tags>[^/\\]*)_"
    ),
    _IN_FOLDER.format(r"(?P<model>[^/\\]+)_module_(?P<tags>[0-9a-f]{8})[0-9a-f]{56}"),
)
_TARGETS = {
    **{name: name for name in ("host", "x86_64", "vulkan", "cuda", "rocm", "metal", "vmvx")},
    **{name: name for name in ("riscv64", "riscv32", "wasm32", "arm32", "aarch64")},
    **dict.fromkeys(("valhall", "adreno", "ampere", "pascal"), "vulkan"),
    "riscv_64": "riscv64",
    "riscv_32": "riscv32",
    "wasm_32": "wasm32",
    "armv7-a": "arm32",
    "cortex-m4": "cortex-m4",
    "armv8": "aarch64",
    "armv9": "aarch64",
}


class _Traits(NamedTuple):
    model: str
    source: str = ""
    device: str = ""
    tags: str = ""
    folder: str | None = None  # None where the name is no path.

    @property
    def targets(self) -> list[str]:
        if re.match(r"android(?:$|[,_])", self.tags) and "armv8" in self.device:  # Our preset.
            return ["android"]
        return list({target: None for word, target in _TARGETS.items() if word in self.device})


def short_labels(names: Iterable[str], devices: Mapping[str, str] | None = None) -> dict[str, str]:
    """A label for each name, and no two alike. A name of no known form is its own label.

    `devices` says what a module was compiled for, where its name does not.
    """
    labels = {name: name for name in names}
    alike: dict[tuple[str, ...], dict[str, _Traits]] = {}
    for name in labels:
        if traits := _traits(name):
            if devices and name in devices and not traits.device:
                traits = traits._replace(device=devices[name])
            alike.setdefault((traits.model, *traits.targets), {})[name] = traits
    taken = set(labels)
    for group in alike.values():
        short = _told_apart(list(group.values()))
        if len(set(short)) == len(short) and taken.isdisjoint(short):
            labels.update(zip(group, short, strict=True))
            taken.update(short)
    return labels


def labeller(
    names: Iterable[str], full_names: bool, devices: Mapping[str, str] | None = None
) -> Callable[[str], str]:
    labels = {} if full_names else short_labels(names, devices)
    return lambda name: labels.get(name, name)


def targets_in_name(name: str) -> list[str]:
    """The targets that a module's label has."""
    traits = _traits(name)
    return traits.targets if traits else []


def short_commit(commit: str) -> str:
    return commit[:12] if len(commit) >= 40 and commit.isalnum() else commit


def short_version(version: str) -> str:
    """A compiler's version, with the commit at its end cut short."""
    return " ".join(map(short_commit, version.split(" ")))


def _traits(name: str) -> _Traits | None:
    if len(name) <= _LONGEST_NAME and ("]" in name or name.endswith("module.vmfb")):
        for form in _FORMS:
            if match := re.fullmatch(form, name):
                return _Traits(**match.groupdict())
    return None


def _tags_of(group: Sequence[_Traits]) -> list[list[str]]:
    """The tags of each module.

    A folder's name has `_` for a comma too, so there the words that tell it apart stay joined.
    """
    words = [re.split(r",|_(?!\d)", each.tags) for each in group]
    shared = set(words[0]).intersection(*words)
    tags = []
    for each, own in zip(group, words, strict=True):
        if each.folder is None:
            tags.append(each.tags.split(","))
        else:
            runs = itertools.groupby(own, {*shared, *each.targets}.__contains__)
            tags.append(["_".join(run) for is_known, run in runs if not is_known])
    return tags


def _told_apart(group: Sequence[_Traits]) -> list[str]:
    """Labels for modules of one model and target, with as little else as sets them apart."""
    folders_differ = len({each.folder or "" for each in group}) > 1
    extras: list[list[str]] = [[] for _ in group]
    labels: list[str] = []
    for words in (
        _tags_of(group),
        [each.device.split("-") for each in group],
        [[each.source] for each in group],
    ):
        shared = set(words[0]).intersection(*words)
        labels = []
        for each, own, extra in zip(group, words, extras, strict=True):
            extra += [word for word in own if word not in shared and word not in each.targets]
            inside = ", ".join([*each.targets, *extra]) or each.device or each.tags
            folder = each.folder if folders_differ and each.folder else ""
            labels.append(f"{folder}{each.model} [{inside}]")
        if len(set(labels)) == len(labels):
            break
    return labels
