"""Spectra that a model answers for together wait here. The journal lists them, so a restart loses none."""

from collections import deque
from collections.abc import Sequence
from typing import Protocol

from titerwatch.core.pairing import Bundle, Candidate, alone, identify, lacking, pair
from titerwatch.daemon.config import Monitor
from titerwatch.daemon.journal.records import Held
from titerwatch.daemon.queues import ATTEMPTS

JOB_SPECTRA = 256


class Rule(Protocol):
    """Says which spectra belong together. Those with different keys never do."""

    def key(self, one: Held) -> str: ...

    def settle(self, held: Sequence[Held], now: int | None) -> list[Bundle[Held]]:
        """Return the bundles that are complete; given the time, also those that have waited long enough."""


class Pairs:
    def __init__(self, monitor: Monitor, inputs: Sequence[str]) -> None:
        self._monitor, self._inputs = monitor, inputs

    def key(self, one: Held) -> str:
        return identify(one.sample, one.metadata, one.folder).name

    def settle(self, held: Sequence[Held], now: int | None) -> list[Bundle[Held]]:
        seconds = self._monitor.pair_seconds
        candidates = [
            Candidate(
                self._monitor.sources[one.source],
                identify(one.sample, one.metadata, one.folder),
                one.acquired / 1e6,
                one,
            )
            for one in held
        ]
        bundles, unpaired = pair(candidates, self._inputs, seconds)
        overdue = (one for one in unpaired if now is not None and now - one.item.stored > seconds * 1e6)
        return bundles + [alone(one, f"{lacking(one, self._inputs)} came within {seconds:g} s") for one in overdue]


class Gatherer:
    """Has one job out at a time, so that a monitor's results stay in order."""

    def __init__(self, rule: Rule, patience_seconds: float, held: Sequence[Held]) -> None:
        self._rule, self._patience = rule, patience_seconds * 1e6
        self._held: dict[str, list[Held]] = {}
        self._touched: set[str] = set()
        self._ready: deque[Bundle[Held]] = deque()
        self._out: list[Bundle[Held]] = []
        self._failures = 0
        for one in held:
            self.add(one)

    def add(self, one: Held) -> None:
        self._held.setdefault(key := self._rule.key(one), []).append(one)
        self._touched.add(key)

    def settle(self, now: int | None = None) -> None:
        """Given the time, also close what has waited long enough."""
        if now is not None:
            self._touched |= {key for key, held in self._held.items() if now - held[0].stored > self._patience}
        settled = []
        while self._touched:
            held = self._held.pop(key := self._touched.pop())
            settled += (bundles := self._rule.settle(held, now))
            taken = {one.measurement for bundle in bundles for one in bundle.items}
            if left := [one for one in held if one.measurement not in taken]:
                self._held[key] = left
        self._ready += sorted(settled, key=lambda bundle: (bundle.items[0].acquired, bundle.items[0].measurement))

    def take(self) -> list[Bundle[Held]]:
        """The next job's bundles, if it is time for one. After a failure, they go singly."""
        if self._out:
            return []
        room = 1 if self._failures else JOB_SPECTRA
        while self._ready and room > 0:
            self._out.append(self._ready.popleft())
            room -= len(self._out[-1].items)
        return self._out

    def finish(self) -> list[Bundle[Held]]:
        done, self._out, self._failures = self._out, [], 0
        return done

    def retry(self) -> bool:
        """Put a lost job back. Returns False for a single bundle that has had all its attempts."""
        self._failures += 1
        if self._failures >= ATTEMPTS and len(self._out) == 1:
            return False
        self._ready.extendleft(reversed(self._out))
        self._out = []
        return True
