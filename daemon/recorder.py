"""From a worker's outcomes to the journal: results, ledger entries and alarm state, in one transaction."""

import logging
import time
from collections.abc import Mapping, Sequence

from titerwatch.daemon.alarms.book import AlarmBook
from titerwatch.daemon.alarms.watch import Watch
from titerwatch.daemon.config import Config
from titerwatch.daemon.journal.records import microseconds, rfc3339
from titerwatch.daemon.journal.writer import Journal, Timing
from titerwatch.daemon.messages import Job, Measurement, Outcome
from titerwatch.drivers.sources.source import Arrival

log = logging.getLogger(__name__)
CLOCK_SKEW = 120 * 10**6  # how far ahead an instrument's clock may run


def now() -> int:
    return time.time_ns() // 1000


class Recorder:
    def __init__(
        self, config: Config, journal: Journal, models: Mapping[str, str], units: Mapping[str, Mapping[str, str]]
    ) -> None:
        self._journal, self._models = journal, models
        self.alarms = AlarmBook(journal)
        self.last_reading: dict[str, float] = {}  # by source, on the monotonic clock
        self.watches = {
            (name, analyte): Watch(name, analyte, monitor, models[name], journal.chart(name, analyte), self.alarms)
            for name, monitor in config.monitors.items()
            for analyte in units[name]
        }
        with journal.transaction():
            for key, watch in self.watches.items():
                journal.save_chart(*key, watch.encode_state())

    def record(self, job: Job, outcomes: Sequence[Outcome]) -> None:
        moved: set[tuple[str, str]] = set()
        with self._journal.transaction():
            for arrival, outcome in zip(job.arrivals, outcomes, strict=True):
                if outcome.status != "later":
                    self._record_file(job.source, arrival, outcome, moved)
            for key in moved:
                self._journal.save_chart(*key, self.watches[key].encode_state())

    def _record_file(self, source: str, arrival: Arrival, outcome: Outcome, moved: set[tuple[str, str]]) -> None:
        stored = now()
        if self._journal.note_file(source, arrival, outcome, stored):
            log.warning("%s: %r %s", source, arrival.name, outcome.cause)
        timed = [(_timing(one, arrival, stored), one) for one in outcome.measurements]
        for timing, one in sorted(timed, key=lambda pair: pair[0].acquired):
            measurement = self._journal.add_measurement(source, arrival.name, one, outcome.arrays, timing)
            if measurement is None:
                continue
            self.last_reading[source] = time.monotonic()
            for monitor, results in one.results.items():
                for result in results:
                    late = self.watches[monitor, result.analyte].observe(result, timing.acquired)
                    self._journal.add_result(measurement, monitor, self._models[monitor], result, late)
                    moved.add((monitor, result.analyte))


def _timing(one: Measurement, arrival: Arrival, stored: int) -> Timing:
    """Take the first believable time. One from the future would make every later reading look late."""
    note = one.note
    for source, acquired in (
        ("file", microseconds(one.acquired) if one.acquired else None),
        ("modified", arrival.modified_ns // 1000),
    ):
        if acquired is not None:
            if 0 < acquired <= stored + CLOCK_SKEW:
                return Timing(acquired, source, note, stored)
            note = note or f"its time, {rfc3339(acquired)}, is not believable: check the clock and `time_zone`"
    return Timing(stored, "arrival", note, stored)
