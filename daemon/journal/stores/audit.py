"""The hash chain, as `verify` and retention use it."""

from collections.abc import Iterator

from titerwatch.daemon.journal.chain import links, pruning
from titerwatch.daemon.journal.database import Database, json_text
from titerwatch.daemon.journal.stores.trends import WIDTHS


class AuditStore:
    """The chain's links, and the cuts that retention has made at its start."""

    def __init__(self, db: Database) -> None:
        self._db, self._connection = db, db.connection

    def head(self) -> str:
        """Return the hash of the latest link, which vouches for everything before it."""
        return links.last_link(self._connection).hash.hex()

    def has_link(self, head: str) -> bool:
        """Return whether a head that was noted earlier is still a link of the chain."""
        return bool(self._db.value("SELECT 1 FROM audit WHERE lower(hex(hash)) = ?", head.lower()))

    def commit_of(self, table: str, row: int) -> links.Commit | None:
        """Return the commit that added this row, or None if retention has removed its link."""
        return links.commit_of(self._connection, table, row)

    def breaks(self) -> Iterator[str]:
        """Yield a line for each place where the journal is not as it was written."""
        return links.breaks(self._connection)

    def cut(self) -> links.Cut:
        """Return how far retention has got."""
        return links.last_cut(self._connection)

    def removed_results(self) -> int:
        """Return how many results retention has removed. They are those with the lowest ids."""
        return links.base_link(self._connection, self.cut()).last("results")

    def next_to_prune(self, raw_before: int) -> range:
        """Return the measurements whose raw data the next call of `prune` would remove."""
        return pruning.next_step(self.cut(), raw_before)

    def keep(self, measurement: int) -> None:
        """Have retention leave a measurement and its raw data for good."""
        self._db.insert("kept", None, measurement, links.measurement_hash(self._connection, measurement))

    def prune(self, raw_before: int, all_before: int, sent: int) -> list[bytes] | None:
        """Take one step of retention. Return the hashes of the raw data that are gone, or None if nothing was left.

        Raw data go for the measurements before `raw_before`, and everything for those before `all_before`, but no
        result after `sent`.
        """
        earlier_cut = self.cut()
        cut, unused = pruning.drop_raw(self._connection, earlier_cut, raw_before)
        cut = pruning.drop_records(self._connection, cut, all_before, sent, WIDTHS)
        if cut == earlier_cut:
            return None
        self._db.insert("cuts", None, cut.raw, cut.link, json_text(cut.lasting))
        if cut.link:
            oldest = (
                "SELECT stored FROM measurements WHERE id NOT IN (SELECT measurement FROM kept) ORDER BY id LIMIT 1"
            )
            self._db.execute(f"DELETE FROM files WHERE cause NOT NULL AND seen < ({oldest})")
        return unused
