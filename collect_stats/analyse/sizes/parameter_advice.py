"""Advice on what ships more than once or for nothing: in parameter files, and across modules."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from collect_stats.analyse.sizes.wording import first_few, renamed
from collect_stats.model.advice import LEAST_ADVISED_BYTES, Advice, Evidence
from collect_stats.model.grouping import grouped
from collect_stats.model.quantities import plural, show
from collect_stats.model.report import Entry

_MOST_KEYS_IN_A_COMMAND = 50
_LEAST_SHARED_BLOCKS = 3


def unused_parameters(entry: Entry) -> Iterator[Advice]:
    """`entry` has only those unused keys that no other module of its report loads either."""
    keys = (entry.module and entry.module.parameters) or ()
    unused = sorted((k for k in keys if k.status == "unused" and k.bytes), key=lambda k: -k.bytes)
    by_file = grouped((each.file, each) for each in unused)
    # Where keys are missing, the unused ones may be those under another name.
    for file in entry.module.parameter_files if entry.module and not entry.load_failures else ():
        own = by_file.get(os.path.normpath(file.path)) or by_file.get(file.path, [])
        if size := min(sum(each.bytes for each in own), file.unused_bytes):
            names = [each.key for each in own]
            yield Advice(
                entry.name,
                "unused_parameters",
                f"{plural(len(own), 'tensor')} of {os.path.basename(file.path)} that no module "
                f"here loads: {first_few(names)}",
                size,
                False,
                None,
                "Another module may need them. Give all that use the file together.",
                estimate=False,
                step=_without(file.path, names),
            )


def _without(path: str, keys: Sequence[str]) -> str:
    if len(keys) > _MOST_KEYS_IN_A_COMMAND:
        return "Give iree-convert-parameters an --exclude=KEY for each key whose status is unused."
    excluded = (f"--exclude={key}" for key in keys)
    output = f"--output={renamed(path, '_lean', '.irpa')}"
    return shlex.join(["iree-convert-parameters", f"--parameters={path}", *excluded, output])


def doubled_parameters(entry: Entry, evidence: Evidence) -> Iterator[Advice]:
    groups = sorted(evidence.equal_keys, key=lambda group: -group.spare_bytes)
    if (size := sum(group.spare_bytes for group in groups)) < LEAST_ADVISED_BYTES:
        return
    step = "Make them one tensor in the model, and export it again."
    if not entry.loaded_parameters:
        step = (
            "Give the module with this file as --parameters, to see which of them it loads. If it "
            "loads several, make them one tensor in the model, and export it again."
        )
    spare = sum(len(group.keys) - 1 for group in groups)
    yield Advice(
        entry.name,
        "doubled_parameters",
        f"{plural(spare, 'tensor')} with the same bytes as another, as tied weights have: "
        + first_few([" = ".join([*g.keys[:2], "..."] if g.keys[2:] else g.keys) for g in groups]),
        size,
        False,
        None,
        "Only a key that no module loads may be dropped from the file.",
        estimate=False,
        step=step,
    )


def shared_weights(cases: Sequence[tuple[Entry, Evidence]]) -> Iterator[Advice]:
    """Advice for each module with weights that an earlier one holds too, in another file."""
    owners: dict[int, str] = {}
    files: set[str | None] = set()
    for entry, evidence in cases:
        samples = [each for each in evidence.samples if not each.file or each.file not in files]
        files.update(each.file for each in samples)
        blocks = {block for each in samples for block in each.blocks}
        others = Counter(owners[block] for block in blocks if block in owners)
        owners.update(dict.fromkeys(blocks - owners.keys(), entry.name))
        size = sum(each.bytes for each in samples) * others.total() // max(len(blocks), 1)
        if size >= LEAST_ADVISED_BYTES and others.total() >= _LEAST_SHARED_BLOCKS:
            yield Advice(
                entry.name,
                "shared_weights",
                f"about {show(size)} of its constants are also in "
                + first_few([name for name, _ in others.most_common()]),
                size,
                False,
                None,
                "That is a saving only if the modules ship together. The program must load the "
                "file, and the compiler can no longer fold or repack those weights.",
                step="Keep the weights in one parameter file, under the model's names: import "
                "each model with --externalize-params, or in iree-turbine call "
                "aot.externalize_module_parameters().",
            )
