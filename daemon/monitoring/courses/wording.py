"""What people are told of a course, and what its alarms say."""

import shlex
from collections.abc import Mapping

from titerwatch.core.text.units import readable
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.courses.points import LONGEST
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.monitoring.courses.tracking import Fix
from titerwatch.daemon.monitoring.courses.tunnel import Score, Tunnel

ENOUGH_BATCHES = 10
LEAST_PART = 0.15  # of the squared distance, for an analyte to be named
IF_MEANT_TO_MOVE = "if batches are meant to move, `titerwatch learn --course` learns how"
NO_BATCH = "the readings belong to no batch, so they are not held against the course; start one, or set the phase idle"


def how_to_learn(monitor: str) -> str:
    """Return the command that learns a course, for a user to fill in."""
    words = f"--monitor {shlex.quote(monitor)} --course --batch A --batch B --batch C --reason golden"
    return f"`titerwatch learn CONFIG {words}`"


def no_level(analyte: str, monitor: str) -> str:
    """Return why an analyte has no drift limits, and what to do about it."""
    why = f"{analyte} plainly rises or falls, so it gets no drift limits; any specification is still watched"
    return f"{why}. For batches, learn their course from good ones: {how_to_learn(monitor)}"


def describe(course: Course) -> str:
    """Return what a course was learned from, and what may be wrong with that."""
    clauses = [f"from {len(course.batches)} golden batches of about {_duration(course.hours(1))}"]
    if len(course.batches) < ENOUGH_BATCHES:
        clauses.append(f"with fewer than {ENOUGH_BATCHES}, its limits are wide")
    if course.unusual:
        clauses.append(f"these are unlike the others, and would alarm: {', '.join(course.unusual)}")
    return "; ".join(clauses)


def describe_position(position: Position, unit: str) -> str:
    """Return how far a batch has come, whether it is on time, and what end it is heading for."""
    timing = f"{_duration(abs(position.hours_ahead))} {'ahead' if position.hours_ahead >= 0 else 'behind'}"
    words = f"{position.progress:.0%} of the way, {timing}"
    if position.forecast is None or position.forecast_low is None or position.forecast_high is None:
        return words
    interval = f"{readable(position.forecast_low)} to {readable(position.forecast_high)}"
    return f"{words}, heading for {readable(position.forecast)} {unit} ({interval})"


def off_course(batch: str, tunnel: Tunnel, score: Score, fix: Fix, units: Mapping[str, str]) -> str:
    """Return which analytes have left the course, the chief one first."""
    analytes, parts = tunnel.course.analytes, score.parts.clip(min=0) / score.parts.clip(min=0).sum()
    chief, *others = parts.argsort()[::-1].tolist()
    clauses = []
    for column in [chief, *(other for other in others if parts[other] >= LEAST_PART)]:
        size = float(score.sizes[column])
        amount = f"{readable(abs(size))} {units.get(analytes[column], '')}".strip()
        if score.name == "level":
            clause = f"is {amount} {'above' if size > 0 else 'below'} the golden batches"
        else:
            clause = f"has stepped {'up' if size > 0 else 'down'} by {amount}"
        part = f" ({parts[column]:.0%} of the distance)" if len(analytes) > 1 else ""
        clauses.append(f"{analytes[column]} {clause}{part}")
    progress = tunnel.positions(fix, fix.age)[analytes[chief]].progress
    return f"{batch} is off course, {progress:.0%} of the way: {'; '.join(clauses)}"


def too_slow(batch: str, tunnel: Tunnel, score: Score, fix: Fix) -> str:
    """Return how far a batch is behind, or for how long it has stood still."""
    amount = _duration(tunnel.course.hours(float(score.sizes[0])))
    cause = f"it is {amount} behind the golden batches" if score.name == "lag" else f"it has stood still for {amount}"
    return f"{batch} is too slow: {_duration(tunnel.course.hours(fix.age))} after its start, {cause}"


def back(batch: str, kind: str) -> str:
    """Return why an alarm of this kind is cleared."""
    return f"{batch} is back on course" if kind == "course" else f"{batch} is no longer too slow"


def overlong(batch: str) -> str:
    """Return why a batch that was never ended is no longer followed."""
    return (
        f"{batch} has run {LONGEST:g} times as long as a usual batch, and is past the course; end it, or start the next"
    )


def _duration(hours: float) -> str:
    """Return a length of time in the unit that suits it."""
    if hours >= 2:
        return f"{hours:.0f} hours"
    return f"{hours * 60:.0f} minutes" if hours * 60 >= 2 else f"{hours * 3600:.3g} seconds"
