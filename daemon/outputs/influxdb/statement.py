"""The `edition` point, by which a daemon states which journal a database is a copy of.

The daemon finds by its absence that the database was lost, which versions 2 and 3 do not say once there is a new one.
Dashboards take from it the conditions that leave out abandoned points.
"""

import logging

from titerwatch.daemon.outputs.influxdb.abandoned import move_abandoned
from titerwatch.daemon.outputs.influxdb.editions import Editions
from titerwatch.daemon.outputs.influxdb.points import MEASUREMENTS, NS_A_MICROSECOND, Point, tag_text
from titerwatch.daemon.outputs.influxdb.server import NO_DATABASE, QueryError, Row, Server
from titerwatch.daemon.outputs.output import GoneError, TryLaterError
from titerwatch.daemon.times import DAY, now

log = logging.getLogger(__name__)
DAY_NS = DAY * NS_A_MICROSECOND
# The point is written anew each day, to outlast the database's retention. Version 3 lets a query read 432 files, and
# each of those points makes one.
LOOK_BACK_DAYS = 180


class Statement:
    """Keeps one station's `edition` point in the database."""

    def __init__(self, server: Server, station: str, origin: int, editions: Editions) -> None:
        self._server, self._station, self._origin, self._editions = server, station, origin, editions
        self._time_ns = 0  # of the latest point that is known to state this edition
        self._is_tidy = False  # whether the database is known to have no abandoned points in the way

    def keep_up(self) -> None:
        """Raise `GoneError` if the point has gone, as far as this user may see. Write it if it is not today's."""
        try:
            stated = self._read()
        except QueryError as error:
            if NO_DATABASE in str(error):
                raise GoneError(f"{self._server.name} does not exist") from error
        else:
            if stated is None:
                raise GoneError(f"{self._server.name} has no copy of this journal")
            if (stated.get("station"), stated.get("name") or "") == (tag_text(self._station), self._editions.names[-1]):
                self._time_ns, self._is_tidy = stated["time"], bool(stated.get("tidy"))
        if self._time_ns // DAY_NS != now() // DAY:
            self.write()

    def write(self) -> None:
        """Move abandoned points away if that is possible, and then write the point."""
        self._is_tidy = self._is_tidy or self._tidy()
        time_ns, name = now() * NS_A_MICROSECOND, self._editions.names[-1]
        conditions: dict[str, str] = {stream: f"AND {self._editions.standing(stream)}" for stream in MEASUREMENTS}
        fields = {"journal": str(self._origin), "name": name, "tidy": self._is_tidy, **conditions}
        points = [Point("edition", time_ns, tags={}, fields=fields)]
        if not self._is_tidy:  # version 3 does not say what a condition on a tag gives until a point has that tag
            restored_ns = self._editions.restores[-1].time * NS_A_MICROSECOND
            for measurements in MEASUREMENTS.values():
                points += [Point(table, restored_ns, {"edition": name}, {"restored": True}) for table in measurements]
        self._server.write_all([point.line(self._station) for point in points])
        self._time_ns = time_ns

    def _read(self) -> Row | None:
        """Return the point that is known to be written, or else the latest about this journal; None if it is gone."""
        earliest_ns = now() * NS_A_MICROSECOND - LOOK_BACK_DAYS * DAY_NS
        when = f"time >= {self._time_ns} AND time <= {self._time_ns}" if self._time_ns else f"time >= {earliest_ns}"
        of_journal = f"\"journal\" = '{self._origin}' AND {when}"
        rows = self._server.query(f'SELECT * FROM "edition" WHERE {of_journal} ORDER BY time DESC LIMIT 1')
        return rows[0] if rows else None

    def _tidy(self) -> bool:
        """Move abandoned points away, and return whether that was done. Delivery never waits for it to succeed."""
        if self._editions.restores:
            try:
                move_abandoned(self._server, self._station, self._origin, self._editions)
            except (QueryError, TryLaterError) as error:
                log.info("%s keeps the points from before the restore: %s", self._server.name, error)
                return False
        return True
