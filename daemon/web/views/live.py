"""How things stand now: what every screen polls for, and the small trends of the overview."""

from typing import Any, Literal

import msgspec

from titerwatch.core.assay.results import CHECK
from titerwatch.core.result import PROBABILITY
from titerwatch.daemon.config.file import Config, Monitor
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.staleness import LiveValue, LiveValues
from titerwatch.daemon.status import status
from titerwatch.daemon.status_records import ChartStatus
from titerwatch.daemon.times import now

SPARK_POINTS = 60


class ProcessState(msgspec.Struct):
    """Where a value stands against its limits, which is another matter than whether to trust the measurement."""

    level: Literal["unknown", "normal", "warning", "out"]
    words: str


class Spark(msgspec.Struct):
    """A few of one analyte's usable values, each with its time."""

    monitor: str
    analyte: str
    points: list[tuple[int, float]]


def live(config: Config, journal: JournalReader) -> dict[str, Any]:
    """Return the keys of `status --json`, with the daemon's time and each chart's latest result."""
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
    return report.public() | {"charts": charts, "settings": settings, "now": now()}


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
    return ProcessState("normal", "within limits" if specification else "no limits set")


def _chart(monitor: Monitor, chart: ChartStatus, latest: LiveValue | None) -> dict[str, Any]:
    """Return a chart's status with its latest result, where that stands, and why it is stale if it is."""
    view: dict[str, Any] = msgspec.to_builtins(chart)
    view["is_check"] = monitor.assay is not None and chart.analyte.startswith(CHECK)  # of the reagents
    if latest is None:
        return view | {"latest": None, "stale": None, "process": None, "of": None}
    result = latest.result
    of = "field" if result.specimen is not None else "plate" if "well" in result.metadata else "spectrum"
    process = process_state(monitor, result)
    return view | {"latest": result.public(), "stale": latest.why_stale, "process": process, "of": of}
