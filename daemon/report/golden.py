"""The golden batches' course by the clock. A tunnel follows progress, so only this shows a batch falling behind."""

import msgspec
import numpy as np

from titerwatch.daemon.journal.stores.courses import CourseEntry
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.monitoring.courses.tables import row_at
from titerwatch.daemon.report.records import Golden, GoldenPoint
from titerwatch.daemon.report.scope import Scope, Series

POINTS = 100


def golden_course(scope: Scope, series: Series) -> Golden | None:
    """Return the course that the series was first held to, at the usual pace; or None if it had no tunnel."""
    first = next((row for row in series.rows if row.tunnel), None)
    if not (first and first.tunnel and (course := _course_at(scope, series, first.stored))):
        return None
    position = msgspec.json.decode(first.tunnel, type=Position)
    first_age = position.progress * course.ending.progress - position.hours_ahead / course.hours(1)
    centre, column = np.array(course.shape.centre), course.analytes.index(series.analyte)
    points = [
        GoldenPoint(round(first.time + (age - first_age) * course.duration), float(row_at(centre, age)[column]))
        for age in np.linspace(0, course.ending.progress, POINTS).tolist()
    ]
    return Golden(course.batches, points)


def _course_at(scope: Scope, series: Series, time: int) -> Course | None:
    """Return the series' course that was learned last before this time."""
    journal = scope.journal
    changes = [change for name in scope.history.names for change in journal.changes.of_kind("limits", name)]
    for change in reversed(changes):
        if change.detail.get("course"):
            entry = msgspec.convert(change.detail, CourseEntry)
            is_of_source = not series.source or entry.source == journal.source_names().first(series.source)
            if entry.learned <= time and is_of_source and series.analyte in entry.units:
                return entry.course
    return None
