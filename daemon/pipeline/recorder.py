"""Store what the workers have answered: files, measurements, judged results and alarm state, in one transaction."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from titerwatch.core.result import Result
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.text.roles import role_of
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.records import Held, Marks
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.events import Check
from titerwatch.daemon.monitoring.readings import Answer
from titerwatch.daemon.pipeline.bundles.jobs import STRANDED, BundleJobs
from titerwatch.daemon.pipeline.recording.acquisition_times import AcquisitionTimes, Span, possible_span
from titerwatch.daemon.pipeline.recording.file_ledger import FileLedger
from titerwatch.daemon.pipeline.recording.judging import Monitoring, signal_of_measured, signal_of_stored
from titerwatch.daemon.pipeline.recording.vessel_feeds import VesselFeeds
from titerwatch.daemon.times import now
from titerwatch.daemon.worker.messages import Job, Join, Joined, Loss, Measured, ModelFacts, Outcome
from titerwatch.drivers.sources.source import Arrival

log = logging.getLogger(__name__)
type FileResults = list[list[Result]]  # for each measurement and monitor, a result for each analyte


class _UnstorableError(Exception):
    """A fault of our own, which some input has brought out, kept it from being stored."""


class Recorder:
    """Turns the workers' answers into the journal's record.

    No input can stop it: what cannot be stored is rolled back, and recorded as a failure.
    """

    def __init__(self, config: Config, journal: Journal, facts: Mapping[str, ModelFacts]) -> None:
        """`facts` says what each monitor's model reads and gives."""
        self._journal = journal
        self.bundles = BundleJobs(config, journal, facts)
        self.monitoring = Monitoring(config, journal, facts)
        self.last_reading: dict[str, float] = {}  # by feed, on the monotonic clock
        self._ledger = FileLedger(journal, self.monitoring)
        self._feeds = VesselFeeds(config, journal)
        self._times = AcquisitionTimes()
        assays = {name: monitor for name, monitor in config.monitors.items() if facts[name].is_assay}
        self._assays = {
            source: [name for name in assays if source in assays[name].sources] for source in config.sources
        }
        self._newly_waiting: list[Held] = []  # the spectra that the present transaction has listed for a bundle

    # Files

    def record(self, job: Job, outcomes: Sequence[Outcome]) -> list[FileResults]:
        """Store the outcome of each of a job's arrivals, and return each one's results as they are stored.

        If the job cannot be stored whole, each file is tried alone. The one to blame has its outcome changed to say so.
        """
        files = list(zip(job.arrivals, outcomes, strict=True))
        try:
            with self._transaction():
                return [self._record_file(job, arrival, outcome) for arrival, outcome in files]
        except _UnstorableError as error:
            if len(outcomes) == 1:
                if not outcomes[0].measurements:  # there is nothing more to leave out
                    raise
                _turn_into_failure(outcomes[0], str(error))
        return [self.record(Job(job.source, [arrival], job.models), [outcome])[0] for arrival, outcome in files]

    def _record_file(self, job: Job, arrival: Arrival, outcome: Outcome) -> FileResults:
        """Store one file's measurements in order of time, have each monitor judge them, and return their results."""
        if outcome.status == "later":
            return []
        source, stored = job.source, now()
        self._ledger.enter(source, arrival, outcome, stored)

        timings = self._times.of_file(source, arrival, outcome.measurements, stored)
        is_file = arrival.evidence != "sent"
        identities = self._journal.measurements.identify(source, arrival.name, outcome.measurements, is_file)
        rows = zip(timings, outcome.measurements, identities, strict=True)
        new: list[tuple[Held, Measured]] = []
        repeated: FileResults = []  # of measurements that the journal has already, which only the receipt needs
        for timing, measured, identity in sorted(rows, key=lambda row: row[0].acquired):
            number = None
            if identity:
                number = self._journal.measurements.add(
                    source, arrival.name, measured, outcome.arrays, timing, identity
                )
            if number is None:
                repeated += measured.results.values()
                continue
            time_doubt = timing.note if timing.source == "file" else None
            held = Held(
                number, source, arrival.name, measured.sample, measured.metadata, timing.acquired, stored, time_doubt
            )
            self._store_extras(job, held, measured)
            new.append((held, measured))

        if not new:
            return repeated
        self._note_plates(source, new)
        self._ledger.note_readable(source, stored)
        measurements = [held for held, _ in new]
        self._feeds.look_for_strays(source, measurements, self.monitoring.alarms)
        newest, measured = new[-1]
        span = possible_span(measured, newest.acquired, stored)
        reached = self.monitoring.rhythms[source].surely_after
        is_outdated = span.is_before(reached) and reached <= stored  # or else this computer's clock was set back
        if not (arrival.is_old or is_outdated):
            self._note_delivery(source, arrival, measurements, span)
        # The charts see for themselves that a reading is late, unless its own time could not be used.
        is_old = arrival.is_old or (is_outdated and not measured.acquired)
        return self._judge(job, outcome, new, is_old) + repeated

    def _store_extras(self, job: Job, held: Held, measured: Measured) -> None:
        """Store what only some measurements have: a standard's check, a wait for other spectra, an image's counts."""
        if measured.check:
            shift, intensity, fault = measured.check
            checked = min(held.acquired, held.stored)
            self.monitoring.add_check(Check(held.source, held.measurement, checked, shift, intensity, fault))
        if measured.spectrum and self.bundles.list_as_waiting(held):
            self._newly_waiting.append(held)
        for monitor, field in measured.fields.items():
            self._journal.fields.add(held.measurement, monitor, job.models[monitor].live, field)

    def _note_plates(self, source: str, new: Sequence[tuple[Held, Measured]]) -> None:
        """Note for each assay on this source which wells are one plate, since its results rest on them all."""
        for monitor in self._assays[source]:
            leaders: dict[str, int] = {}  # by plate
            for held, measured in new:
                if measured.plate:
                    leader = leaders.setdefault(measured.plate, held.measurement)
                    self._journal.gathered.hold(monitor, held.measurement, leader)

    def _note_delivery(self, source: str, arrival: Arrival, new: Sequence[Held], span: Span) -> None:
        """End the silence of the source, and of each of its vessels, if this recent file has a sample of theirs."""
        for feed, last in self._feeds.latest(source, new):
            self.last_reading[feed] = time.monotonic()
            acquired, written = min(last.acquired, last.stored), min(arrival.modified_ns // 1000, last.stored)
            self.monitoring.note_delivery(feed, acquired, written, is_plate=last.plate is not None)
            self.monitoring.rhythms[feed].surely_after = span.earliest

    def _judge(self, job: Job, outcome: Outcome, new: Sequence[tuple[Held, Measured]], is_old: bool) -> FileResults:
        """Have each monitor judge and store its results of a file's new measurements, and return those."""
        answers: dict[str, list[Answer]] = {}  # by monitor
        shadows: dict[str, dict[int, list[Result]]] = {}  # by monitor and measurement
        for held, measured in new:
            signal = signal_of_measured(job.source, measured, outcome.arrays)
            for monitor, results in measured.results.items():
                answer = self.monitoring.answer(monitor, results, held, held, [signal], is_old)
                answers.setdefault(monitor, []).append(answer)
                shadows.setdefault(monitor, {})[held.measurement] = measured.shadows.get(monitor, [])
        judged: FileResults = []
        for monitor in answers:
            judged += self.monitoring.judge_and_store(monitor, job.models[monitor], answers[monitor], shadows[monitor])
        return judged

    # Bundles

    def record_joined(self, job: Join, joined: Joined) -> None:
        """Store the results of spectra that were answered together; or `bad` results, if those cannot be stored."""
        bundles = self.bundles.finish(job)
        try:
            self._record_bundles(job, bundles, joined)
        except _UnstorableError as error:
            self._record_bundles(job, bundles, self.bundles.failed(job, str(error)))

    def _record_bundles(self, job: Join, bundles: Sequence[Bundle[Held]], joined: Joined) -> None:
        """Judge and store each bundle's results under its leader, which is its first spectrum.

        The bundles of one plate, or else of one file, are judged together.
        """
        monitor = job.monitor
        answers_by_file: dict[object, list[Answer]] = {}
        leaders = [bundle.items[0].measurement for bundle in bundles]
        shadows = dict(zip(leaders, joined.shadows, strict=False))  # there are none without a candidate model
        with self._transaction():
            for bundle, spectra, results in zip(bundles, job.bundles, joined.results, strict=True):
                members = bundle.items
                leader = members[0]
                for held in members:
                    self._journal.gathered.hold(monitor, held.measurement, leader.measurement)
                well = next((held for held in members if held.plate), leader)
                signals = [signal_of_stored(spectrum) for spectrum in spectra.items]
                answer = self.monitoring.answer(monitor, results, leader, well, signals)
                answers_by_file.setdefault(well.plate or (well.source, well.file), []).append(answer)
            for answers in answers_by_file.values():
                self.monitoring.judge_and_store(monitor, job.models[monitor], answers, shadows)

    def close_stranded(self) -> Counter[str]:
        """Give a `bad` result to each waiting spectrum that a changed config has left with no way to an answer.

        Return how many each monitor had.
        """
        counts = Counter[str]()
        with self._transaction():
            for monitor, deployment in self.monitoring.deployments.items():
                for held in self.bundles.stranded(monitor):
                    counts[monitor] += 1
                    self._journal.gathered.hold(monitor, held.measurement, leader=held.measurement)
                    charted = min(held.acquired, held.stored)
                    batch, phase = self.monitoring.periods[monitor].at(charted, held.metadata)
                    marks = Marks(charted, late=True, batch=batch, phase=phase)
                    role = role_of(held.sample, held.metadata)
                    for result in self.bundles.bad_results(monitor, held.sample, role, STRANDED):
                        self._journal.results.add(held.measurement, monitor, deployment.live, result, marks)
        return counts

    # The one commit

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Commit what is stored inside. A failure of the disk ends the daemon; any other raises `_UnstorableError`."""
        self._newly_waiting = []
        try:
            with self.monitoring.transaction():
                yield
        except Exception as error:
            if isinstance(error, OSError) or type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise
            log.exception("results could not be stored")
            self.monitoring.reload()  # the charts must forget what was rolled back
            raise _UnstorableError(f"titerwatch failed on it: {type(error).__name__}: {error}") from error
        for held in self._newly_waiting:
            self.bundles.add(held)


def _turn_into_failure(outcome: Outcome, cause: str) -> None:
    """Drop an outcome's measurements, and give it the cause for which they could not be stored."""
    if outcome.bookmark and outcome.bookmark.log:  # reading goes on below these rows, so they are lost for good
        outcome.loss = Loss(len(outcome.measurements), cause)
    outcome.status, outcome.cause, outcome.measurements = "crashes", cause, []
