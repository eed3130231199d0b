"""Where everything goes on the plot of an analyte's course. The template draws it as SVG, which prints sharp."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from titerwatch.daemon.report.records import Analyte, Point, Report, Span
from titerwatch.daemon.times import DAY, MINUTE, SECOND

_UNITS = ("days", DAY), ("hours", 60 * MINUTE), ("minutes", MINUTE), ("seconds", SECOND)
LEAST_UNITS = 4  # on the time axis, for it to be counted in that unit
TICKS = 8  # at most, on an axis
MARGIN = 0.08  # of the values' range, above and below
LETTER_WIDTH = 6  # of a phase's label, in the plot's own units
FEW_POINTS = 60  # up to which each has a dot


class Tick(NamedTuple):
    """A place on an axis, and its label."""

    place: float
    label: str


class Plot:
    """The course of one analyte, in the coordinates of the picture."""

    width, height = 720, 214
    left, right, top, bottom = 62, 708, 20, 178

    def __init__(self, report: Report, analyte: Analyte) -> None:
        def is_own(monitor: str, *analytes: str) -> bool:
            """Return whether something is of this plot's monitor, and of its analyte or of none."""
            return monitor == analyte.monitor and (analyte.analyte in analytes or not any(analytes))

        self._points, self._phases = analyte.course, analyte.phases
        self._positions = [(point.time, point.tunnel) for point in analyte.course if point.tunnel]
        self._lab = [
            (lab.time, lab.value) for lab in report.lab if is_own(lab.monitor, lab.analyte) and lab.value is not None
        ]
        self._unwatched = [span for span in report.unwatched if is_own(span.monitor, *span.analytes)]
        summary = next(summary for summary in report.monitors if summary.monitor == analyte.monitor)
        self._start, self._duration = summary.start, max(summary.end - summary.start, SECOND)
        golden = analyte.golden.course if analyte.golden else []
        self._golden = [point for point in golden if point.time <= summary.end]
        self._least, self._most = self._range()

        self.time_unit, self._unit = next(
            (unit for unit in _UNITS if self._duration >= LEAST_UNITS * unit[1]), _UNITS[-1]
        )
        self.alarms = [self._x(alarm.raised) for alarm in report.alarms if is_own(alarm.monitor, alarm.analyte)]
        self.unwatched = self._bars(self._unwatched)
        self.failing = self._bars(
            [span for span in report.out_of_specification if is_own(span.monitor, *span.analytes)]
        )
        self.lab = [(self._x(time), self._y(value)) for time, value in self._lab]
        self.unjudged = sorted(
            {self._x(point.time) for point in self._points if point.value is None and not point.bound}
        )

    def time_ticks(self) -> list[Tick]:
        """Return round times since the start."""
        return [
            Tick(self._x(self._start + age * self._unit), f"{age:g}")
            for age in _round_numbers(0, self._duration / self._unit)
        ]

    def value_ticks(self) -> list[Tick]:
        """Return round values."""
        return [Tick(self._y(value), f"{value:.7g}") for value in _round_numbers(self._least, self._most)]

    def phases(self) -> Iterator[Tick]:
        """Yield where each phase's first result is, with as much of its name as there is room for."""
        starts = [self._x(phase.start) for phase in self._phases]
        for phase, start, following in zip(self._phases, starts, [*starts[1:], self.right], strict=True):
            yield Tick(start, phase.phase[: int((following - start) / LETTER_WIDTH)])

    def dots(self) -> Iterator[tuple[float, float, str]]:
        """Yield the place and quality of each result that is not good, and of the others too if they are few."""
        for point in self._points:
            if point.value is not None and (point.quality != "good" or len(self._points) <= FEW_POINTS):
                yield self._x(point.time), self._y(point.value), point.quality

    def course(self) -> list[str]:
        """Return the lines through the values. They break where the batch was not watched."""
        lapses = sorted(span.start for span in self._unwatched)
        judged = (point for point in self._points if point.value is not None)
        pieces = groupby(judged, key=lambda point: bisect_left(lapses, point.time))
        return [line for _, piece in pieces for line in self._lines(list(piece), lambda point: point.value)]

    def limits(self) -> list[str]:
        """Return the lines of the specification."""
        return [
            *self._lines(self._points, lambda point: point.lower_limit),
            *self._lines(self._points, lambda point: point.upper_limit),
        ]

    def warning_limits(self) -> list[str]:
        """Return the lines of the warning limits."""
        return [
            *self._lines(self._points, lambda point: point.lower_warning),
            *self._lines(self._points, lambda point: point.upper_warning),
        ]

    def golden(self) -> list[str]:
        """Return the line of the golden batches at their usual pace, if the batch had any."""
        return [" ".join(self._corner(point.time, point.value) for point in self._golden)] if self._golden else []

    def tunnel(self) -> str:
        """Return the outline of the tunnel, which is empty if the batch had none."""
        lower = [self._corner(time, position.low) for time, position in self._positions]
        upper = [self._corner(time, position.high) for time, position in reversed(self._positions)]
        return " ".join([*lower, *upper])

    def _corner(self, time: int, value: float) -> str:
        """Return a corner of a line, as SVG writes it."""
        return f"{self._x(time)},{self._y(value)}"

    def _lines(self, points: Sequence[Point], value_of: Callable[[Point], float | None]) -> list[str]:
        """Return the corners of a line for each run of points that have this value."""
        lines: list[list[str]] = [[]]
        for point in points:
            if (value := value_of(point)) is None:
                lines.append([])
            else:
                lines[-1].append(self._corner(point.time, value))
        return [" ".join(corners) for corners in lines if corners]

    def _bars(self, spans: Sequence[Span]) -> list[tuple[float, float]]:
        """Return the left edge and the width of each span. Even the shortest can be seen."""
        return [(self._x(span.start), max(round(self._x(span.end) - self._x(span.start), 1), 1)) for span in spans]

    def _range(self) -> tuple[float, float]:
        """Return the lowest and the highest value on the axis, which takes in everything that is drawn."""
        drawn: list[float | None] = [*(value for _, value in self._lab), *(point.value for point in self._golden)]
        for point in self._points:
            drawn += [point.value, point.lower_limit, point.upper_limit, point.lower_warning, point.upper_warning]
            if point.tunnel:
                drawn += [point.tunnel.low, point.tunnel.high]
        values = [value for value in drawn if value is not None and math.isfinite(value)] or [0.0]
        margin = MARGIN * (max(values) - min(values) or abs(values[0]) or 1.0)
        return min(values) - margin, max(values) + margin

    def _x(self, time: float) -> float:
        """Return how far from the left a time is. One outside the batch, as a bias alarm's may be, is at the edge."""
        share = min(max((time - self._start) / self._duration, 0), 1)
        return round(self.left + share * (self.right - self.left), 1)

    def _y(self, value: float) -> float:
        """Return how far from the top a value is."""
        share = (value - self._least) / (self._most - self._least)
        return round(self.bottom - share * (self.bottom - self.top), 1)


def _round_numbers(least: float, most: float) -> list[float]:
    """Return a few evenly spaced numbers within a range, whose step is 1, 2 or 5 times a power of ten."""
    power = 10 ** math.floor(math.log10((most - least) / TICKS))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power * TICKS >= most - least)
    return [number * step for number in range(math.ceil(least / step), math.floor(most / step) + 1)]
