"""The `influxdb` output itself: it turns records and the daemon's status into points, and has them written."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import LabResult, Record, StoredResult
from titerwatch.daemon.outputs.influxdb.editions import Editions
from titerwatch.daemon.outputs.influxdb.points import (
    NS_A_MICROSECOND,
    Point,
    alarm_point,
    lab_points,
    rescored_point,
    result_points,
    tag_text,
)
from titerwatch.daemon.outputs.influxdb.pulse import Alert, alert_points, status_points
from titerwatch.daemon.outputs.influxdb.server import QueryError, Server, literal
from titerwatch.daemon.outputs.influxdb.statement import Statement
from titerwatch.daemon.outputs.output import Output, Refusals
from titerwatch.daemon.status_records import Status
from titerwatch.daemon.times import now

CHECK_SECONDS = 10.0  # between two looks at whether the database is still there


class InfluxWriter(Output):
    """Keeps a database a copy of the journal. It sets aside a point that InfluxDB refuses, and delivers the rest."""

    def __init__(self, server: Server, station: str, journal: JournalReader) -> None:
        self._server, self._station, self._journal = server, station, journal
        self._editions = Editions(journal.revisions.restores())
        self._statement = Statement(server, station, journal.revisions.origin(), self._editions)
        self._revision = 0  # of the results' batches and phases
        self._next_check = 0.0
        self._alerts: set[Alert] | None = None  # those that the database may show as firing

    def prepare(self) -> None:
        """Note how far batches have been corrected, and now and then see that the database is still there."""
        # This comes before the results are read, so that a revision is never sent with the marks of an earlier one.
        self._revision = self._journal.revisions.marks_revised()
        if time.monotonic() >= self._next_check:
            self._statement.keep_up()
            self._next_check = time.monotonic() + CHECK_SECONDS

    def create(self) -> None:
        """Make the database if that is allowed, and state that it is a copy of this journal."""
        self._server.create_database()
        self._statement.write()

    def send(self, records: Sequence[Record]) -> Refusals:
        """Write each record's points, and return the records of which one was refused. Repeating that does no harm."""
        return self._write(self._points(records))

    def send_rescored(self, results: Sequence[StoredResult]) -> Refusals:
        """Write results that `reprocess` has computed anew, and return those that were refused."""
        return self._write((result.id, rescored_point(result)) for result in results)

    def pulse(self, status: Status) -> None:
        """Write the daemon's status. A point that is refused is dropped, since a newer one soon follows."""
        earlier = self._earlier_alerts() if self._alerts is None else self._alerts
        standing = {Alert.of(alarm) for alarm in status.alarms}
        self._alerts = earlier | standing  # a write that fails may still have been stored
        time_ns = now() * NS_A_MICROSECOND
        points = [*status_points(status, time_ns), *alert_points(status.alarms, earlier - standing, time_ns)]
        self._write((0, point) for point in points)
        self._alerts = standing

    def close(self) -> None:
        """Close the connection."""
        self._server.close()

    def _points(self, records: Sequence[Record]) -> Iterator[tuple[int, Point]]:
        """Yield the points of some records, each after its record's id."""
        has_lab = any(isinstance(record, LabResult) for record in records)
        lab_places = self._journal.revisions.lab_places() if has_lab else {}
        for record in records:
            if isinstance(record, StoredResult):
                points = result_points(record, self._revision, self._editions)
            elif isinstance(record, LabResult):
                points = lab_points(record, lab_places[record.id], self._editions)
            else:
                points = [alarm_point(record, self._editions)]
            for point in points:
                yield record.id, point

    def _write(self, points: Iterable[tuple[int, Point]]) -> Refusals:
        """Write points, each given after its record's id, and return the records of which one was refused."""
        numbered = list(points)
        probe = Point("probe", now() * NS_A_MICROSECOND, tags={}, fields={"taken": True})
        refused = self._server.write([point.line(self._station) for _, point in numbered], probe.line(self._station))
        return {numbered[index][0]: cause for index, cause in refused.items()}

    def _earlier_alerts(self) -> set[Alert]:
        """Return the alerts that an earlier run may have left firing. After a restore, only the database knows all."""
        alerts = {Alert.of(event) for event in self._journal.alarms.latest_events()}
        of_station = f'"station" = {literal(tag_text(self._station))}'
        with suppress(QueryError):
            rows = self._server.query(
                f'SELECT last("firing") FROM "alert" WHERE {of_station} AND time > now() - 1d GROUP BY *'
            )
            alerts |= {Alert._make(row.get(tag) or "" for tag in Alert._fields) for row in rows}
        return alerts
