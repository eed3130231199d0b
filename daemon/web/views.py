"""What the page asks of the journal. Each view is sent as JSON, where a NamedTuple becomes a list."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from titerwatch.daemon.commands.batches.history import History
from titerwatch.daemon.commands.next_steps import with_next_steps
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.journal.stores.trends import Point
from titerwatch.daemon.journal.stores.variables import VariablePoint
from titerwatch.daemon.monitoring.causes import Band, Inquiry, diagnose
from titerwatch.daemon.staleness import LiveValue, LiveValues
from titerwatch.daemon.status import series_views, status
from titerwatch.daemon.status_records import ChartStatus
from titerwatch.daemon.times import SECOND

RECENT_ROWS = 12  # of results, and of alarm events
RECENT_BATCHES = 10
MAX_SPECTRA = 2  # that are shown of one result
NORMAL_QUANTILES = 0.05, 0.95


class Well(NamedTuple):
    """One well's result on the picture of a plate."""

    name: str | None
    result: int
    value: float | None
    quality: str
    role: str


class LabPoint(NamedTuple):
    """A lab value on a trend, and by how much the model was above it."""

    time: int
    value: float | None
    difference: float | None
    limit: float | None  # in place of a value that is out of range


class CoursePoint(NamedTuple):
    """The value that a good batch has at one time, and the walls of its tunnel if it has one."""

    time: float
    value: float
    low: float | None = None
    high: float | None = None


class TrendView(msgspec.Struct, kw_only=True):
    """One analyte over a span of time. Times are in microseconds."""

    rows: list[Point]
    count: int  # of the results that the rows stand for, since many are thinned
    lab: list[LabPoint]
    course: list[CoursePoint]
    raised: list[int]  # the times of its alarms
    variables: dict[str, list[VariablePoint]]  # of its monitor's process


class SpectrumView(msgspec.Struct, kw_only=True):
    """A raw spectrum, beside the good ones that came before it."""

    axis: list[float]
    axis_unit: str | None
    values: list[float]
    source: str
    normal: list[list[float]] | None  # the lower and upper edge of the good ones, shape (2, channels)
    normals: int  # how many those are
    bands: list[Band]  # where it differs most
    finding: str


class PointView(msgspec.Struct, kw_only=True):
    """One result, and what it was computed from."""

    result: dict[str, Any]  # as `results --json` prints it
    spectra: list[SpectrumView]
    thumbnail: bytes | None  # a JPEG, if it is of an image


def live(config: Config, journal: JournalReader) -> dict[str, Any]:
    """Return the keys of `status --json`, with each chart's latest result, and recent results, alarms and batches."""
    report = status(config, journal)
    live_values = LiveValues(journal, read_heartbeat(config.state))
    charts = []
    latest_of_monitor = {}  # any analyte will do, since they are all counted in the same image
    for chart in report.charts:
        latest = live_values.of(chart.monitor, chart.analyte)
        charts.append(_chart(journal, chart, latest))
        latest_of_monitor[chart.monitor] = latest
    fields = [_field(journal, latest.result) for latest in latest_of_monitor.values() if latest]
    return report.public() | {
        "charts": charts,
        "fields": [field for field in fields if field],
        "alarm_events": [
            event.public() for event in with_next_steps(config, journal, journal.alarm_events(RECENT_ROWS))
        ],
        "recent": [result.public() for result in journal.results.last(RECENT_ROWS) if result.is_shown],
        "batches": _recent_batches(config, journal),
    }


def trend(
    journal: JournalReader, monitor: str, analyte: str, start: int, end: int, variables: Iterable[str] = ()
) -> TrendView:
    """Return an analyte's results, lab values and alarms between two times, and the course that it should follow."""
    rows, count = journal.trends.between(monitor, analyte, start, end)
    lab = [
        LabPoint(lab_result.time, lab_result.value, lab_result.difference, lab_result.limit)
        for lab_result in journal.lab.standing(monitor, analyte)
        if start <= lab_result.time <= end
    ]
    return TrendView(
        rows=rows,
        count=count,
        lab=lab,
        course=_tunnel(journal, rows) or _course(journal, monitor, analyte),
        raised=journal.alarms.times_raised(monitor, analyte, start, end),
        variables={name: journal.variables.between(monitor, name, start, end) for name in variables},
    )


def point(journal: JournalReader, result_id: int) -> PointView:
    """Return a result with its image, or with those of its spectra that retention has kept."""
    result = journal.results.get(result_id)
    normal_until = _normal_until(journal, result)
    measurements = journal.gathered.members(result)[:MAX_SPECTRA]
    spectra = [_spectrum(journal, result, measurement, normal_until) for measurement in measurements]
    field = journal.fields.behind(result)
    return PointView(
        result=result.public(),
        spectra=[spectrum for spectrum in spectra if spectrum],
        thumbnail=field.thumbnail if field else None,
    )


