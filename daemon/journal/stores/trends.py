"""Long trends at a constant cost. A summary of each short span names the results that a plot must not miss."""

from itertools import batched
from math import ceil
from operator import itemgetter
from typing import Any, NamedTuple

from titerwatch.core.result import Result
from titerwatch.daemon.journal.database import Database, json_text
from titerwatch.daemon.times import EVER, SECOND

WIDTHS = 30, 600  # of the spans that are summarised, in seconds
MAX_POINTS = 2500  # a trend with more is thinned
SPANS = 600  # that a thinned trend is cut into
MAX_SUMMARIES = 10_000  # read for one trend
SKETCH_SEARCH = 20  # results that are looked at for one point of a sketch
COLUMNS = "time", "id", "value", "low", "high", "quality", "t2", "q", "smoothed"
_VALUE, _QUALITY, _T2, _Q = map(COLUMNS.index, ("value", "quality", "t2", "q"))
_BADNESS = {"collected": 0.0, "good": 0.0, "uncertain": 1e6, "bad": 2e6}  # so that a verdict outranks any T² or Q
_MAX_DISTANCE = 1e5
_SUMMARISE = """INSERT INTO summaries VALUES (?1, ?2, ?3, ?4, 1, ?6, ?5, ?6, ?5, ?7, ?5) ON CONFLICT DO UPDATE SET
    count = count + 1,
    least_id = iif(?6 < least OR least IS NULL, ?5, least_id), least = iif(?6 < least OR least IS NULL, ?6, least),
    most_id = iif(?6 > most OR most IS NULL, ?5, most_id), most = iif(?6 > most OR most IS NULL, ?6, most),
    worst_id = iif(?7 > worst, ?5, worst_id), worst = max(?7, worst)"""
_SUMMARIES = "FROM summaries WHERE monitor = ?1 AND analyte = ?2 AND width = ?3 AND span BETWEEN ?4 AND ?5"
# A spectrum that is in order, and has no value only for want of a model, must not be plotted as a failure.
_SHOWN = {"quality": "iif(sound AND coalesce(value, low, high) IS NULL, 'collected', quality)"}
_RESULTS = f"SELECT {', '.join(_SHOWN.get(column, column) for column in COLUMNS)} FROM results"

Point = tuple[Any, ...]  # a value for each of COLUMNS


class Trend(NamedTuple):
    """The points to plot, and how many results they stand for."""

    points: list[Point]
    results: int


class TrendStore:
    """Each span's summary has its lowest result, its highest, and its least trustworthy."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, number: int, monitor: str, result: Result, time: int) -> None:
        """Count a new result into the summaries of its spans."""
        value = None if result.quality == "bad" else result.value
        quality = "collected" if result.sound and result.value is None and not result.bound_text else result.quality
        badness = _BADNESS[quality] + min(max(result.t2 or 0.0, result.q or 0.0), _MAX_DISTANCE)
        rows = [(monitor, result.analyte, width, time // (width * SECOND), number, value, badness) for width in WIDTHS]
        self._db.executemany(_SUMMARISE, rows)

    def total(self, monitor: str, analyte: str) -> int:
        """Return how many samples' results are summarised, which is far quicker than counting them."""
        return int(self._db.value(f"SELECT total(count) {_SUMMARIES}", monitor, analyte, WIDTHS[-1], -EVER, EVER))

    def between(self, monitor: str, analyte: str, start: int, end: int) -> Trend:
        """Return the samples' results of a span of time. Of many, only the extremes of each part of it are kept."""
        width = next((width for width in WIDTHS if (end - start) / SECOND / width <= MAX_SUMMARIES), WIDTHS[-1])
        spans = monitor, analyte, width, start // (width * SECOND), end // (width * SECOND)
        count, first, last = self._db.execute(
            f"SELECT total(count), min(span), max(span) {_SUMMARIES}", spans
        ).fetchone()
        if count <= MAX_POINTS or _is_burst(count, last - first):
            in_span = "monitor = ? AND analyte = ? AND time BETWEEN ? AND ? AND role = 'sample'"
            query = f"{_RESULTS} WHERE {in_span} ORDER BY time, id"
            points = self._db.execute(query, [monitor, analyte, start, end]).fetchall()
            return Trend(_thinned(points), len(points))
        # With min() or max(), SQLite takes the other columns from the row that has it.
        extremes = " UNION ALL ".join(
            f"SELECT id FROM (SELECT {name}_id AS id, {pick}({name}) {_SUMMARIES} GROUP BY span / ?6)"
            for name, pick in (("least", "min"), ("most", "max"), ("worst", "max"))
        )
        query = f"{_RESULTS} WHERE id IN ({extremes}) AND +time BETWEEN ?7 AND ?8 ORDER BY time, id"
        summaries_a_span = (last - first) // SPANS + 1
        return Trend(self._db.execute(query, [*spans, summaries_a_span, start, end]).fetchall(), int(count))

    def of_batch(self, monitor: str, analyte: str, batch: str) -> list[Point]:
        """Return the samples' results of a batch, thinned as those of a span are."""
        of_batch = "monitor = ? AND batch = ? AND batch != '' AND +analyte = ? AND role = 'sample'"
        query = f"{_RESULTS} WHERE {of_batch} ORDER BY time, id"
        return _thinned(self._db.execute(query, [monitor, batch, analyte]).fetchall())

    def sketch(self, monitor: str, analyte: str, start: int, end: int, count: int) -> list[tuple[int, float]]:
        """Return the time and value of the first usable result in each of so many parts of a span."""
        in_span = "monitor = ?1 AND analyte = ?2 AND time BETWEEN ?3 AND ?4"
        first = self._db.value(f"SELECT min(time) FROM results WHERE {in_span}", monitor, analyte, start, end)
        if first is None:
            return []
        step = (end - first) // count + 1
        # The inner limit bounds the search where nothing is usable, as behind a blocked probe.
        of_part = f"""SELECT id, value, quality, role FROM results WHERE monitor = ?1 AND analyte = ?2
            AND time >= atom AND time < atom + ?3 ORDER BY time LIMIT {SKETCH_SEARCH}"""
        usable = f"SELECT id FROM ({of_part}) WHERE quality != 'bad' AND role = 'sample' AND value NOT NULL LIMIT 1"
        query = f"SELECT time, value FROM results WHERE id IN (SELECT ({usable}) FROM json_each(?4)) ORDER BY time"
        return self._db.execute(
            query, [monitor, analyte, step, json_text(list(range(first, end + 1, step)))]
        ).fetchall()


def _is_burst(results: float, summaries: int) -> bool:
    """Return whether the results lie too densely for their summaries to show them, yet are few enough to read."""
    return summaries < SPANS // 10 and results <= 20 * MAX_POINTS


def _thinned(points: list[Point]) -> list[Point]:
    """Return the points that the summaries would name, if there are too many to plot."""
    if len(points) <= MAX_POINTS:
        return points
    kept, by_value = set(), itemgetter(_VALUE)
    for span in batched(points, ceil(len(points) / SPANS), strict=False):
        usable = [point for point in span if point[_QUALITY] != "bad" and point[_VALUE] is not None] or [span[0]]
        worst = max(span, key=lambda point: (_BADNESS[point[_QUALITY]], max(point[_T2] or 0, point[_Q] or 0)))
        kept |= {min(usable, key=by_value), max(usable, key=by_value), worst}
    return sorted(kept)
