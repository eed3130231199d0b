"""The batches that a monitor has had, whether a person declared them or their files did. Times are in microseconds."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Self

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.batches.periods import Periods
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.messages import suggestion
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.times import MINUTE, now

STILL_READ = 30 * MINUTE  # after its last reading, for which a batch that only files state counts as running
LISTED_BATCHES = 20  # the latest, which a refusal chooses its hint from
type State = Literal["planned", "running", "ended"]


class Run(NamedTuple):
    """A span of time that a batch went on for without a break. It is open while `until` is `EVER`."""

    start: int
    until: int


class BatchLife(NamedTuple):
    """When a batch ran on one monitor. It has several runs only if it was taken up again."""

    name: str
    runs: list[Run]
    is_being_read: bool = False  # the latest readings state it, and nobody has ended it

    @classmethod
    def spanning(cls, lives: Sequence[Self]) -> Self:
        """Return the life of a batch on several monitors: from its first start to its last end."""
        whole = Run(min(life.start for life in lives), max(life.until for life in lives))
        return cls(lives[0].name, [whole], any(life.is_being_read for life in lives))

    @property
    def start(self) -> int:
        """Return when it began."""
        return self.runs[0].start

    @property
    def until(self) -> int:
        """Return the first moment after it, which is `EVER` if no end is declared."""
        return self.runs[-1].until

    @property
    def state(self) -> State:
        """Return whether it is `planned`, `running` or `ended` at present."""
        if self.start > now():
            return "planned"
        return "running" if self.until > now() or self.is_being_read else "ended"

    def covers(self, time: int) -> bool:
        """Return whether it ran at this time."""
        return any(run.start <= time < run.until for run in self.runs)


class History:
    """One monitor's batches, under every name that the monitor has had."""

    def __init__(self, config: Config, journal: JournalReader, monitor: str) -> None:
        self._journal, self.monitor = journal, monitor
        self.former_names = former_names(config, journal, monitor)
        self.names = [*self.former_names, monitor]
        self.periods = Periods(journal, monitor, self.former_names)

    @cached_property
    def batches(self) -> dict[str, BatchLife]:
        """Return the batches by name, in order of their starts. Each reaches at least as far as its results do."""
        runs: dict[str, list[Run]] = {}
        for stretch in self.periods.stretches():
            own = runs.setdefault(stretch.batch, [])
            start = own.pop().start if own and own[-1].until == stretch.start else stretch.start
            own.append(Run(start, stretch.until))
        for monitor in self.names:
            for name, first, last in self._journal.batches.of_monitor(monitor):
                own = runs.setdefault(name, [Run(first, last + 1)])
                own[0] = own[0]._replace(start=min(own[0].start, first))
                own[-1] = own[-1]._replace(until=max(own[-1].until, last + 1))
        being_read = self._batch_being_read()
        lives = (BatchLife(name, own, name == being_read) for name, own in runs.items() if name)
        return {life.name: life for life in sorted(lives, key=lambda life: life.start)}

    def _batch_being_read(self) -> str | None:
        """Return the batch that a recent reading's own file states, unless an end is declared for it."""
        last = self._journal.batches.last_marks(self.monitor, now())
        if last is None or now() - last.time > STILL_READ or last.batch == self.periods.at(last.time).batch:
            return None
        is_ended = any(period.replaces == last.batch and not period.batch for period in self.periods.declarations)
        return None if is_ended else last.batch


def former_names(config: Config, journal: JournalReader, monitor: str) -> list[str]:
    """Return a monitor's earlier names, oldest first. One that the config has again belongs to another monitor."""
    return [name for name in journal.changes.former_names(monitor) if name not in config.monitors]


def every_monitor(config: Config, journal: JournalReader) -> list[str]:
    """Return the names of the config's monitors, and then those that only the journal still has."""
    return list(dict.fromkeys([*config.monitors, *journal.results.monitors()]))


def every_history(config: Config, journal: JournalReader) -> list[History]:
    """Return the history of each monitor that there is or has been. One that was renamed counts once."""
    histories = [History(config, journal, monitor) for monitor in every_monitor(config, journal)]
    renamed = {name for history in histories for name in history.former_names}
    return [history for history in histories if history.monitor not in renamed]


def having_batch(histories: Iterable[History], batch: str) -> list[History]:
    """Return the histories that have this batch, or refuse a name that none has."""
    histories = list(histories)
    if having := [history for history in histories if batch in history.batches]:
        return having
    lives = sorted((life for history in histories for life in history.batches.values()), key=lambda life: -life.start)
    if not lives:
        raise TiterwatchError(f"there is no batch {batch}, or any other; `titerwatch batch` starts one")
    latest = list(dict.fromkeys(life.name for life in lives))[:LISTED_BATCHES]
    raise TiterwatchError(f"there is no batch {batch}; {suggestion(batch, latest)} (`titerwatch batches` lists them)")
