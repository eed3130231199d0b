"""Open the journal for reading. Each thread or process opens a reader of its own; none disturbs the writer."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.result import PER_ANALYTE, public_records
from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.migrations import FORMAT, format_of, show_as_present
from titerwatch.daemon.journal.read_only import reading
from titerwatch.daemon.journal.stores.alarms import AlarmStore
from titerwatch.daemon.journal.stores.audit import AuditStore
from titerwatch.daemon.journal.stores.batches import BatchStore
from titerwatch.daemon.journal.stores.changes import ChangeStore
from titerwatch.daemon.journal.stores.checks import CheckStore
from titerwatch.daemon.journal.stores.courses import CourseStore
from titerwatch.daemon.journal.stores.deliveries import DeliveryStore
from titerwatch.daemon.journal.stores.fields import FieldStore
from titerwatch.daemon.journal.stores.files import FileStore
from titerwatch.daemon.journal.stores.gathered import GatheredStore
from titerwatch.daemon.journal.stores.lab import LabStore
from titerwatch.daemon.journal.stores.measurements import MeasurementStore
from titerwatch.daemon.journal.stores.renames import SourceNames
from titerwatch.daemon.journal.stores.results import ResultStore
from titerwatch.daemon.journal.stores.revisions import RevisionStore
from titerwatch.daemon.journal.stores.shadows import ShadowStore
from titerwatch.daemon.journal.stores.spectra import SpectrumStore
from titerwatch.daemon.journal.stores.trends import TrendStore
from titerwatch.daemon.journal.stores.variables import VariableStore
from titerwatch.daemon.journal.stores.watching import WatchStore
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.state import JOURNAL_FILE

_NOT_OF_A_FIELD = PER_ANALYTE | {"t2", "q", "label"}


class JournalReader:
    """The journal's stores, on a connection that cannot change them."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = db = Database(connection)
        self.changes = ChangeStore(db)
        self.revisions = RevisionStore(db, self.changes)
        self.files = FileStore(db)
        self.measurements = MeasurementStore(db, self.source_names)
        self.gathered = GatheredStore(db, self.source_names)
        self.trends = TrendStore(db)
        self.results = ResultStore(db, self.trends, self.source_names)
        self.fields = FieldStore(db)
        self.shadows = ShadowStore(db)
        self.batches = BatchStore(db, self.results)
        self.variables = VariableStore(db)
        self.lab = LabStore(db)
        self.checks = CheckStore(db, self.source_names)
        self.alarms = AlarmStore(db)
        self.courses = CourseStore(db, self.source_names)
        self.watching = WatchStore(db, self.source_names)
        self.deliveries = DeliveryStore(db, self.results, self.alarms, self.lab)
        self.audit = AuditStore(db)
        self.spectra = SpectrumStore(db, self.source_names, self.audit)

    @classmethod
    @contextmanager
    def open(cls, state: Path) -> Iterator[Self]:
        """Open the journal of a state folder or a backup. One of a newer format is refused untouched."""
        path = state / JOURNAL_FILE
        try:
            with cls._connected(path) as connection:
                if (stated_format := format_of(connection)) > FORMAT:
                    raise TiterwatchError(
                        f"{path}: journal format {stated_format} is newer than this release; upgrade titerwatch"
                    )
                cls._prepare(connection)
                yield cls(connection)
        except sqlite3.DatabaseError as error:
            raise TiterwatchError(f"{path}: {error}") from error

    @staticmethod
    def _connected(path: Path) -> AbstractContextManager[sqlite3.Connection]:
        """Return a connection that cannot change the journal."""
        return reading(path)

    @staticmethod
    def _prepare(connection: sqlite3.Connection) -> None:
        """Have the queries fit a journal of an earlier format, which a reader never migrates."""
        show_as_present(connection)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let the queries inside see one moment, while the daemon writes on."""
        self._db.execute("BEGIN")
        try:
            yield
        finally:
            self._db.execute("ROLLBACK")

    def source_names(self) -> SourceNames:
        """Return what is on record about renamed sources."""
        return SourceNames(self.changes.of_kind("rename"))

    def public_results(self, last: int | None = None) -> Iterator[dict[str, Any]]:
        """Yield all results, or the last few, as `predict --json` gives them.

        There is a record for each analyte, but one for all the classes or counts of a measurement.
        """
        for _, results in groupby(self.results.last(last), key=attrgetter("measurement", "monitor")):
            first, *others = results
            if field := self.fields.behind(first):
                shared = {key: value for key, value in first.public().items() if key not in _NOT_OF_A_FIELD}
                yield shared | field.public()
            else:
                yield from public_records([first, *others])

    def alarm_events(self, last: int | None = None) -> list[AlarmEvent]:
        """Return all alarm events, or the last few, oldest first."""
        return self.alarms.select("ORDER BY id DESC LIMIT ?", last or -1)[::-1]

    def reusable_bytes(self) -> int:
        """Return how much room retention has freed inside the file."""
        return int(self._db.value("PRAGMA freelist_count") * self._db.value("PRAGMA page_size"))

    def copy_to(self, path: Path) -> None:
        """Write a copy as one file, which also opens from a read-only share."""
        with closing(sqlite3.connect(path)) as copy:
            self._db.connection.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
