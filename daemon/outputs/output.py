"""The contract between the daemon and an output."""

from collections.abc import Sequence
from typing import Protocol

from titerwatch.daemon.journal.records import Record


class TryLaterError(Exception):
    """Nothing is wrong with the records. The message is shown to users, so it holds no secret."""


class WasEmptyError(Exception):
    """The destination had to be made anew, so it needs every record again."""


class Output(Protocol):
    """Used by one thread. After a crash the same records come again, so sending must be repeatable."""

    def send(self, records: Sequence[Record]) -> dict[int, str]:
        """Deliver the records, or raise an error from above. Return the id and cause of each refused for good."""

    def close(self) -> None: ...


class OutputSettings(Protocol):
    @property
    def destination(self) -> str:
        """Names the place. A new destination is sent the whole journal."""

    @property
    def alarm_after_seconds(self) -> float:
        """How long delivery may fail before that is an alarm."""

    def mistakes(self) -> dict[str, str]:
        """The fix for each key that names something missing."""

    def open(self) -> Output: ...
