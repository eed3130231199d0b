"""The laboratory's values, each beside the result that it checks, if there is one."""

import msgspec

from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.records import LabResult

_HAS_RESULT = "(value NOT NULL OR bound != '')"
_STANDS = f"{_HAS_RESULT} AND NOT EXISTS (SELECT 1 FROM lab AS later WHERE later.supersedes = lab.id)"
# Format 1 allowed no value without a prediction, and named no model.
_COMPUTED = {
    "predicted": "iif(is_predicted, predicted, NULL)",
    "model": "coalesce(nullif(model, ''), (SELECT results.model FROM results WHERE results.id = lab.result), '')",
}
_COLUMNS = ", ".join(_COMPUTED.get(name, name) for name in LabResult.__struct_fields__)


class LabStore:
    """A row is never changed. A later one supersedes it: with a new value, with a better result, or with no value."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, lab_result: LabResult) -> None:
        """Store a lab result under a new id."""
        row = msgspec.structs.replace(lab_result, predicted=lab_result.predicted or 0.0)
        self._db.insert("lab", None, *msgspec.structs.astuple(row)[1:], lab_result.predicted is not None)

    def withdraw(self, lab_result: LabResult, user: str) -> None:
        """Supersede a stored lab result with a row that has no value."""
        self.add(msgspec.structs.replace(lab_result, value=None, bound="", supersedes=lab_result.id, user=user))

    def standing(self, monitor: str, analyte: str) -> list[LabResult]:
        """Return the values and bounds that are neither superseded nor withdrawn, in order of sampling."""
        clause = f"WHERE monitor = ? AND analyte = ? COLLATE NOCASE AND {_STANDS} ORDER BY time, id"
        return self.select(clause, monitor, analyte)

    def history(self, monitor: str, analyte: str) -> list[LabResult]:
        """Return every row of an analyte, whether or not it still stands."""
        return self.select("WHERE monitor = ? AND analyte = ? COLLATE NOCASE", monitor, analyte)

    def of_monitor(self, monitor: str) -> list[LabResult]:
        """Return the standing values of all analytes, in order of sampling."""
        return self.select(f"WHERE monitor = ? AND {_STANDS} ORDER BY time, id", monitor)

    def standing_as_of(self, monitor: str, analyte: str, last_row: int) -> list[LabResult]:
        """Return the values that stood when this row was the table's last, in order of sampling."""
        superseded = "SELECT supersedes FROM lab WHERE id <= ?3 AND supersedes NOT NULL"
        stood = f"id <= ?3 AND {_HAS_RESULT} AND id NOT IN ({superseded})"
        clause = f"WHERE monitor = ?1 AND analyte = ?2 COLLATE NOCASE AND {stood} ORDER BY time, id"
        return self.select(clause, monitor, analyte, last_row)

    def every_row(self, monitor: str) -> list[LabResult]:
        """Return the monitor's rows in the order stored, with those that are superseded."""
        return self.select("WHERE monitor = ? ORDER BY id", monitor)

    def within_reach(self, monitor: str, start: int, end: int) -> list[LabResult]:
        """Return the standing values that a result from this span of time could be joined to."""
        clause = f"WHERE monitor = ? AND time + tolerance >= ? AND time - tolerance <= ? AND {_STANDS}"
        return self.select(clause, monitor, start, end)

    def select(self, clause: str, *parameters: object) -> list[LabResult]:
        """Return the lab results that the SQL clause selects."""
        return [LabResult(*row) for row in self._db.execute(f"SELECT {_COLUMNS} FROM lab {clause}", parameters)]
