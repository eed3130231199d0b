"""What the journal gives back."""

import math
from typing import Any, Literal, NamedTuple

import msgspec

from titerwatch.core.result import Result
from titerwatch.core.text.roles import role_of
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.monitoring.events import AlarmEvent, AlarmKey
from titerwatch.daemon.monitoring.kinds import Cause, Priority
from titerwatch.daemon.times import rfc3339, with_readable_times

Stream = Literal["results", "alarms", "lab"]


class Marks(NamedTuple):
    """Where a result stands in its process."""

    time: int  # as it is charted
    late: bool
    batch: str
    phase: str
    smoothed: float | None = None  # the average of its series up to it, where the monitor asks for one
    tunnel: Position | None = None  # where the monitor has learned a course
    variables: dict[str, float] | None = None  # of the process, as of its time; None if none was known


class StoredResult(Result, frozen=True, kw_only=True):
    """A result, with where and when its measurement was made. Times are in microseconds."""

    id: int
    source: str
    file: str
    monitor: str
    model: str
    acquired: int
    time_source: str
    time_note: str | None
    stored: int
    time: int
    late: bool
    batch: str
    phase: str
    smoothed: float | None = None
    tunnel: Position | None = None
    variables: dict[str, float] = msgspec.field(default_factory=dict)
    metadata: dict[str, str]
    point_ns: int
    measurement: int
    specimen: str | None  # of an image
    area_mm2: float | None

    def public(self) -> dict[str, Any]:
        """Return the keys that `results --json` prints."""
        internal = ("time", "point_ns", "measurement", "specimen", "area_mm2")
        fields = {key: value for key, value in super().public().items() if key not in internal}
        fields["tunnel"] = msgspec.to_builtins(self.tunnel)
        return fields | {"acquired": rfc3339(self.acquired), "stored": rfc3339(self.stored)}


class Held(NamedTuple):
    """A stored spectrum that waits for others."""

    measurement: int
    source: str
    file: str
    sample: str
    metadata: dict[str, str]
    acquired: int
    stored: int
    time_doubt: str | None  # why its time cannot be used to join it

    @property
    def folder(self) -> str:
        """Return the subfolder of its source that its file is in, which may be empty."""
        return self.file.rpartition("/")[0]

    @property
    def is_sample(self) -> bool:
        """Return whether it is of a sample, and not of a blank, a standard, a control or an empty well."""
        return role_of(self.sample, self.metadata) == "sample"

    @property
    def plate(self) -> str | None:
        """Return what it shares with the other wells of its file, if it is of a well."""
        return f"{self.source}/{self.file}@{self.stored}" if self.metadata.get("well") else None


class Alarm(msgspec.Struct, frozen=True):
    """An alarm's life so far."""

    id: int
    kind: str
    subject: str
    analyte: str
    cause: Cause
    message: str
    raised: int
    cleared: int | None
    acknowledged_by: str | None
    comment: str | None
    shelved_until: int | None
    source: str = ""
    priority: Priority = "medium"

    @property
    def key(self) -> AlarmKey:
        """Return what the alarm is about."""
        return AlarmKey(self.kind, self.subject, self.analyte, self.source)

    def public(self) -> dict[str, Any]:
        """Return the keys that `status --json` and the page show."""
        return with_readable_times(self, "raised", "cleared", "shelved_until")


class Change(msgspec.Struct, frozen=True):
    """An entry of the audit log. What `detail` holds depends on its kind."""

    id: int
    time: int
    user: str
    kind: str
    monitor: str
    detail: dict[str, Any]

    def public(self) -> dict[str, Any]:
        """Return the keys that `audit --json` prints."""
        return with_readable_times(self, "time")


class LabResult(msgspec.Struct, frozen=True):
    """A value from the laboratory, and what the model gave for the same sample, if anything."""

    id: int
    monitor: str
    analyte: str
    sample: str
    time: int
    value: float | None  # None, with no bound, withdraws the one that it supersedes
    result: int  # the one that it is joined to, or 0
    predicted: float | None
    half_width: float  # of the prediction's interval
    supersedes: int | None
    user: str
    unit: str = ""  # empty in journal format 1
    tolerance: int = 0  # how far from its time a result may be
    model: str = ""  # that gave the result
    doubt: str = ""  # why the difference says nothing about the model's bias; empty if it does
    bound: str = ""  # in place of a value that is out of range: `<0.02`, `>100`, `<range` or `>range`
    analysed: int = 0  # when an analyser measured it, if that is the only time that its export stated

    @property
    def is_withdrawal(self) -> bool:
        """Return whether it only takes back the one that it supersedes."""
        return self.value is None and not self.bound

    @property
    def limit(self) -> float | None:
        """Return the number in its bound, if there is one."""
        return float(self.bound[1:]) if self.bound[-1:].isdigit() else None

    @property
    def least_difference(self) -> float | None:
        """Return the difference or, for a bound, how large it is at least. A prediction within the bound gives None."""
        if self.predicted is None or (limit := self.limit) is None:
            return self.difference
        low, high = (limit, math.inf) if self.bound.startswith(">") else (0.0 if limit >= 0 else -math.inf, limit)
        return None if low < self.predicted < high else self.predicted - min(max(self.predicted, low), high)

    @property
    def text(self) -> str:
        """Return its value or its bound, as people write it."""
        return self.bound if self.value is None else f"{self.value:g}"

    @property
    def difference(self) -> float | None:
        """Return by how much the model was above the laboratory."""
        return None if self.value is None or self.predicted is None else self.predicted - self.value

    def public(self) -> dict[str, Any]:
        """Return the keys that reports and outputs show."""
        return with_readable_times(self, "time") | {"difference": self.difference}


class ProblemFile(msgspec.Struct, frozen=True):
    """A file that gave no result, and why."""

    source: str
    name: str
    status: str
    cause: str


Record = StoredResult | AlarmEvent | LabResult
