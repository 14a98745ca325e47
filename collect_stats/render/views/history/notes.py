"""What is said of a history above its tables."""

from collections.abc import Callable

from collect_stats.model.history import ENOUGH_TO_JUDGE, Changes, History
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import plural, show_compiler_change
from collect_stats.render.views.history.commit_labels import commit_labeller

_MOST_NAMED = 3


def range_notes(history: History) -> list[str]:
    short = commit_labeller(history)
    ends = [short(commit.id) for commit in (*history.commits[:1], *history.commits[-1:])]
    count = plural(len(history.commits), "commit")
    span = f"from {ends[0]} to {ends[1]}" if history.commits[1:] else "".join(ends[:1])
    notes = [f"{count} on {history.branch}, {span}"] if ends else []
    for each in history.compiler_changes[-_MOST_NAMED:]:
        change = show_compiler_change(each.before, each.after)
        notes.append(f"At {short(each.commit)} the compiler changed {change}.")
    if earlier := len(history.compiler_changes[:-_MOST_NAMED]):
        notes.append(f"It changed {plural(earlier, 'time')} before that.")
    if history.doubt_of_calls:
        notes.append(f"The calls {history.doubt_of_calls}.")
    if others := history.other_branches:
        more = f" and {len(others) - _MOST_NAMED:,} more" if others[_MOST_NAMED:] else ""
        notes.append(f"Other branches, for --branch: {', '.join(others[:_MOST_NAMED])}{more}")
    return notes


def shortness_notes(history: History, found: Changes, label: Callable[[str], str]) -> list[str]:
    """Says what has too few commits to be judged."""
    if len(history.commits) == 1:
        return ["One commit is too short a history to judge: there is nothing to compare it with."]
    if not found.too_short:
        return []
    what = _some([METRICS[each.metric].title for each in found.too_short])
    if len(history.commits) >= ENOUGH_TO_JUDGE:
        what += f" of {_some([label(each.name) for each in found.too_short])}"
    return [
        f"The history is too short to judge {what}. With fewer than {ENOUGH_TO_JUDGE} commits, "
        "only a change far outside the noise is listed."
    ]


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > _MOST_NAMED + 1:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
