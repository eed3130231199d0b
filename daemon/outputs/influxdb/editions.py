"""Tell the points of a restored journal from those of the journal that it replaced.

A restore starts an *edition*. Records that the backup did not have are tagged with it, so they never meet an abandoned
point: version 3 keeps either of two points with the same tags and time, and its free edition cannot delete one.
"""

from typing import NamedTuple

from titerwatch.daemon.journal.records import Stream
from titerwatch.daemon.journal.stores.revisions import Restore

FIRST = ""  # the edition before any restore, whose points have no such tag


class Editions(NamedTuple):
    """The editions that lead to the present journal. The conditions that it gives are InfluxQL."""

    restores: list[Restore]

    @property
    def names(self) -> list[str]:
        """Return the tag of each edition, oldest first."""
        return [FIRST, *(str(restore.time) for restore in self.restores)]

    def of(self, stream: Stream, record: int) -> str:
        """Return the edition in which a record was stored."""
        return self.names[sum(record > last_id for _, last_id in self._ended(stream))]

    def standing(self, stream: Stream) -> str:
        """Return the condition that the stream's points meet if the journal has their records, or once had."""
        if not self.restores:
            return "\"station\" != ''"
        kept = [f'("edition" = \'{name}\' AND "id" <= {last_id})' for name, last_id in self._ended(stream)]
        present = f'("edition" = \'{self.names[-1]}\' AND "id" > 0)'
        return f"({' OR '.join([*kept, present])})"

    def abandoned(self, stream: Stream) -> list[str]:
        """Return conditions, of which each of the stream's other points meets one."""
        lost = [f'"edition" = \'{name}\' AND "id" > {last_id}' for name, last_id in self._ended(stream)]
        foreign = " AND ".join(f"\"edition\" != '{name}'" for name in self.names)
        return [*lost, foreign]

    def _ended(self, stream: Stream) -> list[tuple[str, int]]:
        """Return each edition but the present one, with the id of its last record that was kept."""
        return [
            (name, restore.last_ids.get(stream, 0)) for name, restore in zip(self.names, self.restores, strict=False)
        ]
