"""What the journal gives back."""

from datetime import UTC, datetime, timedelta
from time import time_ns
from typing import Any, Literal, NamedTuple

import msgspec

from titerwatch.core.result import Result

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
Stream = Literal["results", "alarms"]


def now() -> int:
    return time_ns() // 1000


def microseconds(time: datetime) -> int:
    return (time.astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)


def rfc3339(time: int) -> str:
    return (_EPOCH + timedelta(microseconds=time)).isoformat(timespec="microseconds").replace("+00:00", "Z")


class StoredResult(Result, frozen=True, kw_only=True):
    id: int
    source: str
    file: str
    monitor: str
    model: str
    acquired: int
    time_source: str
    time_note: str | None
    stored: int
    late: bool
    metadata: dict[str, str]
    point_ns: int
    measurement: int
    specimen: str | None  # of an image
    area_mm2: float | None

    def public(self) -> dict[str, Any]:
        own = ("point_ns", "measurement", "specimen", "area_mm2")
        fields = {key: value for key, value in super().public().items() if key not in own}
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
        return self.file.rpartition("/")[0]


class StoredSpectrum(msgspec.Struct):
    source: str
    sample: str
    metadata: dict[str, str]
    axis: bytes  # little-endian float64, as are the values
    values: bytes
    axis_unit: str | None
    value_unit: str | None
    ceiling: float


class AlarmKey(NamedTuple):
    kind: str
    subject: str
    analyte: str = ""


class AlarmEvent(msgspec.Struct, frozen=True):
    id: int
    kind: str
    subject: str
    analyte: str
    state: Literal["raised", "cleared"]
    time: int
    message: str
    value: float | None

    @property
    def key(self) -> AlarmKey:
        return AlarmKey(self.kind, self.subject, self.analyte)

    def public(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self) | {"time": rfc3339(self.time)}


class ProblemFile(msgspec.Struct, frozen=True):
    source: str
    name: str
    status: str
    cause: str


Record = StoredResult | AlarmEvent
