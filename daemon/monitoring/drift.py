"""Raise and clear the drift alarm of one series, or of one vessel in it, from what its chart says."""

from statistics import median

import msgspec
from msgspec import field

from titerwatch.core.text.units import readable
from titerwatch.daemon.monitoring.book import AlarmHandle
from titerwatch.daemon.monitoring.charts.chart import Chart
from titerwatch.daemon.monitoring.charts.drift import Drift, DriftChart, DriftState, DriftStep
from titerwatch.daemon.monitoring.charts.history import GoodReading
from titerwatch.daemon.monitoring.charts.limits import DriftSettings, Limits
from titerwatch.daemon.monitoring.courses.wording import IF_MEANT_TO_MOVE, no_level
from titerwatch.daemon.monitoring.readings import Reading
from titerwatch.daemon.monitoring.set_points import SetPoint
from titerwatch.daemon.monitoring.turns import Rota
from titerwatch.daemon.times import readable_time


class DriftMemory(msgspec.Struct):
    """What a drift watch remembers, but for its limits and the readings that they are being learned from."""

    limits_change: int = 0  # the entry of the audit log that set its limits
    chart: DriftState = field(default_factory=DriftState)
    batch: str = ""
    waiting: dict[str, Chart] = {}  # the charts of the other batches that take turns
    drifting: dict[str, str] = {}  # by batch: up or down
    # A set point moves the readings and not the chart, so that what the chart has learned stays good.
    anchor: float | None = None  # the chart's own target, which is fixed once a set point has been in force
    shift: float = 0.0  # from there to the set point

    @property
    def direction(self) -> str:
        """Return which way the present batch has drifted, or nothing if it has not."""
        return self.drifting.get(self.batch, "")


