"""Measurements and their raw spectra."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from titerwatch.core.samples.exports import are_same_measurement, stem_of
from titerwatch.daemon.journal.chain import links
from titerwatch.daemon.journal.database import Database, json_text
from titerwatch.daemon.journal.stores.identity import Identities
from titerwatch.daemon.journal.stores.renames import SourceNames
from titerwatch.daemon.times import DAY, EVER
from titerwatch.daemon.worker.messages import Measured, StoredSpectrum

_TIE_WINDOW_NS = 10**6  # wider than the most spectra that one file can hold
_NO_SPECTRUM = (None,) * 5  # the columns that an image leaves empty


class Timing(NamedTuple):
    """When a measurement was made and stored."""

    acquired: int
    source: str  # where that time came from
    note: str | None  # why the file's own time is doubted, or was not used
    stored: int


class Acquisition(NamedTuple):
    """Which source measured a spectrum, by its present name, and when."""

    measurement: int
    source: str
    time: int  # as its results are charted


class MeasurementStore:
    """Each measurement is stored once. Its axis and values are kept by their hashes, so equal ones take room once."""

    def __init__(self, db: Database, source_names: Callable[[], SourceNames]) -> None:
        self._db, self._source_names = db, source_names

    def identify(
        self, source: str, file: str, measurements: Sequence[Measured], may_go_on: bool = True
    ) -> list[bytes | None]:
        """Return the identity of each measurement that was read from a file, or None for one that is not new.

        Unless `may_go_on` is false, more of the file may follow in a later call.
        """
        return Identities(self._db.connection, self._source_names(), source, file).of_new(measurements, may_go_on)

    def add(
        self, source: str, file: str, measured: Measured, arrays: Mapping[bytes, bytes], timing: Timing, identity: bytes
    ) -> int | None:
        """Store a measurement that `identify` found new, and return its id; or None if it is another's export."""
        spectrum_columns: tuple[object, ...] = _NO_SPECTRUM
        if measured.spectrum:
            axis, values = measured.spectrum.axis, measured.content
            if self._is_export(source, file, measured.position or "1", arrays[axis], arrays[values]):
                return None
            spectrum_columns = msgspec.structs.astuple(measured.spectrum)
            for digest in (axis, values):
                self._db.insert("arrays", digest, arrays[digest], conflict="IGNORE")
        where = identity, source, file, stem_of(file), measured.position or "1", measured.sample
        when = *timing, self._free_point(source, timing.acquired * 1000)
        what = measured.content, *spectrum_columns, json_text(measured.metadata)
        measurement = self._db.insert("measurements", None, *where, *when, *what)
        self._db.insert("days", timing.stored // DAY, measurement, conflict="IGNORE")
        return measurement

    def spectrum(self, measurement: int) -> StoredSpectrum | None:
        """Return a measurement's raw spectrum, or None if it is an image or retention has removed it."""
        query = (
            "SELECT source, sample, metadata, axes.content, arrays.content, axis_unit, value_unit, ceiling, dilution "
            "FROM measurements JOIN arrays AS axes ON axes.sha256 = axis "
            "JOIN arrays ON arrays.sha256 = raw WHERE id = ?"
        )
        if (row := self._db.execute(query, [measurement]).fetchone()) is None:
            return None
        source, sample, metadata, *other_columns = row
        return StoredSpectrum(source, sample, msgspec.json.decode(metadata), *other_columns)

    def acquisitions(self, measurements: range) -> list[Acquisition]:
        """Return the source and time of each spectrum among these measurements."""
        query = "SELECT id, source, min(acquired, stored) FROM measurements WHERE id >= ? AND id < ? AND axis NOT NULL"
        names, rows = self._source_names(), self._db.execute(query, [measurements.start, measurements.stop])
        return [Acquisition(number, names.present(source, number), time) for number, source, time in rows]

    def count_spectra(self, source: str, after: int = 0) -> int:
        """Return how many of a source's measurements after this one still have their raw data."""
        of_source, names = self._source_names().condition(source, "id")
        table = "measurements NOT INDEXED" if after else "measurements"  # so that only the later ones are read
        query = f"SELECT count(*) FROM {table} WHERE id > ? AND {of_source} AND {links.HAS_RAW_DATA}"
        return int(self._db.value(query, after, *names, links.last_cut(self._db.connection).raw))

    def raw_hash(self, measurement: int) -> bytes:
        """Return the hash of a measurement's raw data, which outlasts the data."""
        return bytes(self._db.value("SELECT raw FROM measurements WHERE id = ?", measurement))

    def last_id(self) -> int:
        """Return the id of the latest measurement, or 0."""
        return int(self._db.value("SELECT max(id) FROM measurements") or 0)

    def first_of_last_days(self, days: int) -> int:
        """Return the first measurement of today and so many days before it, counting only days with a measurement."""
        return int(self._db.value("SELECT measurement FROM days ORDER BY measurement DESC LIMIT 1 OFFSET ?", days) or 0)

    def first_since(self, time: int) -> int:
        """Return the first measurement that was stored on that time's day or later."""
        return int(self._db.value("SELECT min(measurement) FROM days WHERE day >= ?", time // DAY) or EVER)

    def _is_export(self, source: str, file: str, position: str, axis: bytes, values: bytes) -> bool:
        """Return whether a spectrum is one of the latest of its file's name, saved again in another format."""
        query = (
            "SELECT axes.content, arrays.content FROM (SELECT file, axis, raw FROM measurements WHERE source = ? "
            "AND id > ? AND id <= ? AND stem = ? AND position = ? ORDER BY id DESC LIMIT 4) "
            "JOIN arrays AS axes ON axes.sha256 = axis JOIN arrays ON arrays.sha256 = raw WHERE file != ?"
        )
        place = stem_of(file), position, file
        earlier = [row for span in self._source_names().spans(source) for row in self._db.execute(query, span + place)]
        return any(
            are_same_measurement(
                (np.frombuffer(earlier_axis, "<f8"), np.frombuffer(earlier_values, "<f8")),
                (np.frombuffer(axis, "<f8"), np.frombuffer(values, "<f8")),
            )
            for earlier_axis, earlier_values in earlier
        )

    def _free_point(self, source: str, time_ns: int) -> int:
        """Return a time from this one on that none of the source's measurements has.

        InfluxDB merges points that share tags and time, as a plate's wells would.
        """
        query = "SELECT max(point_ns) FROM measurements WHERE source = ? AND point_ns BETWEEN ? AND ?"
        while (taken := self._db.value(query, source, time_ns, time_ns + _TIE_WINDOW_NS)) is not None:
            time_ns = taken + 1
        return time_ns
