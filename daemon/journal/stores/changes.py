"""The audit log: who changed what, and when."""

from collections.abc import Iterator

import msgspec

from titerwatch.daemon.journal.database import Database, json_text, select_all
from titerwatch.daemon.journal.records import Change
from titerwatch.daemon.times import now


class ChangeStore:
    """Changes to the config, models, limits, batches and logins. One that concerns no single monitor names none."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, user: str, kind: str, monitor: str, detail: object) -> int:
        """Record a change that is made now, and return its id. `detail` is stored as JSON."""
        return self._db.insert("changes", None, now(), user, kind, monitor, json_text(detail))

    def all(self) -> list[Change]:
        """Return every change, oldest first."""
        return self._select("ORDER BY id")

    def latest_first(self, start: int, end: int) -> Iterator[Change]:
        """Yield the changes of a span of time, going back from its end."""
        return self._changes("WHERE time BETWEEN ? AND ? ORDER BY time DESC, id DESC", start, end)

    def of_kind(self, kind: str, monitor: str = "") -> list[Change]:
        """Return the monitor's changes of one kind, oldest first."""
        return self._select("WHERE kind = ? AND monitor = ? ORDER BY id", kind, monitor)

    def back_through(self, kind: str, monitor: str) -> Iterator[Change]:
        """Yield the monitor's changes of one kind, the latest first. Each is read only when it is asked for."""
        return self._changes("WHERE kind = ? AND monitor = ? ORDER BY id DESC", kind, monitor)

    def last(self, kind: str, monitor: str = "", **detail: str) -> Change | None:
        """Return the monitor's latest change of one kind whose detail has these values."""
        has_detail = "".join(f" AND json_extract(detail, '$.{key}') = ?" for key in detail)
        clause = f"WHERE kind = ? AND monitor = ?{has_detail} ORDER BY id DESC LIMIT 1"
        return next(iter(self._select(clause, kind, monitor, *detail.values())), None)

    def former_names(self, monitor: str) -> list[str]:
        """Return the other names that the monitor has had, the oldest first."""
        names = [monitor]
        for change in self._select("WHERE kind = 'rename' AND monitor != '' ORDER BY id DESC"):
            if change.monitor == names[-1]:
                names.append(change.detail["from"])
        return [name for name in dict.fromkeys(reversed(names)) if name != monitor]

    def _select(self, clause: str, *parameters: object) -> list[Change]:
        """Return the changes that the SQL clause selects."""
        return list(self._changes(clause, *parameters))

    def _changes(self, clause: str, *parameters: object) -> Iterator[Change]:
        """Yield the changes that the SQL clause selects."""
        rows = self._db.execute(f"{select_all(Change, 'changes')} {clause}", parameters)
        for number, time, user, kind, monitor, detail in rows:
            yield Change(number, time, user, kind, monitor, msgspec.json.decode(detail))
