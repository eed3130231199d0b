"""The contract between a source and the daemon."""

import os
from collections.abc import Mapping
from typing import Literal, Protocol

import msgspec


class Arrival(msgspec.Struct, frozen=True):
    """One state of one file."""

    name: str  # unique within its source
    stamp: str
    path: bytes
    size: int
    modified_ns: int
    evidence: Literal["renamed", "quiet", "none"]  # that it is finished; with none, its format must prove that
    frames: tuple["Arrival", ...] = ()  # the files of a set, which this arrival stands for

    @property
    def files(self) -> tuple["Arrival", ...]:
        return self.frames or (self,)


def stamp_of(status: os.stat_result) -> str:
    """Changes whenever the content may have. Inode numbers are left out: network shares renumber them."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Intake(Protocol):
    """The daemon's side. Neither call blocks."""

    def offer(self, arrival: Arrival) -> None: ...

    def report(self, problem: str | None) -> None:
        """Say why the source cannot work, or that it works again."""


class Source(Protocol):
    """`run` is called once, in a thread of its own. `done` and `stop` come from another thread and do not block."""

    def run(self, intake: Intake, taken: Mapping[str, str]) -> None:
        """Offer arrivals, oldest first, until stopped. `taken` has the stamp of each name that is already stored."""

    def done(self, arrival: Arrival, final: bool) -> None:
        """Called when an offer's outcome is stored. One that is not final is to be offered again."""

    def stop(self) -> None: ...
