"""The contract between the daemon and an output: its settings, the output itself, and the errors that it may raise."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Record, Stream
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.status_records import Status
from titerwatch.drivers.settings import Settings

type Refusals = dict[int, str]  # the cause, by the id of each record that the destination will never take

MOST_AT_ONCE = 5000  # records in one call to an output


class TryLaterError(Exception):
    """Delivery has failed, though nothing is wrong with the records. Users see the message, so it holds no secret."""

    def __init__(self, problem: str, seconds: float = 0.0) -> None:
        super().__init__(problem)
        self.seconds = seconds  # for which the destination has asked to be left alone


class GoneError(TryLaterError):
    """The destination has to be made anew, and then needs every record again."""


class NotYetError(Exception):
    """The output would rather have these records again shortly, with those that follow."""


class Output:
    """An open connection to a destination, which one thread uses. Only `send` has to be written.

    After a crash the same records come again, so sending them twice must do no harm.
    """

    def send(self, records: Sequence[Record]) -> Refusals:
        """Deliver the records and return those that were refused for good, or raise one of the errors above."""
        raise NotImplementedError

    def send_again(self, event: AlarmEvent) -> bool:
        """Deliver an event that was refused before, and return whether it was taken. It is needed by `is_notifier`."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Get ready for a round of records that are yet to be read, or raise one of the errors above."""

    def create(self) -> None:
        """Make the destination that `GoneError` was about, if that is allowed."""

    def pulse(self, status: Status) -> None:
        """Deliver the daemon's status. It comes every few seconds if `has_pulse` is set, and is never sent twice."""

    def close(self) -> None:
        """Release the connection."""


class OutputSettings(Settings):
    """An output's keys in the config. The class variables tell the daemon how to treat that kind of output."""

    streams: ClassVar[tuple[Stream, ...]] = ("alarms", "results")  # an alarm never waits behind a backlog of results
    is_live: ClassVar[bool] = False  # if so, it gets only what happens while the daemon runs
    has_pulse: ClassVar[bool] = False  # if so, it gets the daemon's status too, and alarms' next steps only there
    is_notifier: ClassVar[bool] = False  # if so, `resend` repeats only what it refused, and not the whole journal

    alarm_after_seconds: float = Field(default=60.0, gt=0)  # how long delivery may fail

    @property
    def destination(self) -> str:
        """Return the name, with no secret in it, that progress is stored under. A new one is sent the whole journal."""
        raise NotImplementedError

    @property
    def keeps_results(self) -> bool:
        """Return whether the destination must get every result, so that retention has to wait for it."""
        return "results" in self.streams and not self.is_live

    def mistakes(self) -> dict[str, str]:
        """Return how to mend each key that names something missing, such as a secret's file."""
        return {}

    def open(self, journal: JournalReader) -> Output:
        """Return the output that these settings describe. It may read the journal in the thread that opens it."""
        raise NotImplementedError
