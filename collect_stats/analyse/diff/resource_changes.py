"""Which GPU kernels need other registers or shared memory than they did, or have begun to spill."""

from collections.abc import Sequence

from collect_stats.analyse.diff.kernel_matching import Paired
from collect_stats.model.diff import ResourceChange


def resource_changes(pairs: Sequence[Paired]) -> tuple[ResourceChange, ...]:
    """Those that have begun to spill come first. A new kernel that spills is one of them."""
    changes = []
    for position, (base, new, _) in enumerate(pairs):
        if new is None or (after := new.resources) is None:
            continue
        if base is None:
            if after.spills:
                changes.append(ResourceChange(position, None, after, began_to_spill=True))
        elif (before := base.resources) and before != after:
            began = before.spills == 0 and bool(after.spills)
            changes.append(ResourceChange(position, before, after, began))
    changes.sort(key=lambda each: (not each.began_to_spill, -(each.new.spills or 0)))
    return tuple(changes)
