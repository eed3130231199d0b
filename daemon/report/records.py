"""What a batch's report holds. Times are in microseconds, and RFC 3339 in JSON."""

from typing import Any

import msgspec

from titerwatch.daemon.commands.batches.history import State
from titerwatch.daemon.journal.records import Alarm
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.times import rfc3339

_TIME_KEYS = frozenset({"time", "start", "end", "made", "raised", "cleared", "shelved_until"})


class Span(msgspec.Struct, frozen=True):
    """A span of time in which something was amiss."""

    monitor: str
    analytes: list[str]
    start: int
    end: int
    why: str

    def overlaps(self, start: int, end: int) -> bool:
        """Return whether it shares any time with another span."""
        return self.start <= end and start <= self.end


class ReportedAlarm(Alarm, frozen=True, kw_only=True):
    """An alarm of the batch."""

    monitor: str
    inherited: bool  # it was raised before, and this batch kept it standing


class LabValue(msgspec.Struct, frozen=True):
    """A lab value of the batch, beside what the model gave."""

    monitor: str
    time: int
    sample: str
    analyte: str
    unit: str
    value: float | None  # None if it was withdrawn, or is out of range
    bound: str  # such as `<0.02`, if it is out of range
    earlier_values: list[float]  # that it corrects, the first one first
    predicted: float | None
    difference: float | None
    half_width: float  # of the prediction's interval
    disagrees: bool  # it lies outside that interval
    doubt: str  # why the two cannot be compared


class ReportedChange(msgspec.Struct, frozen=True):
    """An entry of the audit log that bears on the batch."""

    id: int
    monitor: str
    time: int
    user: str
    kind: str
    what: str
    reason: str
    routine: bool  # part of running any batch, such as a change of phase


class ReportedReview(msgspec.Struct, frozen=True):
    """A person's word that they reviewed the batch's record."""

    monitor: str
    time: int
    reviewer: str
    user: str  # the account or login that recorded it
    comment: str
    audit: str  # the chain's head at the time
    added_since: list[str]  # the kinds of record that the reviewer cannot have seen


class Point(msgspec.Struct, frozen=True):
    """One result on the course of an analyte."""

    time: int
    value: float | None
    low: float | None
    high: float | None
    quality: str
    bound: str  # such as `> 12.5`, where an assay gives that and no value
    out_of_specification: bool
    tunnel: Position | None
    lower_limit: float | None  # of the specification that it was held to
    upper_limit: float | None
    lower_warning: float | None  # and of the warning limits
    upper_warning: float | None


class GoldenPoint(msgspec.Struct, frozen=True):
    """The value that a golden batch would have had at one time."""

    time: int
    value: float


class Golden(msgspec.Struct, frozen=True):
    """The golden batches, and their usual course if they had started with this batch."""

    batches: list[str]
    course: list[GoldenPoint]


class PhaseFigures(msgspec.Struct, frozen=True):
    """One analyte's results in one phase. The mean, deviation and range are of the good ones."""

    phase: str
    start: int
    end: int
    results: int
    good: int
    mean: float | None
    sd: float | None
    least: float | None
    most: float | None


class Analyte(msgspec.Struct, frozen=True):
    """How one analyte, or one class, went on one source."""

    monitor: str
    analyte: str
    unit: str
    source: str  # empty where the monitor has no other
    results: int
    good: int
    calls: int | None  # of a class: the results that were called so
    end_value: Point | None  # the last sound result outside a quiet phase
    phases: list[PhaseFigures]
    course: list[Point]  # of a long batch, only the extremes of each part
    golden: Golden | None


class ModelUse(msgspec.Struct, frozen=True):
    """A model that gave results of the batch."""

    monitor: str
    model: str  # its SHA-256
    file: str
    start: int
    end: int
    results: int


class MonitorSummary(msgspec.Struct, frozen=True):
    """When the batch ran on one monitor, and how much of that time was amiss."""

    monitor: str
    start: int
    end: int
    continuous: bool  # whether it has spans to divert
    seconds_out_of_specification: float
    seconds_unwatched: float
    has_limits: bool


class Report(msgspec.Struct, kw_only=True):
    """A batch's record."""

    batch: str
    state: State
    start: int
    end: int  # of a running batch, the time of the report
    station: str
    made: int
    release: str
    audit: str  # the head of the chain, which vouches for all of this
    monitors: list[MonitorSummary] = []
    notes: list[str] = []
    alarms: list[ReportedAlarm] = []
    out_of_specification: list[Span] = []
    unwatched: list[Span] = []
    divert: list[Span] = []
    lab: list[LabValue] = []
    changes: list[ReportedChange] = []
    analytes: list[Analyte] = []
    models: list[ModelUse] = []
    reviews: list[ReportedReview] = []

    def public(self) -> dict[str, Any]:
        """Return the keys that `report --json` prints."""
        return dict(_with_rfc3339(msgspec.to_builtins(self)))


def _with_rfc3339(value: Any, key: str = "") -> Any:
    """Return nested lists and mappings with every time in them as text."""
    if isinstance(value, dict):
        return {name: _with_rfc3339(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_rfc3339(item) for item in value]
    return rfc3339(value) if key in _TIME_KEYS and value is not None else value
