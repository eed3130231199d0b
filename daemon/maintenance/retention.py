"""Remove old data from the journal, but none that an output, an alarm, a lab value or a waiting spectrum needs."""

import logging
import time
from collections.abc import Iterator
from typing import NamedTuple

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.images import remove_images
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.maintenance.lab_spectra import keep_lab_spectra
from titerwatch.daemon.times import DAY, EVER

log = logging.getLogger(__name__)
IDLE_SECONDS = 2.0  # between steps that find nothing to remove


class _Delivered(NamedTuple):
    """The id of a result up to which an output has them all, and what keeps it from the next, in words."""

    last_result: int
    cause: str


class _Hold(NamedTuple):
    """The id of the first measurement that must stay, and why, in words."""

    first_measurement: int
    cause: str


class Retention:
    """Prunes the journal in small steps, so that the daemon's loop never waits long."""

    def __init__(self, config: Config, journal: Journal) -> None:
        self._config = config
        self._journal = journal
        self._next_step = 0.0  # on the monotonic clock
        self.held_by: str | None = None  # why data that are old enough are still kept

    def step(self) -> None:
        """Remove a little of what is too old, if the config limits the days. Call often, outside a transaction."""
        settings = self._config.retention
        raw_days = settings.raw_days or settings.days
        if not raw_days or time.monotonic() < self._next_step:
            return
        measurements = self._journal.measurements
        raw_before = measurements.first_of_last_days(raw_days)
        all_before = measurements.first_of_last_days(settings.days) if settings.days else 0
        delivered = min(self._deliveries(), default=_Delivered(EVER, ""))
        hold = min(self._holds(delivered))
        held_by = hold.cause if hold.first_measurement < raw_before else None
        try:
            has_removed = self._prune(
                raw_before=min(raw_before, hold.first_measurement),
                all_before=min(all_before, hold.first_measurement),
                last_delivered=delivered.last_result,
            )
        except TiterwatchError as error:
            has_removed = False
            held_by = f"the audit chain: {error}"
        if held_by and held_by != self.held_by:
            log.warning("retention is held back by %s", held_by)
        self.held_by = held_by
        if not has_removed:
            self._next_step = time.monotonic() + IDLE_SECONDS

    def _prune(self, *, raw_before: int, all_before: int, last_delivered: int) -> bool:
        """Remove some raw data and records from before these measurements, and return whether there were any."""
        with self._journal.transaction():
            keep_lab_spectra(self._config, self._journal, self._journal.audit.next_to_prune(raw_before))
            unused_hashes = self._journal.audit.prune(raw_before, all_before, last_delivered)
            self._journal.variables.prune(all_before)
            remove_images(self._config.state, unused_hashes or ())
        return unused_hashes is not None

    def _deliveries(self) -> Iterator[_Delivered]:
        """Yield, for each output that keeps results, how far they are sent and how far it has refused none."""
        deliveries = self._journal.deliveries
        for name, output in self._config.outputs.named().items():
            if output.keeps_results:
                last_sent = deliveries.cursor(output.destination, "results")
                first_refused = deliveries.first_refused_result(output.destination)
                yield _Delivered(last_sent, f"results that {name} has not been sent")
                yield _Delivered(first_refused - 1, f"results that {name} has refused")

    def _holds(self, delivered: _Delivered) -> Iterator[_Hold]:
        """Yield each reason to keep measurements: the slowest output, unacknowledged alarms, and waiting spectra."""
        journal = self._journal
        yield _Hold(journal.results.first_measurement_after(delivered.last_result), delivered.cause)
        for alarm in journal.alarms.open():
            if alarm.cause != "system" and not alarm.acknowledged_by:
                first = journal.measurements.first_since(alarm.raised - DAY)  # with the day that led up to it
                yield _Hold(first, f"alarm {alarm.id}, which nobody has acknowledged")
        for name in self._config.monitors:
            if waiting := journal.gathered.waiting(name):
                yield _Hold(waiting[0].measurement, f"a spectrum of {name} that waits for others")
