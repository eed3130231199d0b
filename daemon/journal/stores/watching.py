"""What monitoring keeps in the journal between readings, and what it asks of past results."""

from collections.abc import Callable, Collection, Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.samples.vessels import vessel_in
from titerwatch.daemon.journal.database import Database, json_text
from titerwatch.daemon.journal.stores.renames import SourceNames
from titerwatch.daemon.journal.stores.results import JOINED, SAMPLES
from titerwatch.daemon.monitoring.causes import Inquiry, Spectra
from titerwatch.daemon.monitoring.charts.history import GoodReading
from titerwatch.daemon.monitoring.charts.limits import Limits
from titerwatch.daemon.monitoring.phases import Phase, is_quiet
from titerwatch.daemon.monitoring.readings import replicate_key
from titerwatch.daemon.monitoring.series import SeriesState
from titerwatch.daemon.times import EVER

MAX_HISTORY, NORMAL_SPECTRA, RECENT_SPECTRA = 200_000, 40, 20
SEARCHED_RESULTS = 2000  # so that a diagnosis costs the same however long the journal is


class SeriesKey(NamedTuple):
    """One analyte of one monitor, from one source. The source goes by the name that outlasts its renames."""

    monitor: str
    analyte: str
    source: str

    def of_vessel(self, vessel: str) -> SeriesKey:
        """Return the key of a vessel that takes turns in this series; or this key, given no name."""
        return self._replace(source=vessel_in(self.source, vessel)) if vessel else self


class Span(NamedTuple):
    """Some of the past results."""

    start: int = 0
    end: int = EVER
    batches: Collection[str] = ()  # none means any
    after: int = 0  # a result's id
    sample: str | None = None  # None means any
    phases: Mapping[str, Phase] = {}  # the monitor's, which say whether a result is of a quiet one and so left out


class AnalyteState(msgspec.Struct):
    """The states of one analyte's series, as the journal holds them."""

    sources: dict[str, SeriesState] = {}  # by each source's first name