class DriftWatch:
    """One set of limits, under which each batch has a chart of its own, also where several take turns."""

    def __init__(
        self,
        settings: DriftSettings,
        alarm: AlarmHandle,
        memory: DriftMemory,
        limits: Limits | None = None,
    ) -> None:
        self.alarm, self.memory = alarm, memory
        # All the sources and vessels share this alarm, since one command serves them all.
        self.unwatched = AlarmHandle(alarm.book, alarm.key._replace(kind="unwatched", source=""))
        self._settings = settings
        self._steps: list[DriftStep] = []
        self.go_on_with(limits, [])

    @property
    def normal_until(self) -> float | None:
        """Return the time, in microseconds, of the last reading that the limits were learned from."""
        return self.chart.limits.until * 1e6 + 1 if self.chart.limits else None

    def take_steps(self) -> list[DriftStep]:
        """Return the changes to its limits and its history since the last call, for the caller to store."""
        steps, self._steps = self._steps, []
        return steps

    def start_anew(self, limits: Limits | None, set_point: SetPoint, now: int, is_same_process: bool = False) -> None:
        """Chart against these limits from here on; or, given none, learn from the next readings.

        Where only the model has changed, a process that had no level still has none.
        """
        memory, reason = self.memory, "the model, the drift settings or the limits have changed"
        old, memory.chart, memory.anchor = memory.chart, DriftState(chart=memory.chart.chart), None
        self.go_on_with(limits, [])
        self.rest(now, reason)
        if is_same_process and not limits:
            memory.chart.lag, memory.chart.moved_for = old.lag, old.moved_for if self.unwatched.stands else 0
        else:
            self.unwatched.clear(now, reason)
        self._steps.append(DriftStep(forgets_history=True))
        self.aim(set_point)

    def aim(self, set_point: SetPoint) -> None:
        """Hold the readings against this set point from here on."""
        memory = self.memory
        memory.shift = set_point.by
        if set_point.level is not None:
            if memory.anchor is None:
                memory.anchor = self._usual_target(or_else=set_point.level)
                self.go_on_with(self.chart.limits, self.chart.history)
            memory.shift += set_point.level - memory.anchor

    def rest(self, time: int, reason: str) -> None:
        """Return every chart to zero, and clear the alarm for this reason."""
        self.chart.restart(keeps_start=True)
        self.memory.waiting, self.memory.drifting = {}, {}
        self.alarm.clear(time, reason)

    def stand_down(self, time: int, reason: str) -> None:
        """Rest, and also withdraw any word that the process has no level."""
        self.rest(time, reason)
        self.unwatched.clear(time, reason)

    def enter_batch(self, batches: Rota, time: int) -> None:
        """Put up the chart of the latest batch: the one that it left a moment ago, or else a new one."""
        memory, batch = self.memory, batches.name
        if batch == memory.batch:
            return
        memory.waiting[memory.batch], memory.batch = memory.chart.chart, batch
        memory.waiting = {name: chart for name, chart in memory.waiting.items() if name in batches}
        if batch in memory.waiting:
            memory.chart.chart = memory.waiting.pop(batch)
        else:
            self.chart.restart(keeps_start=False)
            memory.drifting = {}
            self.alarm.clear(time, "the chart starts anew with the batch")

    def observe(self, reading: Reading, value: float) -> None:
        """Chart a sound reading, which has this value."""
        memory, alarm, result = self.memory, self.alarm, reading.result
        is_good = result.quality == "good"
        charted = value - memory.shift
        step = self.chart.observe(reading.time, charted, reading.width, is_good, memory.batch, reading.is_faint)
        if step.drift and (memory.direction != step.drift.direction or not alarm.stands):
            memory.drifting[memory.batch] = step.drift.direction
            inquiry = reading.inquiry(step.drift.since, self.normal_until)
            alarm.replace(reading.time, self._message(step.drift, result.unit), value, inquiry)
        elif step.is_back and not step.drift and (memory.drifting or alarm.stands):
            memory.drifting.pop(memory.batch, None)
            if not memory.drifting:
                alarm.clear(reading.time, f"{result.analyte} is back on target", value)
        if step.drops_limits:
            self.rest(
                reading.time, f"{result.analyte} goes on moving as a batch does, so it has no level to drift from"
            )
        if step.is_moving:
            self.unwatched.raise_(reading.time, no_level(result.analyte, alarm.key.subject))
        elif step.learned:
            self.unwatched.clear(reading.time, f"{result.analyte} has held a level, and now has drift limits")
        if step.learned or step.remembered or step.forgets_history:
            self._steps.append(step)

    def go_on_with(self, limits: Limits | None, history: list[GoodReading]) -> None:
        """Make the chart from these limits and the readings that they are being learned from.

        With an anchor, it learns only the spread.
        """
        settings, anchor = self._settings, self.memory.anchor
        if anchor is not None:
            settings = settings.model_copy(update={"target": anchor})
        self.chart = DriftChart(settings, self.alarm.key.analyte, self.memory.chart, limits, history)

    def _usual_target(self, or_else: float) -> float:
        """Return the level that the chart has learned or was given, if it knows of any yet."""
        if self.chart.limits:
            return self.chart.limits.target(0)
        if (stated := self._settings.set_point(self.alarm.key.analyte)) is not None:
            return stated
        return median(reading.value for reading in self.chart.history) if self.chart.history else or_else

    def _message(self, drift: Drift, unit: str) -> str:
        """Return what the alarm says."""
        target, level = drift.target + self.memory.shift, drift.level + self.memory.shift
        levels = f"from its target of {readable(target)} {unit} to {readable(level)} on average"
        words = f"{self.alarm.key.analyte} has drifted {drift.direction} since {readable_time(drift.since)}, {levels}"
        return f"{words}; {IF_MEANT_TO_MOVE}" if self._may_be_meant_to_move else words

    @property
    def _may_be_meant_to_move(self) -> bool:
        """Return whether a batch's limits are young or its own, and so may be from before its rise."""
        limits, started = self.chart.limits, self.memory.chart.chart.started
        has_set_point = self.memory.anchor is not None or self._settings.set_point(self.alarm.key.analyte) is not None
        if has_set_point or not (self.memory.batch and limits and started):
            return False
        return not limits.is_frozen or started < limits.until * 1e6
