"""A watched folder. It offers each finished file once, and never writes, moves or locks anything."""

import math
import os
import queue
import re
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from typing import Annotated, Literal

import msgspec
from pydantic import BeforeValidator, Field

from titerwatch.drivers.settings import ConfigPath, ReadSettings
from titerwatch.drivers.sources.changes import REPORTS_CLOSING, Change, ChangeFeed
from titerwatch.drivers.sources.listing import is_temporary, natural_key, walk
from titerwatch.drivers.sources.source import Arrival, Intake, Source, stamp_of

SCAN_SLICE = 100  # files between two looks at the inbox, so that old files never delay a new one
SCAN_SHARE = 0.02  # of one core, at most
HELD_OPEN_SECONDS = 60.0  # some programs never close their file
MAX_RETRY_SECONDS = 60.0
RELEASE_SECONDS = 0.05


def _as_patterns(value: object) -> object:
    patterns = [value] if isinstance(value, str) else value
    return [re.sub(r"^\.", "*.", str(one).lower()) for one in patterns] if isinstance(patterns, list) else value


Patterns = Annotated[list[str], BeforeValidator(_as_patterns)]


class FolderSettings(ReadSettings):
    driver: Literal["folder"]
    path: ConfigPath
    pattern: Patterns = Field(default=["*"], min_length=1)
    exclude: Patterns = Field(default=[])
    quiet_seconds: float = Field(default=2.0, gt=0)
    set_seconds: float = Field(default=30.0, gt=0)
    scan_seconds: float = Field(default=1.0, gt=0)

    def open(self) -> Source:
        return Folder(self)

    def mistakes(self) -> dict[str, str]:
        return {} if self.path.is_dir() else {"path": f"{self.path} is not a folder; create it or mount its share"}


@dataclass
class _Pending:
    arrival: Arrival
    since: float  # when it last changed, on the monotonic clock
    due: float = math.inf  # when to offer it; infinite while an offer is out
    tries: int = 0


