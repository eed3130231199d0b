"""One analyte over time, and its batches over their ages. Times are in microseconds."""

from typing import NamedTuple

import msgspec

from titerwatch.daemon.commands.batches.history import History
from titerwatch.daemon.commands.lab.collected import lab_values
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.stores.trends import Point
from titerwatch.daemon.journal.stores.variables import VariablePoint
from titerwatch.daemon.status import series_views
from titerwatch.daemon.times import SECOND

MAX_OVERLAID = 12  # batches


class LabPoint(NamedTuple):
    """A lab value on a trend, and by how much the model was above it."""

    time: int
    value: float | None
    difference: float | None
    sample: str
    result: int  # that it is joined to, or 0
    bound: str  # where it is out of the analyser's range, and `value` is that range's end if it is known


class CoursePoint(NamedTuple):
    """The value that a good batch has at one time, and the walls of its tunnel if it has one."""

    time: float
    value: float
    low: float | None = None
    high: float | None = None


class TrendView(msgspec.Struct, kw_only=True):
    """One analyte over a span of time."""

    rows: list[Point]
    count: int  # of the results that the rows stand for, since many are thinned
    lab: list[LabPoint]
    course: list[CoursePoint]
    raised: list[int]  # the times of its alarms
    variables: dict[str, list[VariablePoint]]  # of its monitor's process


class BatchCurve(msgspec.Struct, kw_only=True):
    """One analyte over one batch."""

    batch: str
    start: int
    rows: list[Point]
    course: list[CoursePoint]


def trend(config: Config, journal: JournalReader, monitor: str, analyte: str, start: int, end: int) -> TrendView:
    """Return an analyte's results, lab values and alarms between two times, and the course that it should follow."""
    rows, count = journal.trends.between(monitor, analyte, start, end)
    lab = [
        LabPoint(lab.time, lab.limit if lab.bound else lab.value, lab.difference, lab.sample, lab.result, lab.bound)
        for lab in lab_values(config, journal, monitor, analyte, with_bounds=True)
        if start <= lab.time <= end
    ]
    return TrendView(
        rows=rows,
        count=count,
        lab=sorted(lab, key=lambda point: point.time),
        course=_tunnel(journal, rows) or _course(journal, monitor, analyte),
        raised=journal.alarms.times_raised(monitor, analyte, start, end),
        variables={name: journal.variables.between(monitor, name, start, end) for name in config.variables(monitor)},
    )


def overlay(config: Config, journal: JournalReader, monitor: str, analyte: str, batches: list[str]) -> list[BatchCurve]:
    """Return the curve of each of these batches that the monitor has had."""
    lives, curves = History(config, journal, monitor).batches, []
    for batch in [batch for batch in batches if batch in lives][:MAX_OVERLAID]:
        rows = _of_batch(journal, monitor, analyte, batch)
        curves.append(BatchCurve(batch=batch, start=lives[batch].start, rows=rows, course=_tunnel(journal, rows)))
    return curves


def _of_batch(journal: JournalReader, monitor: str, analyte: str, batch: str) -> list[Point]:
    """Return a batch's points. Summaries are far quicker to read, but cannot tell batches apart that take turns."""
    if span := journal.batches.sole_span(monitor, batch):
        return journal.trends.between(monitor, analyte, span.start, span.end).points
    return journal.trends.of_batch(monitor, analyte, batch)


def _tunnel(journal: JournalReader, rows: list[Point]) -> list[CoursePoint]:
    """Return the tunnel as it stood at each of a trend's times."""
    positions = journal.courses.positions([number for _, number, *_ in rows])
    by_time = {time: positions[number] for time, number, *_ in rows if number in positions}
    return [CoursePoint(time, place.centre, place.low, place.high) for time, place in by_time.items()]


def _course(journal: JournalReader, monitor: str, analyte: str) -> list[CoursePoint]:
    """Return the course by the clock that 0.1.0 learned, if the present batch is held to one."""
    series = series_views(journal, monitor, analyte)
    if not series:
        return []
    limits = series[0].limits
    batch_start = series[0].state.chart.chart.started
    if not limits or not batch_start or len(limits.course) < 2:
        return []
    return [CoursePoint(batch_start + age_seconds * SECOND, value) for age_seconds, value in limits.course]
