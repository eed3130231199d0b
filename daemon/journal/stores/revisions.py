"""How the record has been revised: by restores, by corrections of batches, and by lab rows that supersede others.

An output that cannot overwrite what it was sent needs these to tell the present record from an earlier one.
"""

from collections import Counter
from typing import NamedTuple

from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.records import Stream
from titerwatch.daemon.journal.stores.changes import ChangeStore


class Restore(NamedTuple):
    """A return to a backup. Later records take ids that the abandoned journal may have given to others."""

    time: int
    last_ids: dict[Stream, int]  # that the backup had


class LabPlace(NamedTuple):
    """Where a row of the lab table stands among the others."""

    first: int  # the id of the row that began its chain of corrections
    revision: int  # how many rows of that chain came before it
    rank: int  # how many chains of its monitor, analyte and time began earlier
    is_latest: bool  # of its chain
    is_moved: bool = False  # 0.1.0 could supersede a row by one of another time, which here begins a new chain


class RevisionStore:
    """All of this is read from the audit log and the lab table."""

    def __init__(self, db: Database, changes: ChangeStore) -> None:
        self._db, self._changes = db, changes
        self._last_change = self._marks_revised = 0

    def origin(self) -> int:
        """Return the time of the journal's first change, which tells it and its backups from other journals."""
        return int(self._db.value("SELECT time FROM changes ORDER BY id LIMIT 1") or 0)

    def restores(self) -> list[Restore]:
        """Return the restores that led to this journal, oldest first. Those by 0.1.0 noted no ids, and are left out."""
        changes = self._changes.of_kind("restore")
        return [Restore(change.time, change.detail["last_ids"]) for change in changes if "last_ids" in change.detail]

    def marks_revised(self) -> int:
        """Return when a correction or a restore last changed the batch or phase of stored results, or 0."""
        query = (
            "SELECT id, iif(kind = 'restore' OR (kind = 'batch' AND detail ->> 'results' > 0), time, 0) "
            "FROM changes WHERE id > ? ORDER BY id"
        )
        for number, time in self._db.execute(query, [self._last_change]).fetchall():
            self._last_change = number
            if time:  # it has to rise, even if the clock was set back
                self._marks_revised = max(time, self._marks_revised + 1)
        return self._marks_revised

    def lab_places(self) -> dict[int, LabPlace]:
        """Return the place of each row of the lab table, by its id."""
        places: dict[int, LabPlace] = {}
        chains = Counter[tuple[str, str, int]]()
        query = (
            "SELECT lab.id, lab.supersedes, lab.monitor, lab.analyte, lab.time, lab.time != old.time "
            "FROM lab LEFT JOIN lab AS old ON old.id = lab.supersedes ORDER BY lab.id"
        )
        for number, supersedes, monitor, analyte, time, has_moved in self._db.execute(query):
            if has_moved:
                places[supersedes] = places[supersedes]._replace(is_moved=True)
            if not has_moved and (before := places.get(supersedes)):
                places[supersedes] = before._replace(is_latest=False)
                places[number] = before._replace(revision=before.revision + 1, is_latest=True)
            else:
                places[number] = LabPlace(number, revision=0, rank=chains[monitor, analyte, time], is_latest=True)
                chains[monitor, analyte, time] += 1
        return places
