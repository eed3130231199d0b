"""How things stand now: what every screen polls for, and the small trends of the overview."""

import threading
import time
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from titerwatch.core.result import PROBABILITY
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.staleness import LiveValue, LiveValues
from titerwatch.daemon.status import status
from titerwatch.daemon.status_records import ChartStatus

SPARK_POINTS = 60
SHARED_SECONDS = 0.5  # half of the time between one tab's polls


class ProcessState(msgspec.Struct):
    """Where a value stands against its limits, which is another matter than whether to trust the measurement."""

    level: Literal["unknown", "normal", "warning", "out"]
    words: str


class Spark(msgspec.Struct):
    """A few of one analyte's usable values, each with its time."""

    monitor: str
    analyte: str
    points: list[tuple[int, float]]


class SharedView:
    """A view that all tabs share for a moment, so that any number of them take little from the daemon's loop."""

    def __init__(self, make: Callable[[], dict[str, Any]]) -> None:
        self._make, self._turn = make, threading.Lock()
        self._view: dict[str, Any] | None = None
        self._made = 0.0

    def get(self) -> dict[str, Any]:
        """Return the view, which is made again unless it is recent."""
        with self._turn:
            if self._view is None or time.monotonic() - self._made > SHARED_SECONDS:
                self._view, self._made = self._make(), time.monotonic()
            return self._view

    def forget(self) -> None:
        """Have the view made again, so that whoever has just changed something sees that at once."""
        with self._turn:
            self._view = None


def live(config: Config, journal: JournalReader) -> dict[str, Any]:
    """Return the keys of `status --json`, with each chart's latest result."""
    report = status(config, journal)
    live_values = LiveValues(journal, read_heartbeat(config.state))
    charts = [
        _chart(config.monitors[chart.monitor], chart, live_values.of(chart.monitor, chart.analyte))
        for chart in report.charts
    ]
    settings = {
        name: {"sources": list(monitor.sources), "phases": list(monitor.phases)}
        for name, monitor in config.monitors.items()
    }
    return report.public() | {"charts": charts, "settings": settings}


def sparks(config: Config, journal: JournalReader, start: int, end: int) -> list[Spark]:
    """Return a small trend of each analyte between two times."""
    return [
        Spark(monitor, analyte, journal.trends.sketch(monitor, analyte, start, end, SPARK_POINTS))
        for monitor in config.monitors
        for analyte in journal.watching.analytes(monitor)
    ]


def process_state(monitor: Monitor, result: StoredResult) -> ProcessState:
    """Return where a result stands against the limits of its own phase."""
    if result.unit == PROBABILITY and result.quality != "bad":
        return ProcessState("out" if result.label in monitor.alarm_classes else "normal", f"called {result.label}")
    if not result.sound or (result.value is None and not result.bound_text):
        return ProcessState("unknown", "")
    specification = monitor.specification(result.analyte, result.phase)
    for kind, band in specification.bands.items() if specification else ():
        if breach := band.breach_by(result):
            return ProcessState("out" if kind == "specification" else "warning", breach.removeprefix("and "))
    if result.value is not None and result.value < 0:
        return ProcessState("warning", "below zero")
    return ProcessState("normal", "within limits" if specification else "no specification")


def _chart(monitor: Monitor, chart: ChartStatus, latest: LiveValue | None) -> dict[str, Any]:
    """Return a chart's status with its latest result, where that stands, and why it is stale if it is."""
    view: dict[str, Any] = msgspec.to_builtins(chart)
    view["is_check"] = monitor.is_check(chart.analyte)
    if latest is None:
        return view | {"latest": None, "stale": None, "process": None, "of": None}
    result = latest.result
    of = "field" if result.specimen is not None else "plate" if "well" in result.metadata else "spectrum"
    process = process_state(monitor, result)
    return view | {"latest": result.public(), "stale": latest.why_stale, "process": process, "of": of}
