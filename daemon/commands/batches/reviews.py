"""A person's word that they have reviewed a batch's record. Each review is an entry of the audit log."""

from collections.abc import Sequence

import msgspec

from titerwatch.daemon.commands.batches.changing import single_spaced
from titerwatch.daemon.commands.batches.history import every_history, having_batch
from titerwatch.daemon.commands.requests import Review
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.writer import Journal


class ReviewDetail(msgspec.Struct, frozen=True):
    """What the audit log keeps of a review, and how far the journal had got by then."""

    batch: str
    reviewer: str
    comment: str
    head: str  # of the audit chain
    last_result: int
    last_alarm_event: int
    last_lab: int


def record_review(config: Config, journal: Journal, monitors: Sequence[str], command: Review, user: str) -> list[str]:
    """Record a review for each of these monitors that has the batch, or else for all that do. Return the reply."""
    detail = ReviewDetail(
        batch=single_spaced(command.batch) or "",
        reviewer=single_spaced(command.reviewer) or "",
        comment=command.comment or "",
        head=journal.audit.head(),
        last_result=journal.deliveries.last_id("results"),
        last_alarm_event=journal.deliveries.last_id("alarms"),
        last_lab=journal.deliveries.last_id("lab"),
    )
    histories = [history for history in every_history(config, journal) if not monitors or history.monitor in monitors]
    lines = []
    for history in having_batch(histories, detail.batch):
        journal.changes.add(user, "review", history.monitor, detail)
        remark = "" if history.batches[detail.batch].state == "ended" else ", though it has not ended"
        lines.append(f"{history.monitor}: batch {detail.batch} is reviewed by {detail.reviewer}{remark}")
    return lines
