"""Read a table of `time,value`, as people and historians save it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import TiterwatchError, UnreadableError
from titerwatch.core.text.names import headings_for
from titerwatch.daemon.monitoring.charts.limits import runs_by_batch
from titerwatch.daemon.monitoring.courses.points import Sample, mean_of_sound
from titerwatch.daemon.monitoring.phases import is_charted_phase
from titerwatch.daemon.times import SECOND
from titerwatch.drivers.formats.document import load
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.tables.times import read_times

# A number is a time if it counts from 1970, in one of these units, to a year between 1979 and 2128.
TICKS_IN_A_SECOND = 1, 1e3, 1e6, 1e9
EARLIEST_SECONDS, LATEST_SECONDS = 3e8, 5e9
BELOW_THE_LIMIT = "<", "blq", "bql", "bloq"  # how a cell starts whose value is too small to quantify
UNNAMED_ANALYTE, UNNAMED_BATCH = "the value", "the run"


class PastReadings(NamedTuple):
    """Readings in order of time, as three columns."""

    seconds: Floats  # since 1970
    values: Floats
    batches: list[str]

    @property
    def days(self) -> float:
        """Return the time that the readings span, less the pauses between batches."""
        runs = runs_by_batch(self.seconds, self.values, self.batches)
        return _days_of([(run.seconds[0], run.seconds[-1]) for run in runs])


class PastBatches(NamedTuple):
    """Readings of one or several analytes, by batch."""

    analytes: list[str]
    samples: dict[str, list[Sample]]  # in order of time

    @property
    def days(self) -> float:
        """Return the time that the readings span, less the pauses between batches."""
        return _days_of([(samples[0].time / SECOND, samples[-1].time / SECOND) for samples in self.samples.values()])


def read_series(path: Path, settings: ReadSettings) -> PastReadings:
    """Return the file's good readings of samples."""
    with _table_of(path, settings) as series:
        values = series.values()
        series.refuse_mixture("analyte", "monitor")
        seconds, batches = series.seconds(is_needed=np.isfinite(values)), series.texts("batch")
    order = np.flatnonzero(np.isfinite(values))
    order = order[np.argsort(seconds[order], kind="stable")]
    return PastReadings(seconds[order], values[order], [batches[row] for row in order.tolist()])


def read_batches(path: Path, settings: ReadSettings) -> PastBatches:
    """Return the file's readings of samples. One below the quantitation limit is zero, and a bad one has no value.

    Both show that a batch has begun. If no row names a batch, all are of one.
    """
    with _table_of(path, settings) as series:
        values = series.values(below_the_limit=0.0)
        series.refuse_mixture("monitor")
        seconds, batches = series.seconds(is_needed=np.isfinite(values)), series.texts("batch")
        analytes, phases = [name or UNNAMED_ANALYTE for name in series.texts("analyte")], series.texts("phase")
        rows = np.flatnonzero(np.isfinite(seconds) & series.is_sample())
    if not any(batches):
        batches = [UNNAMED_BATCH] * len(batches)
    gathered: dict[tuple[str, int], dict[str, list[float | None]]] = {}  # by batch and time, and then by analyte
    for row in rows[np.argsort(seconds[rows], kind="stable")].tolist():
        if batches[row] and is_charted_phase({}, phases[row]):
            at_once = gathered.setdefault((batches[row], round(seconds[row] * SECOND)), {})
            at_once.setdefault(analytes[row], []).append(float(values[row]) if np.isfinite(values[row]) else None)
    past = PastBatches(sorted({analyte for at_once in gathered.values() for analyte in at_once}), {})
    for (batch, time), at_once in gathered.items():
        sample = Sample(time, [mean_of_sound(at_once.get(analyte, ())) for analyte in past.analytes])
        past.samples.setdefault(batch, []).append(sample)
    return past


def _days_of(spans: list[tuple[float, float]]) -> float:
    """Return the days that spans of seconds cover. They are in order of their starts, and may overlap."""
    covered, reached = 0.0, -np.inf
    for start, end in spans:
        covered += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return covered / 86400


@contextmanager
def _table_of(path: Path, settings: ReadSettings) -> Iterator[_SeriesTable]:
    """Yield a file's table, and name the file in any error about it."""
    try:
        yield _SeriesTable(path, settings)
    except UnreadableError as error:
        raise TiterwatchError(f"{path}: {error}") from error


