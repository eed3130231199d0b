"""Hand results to each monitor's charts and alarms, and store what comes back.

`daemon.monitoring` does the judging, and knows no journal. This module ties the two together.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from titerwatch.core.result import Result
from titerwatch.daemon.commands.batches import Periods
from titerwatch.daemon.commands.lab.bias import update_bias_alarm
from titerwatch.daemon.commands.lab.joining import join_new_results
from titerwatch.daemon.commands.models import deployment_of
from titerwatch.daemon.commands.next_steps import next_step
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.alarm_book import read_book, store_events
from titerwatch.daemon.journal.records import Held, Marks
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.events import Check
from titerwatch.daemon.monitoring.readings import Answer, Signal, well_of
from titerwatch.daemon.monitoring.repeats import MANY_CHANNELS
from titerwatch.daemon.monitoring.rhythm import Rhythm
from titerwatch.daemon.monitoring.standards import Standards
from titerwatch.daemon.pipeline.recording.watch_storage import StoredWatch
from titerwatch.daemon.times import now
from titerwatch.daemon.worker.messages import Deployment, Measured, ModelFacts, StoredSpectrum

BYTES_PER_VALUE = 8  # spectra travel as float64


class Monitoring:
    """The charts, alarms, batches and models of all the monitors.

    All that it knows is in the journal after each commit, so `reload` or a restart goes on from there.
    """

    def __init__(self, config: Config, journal: Journal, facts: Mapping[str, ModelFacts]) -> None:
        self._config, self._journal, self.facts = config, journal, facts
        names = journal.source_names()
        self._first_names = {source: names.first(source) for source in config.sources}  # by feed
        for settings in config.monitors.values():
            for source in settings.sources:
                self._first_names[settings.feed(source)] = settings.feed(names.first(source))
        self.reload()
        with self.transaction():  # a new config may have brought another model, or other limits
            for monitor, model in facts.items():
                self._follow_bias(monitor, model.units)

    def reload(self) -> None:
        """Take up the journal's state, as after a command has changed it."""
        config, journal = self._config, self._journal
        self._changed_watches: set[str] = set()  # the monitors whose state the next commit must store
        self._changed_rhythms: set[str] = set()  # likewise, the feeds
        with self.transaction():
            self.alarms = read_book(journal, config.priority_of)
            hours = {name: source.standard.every_hours for name, source in config.sources.items() if source.standard}
            self.standards = Standards(hours, {source: journal.checks.of_source(source) for source in hours})
            self.rhythms = {
                feed: journal.watching.recall("rhythm", first, Rhythm) for feed, first in self._first_names.items()
            }
            self.periods = {name: Periods(journal, name) for name in config.monitors}
            self.deployments = {name: deployment_of(journal, name) for name in config.monitors}
            self.watches = {
                name: StoredWatch(
                    journal, self.alarms, self.standards, name, monitor, self.facts[name], self.deployments[name].live
                )
                for name, monitor in config.monitors.items()
            }

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit what is stored inside together with the alarm events and the state that it has led to."""
        with self._journal.transaction():
            yield
            while self._changed_watches:
                self.watches[self._changed_watches.pop()].save()
            while self._changed_rhythms:
                feed = self._changed_rhythms.pop()
                self._journal.watching.remember("rhythm", self._first_names[feed], self.rhythms[feed])
            store_events(self._journal, self.alarms, partial(next_step, self._config, self._journal))

    def note_delivery(self, feed: str, acquired: int, written: int, is_plate: bool) -> None:
        """Let the rhythm of a source, or of one of its vessels, learn from a file or a message with new readings."""
        self.rhythms[feed].note(acquired, written, is_plate)
        self._changed_rhythms.add(feed)

    def add_check(self, check: Check) -> None:
        """Store the check of a reference standard, which holds for the results from its time on."""
        self._journal.checks.add(check)
        self.standards.take(check)

    def answer(
        self,
        monitor: str,
        results: list[Result],
        leader: Held,
        well: Held,
        signals: list[Signal],
        is_old: bool = False,
    ) -> Answer:
        """Return a model's results with what the charts need to know of them: their time, batch, phase and well.

        The time is the `leader`'s and the place on a plate, if any, is the `well`'s. Only in a bundle can they differ.
        """
        series = self.watches[monitor].watch.series
        time = min(leader.acquired, leader.stored)  # a clock that once ran ahead must not make what follows late
        batch, phase = self.periods[monitor].at(time, leader.metadata)
        place = well_of(well.plate, well.sample, well.metadata)
        if place and self.facts[monitor].is_assay:  # which has joined its replicates itself
            place = place._replace(replicate_key=results[0].sample)
        return Answer(
            results,
            source=leader.source if leader.source in series else next(iter(series)),
            time=time,
            measurement=leader.measurement,
            signals=signals,
            well=place,
            file=leader.file,
            aliases=(well.sample, well.metadata.get("content", "")),
            batch=batch,
            phase=phase,
            is_old=is_old,
        )

    def judge_and_store(
        self, monitor: str, models: Deployment, answers: Sequence[Answer], shadows: Mapping[int, Sequence[Result]]
    ) -> list[list[Result]]:
        """Judge and store one file's answers, which are in order of time. Return their results as they are stored.

        `models` made the answers. `shadows` has the candidate model's results, by measurement.
        """
        self._changed_watches.add(monitor)
        is_charted = models.live == self.deployments[monitor].live  # a job may have been out during a promotion
        judged = self.watches[monitor].watch.judge(answers, now(), is_charted)
        first_result = self._journal.results.last_id() + 1
        for answer, is_late, smoothed, tunnel in judged:
            candidates = {shadow.analyte: shadow for shadow in shadows.get(answer.measurement, ())}
            variables = self._journal.variables.as_of(monitor, self._config.variables(monitor), answer.time)
            for result in answer.results:
                marks = Marks(
                    answer.time,
                    is_late,
                    answer.batch,
                    answer.phase,
                    smoothed.get(result.analyte),
                    tunnel.get(result.analyte),
                    variables=variables or None,
                )
                number = self._journal.results.add(answer.measurement, monitor, models.live, result, marks)
                if models.shadow and result.analyte in candidates:
                    self._journal.shadows.add(number, models.shadow, candidates[result.analyte])
        self.watches[monitor].store_learning()  # at once, so that the audit log has new limits before the next result
        times = [answer.time for answer in answers]
        self._follow_bias(monitor, join_new_results(self._journal, monitor, first_result, min(times), max(times)))
        return [answer.results for answer, *_ in judged]

    def _follow_bias(self, monitor: str, analytes: Iterable[str]) -> None:
        """Bring the bias alarms of these analytes up to date."""
        for analyte in sorted(analytes):
            update_bias_alarm(self._journal, self.alarms, monitor, self._config.monitors[monitor], analyte)


def signal_of_measured(source: str, measured: Measured, arrays: Mapping[bytes, bytes]) -> Signal:
    """Return what tells a new measurement's raw data from another's, which is how a frozen instrument is found."""
    channels = len(arrays[measured.content]) // BYTES_PER_VALUE if measured.spectrum else MANY_CHANNELS
    return Signal(source, measured.content, channels, measured.metadata.get("well", ""))


def signal_of_stored(spectrum: StoredSpectrum) -> Signal:
    """Return what tells a stored spectrum's raw data from another's."""
    digest, channels = hashlib.sha256(spectrum.values).digest(), len(spectrum.values) // BYTES_PER_VALUE
    return Signal(spectrum.source, digest, channels, spectrum.metadata.get("well", ""))
