"""Turn the batch and phase that a control system states into commands."""

from titerwatch.daemon.commands.batches import Periods
from titerwatch.daemon.commands.requests import Batch
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.plant.catalogue import Scalar
from titerwatch.daemon.times import now

MAX_NAME = 100  # characters in the name of a batch, a phase or a sample
_LEARNED_LATE = "the control system changed it while the link was down"


def name_in(value: Scalar) -> str:
    """Return the name that a tag's value stands for: a text without its padding, or a number. Zero stands for none."""
    if isinstance(value, str):
        return " ".join(value.partition("\0")[0].split())
    if not value:
        return ""
    return str(int(value)) if float(value).is_integer() else str(value)


def declaration(
    journal: JournalReader,
    monitor: str,
    *,
    batch: str | None,
    phase: str | None,
    start: int | None = None,
    keeps_phase: bool = True,
) -> Batch | None:
    """Return the command that sets a batch or a phase, now or from a past time; or None, if it would change nothing.

    Many control systems state the same on every scan. Without `keeps_phase`, a new batch begins with no phase.
    """
    before = Periods(journal, monitor).at(start or now())
    is_new_batch = batch not in (None, before.batch)
    if not is_new_batch and phase in (None, before.phase):
        return None
    if phase is None:
        phase = before.phase if keeps_phase else ""
    reason = _LEARNED_LATE if start else None
    return Batch([monitor], batch=batch if is_new_batch else None, phase=phase, start=start, reason=reason)
