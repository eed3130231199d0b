"""Results: one row for each measurement, monitor and analyte."""

from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.result import PROBABILITY, Result
from titerwatch.daemon.journal.database import Database, json_text
from titerwatch.daemon.journal.records import LabResult, Marks, StoredResult
from titerwatch.daemon.journal.stores.renames import SourceNames
from titerwatch.daemon.journal.stores.trends import TrendStore
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.times import EVER
from titerwatch.daemon.worker.messages import NO_MODEL

JOINED = "FROM results JOIN measurements ON measurements.id = results.measurement"
SAMPLES = "monitor = ? AND analyte = ? AND role = 'sample'"
_FIELDS = StoredResult.__struct_fields__
_DECODERS: dict[str, Callable[[Any], object]] = {
    name: msgspec.json.Decoder(Result.__annotations__[name]).decode for name in ("reasons", "calibrated", "instruments")
} | {"metadata": msgspec.json.decode, "sound": bool, "late": bool}
_DECODERS["tunnel"] = lambda text: text and msgspec.json.decode(text, type=Position)
_DECODERS["variables"] = lambda text: msgspec.json.decode(text) if text else {}


def _distinct(column: str, condition: str = "1") -> str:
    """Return a query for the values that a column has among some results.

    It leaps from each value to the next in an index, where `SELECT DISTINCT` may read every row.
    """
    first = f"SELECT min({column}) FROM results WHERE {condition}"
    following = f"SELECT ({first} AND {column} > name) FROM names WHERE name NOT NULL"
    return f"WITH RECURSIVE names (name) AS ({first} UNION ALL {following}) SELECT name FROM names WHERE name NOT NULL"


_MONITORS, _ANALYTES = _distinct("monitor"), _distinct("analyte", "monitor = ?1")


class Selection(NamedTuple):
    """Some results in an order, as the end of a query and its parameters."""

    clause: str
    parameters: Sequence[object]


class Place(NamedTuple):
    """Where a result stands among those of its analyte."""

    time: int
    id: int


def select_between(monitor: str, start: int, end: int, batch: str | None) -> Selection:
    """Select the monitor's results of that span, and of that batch if one is named, in order of time."""
    in_span = "time BETWEEN ?2 AND ?3 ORDER BY time, results.id"
    if batch:
        return Selection(
            f"WHERE monitor = ?1 AND batch = ?4 AND batch != '' AND {in_span}", [monitor, start, end, batch]
        )
    # The analytes narrow nothing, but let the index find the span.
    return Selection(f"WHERE monitor = ?1 AND analyte IN ({_ANALYTES}) AND {in_span}", [monitor, start, end])


def select_ids(ids: Sequence[int]) -> Selection:
    """Select the results with these ids, in that order."""
    listed = "SELECT key, atom FROM json_each(?)"
    return Selection(f"JOIN ({listed}) ON results.id = atom ORDER BY key", [json_text(ids)])


