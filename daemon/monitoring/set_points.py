"""Where a series is meant to be, as its phases and its declared set points move that. Times are in microseconds."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import msgspec

from titerwatch.daemon.monitoring.charts.history import GoodReading
from titerwatch.daemon.monitoring.phases import USUAL_SETTLING_MINUTES, Phase, phase_key, phase_named
from titerwatch.daemon.times import MINUTE


class SetPoint(NamedTuple):
    """A target. It is `by` above `level`, or above the series' usual target if it has no level."""

    level: float | None = None
    by: float = 0.0


class Move(NamedTuple):
    """A declared change of set point: to a level, or by an amount."""

    id: int  # of its entry in the audit log
    time: int
    to: SetPoint
    settling_minutes: float


class Plan(NamedTuple):
    """All that moves one analyte's target."""

    phases: Mapping[str, Phase] = {}
    moves: Sequence[Move] = ()  # in order of time
    settling_minutes: float = USUAL_SETTLING_MINUTES  # where a phase states none


class Schedule(msgspec.Struct):
    """How far a series has got in its plan."""

    set_point: SetPoint = SetPoint()
    settled: int = 0  # when the process is due to have reached it
    left_phase: str | None = None  # the phase before, if the change of phase has moved the set point
    phase: str | None = None  # of the latest reading, as is the time; None before the first
    time: int = 0
    made: set[int] = set()  # the declared moves that it has taken up

    def advance(self, plan: Plan, analyte: str, time: int, phase: str) -> bool:
        """Go on to the next reading, and return whether the set point has been moved since the last."""
        has_moved = phase != self.phase and self._enter(plan, analyte, time, phase)
        if len(self.made) != len(plan.moves):
            for move in plan.moves:
                if move.time <= time and move.id not in self.made:
                    self._make(move)
                    has_moved = True
        self.time = time
        return has_moved

    def _enter(self, plan: Plan, analyte: str, time: int, name: str) -> bool:
        """Take up a phase, and return whether it or the one before has a set point of its own."""
        left, self.phase = self.phase, name
        if left is not None and phase_key(left) == phase_key(name):
            return False
        phase = phase_named(plan.phases, name)
        level = phase.set_points.get(analyte)
        if level is None and analyte not in phase_named(plan.phases, left or "").set_points:
            self.left_phase = None
            return False
        minutes = plan.settling_minutes if phase.settling_minutes is None else phase.settling_minutes
        # The phase began after the reading before. Counting from there, a rare reading is never excused.
        self.settled = (self.time or time) + round(minutes * MINUTE)
        self.set_point, self.left_phase = SetPoint(level), left
        return True

    def _make(self, move: Move) -> None:
        """Take up a declared move."""
        level, by = self.set_point
        self.set_point = SetPoint(level, by + move.to.by) if move.to.level is None else move.to
        self.settled, self.left_phase = move.time + round(move.settling_minutes * MINUTE), None
        self.made.add(move.id)


def at_one_level(
    history: Sequence[GoodReading], plan: Plan, analyte: str, phase_at: Callable[[int], str]
) -> list[GoodReading]:
    """Return a history as it would have been with no planned change, so that no step is learned as spread.

    Readings that were settling, or of a phase with no drift chart, are left out.
    """
    schedule, charted = Schedule(), []
    values: dict[SetPoint, list[float]] = {}
    for reading in history:
        phase = phase_at(reading.time)
        schedule.advance(plan, analyte, reading.time, phase)
        if reading.time >= schedule.settled and phase_named(plan.phases, phase).drift:
            charted.append((reading, schedule.set_point))
            values.setdefault(schedule.set_point, []).append(reading.value)
    if not charted:
        return []
    levels = {set_point: median(of_set_point) for set_point, of_set_point in values.items()}
    usual = next((point for point in reversed(levels) if point.level is None), charted[-1][1])
    offsets = {set_point: level - levels[usual] + usual.by for set_point, level in levels.items()}
    return [reading._replace(value=reading.value - offsets[set_point]) for reading, set_point in charted]
