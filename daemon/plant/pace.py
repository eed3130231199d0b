"""When an analyte's next result is overdue.

The alarm `silence` is for people, and waits for at least a minute. A controller must know sooner.
"""

from collections import deque
from itertools import islice

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.monitoring.rhythm import Rhythm
from titerwatch.daemon.times import EVER, SECOND

GAPS_TO_OVERDUE = 2.5  # so one reading may be missed, and a controller still knows before the third is due
LEAST_SECONDS = 2.0
MOST_WAITING = 2  # newer measurements, beyond which the daemon counts as working off a backlog
EARLIER_RESULTS = 200  # from which the pace is learned at a start
REMEMBERED_LAGS = 20


class Pace:
    """The rhythm of one analyte's results. That is slower than its source's where several spectra give one result."""

    def __init__(self, journal: JournalReader, monitor: str, analyte: str) -> None:
        self._rhythm = Rhythm()
        self._lags: deque[int] = deque(maxlen=REMEMBERED_LAGS)  # from each result's acquisition until it was stored
        self._last_id = 0
        earlier = list(islice(journal.results.latest_first(monitor, analyte), EARLIER_RESULTS))
        for result in reversed(earlier):
            self._note(result)

    @property
    def is_known(self) -> bool:
        """Whether enough results have come to tell when the next is overdue."""
        return bool(self._rhythm.gaps)

    def overdue_at(self, latest: StoredResult, waiting: int) -> int:
        """Take note of the latest result, and return when it stops being current; or never, if it is the first.

        `waiting` is how many measurements of its source have no result yet.
        """
        is_backlog = waiting > MOST_WAITING
        self._note(latest, is_backlog)
        gap = self._rhythm.usual_gap() or self._rhythm.longest_gap()
        if gap is None:
            return EVER
        # An instrument's clock and its exports may lag steadily, so a result is timed from when it should have come.
        lag = 0 if is_backlog else min(self._lags, default=0)
        return latest.time + lag + round(max(GAPS_TO_OVERDUE * gap, LEAST_SECONDS) * SECOND)

    def _note(self, result: StoredResult, is_backlog: bool = False) -> None:
        """Learn from a result, unless it is late or has been noted already."""
        if result.late or result.id == self._last_id:
            return
        self._last_id = result.id
        self._rhythm.note(result.time, result.stored, is_plate="well" in result.metadata)
        if not is_backlog:
            self._lags.append(result.stored - result.time)
