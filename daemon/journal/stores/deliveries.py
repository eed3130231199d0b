"""How far each output has got in each stream of records, and which records it has refused."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.records import Record, Stream
from titerwatch.daemon.journal.stores.alarms import AlarmStore
from titerwatch.daemon.journal.stores.lab import LabStore
from titerwatch.daemon.journal.stores.results import ResultStore
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.times import EVER

_TABLES = {"results": "results", "alarms": "alarm_events", "lab": "lab"}


class Refusals(NamedTuple):
    """How many records a destination has refused, and why it refused the latest."""

    total: int
    cause: str | None


class DeliveryStore:
    """A cursor is the id of the last record that a destination has taken or refused."""

    def __init__(self, db: Database, results: ResultStore, alarms: AlarmStore, lab: LabStore) -> None:
        self._db, self._results, self._alarms, self._lab = db, results, alarms, lab

    def after(self, stream: Stream, position: int, count: int) -> Sequence[Record]:
        """Return up to `count` of the stream's records whose ids follow `position`."""
        if stream == "results":
            return list(self._results.select("WHERE results.id > ? ORDER BY results.id LIMIT ?", position, count))
        store = self._lab if stream == "lab" else self._alarms
        return store.select("WHERE id > ? ORDER BY id LIMIT ?", position, count)

    def last_id(self, stream: Stream) -> int:
        """Return the id of the stream's latest record, or 0."""
        return int(self._db.value(f"SELECT max(id) FROM {_TABLES[stream]}") or 0)

    def cursor(self, destination: str, stream: Stream) -> int:
        """Return how far the destination has got in the stream."""
        query = "SELECT position FROM cursors WHERE destination = ? AND stream = ?"
        return int(self._db.value(query, destination, stream) or 0)

    def save_progress(self, destination: str, stream: Stream, position: int, refused: Mapping[int, str]) -> None:
        """Move a cursor, and set aside the records that were refused on the way, each with its cause."""
        self._db.insert("cursors", destination, stream, position, conflict="REPLACE")
        for record, cause in refused.items():
            self._db.insert("set_aside", destination, stream, record, cause, conflict="REPLACE")

    def rewind(self, result: int) -> None:
        """Have the outputs that keep results sent them again, from this one on."""
        self._db.execute("UPDATE cursors SET position = min(position, ?) WHERE stream = 'results'", [result - 1])

    def start_over(self) -> None:
        """Have the outputs that keep results sent every stream again. People are not told of old alarms twice."""
        keepers = "SELECT destination FROM cursors WHERE stream = 'results'"
        self._db.execute(f"UPDATE cursors SET position = 0 WHERE destination IN ({keepers})")

    def last_ids(self) -> dict[Stream, int]:
        """Return the id of each stream's latest record."""
        return {stream: self.last_id(stream) for stream in get_args(Stream)}

    def refusals(self, destination: str) -> Refusals:
        """Return how many records the destination has refused, and the latest cause."""
        query = "SELECT count(*), cause, max(record) FROM set_aside WHERE destination = ?"
        total, cause, _ = self._db.execute(query, [destination]).fetchone()
        return Refusals(total, cause)

    def any_refusal(self, destination: str) -> str | None:
        """Return the cause of one refusal, if there is any. Unlike `refusals`, this does not read them all."""
        cause: str | None = self._db.value("SELECT cause FROM set_aside WHERE destination = ? LIMIT 1", destination)
        return cause

    def first_refused_result(self, destination: str) -> int:
        """Return the id of the oldest result that the destination has refused, or one beyond all."""
        query = "SELECT min(record) FROM set_aside WHERE destination = ? AND stream = 'results'"
        return int(self._db.value(query, destination) or EVER)

    def refused_alarms(self, destination: str) -> list[AlarmEvent]:
        """Return the alarm events that the destination has refused, oldest first."""
        refused = "SELECT record FROM set_aside WHERE destination = ? AND stream = 'alarms'"
        return self._alarms.select(f"WHERE id IN ({refused}) ORDER BY id", destination)

    def drop_refusals(self, destination: str) -> int:
        """Forget all that the destination has refused, and return how many records that was."""
        return self._db.execute("DELETE FROM set_aside WHERE destination = ?", [destination]).rowcount

    def drop_refused_alarm(self, destination: str, event: int) -> None:
        """Forget that the destination once refused this alarm event."""
        query = "DELETE FROM set_aside WHERE destination = ? AND stream = 'alarms' AND record = ?"
        self._db.execute(query, [destination, event])
