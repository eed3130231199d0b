"""Whether a monitor's latest result still stands for the process. OPC UA, the page and the metrics all ask here."""

from typing import NamedTuple

from titerwatch.daemon.heartbeat import Heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.times import SECOND, now, readable_time


class LiveValue(NamedTuple):
    """An analyte's latest result, and whether it may be shown as current."""

    result: StoredResult
    why_stale: str | None  # None if it is current


class LiveValues:
    """Looks up latest results, and judges them by one heartbeat and the alarms that stand when it is made."""

    def __init__(self, journal: JournalReader, heartbeat: Heartbeat | None) -> None:
        self._journal = journal
        self._heartbeat = heartbeat
        self.standing_events = [event for event in journal.alarms.latest_events() if event.active]

    def of(self, monitor: str, analyte: str) -> LiveValue | None:
        """Return an analyte's live value, or None if it has no result yet."""
        result = self._journal.results.live(monitor, analyte)
        return LiveValue(result, self._why_stale(result)) if result else None

    def _why_stale(self, result: StoredResult) -> str | None:
        """Return why the result must not be shown as current; or None, if it may."""
        if self._heartbeat is None:
            return "the daemon is not running"
        if self._heartbeat.is_disk_full:
            return "the disk is full, so nothing is measured"
        for alarm in self.standing_events:
            if alarm.kind == "silence" and alarm.subject == result.monitor and alarm.source in ("", result.source):
                return "the instrument is silent"
            if alarm.kind in ("source", "unreadable") and alarm.subject == result.source:
                return f"{result.source} cannot be read"
        fresh_seconds = self._heartbeat.fresh_seconds.get(result.monitor, {}).get(result.source, 0.0)
        if abs(now() - result.time) > fresh_seconds * SECOND:
            return f"it is from {readable_time(result.time)}"
        return None
