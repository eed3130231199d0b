"""The ledger of files: how far each has been read, and why any gave no result."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.records import ProblemFile
from titerwatch.daemon.worker.messages import Outcome
from titerwatch.drivers.files.bookmarks import ledger_entry
from titerwatch.drivers.sources.source import Arrival


class Problems(NamedTuple):
    """The files that gave no results."""

    total: int
    latest: list[ProblemFile]


class FileStore:
    """One entry for each file of each source. A file's stamp tells whether it has changed since it was read."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def note(self, source: str, arrival: Arrival, outcome: Outcome, seen: int) -> bool:
        """Enter a file in the ledger, and return whether it has a problem that is news."""
        known_cause = self._db.value("SELECT cause FROM files WHERE source = ? AND name = ?", source, arrival.name)
        # With no stamp it is read again at the next start: settings or an upgrade may have made it readable.
        # One that stops workers holds up its source for seconds, so it gets only one more chance.
        is_settled = outcome.status == "read" or (outcome.status == "crashes" and known_cause is not None)
        is_whole = is_settled and outcome.settles(arrival)
        stamp = ledger_entry(arrival.stamp if is_whole else None, outcome.bookmark or arrival.bookmark)
        self._db.insert("files", source, arrival.name, stamp, outcome.status, outcome.cause, seen, conflict="REPLACE")
        return outcome.cause not in (None, known_cause)

    def taken(self, source: str) -> dict[str, str]:
        """Return the stamp of each file that the source has read, by the file's name."""
        return dict(self._db.execute("SELECT name, stamp FROM files WHERE source = ? AND stamp NOT NULL", [source]))

    def has_taken(self, source: str, name: str, stamp: str) -> bool:
        """Return whether this version of the file has been read."""
        return bool(self._db.value("SELECT stamp FROM files WHERE source = ? AND name = ?", source, name) == stamp)

    def problems(self, sources: Sequence[str], count: int) -> Problems:
        """Return how many of these sources' files gave no results, and the latest `count` of them."""
        problems = f"FROM files WHERE cause IS NOT NULL AND +source IN ({', '.join('?' * len(sources))})"
        query = f"SELECT source, name, status, cause {problems} ORDER BY seen DESC LIMIT ?"
        latest = [ProblemFile(*row) for row in self._db.execute(query, [*sources, count])]
        return Problems(self._db.value(f"SELECT count(*) {problems}", *sources), latest)

    def retry_problems(self) -> None:
        """Have every file that gave no result read again."""
        self._db.execute("UPDATE files SET stamp = NULL WHERE cause NOT NULL")

    def forget(self, gone: Collection[tuple[str, str]]) -> None:
        """Drop the files, each a source and a name, that have left their folders. Keep those that gave no result."""
        self._db.executemany("DELETE FROM files WHERE source = ? AND name = ? AND cause IS NULL", gone)
        self._db.executemany("DELETE FROM rows_read WHERE source = ? AND name = ?", gone)

    def drop(self, source: str, names: Collection[str]) -> None:
        """Drop these files of a source, whether or not they gave a result."""
        self._db.executemany("DELETE FROM files WHERE source = ? AND name = ?", [(source, name) for name in names])

    def hand_on(self, old: str, new: str) -> None:
        """Give a source's entries to its new name."""
        for table in ("files", "rows_read"):
            self._db.execute(f"DELETE FROM {table} WHERE source = ?", [new])  # of an earlier source with that name
            self._db.execute(f"UPDATE {table} SET source = ? WHERE source = ?", [new, old])
