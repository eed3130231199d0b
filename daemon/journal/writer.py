"""The journal's one writer. Every change is made inside `transaction`."""

import hashlib
import math
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import msgspec

from titerwatch.core.result import Result
from titerwatch.daemon.journal.reader import FORMAT, JournalReader
from titerwatch.daemon.journal.records import AlarmKey, Stream
from titerwatch.daemon.messages import Measurement, Outcome
from titerwatch.drivers.sources.source import Arrival

_TIE_WINDOW_NS = 10**6  # wider than the most spectra that one file can hold


class Timing(NamedTuple):
    acquired: int
    source: str  # where that time came from
    note: str | None
    stored: int


class Journal(JournalReader):
    @staticmethod
    def _connect(path: Path) -> sqlite3.Connection:
        return sqlite3.connect(path, isolation_level=None)

    def _prepare(self, path: Path) -> None:
        super()._prepare(path)
        is_new = self._one("PRAGMA user_version") == 0
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if is_new:
            schema = resources.files(__package__).joinpath("schema.sql").read_text()
            self._db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def _insert(self, into: str, *values: object, conflict: str = "ABORT") -> sqlite3.Cursor:
        return self._db.execute(f"INSERT OR {conflict} INTO {into} VALUES ({', '.join('?' * len(values))})", values)

    def note_file(self, source: str, arrival: Arrival, outcome: Outcome, now: int) -> bool:
        """Enter a file in the ledger. Returns whether its problem, if it has one, is news."""
        known = self._one("SELECT cause FROM files WHERE source = ? AND name = ?", source, arrival.name)
        stamp = arrival.stamp if outcome.status == "read" else None  # settings or an upgrade may yet make it readable
        self._insert("files", source, arrival.name, stamp, outcome.status, outcome.cause, now, conflict="REPLACE")
        return outcome.cause not in (None, known)

    def add_measurement(
        self, source: str, file: str, one: Measurement, arrays: Mapping[bytes, bytes], timing: Timing
    ) -> int | None:
        """Return the new measurement's id, or None if it is already stored."""
        identity = hashlib.sha256(msgspec.msgpack.encode([source, file, one.position, one.axis, one.values])).digest()
        if self._one("SELECT id FROM measurements WHERE identity = ?", identity):
            return None
        for key in (one.axis, one.values):
            self._insert("arrays", key, arrays[key], conflict="IGNORE")
        where = source, file, one.position, one.sample
        raw = one.axis, one.values, one.axis_unit, one.value_unit, one.ceiling if math.isfinite(one.ceiling) else None
        point_ns, metadata = (
            self._free_point(source, timing.acquired * 1000),
            msgspec.json.encode(one.metadata).decode(),
        )
        return self._insert("measurements", None, identity, *where, *timing, point_ns, *raw, metadata).lastrowid

    def _free_point(self, source: str, time_ns: int) -> int:
        """InfluxDB merges points that share tags and time, as a plate's wells would."""
        query = "SELECT max(point_ns) FROM measurements WHERE source = ? AND point_ns BETWEEN ? AND ?"
        while (taken := self._one(query, source, time_ns, time_ns + _TIE_WINDOW_NS)) is not None:
            time_ns = taken + 1
        return time_ns

    def add_result(self, measurement: int, monitor: str, model: str, result: Result, late: bool) -> None:
        numbers = result.value, result.low, result.high
        verdict = result.quality, msgspec.json.encode(result.reasons).decode(), result.sound, result.t2, result.q
        self._insert(
            "results", None, measurement, monitor, model, result.analyte, result.unit, *numbers, *verdict, late
        )

    def add_alarm_event(self, key: AlarmKey, state: str, time: int, message: str, value: float | None) -> None:
        self._insert("alarm_events", None, *key, state, time, message, value)

    def save_chart(self, monitor: str, analyte: str, state: str) -> None:
        self._insert("charts", monitor, analyte, state, conflict="REPLACE")

    def save_progress(self, destination: str, stream: Stream, position: int, refused: Mapping[int, str]) -> None:
        self._insert("cursors", destination, stream, position, conflict="REPLACE")
        for record, cause in refused.items():
            self._insert("set_aside", destination, stream, record, cause, conflict="REPLACE")
