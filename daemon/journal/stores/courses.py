"""The courses that monitors have learned, and the past readings that they are learned from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from titerwatch.core.result import PROBABILITY
from titerwatch.daemon.journal.database import Database, json_text
from titerwatch.daemon.journal.stores.renames import SourceNames
from titerwatch.daemon.journal.stores.results import JOINED, SAMPLES
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.courses.points import Sample, mean_of_sound
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.monitoring.phases import Phase, is_charted_phase


class CourseEntry(msgspec.Struct, frozen=True):
    """The detail of a change of limits that sets one source's course, or ends it. It is about no single analyte."""

    source: str  # its first name
    basis: str  # the drift settings
    learned: int  # when; this tells one course from the next, also where a rename has copied the entry
    course: Course | None = None
    units: dict[str, str] = {}
    analyte: str = ""


class Scope(NamedTuple):
    """Which of a batch's results a course takes."""

    monitor: str
    source: str | None  # its first name; None where the monitor has one series for all its sources
    analytes: Sequence[str]
    phases: Mapping[str, Phase]  # the monitor's, which say what is left out


class CourseStore:
    """A course is an entry of the audit log. It outlasts a change of model, since it is in the analytes' own units."""

    def __init__(self, db: Database, source_names: Callable[[], SourceNames]) -> None:
        self._db, self._source_names = db, source_names

    def entry(self, monitor: str, source: str, basis: str) -> CourseEntry | None:
        """Return the entry that last set or ended this source's course under these drift settings."""
        query = """SELECT detail FROM changes WHERE kind = 'limits' AND monitor = ?
            AND json_extract(detail, '$.analyte', '$.source', '$.basis') = json_array('', ?, ?)
            ORDER BY id DESC LIMIT 1"""
        detail = self._db.value(query, monitor, source, basis)
        return msgspec.json.decode(detail, type=CourseEntry) if detail else None

    def units(self, analytes: Sequence[str], batches: Collection[tuple[str, str]]) -> dict[str, set[str]]:
        """Return the units in which these monitors' batches have sound values, by analyte. A class has no course."""
        query = """SELECT DISTINCT analyte, unit FROM results INDEXED BY batches
            WHERE monitor = ? AND batch = ? AND batch != '' AND sound AND value NOT NULL AND unit != ?"""
        found = {row for batch in batches for row in self._db.execute(query, [*batch, PROBABILITY])}
        units = {analyte: {unit for name, unit in found if name == analyte} for analyte in analytes}
        return {analyte: of_analyte for analyte, of_analyte in units.items() if of_analyte}

    def recent_batches(self, monitor: str, analyte: str, reach: float) -> list[str]:
        """Return the batches that have results within this many microseconds of the latest one."""
        latest = f"SELECT time FROM results WHERE {SAMPLES} ORDER BY time DESC LIMIT 1"
        query = f"SELECT DISTINCT batch FROM results WHERE {SAMPLES} AND time >= ({latest}) - ?"
        return sorted(filter(None, self._db.column(query, monitor, analyte, monitor, analyte, reach)))

    def positions(self, results: Sequence[int]) -> dict[int, Position]:
        """Return by id where these results stood in their tunnel. Those that had none are left out."""
        query = "SELECT id, tunnel FROM results WHERE id IN (SELECT atom FROM json_each(?)) AND tunnel NOT NULL"
        rows = self._db.execute(query, [json_text(results)])
        return {number: msgspec.json.decode(text, type=Position) for number, text in rows}

    def samples(self, scope: Scope, batch: str) -> list[Sample]:
        """Return a batch's readings in order of time, also those that have no sound value."""
        query = f"""SELECT time, analyte, iif(sound, value, NULL), phase, source, measurement {JOINED}
            WHERE monitor = ? AND batch = ? AND batch != '' AND role = 'sample' ORDER BY time"""
        names = self._source_names()
        rows = (
            (time, analyte, value)
            for time, analyte, value, phase, source, number in self._db.execute(query, [scope.monitor, batch])
            if is_charted_phase(scope.phases, phase)
            and (not scope.source or scope.source == names.first(names.present(source, number)))
        )
        samples = []
        for time, at_once in groupby(rows, key=itemgetter(0)):
            values: dict[str, list[float | None]] = {}
            for _, analyte, value in at_once:
                values.setdefault(analyte, []).append(value)
            samples.append(Sample(time, [mean_of_sound(values.get(analyte, ())) for analyte in scope.analytes]))
        return samples
