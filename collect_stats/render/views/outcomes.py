"""What headlines and notes say of modules that are broken, not run, or run on a stand-in."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.grouping import grouped
from collect_stats.model.outcomes import RunOutcome
from collect_stats.model.quantities import plural

_LONGEST_REASON = 240
_REASONS_SHOWN = 3


def broken_sentence(outcomes: Sequence[RunOutcome], label: Callable[[str], str]) -> str:
    """The first broken module with its reason, and how many more there are. A headline's start."""
    broken = [each for each in outcomes if each.is_broken]
    if not broken:
        return ""
    first = broken[0]
    text = f"{label(first.name)} {first.fault}"
    if reason := (first.reason or "").partition("\n")[0].rstrip(".; "):
        cut = "..." if len(reason) > _LONGEST_REASON else ""
        text += f": {reason[:_LONGEST_REASON]}{cut}"
    return f"{len(broken):,} modules are broken. {text}" if broken[1:] else text


def is_told_whole(outcomes: Sequence[RunOutcome]) -> bool:
    """Whether `broken_sentence` leaves nothing out."""
    reasons = [each.reason or "" for each in outcomes if each.is_broken]
    return len(reasons) < 2 and all(len(r) <= _LONGEST_REASON and "\n" not in r for r in reasons)


def unrun_clauses(outcomes: Sequence[RunOutcome]) -> Iterator[str]:
    """For the end of a headline: what was not run, or not itself."""
    unrun = sum(each.status == "not run" for each in outcomes)
    if unrun and unrun == len(outcomes):
        yield "nothing could be run"
    elif unrun:
        yield f"{plural(unrun, 'module')} could not be run"
    if stand_ins := sum(each.stand_in and each.status == "ok" for each in outcomes):
        which = f" of {plural(stand_ins, 'module')}" if len(outcomes) > 1 else ""
        yield f"only a stand-in{which} was run, so there is no latency"


def reason_notes(outcomes: Sequence[RunOutcome], label: Callable[[str], str]) -> Iterator[str]:
    """Why modules were not run, or lack some figure. What several share is said once."""
    told = (each for each in outcomes if each.reason and not each.is_broken)
    causes = grouped(((each.status, each.stand_in, each.reason), each.name) for each in told)
    for (status, stand_in, reason), names in list(causes.items())[:_REASONS_SHOWN]:
        subject = label(names[0]) if len(names) == 1 else plural(len(names), "module")
        if status == "not run":
            subject += " could not be run"
        elif stand_in:
            subject += " had a stand-in, compiled for this host with the same other flags"
        yield f"{subject}: {reason}"
    if more := len(list(causes)[_REASONS_SHOWN:]):
        yield f"The JSON has {plural(more, 'more reason')} for a missing run or figure."


def sentences(*texts: str) -> str:
    return ". ".join(filter(None, texts))
