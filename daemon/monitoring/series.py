"""One series of readings, which is one analyte from one source, held against all its checks."""

from collections.abc import Sequence

from msgspec import field

from titerwatch.core.assay.results import plate_failure
from titerwatch.daemon.monitoring.book import AlarmBook, AlarmHandle
from titerwatch.daemon.monitoring.charts.limits import Limits
from titerwatch.daemon.monitoring.checks import ClassCheck, OrderCheck, SuspectCheck
from titerwatch.daemon.monitoring.drift import DriftMemory, DriftWatch
from titerwatch.daemon.monitoring.phases import is_charted_phase, is_quiet
from titerwatch.daemon.monitoring.readings import Reading
from titerwatch.daemon.monitoring.rules import Rules
from titerwatch.daemon.monitoring.set_points import Schedule
from titerwatch.daemon.monitoring.smoothing import Smoother
from titerwatch.daemon.monitoring.specification import SpecificationCheck
from titerwatch.daemon.monitoring.turns import Turns
from titerwatch.daemon.monitoring.vessels import VesselWatches


class SeriesState(DriftMemory):
    """All that a series remembers, which starts with what the drift watch that its readings share does."""

    basis: str = ""  # the model and drift settings that the charts run under
    turns: Turns = field(default_factory=Turns)
    schedule: Schedule = field(default_factory=Schedule)
    order: OrderCheck = field(default_factory=OrderCheck)
    specification: SpecificationCheck = field(default_factory=SpecificationCheck)
    warning: SpecificationCheck = field(default_factory=SpecificationCheck)
    classes: ClassCheck = field(default_factory=ClassCheck)
    suspects: SuspectCheck = field(default_factory=SuspectCheck)
    smoother: Smoother = field(default_factory=Smoother)
    vessels: dict[str, DriftMemory] = field(default_factory=dict)


class Series:
    """Its alarms depend on its readings and their order alone, not on how they were cut into files."""

    def __init__(
        self,
        rules: Rules,
        book: AlarmBook,
        monitor: str,
        source: str = "",
        state: SeriesState | None = None,
        limits: Limits | None = None,
    ) -> None:
        """`source` is named in its alarms, and is empty where the monitor has no other."""
        self.rules, self.state = rules, state or SeriesState()
        self.alarms = {kind: AlarmHandle(book, key) for kind, key in rules.alarm_keys(monitor, source).items()}
        shared = DriftWatch(rules.drift, self.alarms["drift"], self.state, limits)
        self.drift = VesselWatches(rules, shared, self.state.vessels)
        checks = {"specification": self.state.specification, "warning": self.state.warning}
        self._band_checks = {kind: check for kind, check in checks.items() if kind in self.alarms}
        self._subject = "the class" if rules.is_class else rules.analyte

    def observe(self, readings: Sequence[Reading], now: int, is_charted: bool = True) -> list[float | None] | None:
        """Take one round of readings, and return the smoothed value of each.

        Return None if the round is late. It then moves no chart and clears nothing.
        """
        if self.rules.is_check:
            readings = [reading.as_check() for reading in readings]
        state, first = self.state, readings[0]
        is_late = False
        for reading in readings:
            is_late = state.order.observe(reading, self._subject, self.alarms["late"], now)
        if not is_late:
            self._go_on_to(first)
        if self._band_checks:
            self._hold_to_bands(readings, is_late)
        if self.rules.is_unwanted:
            state.classes.observe(readings, self.alarms["class"], is_late, state.turns)
        if is_late:
            return None
        averages = []
        for reading in readings:
            if reading is not first:
                state.turns.batches.take(reading.answer.batch)
            averages.append(self._follow(reading, is_charted))
        return averages

    def _go_on_to(self, reading: Reading) -> None:
        """Take up the vessel, the phase and the set point of a reading that came in order."""
        state, answer = self.state, reading.answer
        state.turns.batches.take(answer.batch)
        if not answer.well:  # a plate's samples are judged together
            state.turns.samples.take(reading.result.sample)
        if state.schedule.advance(self.rules.plan, self.rules.analyte, answer.time, answer.phase):
            for watch in self.drift:
                watch.rest(answer.time, "the set point has changed")
                watch.aim(state.schedule.set_point)

    def _hold_to_bands(self, readings: Sequence[Reading], is_late: bool) -> None:
        """Hold a round against the specification and the warning limits of its phase."""
        answer, normal_until = readings[0].answer, self.drift.shared.normal_until
        bands = self.rules.bands(answer.phase) if is_late else self.rules.bands_on_schedule(self.state.schedule)
        for kind, check in self._band_checks.items():
            alarm, band = self.alarms[kind], bands.get(kind)
            if band and is_late:
                check.observe_late(readings, band, alarm, normal_until)
            elif band:
                check.observe(readings, band, alarm, normal_until, self.state.turns)
            elif not is_late:
                alarm.clear(answer.time, f"{self._subject} has no such limits at present")

    def _follow(self, reading: Reading, is_charted: bool) -> float | None:
        """Count a reading that came in order as suspect or sound. Chart a sound one, and return its smoothed value."""
        state, rules, phase, value = self.state, self.rules, reading.answer.phase, reading.value
        watches = self.drift.for_latest(state.turns, state.schedule.set_point, reading.time)
        for watch in watches:
            watch.enter_batch(state.turns.batches, reading.time)
        if not is_charted_phase(rules.plan.phases, phase):
            for watch in self.drift:
                watch.rest(reading.time, f"drift is not monitored during {phase}")
            watches = []
        if is_quiet(rules.plan.phases, phase):
            state.suspects, state.smoother = SuspectCheck(), Smoother()
            return None
        normal_until = self.drift.shared.normal_until
        if reading.result.sound or not plate_failure(reading.result):  # a failed plate has an alarm of its own
            state.suspects.observe(reading, self._subject, self.alarms["suspect"], normal_until, state.turns)
        if value is None or not is_charted:
            return None
        if rules.drift.enabled and not rules.is_class and reading.time >= state.schedule.settled:
            for watch in watches:
                watch.observe(reading, value)
        if not rules.smoothing or reading.result.bound_text:
            return None
        return state.smoother.average(reading.time, value, state.turns, rules.smoothing)
