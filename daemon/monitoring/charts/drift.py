"""One analyte's drift chart, from its first reading on: it learns limits, lets them mature, and finds drift.

It has no journal, clock or thread. A chart that is rebuilt from its state, limits and history goes on as the original.
"""

from typing import NamedTuple

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.monitoring.charts.chart import Chart, Direction, Side
from titerwatch.daemon.monitoring.charts.estimates import pulled_in, robust_spread
from titerwatch.daemon.monitoring.charts.history import GoodReading, has_no_level, values_of
from titerwatch.daemon.monitoring.charts.lag import Lag
from titerwatch.daemon.monitoring.charts.limits import ABSURD, DriftSettings, Limits
from titerwatch.daemon.monitoring.charts.maturing import MOST_READINGS, next_review, review

MOST_EXCURSIONS = 20  # that are left out of a history; a process that keeps leaving and returning does so by nature
STEADY_TIMES = 3  # as long as a process has moved, it must hold a level to get limits: a batch's plateau is none


class DriftState(msgspec.Struct):
    """What a chart needs besides its limits and its history."""

    chart: Chart = msgspec.field(default_factory=Chart)
    next_review: int = 0  # the readings in the history, less excursions, at which limits are next learned
    is_drifting: bool = False  # past a limit, and not back since
    excursions: list[tuple[int, int]] = []  # slices of the history that led up to a drift, in order
    moved_for: int = 0  # the microseconds of all the baselines that plainly moved
    held: tuple[int, float] | None = None  # since when, and at what level, if that is more than a history can hold
    lag: Lag | None = None  # None if the limits were not learned unasked


class Drift(NamedTuple):
    """A chart that is past a limit."""

    direction: Direction
    since: int  # in microseconds
    target: float
    level: float  # the mean since then


class DriftStep(NamedTuple):
    """What one reading has done. The caller stores `learned` and `remembered`, and then heeds `forgets_history`."""

    drift: Drift | None = None
    is_back: bool = False
    learned: Limits | None = None  # limits that were just set; a drift may come with them
    remembered: GoodReading | None = None  # just appended to the history
    forgets_history: bool = False  # the stored history can be deleted
    is_moving: bool = False  # the baseline has just been dropped, as it plainly rises or falls
    drops_limits: bool = False  # they were learned from a lag phase