def _chart(journal: JournalReader, chart: ChartStatus, latest: LiveValue | None) -> dict[str, Any]:
    """Return a chart's status with its latest result, why that is stale if it is, and the rest of its plate."""
    view: dict[str, Any] = msgspec.to_builtins(chart)
    if latest is None:
        return view | {"latest": None, "stale": None, "wells": []}
    return view | {"latest": latest.result.public(), "stale": latest.why_stale, "wells": _wells(journal, latest.result)}


def _wells(journal: JournalReader, result: StoredResult) -> list[Well]:
    """Return all the wells of a result's plate, or none if it is not of a well."""
    if "well" not in result.metadata:
        return []
    return [
        Well(name=well.metadata.get("well"), result=well.id, value=well.value, quality=well.quality, role=well.role)
        for well in journal.results.of_same_plate(result)
    ]


def _field(journal: JournalReader, result: StoredResult) -> dict[str, Any] | None:
    """Return the image that a result counts, with its particles marked and its specimen's totals; or None."""
    field = journal.fields.behind(result)
    if field is None:
        return None
    tally = journal.fields.tally(result.monitor, result.model, field.specimen)
    return field.public(particles=False) | {
        "monitor": result.monitor,
        "thumbnail": field.thumbnail,
        "marks": [[round(particle["x"]), round(particle["y"]), particle["label"]] for particle in field.particles],
        "totals": tally.public() if tally else None,
    }


def _recent_batches(config: Config, journal: JournalReader) -> list[str]:
    """Return the names of the last few batches of any monitor, the latest first."""
    lives = [life for monitor in config.monitors for life in History(config, journal, monitor).batches.values()]
    lives.sort(key=attrgetter("until", "start"), reverse=True)
    return list(dict.fromkeys(life.name for life in lives))[:RECENT_BATCHES]


def _tunnel(journal: JournalReader, rows: list[Point]) -> list[CoursePoint]:
    """Return the tunnel as it stood at each of a trend's times."""
    positions = journal.courses.positions([number for _, number, *_ in rows])
    by_time = {time: positions[number] for time, number, *_ in rows if number in positions}
    return [CoursePoint(time, place.centre, place.low, place.high) for time, place in by_time.items()]


def _course(journal: JournalReader, monitor: str, analyte: str) -> list[CoursePoint]:
    """Return the course by the clock that 0.1.0 learned, if the present batch is held to one."""
    series = series_views(journal, monitor, analyte)
    if not series:
        return []
    limits = series[0].limits
    batch_start = series[0].state.chart.chart.started
    if not limits or not batch_start or len(limits.course) < 2:
        return []
    return [CoursePoint(batch_start + age_seconds * SECOND, value) for age_seconds, value in limits.course]


def _normal_until(journal: JournalReader, result: StoredResult) -> float:
    """Return the time up to which good spectra count as normal: before the result, and no later than the baseline."""
    just_before = result.time - 1
    series = series_views(journal, result.monitor, result.analyte)
    if len(series) > 1:
        series = [view for view in series if view.key.source == result.source]
    if not series or series[0].limits is None:
        return just_before
    return min(just_before, series[0].limits.until * SECOND + 1)


def _spectrum(
    journal: JournalReader, result: StoredResult, measurement: int, normal_until: float
) -> SpectrumView | None:
    """Return one of a result's spectra and how it differs from the normal ones, or None if there is no spectrum."""
    spectrum = journal.measurements.spectrum(measurement)
    if spectrum is None:
        return None
    values = np.frombuffer(spectrum.values, "<f8")
    # No span of recent spectra is asked for, since this spectrum alone takes their place.
    inquiry = Inquiry(measurement, since=0, until=0, normal_until=normal_until)
    around = journal.watching.spectra_around(result.monitor, result.analyte, inquiry)
    assert around
    finding = diagnose(around._replace(recent=values[np.newaxis], recent_q=np.array([result.q or 0.0])))
    normal = None
    if len(around.normal):
        normal = np.quantile(np.nan_to_num(around.normal, posinf=0), NORMAL_QUANTILES, axis=0).tolist()
    return SpectrumView(
        axis=around.axis.tolist(),
        axis_unit=spectrum.axis_unit,
        values=values.tolist(),
        source=spectrum.source,
        normal=normal,
        normals=len(around.normal),
        bands=finding.bands,
        finding=finding.words,
    )