class _SeriesTable:
    """The columns of a table, by heading. A table of two columns needs no headings."""

    def __init__(self, path: Path, settings: ReadSettings) -> None:
        self._settings, self._table = settings, load(path, settings).table
        first_row = self._table.first_row_with(1)
        if first_row is None:
            raise UnreadableError("has no readings; it needs the columns time and value")
        self._headings = self._table.row(first_row - 1) if first_row else []
        for row in range(first_row, -1, -1):
            if headings_for("value", self._table.row(row)):
                self._headings, first_row = self._table.row(row), row + 1
                break
        self._rows = np.arange(first_row, np.flatnonzero(self._table.numeric)[-1] + 1)
        if not len(self._rows):
            raise UnreadableError("has no readings; it needs the columns time and value")
        self._time_column = self._column("time", "timestamp", "acquired", "date") or 0

    def texts(self, name: str) -> list[str]:
        """Return the cells under a heading, or empty ones if there is no such column."""
        column = self._column(name)
        return [""] * len(self._rows) if column is None else self._table.column(self._rows, column)

    def values(self, below_the_limit: float = np.nan) -> Floats:
        """Return each row's value, or NaN if it has none, is bad, or is not a sample's."""
        column = self._column("value")
        if column is None:
            if self._table.filled[self._rows[0]] != 2:
                raise UnreadableError("it needs the columns time and value")
            column = 1 - self._time_column
        cells = self._table.column(self._rows, column)
        is_number = np.array([not cell.lower().startswith(BELOW_THE_LIMIT) for cell in cells])
        values = np.full(len(cells), below_the_limit)
        values[is_number] = self._table.numbers(self._rows[is_number], [column])[:, 0]
        qualities = self.texts("quality")
        bad = {quality for quality in set(qualities) if quality.lower().startswith("bad")}
        return np.where(np.array([quality not in bad for quality in qualities]) & self.is_sample(), values, np.nan)

    def is_sample(self) -> NDArray[np.bool_]:
        """Return for each row whether it is a sample's, and not a blank's or a control's."""
        roles = self.texts("role")
        other_roles = {role for role in set(roles) if role.lower() not in ("sample", "")}
        return np.array([role not in other_roles for role in roles])

    def refuse_mixture(self, *names: str) -> None:
        """Raise UnreadableError if the rows differ in one of these columns, and so belong to more than one chart."""
        for name in names:
            kinds = sorted(set(self.texts(name)) - {""})
            if len(kinds) > 1:
                examples = f"such as {kinds[0]} and {kinds[1]}"
                raise UnreadableError(f"has more than one {name}, {examples}; keep the rows of one")

    def seconds(self, is_needed: NDArray[np.bool_]) -> Floats:
        """Return each row's time in seconds since 1970. Raise UnreadableError if a needed row has none."""
        if (seconds := self._counted_seconds()) is not None:
            return seconds
        texts = self._table.column(self._rows, self._time_column)
        if self._column("date") not in (None, self._time_column):
            texts = [f"{date} {time}" for date, time in zip(self.texts("date"), texts, strict=True)]
        moments = read_times(texts, self._settings)
        seconds = np.array([moment.time.timestamp() if moment.time else np.nan for moment in moments])
        if lacking := np.flatnonzero(np.isnan(seconds) & is_needed).tolist():
            line = self._table.line_of(self._rows[lacking[0]])
            raise UnreadableError(f"line {line}: {moments[lacking[0]].note or 'it has no time'}")
        return seconds

    def _counted_seconds(self) -> Floats | None:
        """Return the times if they are counts since 1970, or else None."""
        is_numeric = self._table.is_numeric(self._rows[0])
        if self._time_column >= len(is_numeric) or not is_numeric[self._time_column]:
            return None
        counts = self._table.numbers(self._rows, [self._time_column])[:, 0]
        for ticks in TICKS_IN_A_SECOND:
            if counts.min() / ticks > EARLIEST_SECONDS and counts.max() / ticks < LATEST_SECONDS:
                return counts / ticks
        return None

    def _column(self, *names: str) -> int | None:
        """Return the column of the first of these names that has one."""
        for name in names:
            for heading in headings_for(name, self._headings):
                return self._headings.index(heading)
        return None
