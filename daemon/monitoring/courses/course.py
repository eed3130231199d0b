"""A learned course: the golden batches' shape, the tunnel around it, and what it forecasts."""

import msgspec
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.courses.alignment import Shape
from titerwatch.daemon.monitoring.courses.bounds import Bound, SignalName
from titerwatch.daemon.monitoring.courses.tables import Table, row_at
from titerwatch.daemon.monitoring.courses.tracking import Fix
from titerwatch.daemon.times import MINUTE


class Ending(msgspec.Struct, frozen=True):
    """Where a batch will end. Some plants harvest at a progress, and others on a day."""

    progress: float  # at the end of a usual batch
    is_on_a_day: bool  # so that a batch gets further by being ahead

    def forecast(self, centre: Floats, memory: Floats, fix: Fix) -> Floats:
        """Return each analyte's most likely value at the batch's end."""
        lead = fix.progress + fix.pace * (1 - fix.age) - 1 if self.is_on_a_day else 0.0
        end = max(self.progress + lead, fix.progress)
        unexplained = fix.deviation - (fix.gain - 1) * (row_at(centre, fix.progress) - centre[0])
        return np.asarray(centre[0] + fix.gain * (row_at(centre, end) - centre[0]) + memory * unexplained)


class Course(msgspec.Struct, frozen=True):
    """All that a batch is held against. The journal stores it as JSON, so a new field needs a default."""

    analytes: list[str]
    batches: list[str]  # the golden ones
    unusual: list[str]  # those of them that are so unlike the others that they do not widen the limits
    duration: float  # of a usual batch, in microseconds
    readings: int  # of the golden batches
    until: int  # the time of the last of those
    shape: Shape
    bounds: dict[SignalName, Bound]
    scatter: list[float]  # of single readings, by analyte
    ending: Ending
    margin: Table  # half the width of a forecast's interval, by progress

    def hours(self, age: float) -> float:
        """Return a stretch of age in hours."""
        return age * self.duration / (60 * MINUTE)
