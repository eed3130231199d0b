"""The spectra that a model answers for together, as a pair, a specimen or a plate."""

from collections.abc import Callable

import msgspec

from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.records import Held, StoredResult
from titerwatch.daemon.journal.stores.renames import SourceNames


class GatheredStore:
    """A spectrum waits until its group is answered. Then it names the leader: the member that has the results."""

    def __init__(self, db: Database, source_names: Callable[[], SourceNames]) -> None:
        self._db, self._source_names = db, source_names

    def hold(self, monitor: str, measurement: int, leader: int | None = None) -> None:
        """Note that a spectrum waits for others or, with a leader, that it has been answered."""
        self._db.insert("gathered", None, monitor, measurement, leader, conflict="REPLACE")

    def waiting(self, monitor: str) -> list[Held]:
        """Return the spectra that still wait, oldest first, each with its source's present name."""
        query = (
            "SELECT id, source, file, sample, metadata, acquired, stored, "
            "iif(time_source = 'file', time_note, NULL) FROM gathered "
            "JOIN measurements ON id = measurement WHERE monitor = ? AND leader IS NULL ORDER BY id"
        )
        names, waiting = self._source_names(), []
        for held in map(Held._make, self._db.execute(query, [monitor])):
            source = names.present(held.source, held.measurement)
            waiting.append(held._replace(source=source, metadata=msgspec.json.decode(str(held.metadata))))
        return waiting

    def members(self, result: StoredResult) -> list[int]:
        """Return the measurements that a result rests on, in order of acquisition. On a plate, any well has one."""
        of_result = "SELECT leader FROM gathered WHERE monitor = ?1 AND measurement = ?2"
        query = (
            "SELECT measurement FROM gathered JOIN measurements ON id = measurement "
            f"WHERE monitor = ?1 AND leader = ({of_result}) ORDER BY acquired, id"
        )
        return self._db.column(query, result.monitor, result.measurement) or [result.measurement]

    def hand_on(self, old: str, new: str) -> None:
        """Give the spectra that wait for a monitor to its new name."""
        self._db.execute("UPDATE OR IGNORE gathered SET monitor = ? WHERE monitor = ? AND leader IS NULL", [new, old])
