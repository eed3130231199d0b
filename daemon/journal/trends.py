"""Long trends at a constant cost. A summary of each short span names the results that a plot must not miss."""

import sqlite3
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from titerwatch.core.result import Result

WIDTHS = 30, 600  # seconds
MAX_POINTS, SPANS, MAX_SUMMARIES = 2500, 600, 10_000
COLUMNS = "time", "id", "value", "low", "high", "quality", "t2", "q"
_BAD = {"good": 0.0, "uncertain": 1e6, "bad": 2e6}
SUMMARISE = """INSERT INTO summaries VALUES (?1, ?2, ?3, ?4, 1, ?6, ?5, ?6, ?5, ?7, ?5) ON CONFLICT DO UPDATE SET
    count = count + 1,
    least_id = iif(?6 < least OR least IS NULL, ?5, least_id), least = iif(?6 < least OR least IS NULL, ?6, least),
    most_id = iif(?6 > most OR most IS NULL, ?5, most_id), most = iif(?6 > most OR most IS NULL, ?6, most),
    worst_id = iif(?7 > worst, ?5, worst_id), worst = max(?7, worst)"""
_SPANS = "FROM summaries WHERE monitor = ?1 AND analyte = ?2 AND width = ?3 AND span BETWEEN ?4 AND ?5"


def summaries_of(number: int, monitor: str, result: Result, time: int) -> Iterator[tuple[object, ...]]:
    value = None if result.quality == "bad" else result.value
    badness = _BAD[result.quality] + min(max(result.t2 or 0.0, result.q or 0.0), 1e5)
    return ((monitor, result.analyte, width, time // (width * 10**6), number, value, badness) for width in WIDTHS)


def trend(
    db: sqlite3.Connection, monitor: str, analyte: str, start: int, end: int
) -> tuple[list[tuple[object, ...]], int]:
    """Return rows of COLUMNS, and how many results they stand for. Of many, each span's extremes are kept."""
    width = next((one for one in WIDTHS if (end - start) / 1e6 / one <= MAX_SUMMARIES), WIDTHS[-1])
    spans = monitor, analyte, width, start // (width * 10**6), end // (width * 10**6)
    count, first, last = db.execute(f"SELECT total(count), min(span), max(span) {_SPANS}", spans).fetchone()
    select = f"SELECT {', '.join(COLUMNS)} FROM results WHERE "
    if count <= MAX_POINTS or (last - first < SPANS // 10 and count <= 20 * MAX_POINTS):
        own = "monitor = ? AND analyte = ? AND time BETWEEN ? AND ? AND role = 'sample' ORDER BY time, id"
        rows = db.execute(select + own, [monitor, analyte, start, end]).fetchall()
        return _thinned(rows), len(rows)
    # With min() or max(), SQLite takes the other columns from the row that has it.
    picks = " UNION ALL ".join(
        f"SELECT id FROM (SELECT {name}_id AS id, {pick}({name}) {_SPANS} GROUP BY span / ?6)"
        for name, pick in (("least", "min"), ("most", "max"), ("worst", "max"))
    )
    own = f"id IN ({picks}) AND +time BETWEEN ?7 AND ?8 ORDER BY time, id"
    return db.execute(select + own, [*spans, (last - first) // SPANS + 1, start, end]).fetchall(), int(count)


def _thinned(rows: list[Any]) -> list[Any]:
    """The same picks, where results come too densely for the summaries."""
    if len(rows) <= MAX_POINTS:
        return rows
    size, kept = -(-len(rows) // SPANS), set()
    for some in (rows[first : first + size] for first in range(0, len(rows), size)):
        usable = [row for row in some if row[5] != "bad" and row[2] is not None] or some[:1]
        kept |= {min(usable, key=itemgetter(2)), max(usable, key=itemgetter(2))}
        kept.add(max(some, key=lambda row: (_BAD[row[5]], max(row[6] or 0, row[7] or 0))))
    return sorted(kept)