class DriftChart:
    """Takes one analyte's sound readings in order of time, which is in microseconds."""

    def __init__(
        self,
        settings: DriftSettings,
        analyte: str,
        state: DriftState,
        limits: Limits | None,
        history: list[GoodReading],
    ) -> None:
        """Go on from what was stored, or start with `DriftState()`, no limits and no history."""
        self._settings, self._analyte = settings, analyte
        self.state, self.limits, self.history = state, limits, history

    def target(self, time: int) -> float | None:
        """Return the target at this time, or None while there are no limits."""
        return self.state.chart.target(self.limits, time) if self.limits else None

    def restart(self, keeps_start: bool) -> None:
        """Return the sums to zero: for a new batch, or for a quiet phase, which keeps the batch's start."""
        self.state.chart = Chart(started=self.state.chart.started if keeps_start else None)
        self.state.is_drifting = False

    def observe(
        self, time: int, value: float, width: float, is_good: bool, batch: str, is_faint: bool = False
    ) -> DriftStep:
        """Chart a reading, and return what it has done. A faint one cannot be told from zero, and counts as good."""
        state, was_drifting = self.state, self.state.is_drifting
        if self.limits and is_faint and not is_good and state.chart.waits(self.limits, value, time):
            return DriftStep()
        is_first_reading = self.limits is None and state.lag is None
        is_first_batch = batch and state.lag and state.lag.is_from_zero and not state.lag.is_named  # after bare medium
        if is_first_reading or is_first_batch:
            state.lag = Lag(began=time, is_named=bool(batch))
        step = self._chart(GoodReading(time, value, width, batch), is_good or is_faint)
        if not (state.lag and self._settings.set_point(self._analyte) is None):
            return step
        state.lag.take(time, value, width, is_faint)
        if not (self.limits and state.is_drifting):
            state.lag.spans = []
            return step
        rise = step.drift if step.drift and step.drift.direction == "up" and not was_drifting else None
        has_set_off = rise and state.lag.has_set_off_from_zero(rise.since, time)
        if has_set_off or (batch and state.lag.keeps_moving(time, value, self.limits)):
            return self._drop_limits(moved_for=time - state.lag.began)
        return step

    def _drop_limits(self, moved_for: int) -> DriftStep:
        """Give up limits that were learned from a lag phase, and return the step that says so."""
        self.restart(keeps_start=True)
        self.limits, self.state.moved_for = None, moved_for
        return self._forget(DriftStep(is_moving=True, drops_limits=True))

    def _chart(self, reading: GoodReading, is_good: bool) -> DriftStep:
        """Move the sums, learn from the reading if it is good and the limits are not frozen, and return the step."""
        time, value = reading.time, reading.value
        step = DriftStep(self._advance(value, time), self.state.chart.is_back)
        if not self._is_maturing:
            return self._forget(step) if self.history else step
        if not is_good or self.state.is_drifting or not abs(value) < ABSURD:
            return step
        self.history.append(reading)
        step = step._replace(remembered=reading)
        return self._review(step, time) if self._is_review_due() else step

    @property
    def _is_maturing(self) -> bool:
        """Return whether limits are still to be learned. A course is only ever learned by hand."""
        return not self.limits.is_frozen if self.limits else self._settings.target != "course"

    @property
    def _is_history_full(self) -> bool:
        """Return whether the history has reached its bound."""
        return len(self.history) >= max(MOST_READINGS, self._settings.baseline)

    def _advance(self, value: float, time: int) -> Drift | None:
        """Move the sums, if there are limits, and return the drift if they are past one."""
        if self.limits is None:
            return None
        state = self.state
        side = state.chart.advance(self.limits, value, time)
        if side is None:
            state.is_drifting = state.is_drifting and not state.chart.is_back
            return None
        if not state.is_drifting:
            self._begin_excursion(len(self.history) - side.count + 1)  # this reading is not in the history
        return self._drift_of(self.limits, side, time)

    def _drift_of(self, limits: Limits, side: Side, time: int) -> Drift:
        """Return the drift that one side of the chart shows."""
        chart = self.state.chart
        target = chart.target(limits, time)
        level = target + side.total / max(side.count, 1)
        return Drift(direction=chart.direction_of(side), since=side.since, target=target, level=level)

    def _begin_excursion(self, start: int) -> None:
        """Learn nothing from this place in the history on, until the chart is back."""
        state = self.state
        state.is_drifting = True
        start, end = max(start, self._settings.baseline), len(self.history)
        while state.excursions and start <= state.excursions[-1][1]:
            start = min(start, state.excursions.pop()[0])
        if start < end and len(state.excursions) < MOST_EXCURSIONS:
            state.excursions.append((start, end))

    def _is_review_due(self) -> bool:
        """Return whether the history has grown enough. A review waits while a sum is high, as in a drift."""
        state = self.state
        if self._is_history_full:
            return True
        left_out = sum(end - start for start, end in state.excursions)
        has_grown = len(self.history) - left_out >= max(state.next_review, self._settings.baseline)
        return has_grown and (self.limits is None or state.chart.calm > 0)

    def _places_to_learn(self) -> list[int]:
        """Return the places in the history that belong to no excursion."""
        places = list(range(len(self.history)))
        for start, end in reversed(self.state.excursions):
            del places[start:end]
        return places

    def _review(self, step: DriftStep, time: int) -> DriftStep:
        """Learn from the history, and return the step with what came of that."""
        places = self._places_to_learn()
        readings = [self.history[place] for place in places]
        self.state.next_review = next_review(len(readings))
        if self.limits is None and (held_back := self._wait_for_a_level(step)):
            return held_back
        try:
            limits, trend = review(readings, self._settings, self._analyte, is_last=self._is_history_full)
        except TiterwatchError:  # too few in a row, as where each is of another batch
            return self._forget(step) if self._is_history_full else step
        if limits is None:
            return step
        self._adopt(limits, time)
        step = step._replace(learned=limits)
        if trend is not None:
            self._begin_excursion(places[trend.start])
            drift = self._trip(limits, "up" if trend.size > 0 else "down", readings[trend.start :], time)
            step = step._replace(drift=drift, is_back=False)
        return self._forget(step) if limits.is_frozen else step

    def _wait_for_a_level(self, step: DriftStep) -> DriftStep | None:
        """Return the step of a baseline that gives no first limits, since the process moves; or None, if it may."""
        state, values = self.state, values_of(self.history).clip(-ABSURD, ABSURD)
        level = float(pulled_in(values).mean())
        since, held_level = state.held or (self.history[0].time, level)
        lasted = self.history[-1].time - since
        has_left = abs(level - held_level) > robust_spread(values)
        if has_left or has_no_level(self.history, self._settings, self._analyte, has_moved=state.moved_for > 0):
            state.moved_for, state.held = state.moved_for + lasted, None
            return self._forget(step)._replace(is_moving=True)
        if lasted >= STEADY_TIMES * state.moved_for:
            state.held = None
            return None
        if self._is_history_full:
            state.held = since, held_level
            return self._forget(step)
        return step

    def _adopt(self, limits: Limits, time: int) -> None:
        """Take up new limits. Each sum keeps its share of its limit, so that no evidence of a drift is lost."""
        chart, old = self.state.chart, self.limits
        self.limits = limits
        if old is None:
            return
        for number, (up, down) in chart.statistics.items():
            ratio = limits.rules[number].limit / old.rules[number].limit
            chart.statistics[number] = up * ratio, down * ratio
        moved = chart.target(limits, time) - chart.target(old, time)
        for side in chart.sides:
            side.total -= moved * side.count
        if chart.last is not None:
            chart.last -= moved

    def _trip(self, limits: Limits, direction: Direction, drifted: list[GoodReading], time: int) -> Drift:
        """Put the chart past its limit for these readings, which a review has found to drift, and return that drift."""
        target = self.state.chart.target(limits, time)
        total = sum(reading.value - target for reading in drifted)
        side = Side(since=drifted[0].time, count=len(drifted), total=total)
        self.state.chart.trip(limits, direction, side)
        return self._drift_of(limits, side, time)

    def _forget(self, step: DriftStep) -> DriftStep:
        """Empty the history, and return the step that tells the caller to."""
        self.history, self.state.excursions, self.state.next_review = [], [], 0
        return step._replace(remembered=None, forgets_history=True)
