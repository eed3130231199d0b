"""The list of batches."""

from operator import attrgetter

import msgspec

from titerwatch.daemon.commands.batches.history import every_history
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.times import EVER


class BatchRow(msgspec.Struct, kw_only=True):
    """One batch of one monitor. Times are in microseconds."""

    batch: str
    monitor: str
    start: int
    until: int | None  # None while no end is declared
    state: str
    reviewers: list[str]


def batches(config: Config, journal: JournalReader) -> list[BatchRow]:
    """Return every batch that any monitor has had, the latest first."""
    rows = []
    for history in every_history(config, journal):
        reviews = [change.detail for name in history.names for change in journal.changes.of_kind("review", name)]
        for life in history.batches.values():
            names = {life.name, *history.periods.former_names(life.name)}
            reviewers = list(dict.fromkeys(review["reviewer"] for review in reviews if review["batch"] in names))
            until = None if life.until == EVER else life.until
            rows.append(
                BatchRow(
                    batch=life.name,
                    monitor=history.monitor,
                    start=life.start,
                    until=until,
                    state=life.state,
                    reviewers=reviewers,
                )
            )
    return sorted(rows, key=attrgetter("start"), reverse=True)
