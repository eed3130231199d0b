"""From a worker's outcomes to the journal: results, ledger entries and alarm state, in one transaction."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from titerwatch.core.result import Result
from titerwatch.daemon.alarms.book import AlarmBook
from titerwatch.daemon.alarms.watch import Watch
from titerwatch.daemon.config import Config
from titerwatch.daemon.joins import Joins
from titerwatch.daemon.journal.records import AlarmKey, Held, microseconds, now, rfc3339
from titerwatch.daemon.journal.writer import Journal, Timing
from titerwatch.daemon.messages import Job, Join, Measured, ModelFacts, Outcome
from titerwatch.drivers.settings import CLOCK_SKEW_SECONDS
from titerwatch.drivers.sources.source import Arrival

log = logging.getLogger(__name__)
CLOCK_SKEW = CLOCK_SKEW_SECONDS * 10**6
UNREAD_TO_RAISE = 5


class Recorder:
    def __init__(
        self, config: Config, journal: Journal, models: Mapping[str, str], facts: Mapping[str, ModelFacts]
    ) -> None:
        self._config, self._journal, self._models = config, journal, models
        self.joins = Joins(config, journal, facts)
        self.alarms = AlarmBook(journal)
        self.last_reading: dict[str, float] = {}  # by source, on the monotonic clock
        self._latest: dict[str, tuple[str, int, int]] = {}  # by source: a file, when it was written and acquired
        self._unread = Counter[str]()  # files in a row, by source
        with journal.transaction():
            self.watches = {
                (name, analyte): Watch(
                    name, analyte, unit, monitor, models[name], journal.chart(name, analyte), self.alarms
                )
                for name, monitor in config.monitors.items()
                for analyte, unit in facts[name].units.items()
            }
            self._save_charts(self.watches)

    def record(self, job: Job, outcomes: Sequence[Outcome]) -> None:
        moved: set[tuple[str, str]] = set()
        with self._journal.transaction():
            for arrival, outcome in zip(job.arrivals, outcomes, strict=True):
                if outcome.status != "later":
                    self._record_file(job.source, arrival, outcome, moved)
            self._save_charts(moved)

    def record_joined(self, job: Join, answers: Sequence[list[Result]]) -> None:
        """A bundle's results go with its first spectrum. They share one clock, whatever their instruments."""
        moved: set[tuple[str, str]] = set()
        clock = " and ".join(self._config.monitors[job.monitor].sources)
        with self._journal.transaction():
            for bundle, results in zip(self.joins.finish(job), answers, strict=True):
                leader = bundle.items[0]
                for one in bundle.items:
                    self._journal.hold(job.monitor, one.measurement, leader.measurement)
                charted = min(leader.acquired, leader.stored)
                self._add_results(leader.measurement, job.monitor, results, clock, charted, moved)
            self._save_charts(moved)

    def _add_results(
        self,
        measurement: int,
        monitor: str,
        results: list[Result],
        clock: str,
        time: int,
        moved: set[tuple[str, str]],
        is_old: bool = False,
    ) -> None:
        for result in results:
            late = self.watches[monitor, result.analyte].observe(result, clock, time, is_old)
            self._journal.add_result(measurement, monitor, self._models[monitor], result, late)
            moved.add((monitor, result.analyte))

    def _save_charts(self, keys: Iterable[tuple[str, str]]) -> None:
        for key in keys:
            self._journal.save_chart(*key, self.watches[key].encode_state())

    def _record_file(self, source: str, arrival: Arrival, outcome: Outcome, moved: set[tuple[str, str]]) -> None:
        stored = now()
        if sum(self._journal.note_file(source, file, outcome, stored) for file in arrival.files):
            log.warning("%s: %r %s", source, arrival.name, outcome.cause)
            self._unread[source] += 1
            if self._unread[source] >= UNREAD_TO_RAISE:
                message = f"{self._unread[source]} files in a row gave no result; {arrival.name} {outcome.cause}"
                self.alarms.raise_(AlarmKey("unreadable", source), stored, message)
        timed = [(self._in_order(source, arrival, _timing(one, arrival, stored)), one) for one in outcome.measurements]
        if timed and not arrival.is_old:
            self._latest[source] = arrival.name, arrival.modified_ns, max(timing.acquired for timing, _ in timed)
        for timing, one in sorted(timed, key=lambda pair: pair[0].acquired):
            measurement = self._journal.add_measurement(source, arrival.name, one, outcome.arrays, timing)
            if measurement is None:
                continue
            if not arrival.is_old:
                self.last_reading[source] = time.monotonic()
            self._unread[source] = 0
            self.alarms.clear(AlarmKey("unreadable", source), stored, "files are readable again")
            charted = min(timing.acquired, stored)  # a clock that once ran ahead must not make what follows late
            for monitor, field in one.fields.items():
                self._journal.add_field(measurement, monitor, self._models[monitor], field)
            for monitor, results in one.results.items():
                self._add_results(measurement, monitor, results, source, charted, moved, arrival.is_old)
            if one.spectrum:
                doubt = timing.note if timing.source == "file" else None
                self.joins.hold(
                    Held(measurement, source, arrival.name, one.sample, one.metadata, timing.acquired, stored, doubt)
                )

    def _in_order(self, source: str, arrival: Arrival, timing: Timing) -> Timing:
        """Flag a newer file that claims to be from before the last one."""
        name, modified_ns, acquired = self._latest.get(source, ("", 0, 0))
        is_newer = name != arrival.name and arrival.modified_ns > modified_ns
        if is_newer and timing.source == "file" and timing.acquired < acquired - CLOCK_SKEW:
            return timing._replace(note=timing.note or f"its time runs backward: {name} was from {rfc3339(acquired)}")
        return timing


def _timing(one: Measured, arrival: Arrival, stored: int) -> Timing:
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
