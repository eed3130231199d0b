"""What the daemon and its workers say to each other, as MessagePack. Nothing is pickled."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from titerwatch.core.result import Result
from titerwatch.core.slim.results import FieldResult
from titerwatch.drivers.sources.source import Arrival


class SourcePlan(msgspec.Struct):
    settings: dict[str, Any]  # ReadSettings
    monitors: list[str]


class Plan(msgspec.Struct):
    """What every worker needs to know."""

    sources: dict[str, SourcePlan]
    models: dict[str, bytes]  # by monitor: the path of its model


class Setup(msgspec.Struct):
    """Sent on standard input, where no other user can read the identity."""

    address: str
    identity: bytes
    plan: Plan


class Job(msgspec.Struct):
    source: str
    arrivals: list[Arrival]


class RawSpectrum(msgspec.Struct):
    axis: bytes  # a key of Outcome.arrays
    axis_unit: str | None
    value_unit: str | None
    ceiling: float


class Measured(msgspec.Struct):
    sample: str
    position: str
    acquired: datetime | None
    note: str | None
    metadata: dict[str, str]
    content: bytes  # a hash: of a spectrum's values, which are in Outcome.arrays, or of an image's pixels
    spectrum: RawSpectrum | None = None
    results: dict[str, list[Result]] = {}  # by monitor
    fields: dict[str, FieldResult] = {}


class Outcome(msgspec.Struct):
    """What became of one arrival. `later` is no fault: the file has changed, or is not proven finished."""

    status: Literal["read", "later", "not ready", "unreadable", "crashes"]
    cause: str | None = None
    measurements: list[Measured] = []
    arrays: dict[bytes, bytes] = {}  # little-endian float64, by SHA-256


class Ready(msgspec.Struct, tag=True):
    units: dict[str, dict[str, str]]  # by monitor and analyte


class Failed(msgspec.Struct, tag=True):
    cause: str


class Done(msgspec.Struct, tag=True):
    outcomes: list[Outcome]


Reply = Ready | Failed | Done
