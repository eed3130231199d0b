"""Put a declaration in the audit log, and mark the stored results again that it changes."""

from collections import Counter
from typing import Literal, NamedTuple

from titerwatch.daemon.commands.batches.periods import Period, Periods
from titerwatch.daemon.journal.database import json_text
from titerwatch.daemon.journal.stores.batches import NewMarks
from titerwatch.daemon.journal.stores.watching import AnalyteState
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.batch_names import rename_batch
from titerwatch.daemon.times import EVER, now

Action = Literal["declare", "end", "rename", "correct", "carry"]


class Entry(NamedTuple):
    """Who does what, and why."""

    user: str
    action: Action
    reason: str | None


def record(journal: Journal, monitor: str, period: Period, entry: Entry, echoes: str = "") -> Counter[str]:
    """Record a declaration, and have the results that it changes sent again. Return their counts by former batch.

    `echoes` is the monitor's present name, where this repeats for a former name what is recorded under that.
    """
    periods = Periods(journal, monitor)
    periods.add(period)
    changed, taken = [], Counter[str]()
    for result in journal.results.between(monitor, period.start, (period.until or EVER) - 1, period.replaces):
        batch, phase = periods.at(result.time, result.metadata)
        if (batch, phase) != (result.batch, result.phase):
            changed.append(NewMarks(batch, phase, result.id))
            taken[result.batch] += 1
    detail = period._asdict() | {"action": entry.action, "reason": entry.reason, "results": len(changed)}
    detail["results_of"] = sorted(taken.keys() - {""})
    if echoes:
        detail["echoes"] = echoes
    journal.changes.add(entry.user, "batch", monitor, detail)
    if changed:
        journal.batches.correct(changed)
        journal.deliveries.rewind(min(marks.result for marks in changed))
    return taken


def carry_batch(journal: Journal, old: str, new: str, user: str) -> None:
    """Declare for a renamed monitor the batch that runs now, with its phases, and all that is declared ahead."""
    stretches = list(Periods(journal, old).stretches())
    first = next(place for place, stretch in enumerate(stretches) if stretch.until > now())
    while first and stretches[first].batch and stretches[first - 1].batch == stretches[first].batch:
        first -= 1
    for start, _, batch, phase in stretches[first:]:
        if start or batch or phase:
            record(journal, new, Period(start, None, batch, phase), Entry(user, "carry", f"it was named {old}"))


def carry_charts(journal: Journal, monitor: str, old: str, new: str) -> None:
    """Let the monitor's charts go on with a batch that has got another name."""
    journal.batches.rename_in_baselines(monitor, old, new)
    for analyte in journal.watching.analytes(monitor):
        if states := journal.watching.series_states(monitor, analyte):
            for state in states.values():
                rename_batch(state, old, new)
            journal.watching.save_chart(monitor, analyte, json_text(AnalyteState(states)))
