"""What a source's thread may ask of the daemon. Each call is passed on to the loop."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from titerwatch.daemon.alarms.health import Health
from titerwatch.daemon.mailbox import Mailbox
from titerwatch.drivers.sources.source import Arrival


@dataclass
class SourceIntake:
    name: str
    spool: Path
    mailbox: Mailbox
    admit: Callable[[str, Arrival], None]
    health: Health
    gone: list[tuple[str, str]]  # sources and names, for the next commit of housekeeping

    def offer(self, arrival: Arrival) -> None:
        self.mailbox.post(partial(self.admit, self.name, arrival))

    def report(self, problem: str | None) -> None:
        self.mailbox.post(partial(self.health.source_problems.__setitem__, self.name, problem))

    def lose(self, count: int, cause: str) -> None:
        self.mailbox.post(partial(self.health.lose, self.name, count, cause))

    def forget(self, names: Collection[str]) -> None:
        self.mailbox.post(partial(self.gone.extend, [(self.name, name) for name in names]))
