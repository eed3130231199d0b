"""Move the points that a restore has abandoned out of the way of users' queries, where the server can delete.

They go to a measurement of their own, since those of a stream may be the only copy that is left.
"""

from collections import defaultdict
from collections.abc import Sequence

from titerwatch.daemon.outputs.influxdb.editions import Editions
from titerwatch.daemon.outputs.influxdb.points import MEASUREMENTS, NS_A_MICROSECOND, Point, tag_text
from titerwatch.daemon.outputs.influxdb.server import QueryError, Row, Server, identifier, literal

ABANDONED = "abandoned"
PAGE = 2000  # points that are moved at a time
SEARCH_TIMEOUT_MS = 120_000  # for a query that reads all of a station's points


def move_abandoned(server: Server, station: str, origin: int, editions: Editions) -> None:
    """Move each abandoned point of the journal that began at `origin`. Raise `QueryError` if that cannot be done.

    Points are told by their station and id, so those of another journal with this station would pass for abandoned.
    """
    of_station = f'"station" = {literal(tag_text(station))}'
    server.query(f'DELETE FROM "{ABANDONED}" WHERE {of_station} AND time < 0')  # deletes nothing, if it may
    of_others = f"{of_station} AND \"journal\" != '{origin}'"
    if others := server.query(f'SELECT last("journal") FROM "edition" WHERE {of_others}', SEARCH_TIMEOUT_MS):
        if others[0]["time"] >= origin * NS_A_MICROSECOND:
            raise QueryError(f"another daemon has had the station {station} too; give each a `station` of its own")
        of_station += f" AND time >= {origin * NS_A_MICROSECOND}"  # what is older is of the journal before this one
    for stream, measurements in MEASUREMENTS.items():
        for measurement in measurements:
            for condition in editions.abandoned(stream):
                _Move(server, station, measurement).run(f"{of_station} AND {condition}")


class _Move:
    """Moves points out of one measurement."""

    def __init__(self, server: Server, station: str, measurement: str) -> None:
        self._server, self._station, self._measurement = server, station, measurement
        self._from = f"FROM {identifier(measurement)}"
        self._tags = [row["tagKey"] for row in server.query(f"SHOW TAG KEYS {self._from}")]

    def run(self, condition: str) -> None:
        """Copy and then delete the points that meet a condition, the oldest first."""
        moved: list[Row] = []
        while rows := self._select(f"{condition} AND time >= {moved[-1]['time'] if moved else 0}", PAGE):
            if rows == moved:
                raise QueryError("the server has not deleted them")
            self._server.write_all([self._copy(row).line(self._station) for row in rows])
            times_by_series = defaultdict(list)
            for row in rows:
                series = " AND ".join(f"{identifier(tag)} = {literal(row.get(tag) or '')}" for tag in self._tags)
                times_by_series[series].append(row["time"])
            for series, times in times_by_series.items():
                self._delete(series, times)
            moved = rows

    def _copy(self, row: Row) -> Point:
        """Return a row as a point that says where it was. JSON does not keep 1.0 from 1, so each number is a float."""
        tags = {tag: row.get(tag) or "" for tag in self._tags} | {"origin": self._measurement}
        fields = {
            key: float(value) if type(value) is int else value
            for key, value in row.items()
            if key != "time" and key not in tags
        }
        return Point(ABANDONED, row["time"], tags, fields)

    def _delete(self, series: str, times: Sequence[int]) -> None:
        """Delete a series' points of these times. Only a span can be deleted, so it is halved until it has no other."""
        span = f"{series} AND time >= {times[0]} AND time <= {times[-1]}"
        if len(times) > 1 and len(self._select(span, len(times) + 1)) > len(times):
            middle = len(times) // 2
            self._delete(series, times[:middle])
            self._delete(series, times[middle:])
        else:
            self._server.query(f"DELETE {self._from} WHERE {span}", SEARCH_TIMEOUT_MS)

    def _select(self, condition: str, limit: int) -> list[Row]:
        """Return the first points that meet a condition."""
        return self._server.query(f"SELECT * {self._from} WHERE {condition} LIMIT {limit}", SEARCH_TIMEOUT_MS)