class WatchStore:
    """Monitoring's working state, which is outside the hash chain."""

    def __init__(self, db: Database, source_names: Callable[[], SourceNames]) -> None:
        self._db, self._source_names = db, source_names

    def analytes(self, monitor: str) -> list[str]:
        """Return the analytes that the monitor watches now. Its results may have others too."""
        return self._db.column("SELECT analyte FROM charts WHERE monitor = ?", monitor)

    def keep_only(self, monitor: str, analytes: Collection[str]) -> None:
        """Remove the state of the monitor's other analytes."""
        for analyte in set(self.analytes(monitor)) - set(analytes):
            self._db.execute("DELETE FROM charts WHERE monitor = ? AND analyte = ?", [monitor, analyte])

    def chart(self, monitor: str, analyte: str) -> str | None:
        """Return an analyte's state as the JSON text that was saved, which may be of an earlier format."""
        query = "SELECT state FROM charts WHERE monitor = ? AND analyte = ?"
        state: str | None = self._db.value(query, monitor, analyte)
        return state

    def save_chart(self, monitor: str, analyte: str, state: str) -> None:
        """Keep an analyte's state, as JSON text, in place of the last."""
        self._db.insert("charts", monitor, analyte, state, conflict="REPLACE")

    def series_states(self, monitor: str, analyte: str) -> dict[str, SeriesState]:
        """Return the state of each of an analyte's series, by its source's first name."""
        return msgspec.json.decode(self.chart(monitor, analyte) or "{}", type=AnalyteState).sources

    def hand_on(self, old: str, new: str, limits_changes: Mapping[int, int]) -> None:
        """Give a monitor's state to its new name. `limits_changes` maps the entries that set its limits to new ones."""
        self._db.execute("DELETE FROM baselines WHERE monitor = ?", [new])  # of an earlier monitor with that name
        self._db.execute("UPDATE baselines SET monitor = ? WHERE monitor = ?", [new, old])
        self._db.execute("UPDATE OR REPLACE charts SET monitor = ? WHERE monitor = ?", [new, old])
        self._db.execute("UPDATE OR REPLACE memories SET name = ? WHERE name = ? AND kind != 'rhythm'", [new, old])
        for analyte in self.analytes(new):
            if states := self.series_states(new, analyte):
                for state in states.values():
                    for memory in (state, *state.vessels.values()):
                        memory.limits_change = limits_changes.get(memory.limits_change, memory.limits_change)
                self.save_chart(new, analyte, json_text(AnalyteState(states)))

    def recall[State](self, kind: str, name: str, type_: type[State]) -> State:
        """Return what is remembered under this kind and name, or else the type's defaults."""
        row = self._db.execute("SELECT state FROM memories WHERE kind = ? AND name = ?", [kind, name]).fetchone()
        return msgspec.json.decode(row[0] if row else "{}", type=type_)

    def remember(self, kind: str, name: str, state: object) -> None:
        """Keep a state in place of the last one of its kind and name."""
        self._db.execute("REPLACE INTO memories VALUES (?, ?, ?)", [kind, name, json_text(state)])

    def limits(self, key: SeriesKey, basis: str) -> tuple[int, Limits | None]:
        """Return the change that last set the series' limits, or began their learning; and the limits.

        A change that names no source holds for all.
        """
        query = """SELECT id, json_extract(detail, '$.limits') FROM changes WHERE kind = 'limits' AND monitor = ?1
            AND json_extract(detail, '$.analyte') = ?2 AND coalesce(json_extract(detail, '$.source'), ?3) = ?3
            AND json_extract(detail, '$.basis') = ?4 ORDER BY id DESC LIMIT 1"""
        change, limits = self._db.execute(query, [*key, basis]).fetchone() or (0, None)
        return change, msgspec.json.decode(limits, type=Limits) if limits else None

    def baseline(self, key: SeriesKey) -> list[GoodReading]:
        """Return the readings that the series' limits are being learned from."""
        query = "SELECT time, value, width, batch FROM baselines WHERE (monitor, analyte, source) = (?, ?, ?)"
        return [GoodReading(*row) for row in self._db.execute(f"{query} ORDER BY rowid", key)]

    def baseline_size(self, key: SeriesKey) -> int:
        """Return how many readings the series' limits are being learned from."""
        return int(self._db.value("SELECT count(*) FROM baselines WHERE (monitor, analyte, source) = (?, ?, ?)", *key))

    def extend_baseline(self, key: SeriesKey, readings: Iterable[GoodReading]) -> None:
        """Add to the readings that the series' limits are being learned from."""
        rows = ((*key, *reading) for reading in readings)
        self._db.executemany("INSERT INTO baselines VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def forget_baseline(self, key: SeriesKey) -> None:
        """Remove the readings that the series' limits were being learned from."""
        self._db.execute("DELETE FROM baselines WHERE (monitor, analyte, source) = (?, ?, ?)", key)

    def good_readings(self, monitor: str, analyte: str, model: str, span: Span) -> dict[str, list[GoodReading]]:
        """Return this model's good readings in order of time, by their source's first name."""
        query = f"""SELECT source, time, results.sample, metadata, value, coalesce(high - low, 0), batch, phase,
            measurement {JOINED} WHERE {SAMPLES} AND model = ? AND quality = 'good' AND results.id > ?
            AND time BETWEEN ? AND ? AND (? OR batch IN (SELECT atom FROM json_each(?)))
            AND results.sample = coalesce(?, results.sample)
            ORDER BY time DESC, results.id DESC LIMIT {MAX_HISTORY}"""
        batches = json_text(list(span.batches))
        values = monitor, analyte, model, span.after, span.start, span.end, not span.batches, batches, span.sample
        replicates: dict[tuple[str, int, object], list[GoodReading]] = {}
        names = self._source_names()
        for row in reversed(self._db.execute(query, values).fetchall()):
            source, time, sample, text, value, width, batch, phase, number = row
            if not is_quiet(span.phases, phase):
                metadata = msgspec.json.decode(text)
                which = replicate_key(sample, metadata) if metadata.get("well") else number
                source = names.first(names.present(source, number))
                replicates.setdefault((source, time, which), []).append(GoodReading(time, value, width, batch))
        readings: dict[str, list[GoodReading]] = {}
        for (source, *_), wells in replicates.items():
            readings.setdefault(source, []).append(wells[0]._replace(value=fmean(well.value for well in wells)))
        return readings

    def spectra_around(self, monitor: str, analyte: str, inquiry: Inquiry) -> Spectra | None:
        """Return the normal and the recent spectra that share the source and axis of the inquiry's measurement.

        Nothing that was stored after that measurement counts, so the answer is the same however files were cut.
        """
        query = "SELECT content, axis_unit, value_unit FROM measurements JOIN arrays ON sha256 = axis WHERE id = ?"
        if (row := self._db.execute(query, [inquiry.measurement]).fetchone()) is None:
            return None
        axis, axis_unit, value_unit = np.frombuffer(row[0], "<f8"), row[1], row[2]

        def latest(condition: str, start: float, end: float, count: int) -> tuple[Floats, Floats]:
            """Return the last spectra of a span of time, and their Q residuals."""
            query = f"""SELECT content, coalesce(q, 0) {JOINED} JOIN arrays ON sha256 = raw
                WHERE results.id IN (SELECT id FROM results WHERE {SAMPLES} AND time BETWEEN ? AND ?
                    AND measurement <= ?5 ORDER BY time DESC, id DESC LIMIT {SEARCHED_RESULTS})
                AND {condition} AND (source, axis) = (SELECT source, axis FROM measurements WHERE id = ?5)
                ORDER BY results.id DESC LIMIT {count}"""
            rows = self._db.execute(query, [monitor, analyte, start, end, inquiry.measurement]).fetchall()
            values = np.frombuffer(b"".join(content for content, _ in rows), "<f8").reshape(len(rows), len(axis))
            return values, np.array([q for _, q in rows])

        normal, normal_q = latest("quality = 'good'", 0, inquiry.normal_until, NORMAL_SPECTRA)
        recent, recent_q = latest("1", inquiry.since, inquiry.until, RECENT_SPECTRA)
        is_absorbance = value_unit == "absorbance" or (value_unit is None and axis_unit == "nm")
        return Spectra(axis, axis_unit or "", is_absorbance, normal, recent, normal_q, recent_q)
