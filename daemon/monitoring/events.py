"""What monitoring gives out: the events of alarms, and the checks of standards."""

from typing import Any, Literal, NamedTuple

import msgspec

from titerwatch.daemon.monitoring.kinds import Cause, Priority
from titerwatch.daemon.times import with_readable_times

KINDS_WITH_A_NEXT_STEP = "suspect", "bias"  # of alarm: those that a better model may clear


class AlarmKey(NamedTuple):
    """What an alarm is about. Only one alarm with a given key stands at a time."""

    kind: str
    subject: str  # a monitor, a source or an output
    analyte: str = ""
    source: str = ""


class AlarmEvent(msgspec.Struct, frozen=True):
    """One step in an alarm's life. Times are in microseconds."""

    id: int
    kind: str
    subject: str
    analyte: str
    state: Literal["raised", "cleared", "acknowledged", "shelved", "unshelved"]
    time: int
    message: str
    value: float | None
    alarm: int = 0  # the id of the event that raised it
    active: bool = True  # whether it stands after this event
    cause: Cause = "process"
    user: str | None = None
    shelved_until: int | None = None
    stored: int = 0
    source: str = ""
    priority: Priority = "medium"

    @property
    def key(self) -> AlarmKey:
        """Return what the alarm is about."""
        return AlarmKey(self.kind, self.subject, self.analyte, self.source)

    def public(self) -> dict[str, Any]:
        """Return the keys that `alarms --json` prints."""
        return with_readable_times(self, "time", "stored", "shelved_until")


class Check(msgspec.Struct, frozen=True):
    """How one measurement of a standard compared with its reference. It passed if it has no fault."""

    source: str
    measurement: int
    time: int
    shift: float | None
    intensity: float | None
    fault: str | None

    def public(self) -> dict[str, Any]:
        """Return the keys that `checks --json` prints."""
        return with_readable_times(self, "time")
