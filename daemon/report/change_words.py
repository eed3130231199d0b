"""An entry of the audit log in words, for a batch's report and the page's history."""

from titerwatch.daemon.commands.batches.periods import Period
from titerwatch.daemon.commands.models import SHOWN_DIGITS
from titerwatch.daemon.journal.records import Change
from titerwatch.daemon.times import readable_time

MODEL_STEPS = {
    "config": "the config names the model",
    "promote": "promotes the model",
    "roll back": "rolls back to the model",
}


def period_in_words(period: Period) -> str:
    """Return what a declaration does."""
    start, until = readable_time(period.start), period.until and readable_time(period.until)
    if period.replaces and period.batch:
        return f"renames {period.replaces} to {period.batch}"
    if period.replaces:
        return f"{period.replaces} starts only at {until}" if until else f"{period.replaces} ends at {start}"
    parts = []
    if period.batch is not None:
        parts.append(f"batch {period.batch}" if period.batch else "no batch")
    if period.phase or period.batch is None:
        parts.append(f"phase {period.phase}" if period.phase else "no phase")
    return f"{', '.join(parts)} from {start}" + (f" until {until}" if until else "")


def in_words(change: Change) -> str:
    """Return what a change does, for the kinds that need words, or else its kind and what its entry states."""
    detail = change.detail
    if change.kind == "batch":
        return period_in_words(Period.of(change))
    if change.kind == "model" and detail["step"] in MODEL_STEPS:
        what = f"{MODEL_STEPS[detail['step']]} {detail['file']} {detail['live'][:SHOWN_DIGITS]}"
        return f"{what}, although {detail['overruled']}" if "overruled" in detail else what
    if change.kind == "model":
        return f"tries {detail['shadow'][:SHOWN_DIGITS]} in shadow" if detail["shadow"] else "stops the shadow model"
    if change.kind == "set point":
        move = f"moves by {detail['by']:+g}" if detail["level"] is None else f"is {detail['level']:g}"
        return f"the set point of {detail['analyte']} {move} from {readable_time(detail['time'])}"
    if change.kind == "learn":
        return "sets new drift limits"
    if change.kind == "limits" and not detail["analyte"]:
        return "has a new course" if detail["course"] else "no longer follows a course"
    if change.kind == "limits":
        return f"{detail['analyte']} {'has new drift limits' if detail['limits'] else 'learns its drift limits anew'}"
    if change.kind == "lab":
        return f"stores {detail['results']} lab value(s) from {detail['file']}"
    stated = (f"{key} {value}" for key, value in detail.items() if key != "reason" and isinstance(value, str | float))
    return f"{change.kind}: {', '.join(stated)}"
