"""What the audit chain covers, and how a row is shown to its hash whatever the journal's format.

A link is checked over the columns that its rows had when it was written. A column that a later format added counts
only in rows where it is off its default. So a migration changes no hash, yet filling that column in an old row does.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class Covered(NamedTuple):
    """How the chain covers one table."""

    columns: str  # those that the table began with; this never changes
    added: Mapping[str, object] = {}  # later columns, each with its default
    is_lasting: bool = False  # retention leaves the table whole
    settled: str = "1"  # the rows that count, as SQL


# Links and cuts keep a number for each table in this order, so a new table goes last.
COVERED = {
    "measurements": Covered(
        "id, identity, source, file, stem, position, sample, acquired, time_source, time_note, stored, point_ns, "
        "raw, axis, axis_unit, value_unit, ceiling, dilution, metadata"
    ),
    # Batch and phase are left out: they can be corrected, and are checked against `changes` instead.
    "results": Covered(
        "id, measurement, monitor, model, sample, analyte, unit, value, low, high, quality, reasons, sound, t2, q, "
        "calibrated, instruments, role, label, time, late",
        added={"smoothed": None, "tunnel": None, "variables": None, "cv": None},
    ),
    "fields": Covered("place, measurement, monitor, specimen, area_mm2, summary, particles, thumbnail"),
    "shadows": Covered("id, model, value, quality, label"),
    "alarm_events": Covered(
        "id, kind, subject, analyte, state, time, message, value, alarm, active, cause, user, shelved_until, stored",
        added={"source": "", "priority": ""},
        is_lasting=True,
    ),
    "changes": Covered("id, time, user, kind, monitor, detail", is_lasting=True),
    "lab": Covered(
        "id, monitor, analyte, sample, time, value, result, predicted, half_width, supersedes, user",
        added={"unit": "", "tolerance": 0, "model": "", "doubt": "", "is_predicted": 1, "bound": "", "analysed": 0},
        is_lasting=True,
    ),
    "checks": Covered("id, source, measurement, time, shift, intensity, fault", is_lasting=True),
    # A row that waits is replaced by a new one.
    "gathered": Covered("place, monitor, measurement, leader", settled="leader NOT NULL"),
    "cuts": Covered("id, raw, link, lasting"),
    "kept": Covered("id, measurement, hash", is_lasting=True),
}
LASTING = tuple(table for table, covered in COVERED.items() if covered.is_lasting)


def rows_to_hash(db: sqlite3.Connection, table: str, after: int, last: int) -> Iterator[tuple[object, ...]]:
    """Return the table's rows after one id and up to another, as the chain hashes them."""
    covered = COVERED[table]
    columns = ", ".join([covered.columns, *covered.added])
    query = f"SELECT {columns} FROM {table} WHERE rowid > ? AND rowid <= ? AND {covered.settled} ORDER BY rowid"
    rows = db.execute(query, [after, last])
    return (_without_defaults(row, covered.added) for row in rows) if covered.added else rows


def _without_defaults(row: tuple[object, ...], added: Mapping[str, object]) -> tuple[object, ...]:
    """Return the row's first columns, then the name and value of each added column that is off its default."""
    first, later = row[: -len(added)], zip(added, row[-len(added) :], strict=True)
    return *first, *((name, value) for name, value in later if value != added[name])