class ResultStore:
    """Results are given back with their measurement's source, file and times."""

    def __init__(self, db: Database, trends: TrendStore, source_names: Callable[[], SourceNames]) -> None:
        self._db, self._trends, self._source_names = db, trends, source_names

    def add(self, measurement: int, monitor: str, model: str, result: Result, marks: Marks) -> int:
        """Store a result, and return its id."""
        numbers = result.sample, result.analyte, result.unit, result.value, result.low, result.high
        verdict = result.quality, json_text(result.reasons), result.sound, result.t2, result.q
        basis = json_text(result.calibrated), json_text(result.instruments), result.role, result.label
        time, late, batch, phase, *later = (
            json_text(mark) if isinstance(mark, Position | dict) else mark for mark in marks
        )
        place = time, late, batch, phase
        number = self._db.insert(
            "results", None, measurement, monitor, model, *numbers, *verdict, *basis, *place, result.cv, *later
        )
        if result.role == "sample":
            self._trends.add(number, monitor, result, marks.time)
        return number

    def get(self, number: int) -> StoredResult:
        """Return the result with this id, or raise an error that says why there is none."""
        if (result := next(self.select("WHERE results.id = ?", number), None)) is not None:
            return result
        if 0 < number < self.last_id():
            raise TiterwatchError(f"there is no result {number}; retention has removed it")
        raise TiterwatchError(f"there is no result {number}")

    def last_id(self) -> int:
        """Return the id of the latest result, or 0."""
        return int(self._db.value("SELECT max(id) FROM results") or 0)

    def last(self, count: int | None = None) -> Iterator[StoredResult]:
        """Yield all results, or the last few, in the order stored."""
        selection = self.select_last(count)
        return self.select(selection.clause, *selection.parameters)

    def select_last(self, count: int | None = None) -> Selection:
        """Select all results, or the last few, in the order stored. One measurement's classes are never parted."""
        first = self.last_id() - count + 1 if count else 0
        as_a_class = "SELECT measurement, monitor, ? FROM results WHERE id = ?"
        is_sibling = f"SELECT (measurement, monitor, unit) = ({as_a_class}) FROM results WHERE id = ?"
        while self._db.value(is_sibling, PROBABILITY, first, first - 1):
            first -= 1
        return Selection("WHERE results.id >= ? ORDER BY results.id", [first])

    def live(self, monitor: str, analyte: str) -> StoredResult | None:
        """Return the newest sample's result that did not come late."""
        clause = f"WHERE {SAMPLES} AND NOT late ORDER BY time DESC, results.id DESC LIMIT 1"
        return next(self.select(clause, monitor, analyte), None)

    def between(
        self, monitor: str, start: int = 0, end: int = EVER, batch: str | None = None
    ) -> Iterator[StoredResult]:
        """Yield the monitor's results of that span, and of that batch if one is named, in order of time."""
        selection = select_between(monitor, start, end, batch)
        return self.select(selection.clause, *selection.parameters)

    def of_same_plate(self, result: StoredResult) -> list[StoredResult]:
        """Return the results that share this one's file, analyte and cycle."""
        clause = "WHERE monitor = ? AND analyte = ? AND time = ? AND source = ? AND file = ?"
        return list(self.select(clause, result.monitor, result.analyte, result.time, result.source, result.file))

    def before(self, monitor: str, analyte: str, time: int, number: int) -> int | None:
        """Return the id of the last result before the one with this time and id."""
        query = "SELECT id FROM results WHERE monitor = ? AND analyte = ? AND (time, id) < (?, ?)"
        found: int | None = self._db.value(
            f"{query} ORDER BY time DESC, id DESC LIMIT 1", monitor, analyte, time, number
        )
        return found

    def after(self, monitor: str, analyte: str, time: int, number: int) -> int | None:
        """Return the id of the first result after the one with this time and id."""
        query = "SELECT id FROM results WHERE monitor = ? AND analyte = ? AND (time, id) > (?, ?)"
        found: int | None = self._db.value(f"{query} ORDER BY time, id LIMIT 1", monitor, analyte, time, number)
        return found

    def best_for(self, lab: LabResult, first_rival: int | None = None) -> int | None:
        """Return the id of the result that a lab value is most likely of, or None if none is within its tolerance.

        A result of its name comes first, then a sound one, then any with a value; and among equals, the nearest.
        With `first_rival`, only the results from that id on compete with the one that it is joined to.
        """
        candidates, ids = "results", []
        if first_rival is not None:
            candidates = (
                "(SELECT * FROM results NOT INDEXED WHERE id >= ? UNION ALL SELECT * FROM results WHERE id = ?)"
            )
            ids = [first_rival, lab.result]
        query = (
            f"SELECT id FROM {candidates} WHERE {SAMPLES} AND time BETWEEN ? AND ? "
            "ORDER BY lower(sample) != lower(?), NOT sound, value IS NULL, abs(time - ?), id LIMIT 1"
        )
        span = lab.time - lab.tolerance, lab.time + lab.tolerance
        best: int | None = self._db.value(query, *ids, lab.monitor, lab.analyte, *span, lab.sample, lab.time)
        return best

    def around(self, lab: LabResult, reach: int, count: int) -> list[StoredResult]:
        """Return the few results that are nearest to a lab value's sampling time, within this reach of it."""
        clause = f"WHERE {SAMPLES} AND time BETWEEN ? AND ? ORDER BY abs(time - ?) LIMIT ?"
        return list(self.select(clause, lab.monitor, lab.analyte, lab.time - reach, lab.time + reach, lab.time, count))

    def latest_first(self, monitor: str, analyte: str) -> Iterator[StoredResult]:
        """Yield the samples' results, going back in time from the newest."""
        return self.select(f"WHERE {SAMPLES} ORDER BY time DESC, results.id DESC", monitor, analyte)

    def beyond(self, monitor: str, analyte: str, place: Place, count: int, is_backward: bool) -> list[StoredResult]:
        """Return the next few of the samples' results from a place, going on in time or going back."""
        comparison, order = ("<", "DESC") if is_backward else (">", "ASC")
        clause = f"WHERE {SAMPLES} AND (time, results.id) {comparison} (?, ?) ORDER BY time {order}, results.id {order}"
        return list(self.select(f"{clause} LIMIT ?", monitor, analyte, *place, count))

    def count_samples(self, monitor: str, analyte: str, after: int, last: int) -> int:
        """Return how many of the samples' results have an id after one and up to another."""
        query = f"SELECT count(*) FROM results NOT INDEXED WHERE id > ? AND id <= ? AND {SAMPLES}"
        return int(self._db.value(query, after, last, monitor, analyte))

    def of_same_time(self, result: StoredResult) -> list[StoredResult]:
        """Return the samples' results that share this one's monitor, analyte and time."""
        clause = f"WHERE {SAMPLES} AND time = ? ORDER BY results.id"
        return list(self.select(clause, result.monitor, result.analyte, result.time))

    def named(self, monitor: str, analyte: str, samples: Collection[str]) -> list[StoredResult]:
        """Return the results of the samples with these names, whatever their letter case."""
        if not samples:
            return []
        clause = f"WHERE {SAMPLES} AND lower(results.sample) IN (SELECT lower(atom) FROM json_each(?))"
        return list(self.select(clause, monitor, analyte, json_text(list(samples))))

    def since_last_pass(self, source: str) -> Iterator[StoredResult]:
        """Yield the samples' results that rest on this source, since its standard last passed a check."""
        of_source, names = self._source_names().condition(source, "measurement")
        passed = self._db.value(
            f"SELECT coalesce(max(time), 0) FROM checks WHERE {of_source} AND fault IS NULL", *names
        )
        leaders = f"SELECT leader FROM gathered JOIN measurements ON id = measurement WHERE {of_source}"
        rests_on_source = f"({of_source} OR measurement IN ({leaders}))"
        clause = f"WHERE {rests_on_source} AND time > ? AND role = 'sample' ORDER BY results.id"
        return self.select(clause, *names, *names, passed)

    def monitors(self) -> list[str]:
        """Return every monitor that has results, whether or not the config still names it."""
        return self._db.column(_MONITORS)

    def analytes(self, monitor: str) -> list[str]:
        """Return every analyte that the monitor has results of, whether or not it is still watched."""
        return self._db.column(_ANALYTES, monitor)

    def models(self) -> set[str]:
        """Return the hash of every model that has results."""
        return set(self._db.column("SELECT DISTINCT model FROM results WHERE model != ?", NO_MODEL))

    def first_measurement_after(self, result: int) -> int:
        """Return the first measurement that the results after this one rest on."""
        later = "SELECT measurement FROM results WHERE id > ? ORDER BY id LIMIT 100"
        return int(self._db.value(f"SELECT min(measurement) FROM ({later})", result) or EVER)

    def select(self, clause: str, *parameters: object) -> Iterator[StoredResult]:
        """Yield the results that the SQL clause selects."""
        for row in self.rows(_FIELDS, Selection(clause, parameters)):
            fields = dict(zip(_FIELDS, row, strict=True))
            for name, decode in _DECODERS.items():
                fields[name] = decode(fields[name])
            yield StoredResult(**fields)

    def ids(self, selection: Selection) -> Sequence[int]:
        """Return the ids of the selected results."""
        rows = self._db.execute(f"SELECT id FROM results {selection.clause}", selection.parameters)
        return array("q", (number for (number,) in rows))

    def variable_names(self, selection: Selection) -> set[str]:
        """Return the names of the process variables that any of the selected results has."""
        query = f"SELECT DISTINCT key FROM (SELECT variables FROM results {selection.clause}), json_each(variables)"
        return {name for (name,) in self._db.execute(query, selection.parameters)}

    def rows(self, fields: tuple[str, ...], selection: Selection) -> Iterator[tuple[Any, ...]]:
        """Yield some fields of `StoredResult`, as SQLite has them. For many results, that is far quicker."""
        return self._db.execute(f"{_query_for(fields)} {selection.clause}", selection.parameters)


@cache
def _query_for(fields: tuple[str, ...]) -> str:
    """Return the start of a query for these fields of `StoredResult`."""
    columns = ", ".join(f"results.{name}" if name in ("id", "sample") else name for name in fields)
    return f"SELECT {columns} {JOINED} LEFT JOIN fields USING (measurement, monitor)"
