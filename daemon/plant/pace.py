"""When an analyte's next result is overdue.

The alarm `silence` is for people, and waits for at least a minute. A controller must know sooner.
"""

from itertools import islice

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.monitoring.rhythm import Rhythm
from titerwatch.daemon.times import EVER, SECOND

GAPS_TO_OVERDUE = 2.5  # so one reading may be missed, and a controller still knows before the third is due
LEAST_SECONDS = 2.0
MOST_WAITING = 2  # newer measurements, beyond which the daemon counts as working off a backlog
EARLIER_RESULTS = 200  # from which the pace is learned at a start


class Pace:
    """The rhythm of one analyte's results. That is slower than its source's where several spectra give one result."""

    def __init__(self, journal: JournalReader, monitor: str, analyte: str) -> None:
        self._rhythm = Rhythm()
        earlier = list(islice(journal.results.latest_first(monitor, analyte), EARLIER_RESULTS))
        for result in reversed(earlier):
            self._note(result)

    def overdue_at(self, latest: StoredResult, waiting: int) -> int:
        """Take note of the latest result, and return when it stops being current; or never, with no steady pace.

        `waiting` is how many measurements of its source have no result yet.
        """
        self._note(latest)
        gap = self._rhythm.usual_gap()
        if gap is None:
            return EVER
        # An instrument's clock and its exports may lag steadily, so a result is timed from when it came.
        start = latest.time if waiting > MOST_WAITING else latest.stored
        return start + round(max(GAPS_TO_OVERDUE * gap, LEAST_SECONDS) * SECOND)

    def _note(self, result: StoredResult) -> None:
        """Let the rhythm learn from a result that is not late. It passes over one that it has had."""
        if not result.late:
            self._rhythm.note(result.time, result.stored, is_plate="well" in result.metadata)