class Folder:
    def __init__(self, settings: FolderSettings) -> None:
        self._settings = settings
        self._root = str(settings.path) + os.sep
        self._inbox: queue.SimpleQueue[Change | tuple[Arrival, bool] | None] = queue.SimpleQueue()
        self._taken: dict[str, str] = {}
        self._pending: dict[str, _Pending] = {}
        self._created: dict[str, bool] = {}  # new files that are not closed yet; True once written to
        self._feed: ChangeFeed | None = None
        self._watched: tuple[int, int] | None = None
        self._is_holding = True  # new files queue behind the backlog, so that charts see them in order
        self._hold_until = self._next_release = math.inf

    def done(self, arrival: Arrival, final: bool) -> None:
        self._inbox.put((arrival, final))

    def stop(self) -> None:
        self._inbox.put(None)

    def run(self, intake: Intake, taken: Mapping[str, str]) -> None:
        self._intake, self._taken = intake, dict(taken)
        scans, next_slice = self._scans(), 0.0
        try:
            while True:
                with suppress(queue.Empty):
                    wait = min(next_slice, max(self._next_release, self._hold_until)) - time.monotonic()
                    if (message := self._inbox.get(timeout=max(0.0, wait))) is None:
                        return
                    if isinstance(message, Change):
                        self._on_change(message)
                    else:
                        self._on_done(*message)
                if time.monotonic() >= max(self._next_release, self._hold_until):
                    self._release()
                if time.monotonic() >= next_slice and (self._inbox.empty() or time.monotonic() > next_slice + 0.1):
                    next_slice = time.monotonic() + next(scans)
        finally:
            self._watch(None)

    def _scans(self) -> Iterator[float]:
        """Scan for ever, a slice at a time, yielding how long to pause."""
        while True:
            errors: list[OSError] = []
            try:
                status = os.stat(self._root)  # noqa: PTH116
                self._watch((status.st_dev, status.st_ino))
            except OSError:
                self._watch(None)
            entries, spent, backlog = walk(self._root, errors.append), time.thread_time(), math.isinf(self._hold_until)
            started, seen = time.monotonic(), list[_Pending]()
            while batch := list(islice(entries, SCAN_SLICE)):
                seen += filter(None, (self._look(entry.path) for entry in batch))
                yield 0.0
            for pending in sorted((one for one in seen if one.since >= started), key=_age):
                self._ask_for_proof(pending)
            if backlog:
                self._hold_until = time.monotonic() + (self._settings.quiet_seconds if self._pending else 0)
                self._next_release = 0.0
            faults = [e for e in errors if e.filename == self._root or not isinstance(e, FileNotFoundError)]
            self._intake.report(f"cannot list {faults[0].filename}: {faults[0].strerror}" if faults else None)
            yield max(self._settings.scan_seconds, (time.thread_time() - spent) / SCAN_SHARE)

    def _watch(self, folder: tuple[int, int] | None) -> None:
        """A folder that is remounted or remade is a new one, and needs a new watch."""
        if folder != self._watched:
            if self._feed:
                self._feed.close()
            self._feed = ChangeFeed(self._root, self._inbox.put) if folder else None
            self._watched = folder

    def _on_change(self, change: Change) -> None:
        name = self._name(change.path)
        if name is None or any(map(is_temporary, name.split("/"))):
            return
        if change.kind == "created" and REPORTS_CLOSING:
            self._created[name] = False
        elif change.kind == "modified" and name in self._created:
            self._created[name] = True
        elif change.kind in ("closed", "renamed"):
            self._created.pop(name, None)
        if change.kind == "renamed":
            self._taken.pop(name, None)
        pending = self._look(change.path)
        if pending and change.kind == "closed":
            self._ask_for_proof(pending)
        elif pending and change.kind == "renamed" and not math.isinf(pending.due):
            pending.arrival = msgspec.structs.replace(pending.arrival, evidence="renamed")
            if self._is_holding:
                self._schedule(pending, 0)
            else:
                self._offer(pending)

    def _name(self, path: str) -> str | None:
        """The file's name in the journal, or None if the patterns leave it out."""
        name = os.fsencode(path.removeprefix(self._root)).decode(errors="backslashreplace").replace(os.sep, "/")
        return name if _matches(name, self._settings.pattern) and not _matches(name, self._settings.exclude) else None

    def _look(self, path: str) -> _Pending | None:
        """Note the file's present state. Any change starts its quiet period again."""
        if (name := self._name(path)) is None:
            return None
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            status = None
        if status is None or not stat.S_ISREG(status.st_mode) or self._taken.get(name) == stamp_of(status):
            self._pending.pop(name, None)
            self._created.pop(name, None)
            return None
        pending = self._pending.get(name)
        if pending is None or pending.arrival.stamp != stamp_of(status):
            arrival = Arrival(name, stamp_of(status), os.fsencode(path), status.st_size, status.st_mtime_ns, "quiet")
            pending = self._pending[name] = _Pending(arrival, time.monotonic())
            self._schedule(pending, self._settings.quiet_seconds)
        return pending

    def _schedule(self, pending: _Pending, seconds: float) -> None:
        pending.due = time.monotonic() + seconds
        self._next_release = min(self._next_release, pending.due)

    def _release(self) -> None:
        now, self._is_holding = time.monotonic(), False
        due = [pending for pending in self._pending.values() if pending.due <= now]
        for pending in sorted(due, key=_age):
            if self._look(os.fsdecode(pending.arrival.path)) is not pending:
                continue
            if self._created.get(pending.arrival.name) and now < pending.since + HELD_OPEN_SECONDS:
                self._schedule(pending, self._settings.quiet_seconds)
            else:
                self._offer(pending)
        self._next_release = max(now + RELEASE_SECONDS, min((p.due for p in self._pending.values()), default=math.inf))

    def _offer(self, pending: _Pending) -> None:
        pending.due = math.inf
        self._intake.offer(pending.arrival)

    def _ask_for_proof(self, pending: _Pending) -> None:
        if not self._is_holding and not math.isinf(pending.due):
            self._intake.offer(msgspec.structs.replace(pending.arrival, evidence="none"))

    def _on_done(self, arrival: Arrival, final: bool) -> None:
        pending = self._pending.get(arrival.name)
        if pending is None or pending.arrival.stamp != arrival.stamp:
            return
        if final:
            self._taken[arrival.name] = arrival.stamp
            del self._pending[arrival.name]
        elif arrival.evidence != "none":
            self._schedule(pending, min(self._settings.quiet_seconds * 2 ** min(pending.tries, 20), MAX_RETRY_SECONDS))
            pending.tries += 1


def _age(pending: _Pending) -> tuple[int, list[str | int]]:
    return pending.arrival.modified_ns, natural_key(pending.arrival.name)


def _matches(name: str, patterns: list[str]) -> bool:
    spellings = name.lower(), name.lower().rpartition("/")[2]
    return any(fnmatchcase(spelling, pattern) for pattern in patterns for spelling in spellings)
