"""The records that say how the service is doing. `daemon/status.py` fills them in.

They stand apart from it so that an output can take them: the status needs the config, and the config the outputs.
"""

from typing import Any

import msgspec

from titerwatch.daemon.heartbeat import SourceHealth
from titerwatch.daemon.journal.records import Alarm, ProblemFile


class MonitorStatus(msgspec.Struct, frozen=True, kw_only=True):
    """What a monitor is measuring now, and with which models."""

    batch: str
    phase: str
    model: str  # its SHA-256; empty while the monitor only collects
    shadow: str  # likewise, or empty
    overdue: float  # how near it is to a silence alarm, which comes at 1
    update: str = ""  # says, for people, how its latest prepared update stands


class Collected(msgspec.Struct, frozen=True, kw_only=True):
    """What a monitor with no model has toward its first."""

    spectra: int
    lab_values: dict[str, int]  # by analyte
    awaited: int  # marked samples that have no lab value yet

    def describe(self) -> str:
        """Return the counts, for people."""
        lab_values = ", ".join(f"{count} lab value(s) of {analyte}" for analyte, count in self.lab_values.items())
        awaited = f"; {self.awaited} marked sample(s) await the lab" if self.awaited else ""
        return f"collecting, with no model yet: {self.spectra} spectra, {lab_values}{awaited}"


class Bounds(msgspec.Struct, frozen=True):
    """An analyte's specification and warning limits, of which any may be missing."""

    low: float | None = None
    high: float | None = None
    warn_low: float | None = None
    warn_high: float | None = None


class ChartStatus(msgspec.Struct, frozen=True, kw_only=True):
    """What one analyte of one monitor is held to."""

    monitor: str
    analyte: str
    unit: str
    drift: str  # says, for people, whether its drift is monitored
    target: float | None  # the level that drift is measured from
    limits: Bounds


class DiskStatus(msgspec.Struct, frozen=True, kw_only=True):
    """The room that the journal has left."""

    bytes_left: int
    full: bool


class OutputStatus(msgspec.Struct, frozen=True, kw_only=True):
    """How delivery to one output is going."""

    problem: str | None  # why it fails at present
    unsent: int  # records that wait in the journal
    refused: int  # records that were set aside
    refusal: str | None  # the cause of the latest of those


class Status(msgspec.Struct, frozen=True, kw_only=True):
    """The whole service at one moment. What only a running daemon knows is empty while it is stopped."""

    running: bool
    pid: int | None
    page: str | None  # its address
    workers: list[int]  # the process id of each that is ready
    worker_restarts: int
    sources: dict[str, SourceHealth]
    monitors: dict[str, MonitorStatus]
    collecting: dict[str, Collected]  # by monitor, for those with no model
    charts: list[ChartStatus]
    disk: DiskStatus | None
    retention_held_by: str | None
    outputs: dict[str, OutputStatus]
    results: int  # how many were ever stored
    alarms: list[Alarm]  # those that stand
    cleared_alarms: list[Alarm]  # those that have cleared, but are not acknowledged or still shelved
    audit: str  # the head of the journal's hash chain
    unread_files: int
    problem_files: list[ProblemFile]  # the latest of those

    @property
    def unshelved_alarms(self) -> list[Alarm]:
        """Return the standing alarms that nobody has shelved."""
        return [alarm for alarm in self.alarms if not alarm.shelved_until]

    def public(self) -> dict[str, Any]:
        """Return the keys that `status --json` prints."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        fields["alarms"] = [alarm.public() for alarm in self.alarms]
        fields["cleared_alarms"] = [alarm.public() for alarm in self.cleared_alarms]
        return fields
