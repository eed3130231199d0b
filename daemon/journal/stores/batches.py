"""The batch and phase that results are marked with."""

import math
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.records import Marks
from titerwatch.daemon.journal.stores.results import ResultStore


class Batch(NamedTuple):
    """A batch's name, and the times of its first and last results."""

    name: str
    start: int
    end: int


class NewMarks(NamedTuple):
    """The batch and phase that a result is corrected to."""

    batch: str
    phase: str
    result: int


class PhaseFigures(NamedTuple):
    """One analyte's samples in one phase of a batch. The mean, range and deviation are of the good results."""

    analyte: str
    unit: str
    phase: str
    results: int
    good: int
    mean: float | None
    least: float | None
    most: float | None
    models: str  # the start of each one's hash, between commas
    sd: float | None


class BatchStore:
    """The declarations of batches are in the audit log; this store reads and corrects their marks on results."""

    def __init__(self, db: Database, results: ResultStore) -> None:
        self._db, self._results = db, results

    def of_monitor(self, monitor: str) -> list[Batch]:
        """Return the batches that the monitor has results of, the latest first."""
        marked = "FROM results WHERE monitor = ? AND batch != ''"
        name, batches = "", []
        while name := self._db.value(f"SELECT min(batch) {marked} AND batch > ?", monitor, name):
            start = self._db.value(f"SELECT min(time) {marked} AND batch = ?", monitor, name)
            end = self._db.value(f"SELECT max(time) {marked} AND batch = ?", monitor, name)
            batches.append(Batch(name, start, end))
        return sorted(batches, key=attrgetter("end"), reverse=True)

    def last_marks(self, monitor: str, until: int) -> Marks | None:
        """Return the marks of the monitor's last result up to this time, if it has one."""
        query = """SELECT time, late, batch, phase FROM results WHERE monitor = ? AND analyte = ? AND time <= ?
            ORDER BY time DESC, id DESC LIMIT 1"""
        analytes = self._results.analytes(monitor)
        rows = [row for analyte in analytes for row in self._db.execute(query, [monitor, analyte, until])]
        return Marks(*max(rows)) if rows else None

    def figures(self, monitor: str, batch: str) -> list[PhaseFigures]:
        """Return the figures of each analyte and phase of a batch."""
        good = "iif(quality = 'good', value, NULL)"
        query = f"""SELECT analyte, unit, phase, count(*), sum(quality = 'good'), avg({good}), min({good}), max({good}),
            group_concat(DISTINCT substr(model, 1, 12)), avg({good} * {good})
            FROM results WHERE monitor = ? AND batch = ? AND batch != '' AND role = 'sample'
            GROUP BY analyte, phase ORDER BY analyte, min(time)"""
        return [
            _with_deviation(PhaseFigures._make([*columns, None]), mean_square)
            for *columns, mean_square in self._db.execute(query, [monitor, batch])
        ]

    def rename_in_baselines(self, monitor: str, old: str, new: str) -> None:
        """Give a batch another name among the readings that limits are being learned from."""
        self._db.execute("UPDATE baselines SET batch = ? WHERE monitor = ? AND batch = ?", [new, monitor, old])

    def correct(self, marks: Iterable[NewMarks]) -> None:
        """Give results another batch or phase."""
        self._db.executemany("UPDATE results SET batch = ?, phase = ? WHERE id = ?", marks)


def _with_deviation(figures: PhaseFigures, mean_square: float) -> PhaseFigures:
    """Return the figures with their sample standard deviation, if there are enough good results for one."""
    if figures.good < 2 or figures.mean is None:
        return figures
    variance = max(mean_square - figures.mean**2, 0) * figures.good / (figures.good - 1)
    return figures._replace(sd=math.sqrt(variance))
