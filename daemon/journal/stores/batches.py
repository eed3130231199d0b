"""The batch and phase that results are marked with."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.records import Marks
from titerwatch.daemon.journal.stores.results import ResultStore, select_between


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


class CommittedResult(NamedTuple):
    """As much of a sample's result as it takes to tell whether an alarm is about it."""

    batch: str
    time: int
    sample: str
    analyte: str
    value: float | None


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

    def sole_span(self, monitor: str, batch: str) -> Batch | None:
        """Return the span of a batch's results, if it has any and the monitor has no others in that span."""
        query = "SELECT count(*), min(time), max(time) FROM results WHERE monitor = ? AND batch = ? AND batch != ''"
        count, start, end = self._db.execute(query, [monitor, batch]).fetchone()
        if not count:
            return None
        every = select_between(monitor, start, end, None)
        is_alone = self._db.value(f"SELECT count(*) FROM results {every.clause}", *every.parameters) == count
        return Batch(batch, start, end) if is_alone else None

    def last_marks(self, monitor: str, until: int) -> Marks | None:
        """Return the marks of the monitor's last result up to this time, if it has one."""
        query = """SELECT time, late, batch, phase FROM results WHERE monitor = ? AND analyte = ? AND time <= ?
            ORDER BY time DESC, id DESC LIMIT 1"""
        analytes = self._results.analytes(monitor)
        rows = [row for analyte in analytes for row in self._db.execute(query, [monitor, analyte, until])]
        return Marks(*max(rows)) if rows else None

    def committed(self, monitor: str, ids: range) -> list[CommittedResult]:
        """Return those of the results with these ids that are the monitor's, and of samples."""
        query = f"""SELECT {", ".join(CommittedResult._fields)} FROM results
            WHERE id >= ? AND id < ? AND +monitor = ? AND role = 'sample'"""
        return [CommittedResult(*row) for row in self._db.execute(query, [ids.start, ids.stop, monitor])]

    def rename_in_baselines(self, monitor: str, old: str, new: str) -> None:
        """Give a batch another name among the readings that limits are being learned from."""
        self._db.execute("UPDATE baselines SET batch = ? WHERE monitor = ? AND batch = ?", [new, monitor, old])

    def correct(self, marks: Iterable[NewMarks]) -> None:
        """Give results another batch or phase."""
        self._db.executemany("UPDATE results SET batch = ?, phase = ? WHERE id = ?", marks)
