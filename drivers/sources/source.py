"""The contract between a source and the daemon."""

import os
from collections.abc import Mapping
from typing import Protocol

import msgspec


class Arrival(msgspec.Struct, frozen=True):
    """One state of one file."""

    name: str  # unique within its source
    stamp: str
    path: bytes
    size: int
    modified_ns: int
    settled: bool  # if not, it is taken only when its format proves that it is finished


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
        """Called once for each offer, after its outcome is stored. One that is not final is to be offered again."""

    def stop(self) -> None: ...
