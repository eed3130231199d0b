"""A reference standard's checks of each source, and what a failed or missing one means for the results."""

from collections.abc import Iterator

from titerwatch.core.result import Doubt
from titerwatch.daemon.alarms.book import AlarmBook
from titerwatch.daemon.config import Config
from titerwatch.daemon.journal.records import AlarmKey, Check, now, readable_time
from titerwatch.daemon.journal.writer import Journal

_HINT = "`titerwatch checks` lists the results since the last pass"


class Standards:
    def __init__(self, config: Config, journal: Journal, book: AlarmBook) -> None:
        self._journal, self._book = journal, book
        self._hours = {name: source.standard.every_hours for name, source in config.sources.items() if source.standard}
        self._checks = {name: journal.checks(name) for name in self._hours}

    @property
    def keys(self) -> list[AlarmKey]:
        return [AlarmKey("standard", name) for name in self._hours]

    def take(self, check: Check) -> None:
        self._journal.add_check(check)
        self._checks[check.source] = self._journal.checks(check.source)

    def doubts(self, source: str, time: int) -> Iterator[tuple[Doubt, bool]]:
        """Yield what holds as of that time, and whether the measurement can still be sound."""
        if source in self._hours:
            check = next((one for one in self._checks[source] if one.time <= time), None)
            if check and check.fault:
                yield (
                    Doubt("uncertain", f"the standard failed its check at {readable_time(check.time)}: {check.fault}"),
                    False,
                )
            elif not check or time - check.time > self._hours[source] * 3600e6:
                last = f"the last was at {readable_time(check.time)}" if check else "there has been none"
                yield Doubt("uncertain", f"a check of the standard is overdue: {last}"), True

    def check(self) -> None:
        for key in self.keys:
            doubt = next(self.doubts(key.subject, now()), None)
            self._book.reflect(key, doubt and f"{doubt[0].reason}; {_HINT}", "the standard has passed its check")
