"""Work out the service's status, from what the running daemon last wrote about itself and what the journal shows."""

from typing import NamedTuple

from titerwatch.core.result import PROBABILITY
from titerwatch.core.text.units import readable
from titerwatch.daemon.commands.batches.periods import declared_at
from titerwatch.daemon.commands.courses import course_in_force
from titerwatch.daemon.commands.lab.collected import collections
from titerwatch.daemon.commands.models import deployment_of
from titerwatch.daemon.commands.next_steps import with_next_steps
from titerwatch.daemon.commands.updates import describe_update
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.heartbeat import Heartbeat, read_heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.stores.watching import SeriesKey
from titerwatch.daemon.monitoring.charts.limits import Limits
from titerwatch.daemon.monitoring.courses import wording
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.drift import DriftMemory
from titerwatch.daemon.monitoring.phases import is_charted_phase
from titerwatch.daemon.monitoring.series import SeriesState
from titerwatch.daemon.outputs.output import OutputSettings
from titerwatch.daemon.state import JOURNAL_FILE
from titerwatch.daemon.status_records import (
    Bounds,
    ChartStatus,
    Collected,
    DiskStatus,
    MonitorStatus,
    OutputStatus,
    Status,
)
from titerwatch.daemon.times import now, readable_time

MAX_PROBLEM_FILES = 20  # that a status names


class SeriesView(NamedTuple):
    """Where the chart of one source, or of one vessel that takes turns in it, stands."""

    key: SeriesKey
    state: SeriesState
    memory: DriftMemory
    limits: Limits | None  # None while they are being learned
    course: Course | None = None  # that takes their place

    @property
    def target(self) -> float | None:
        """Return the level that the latest reading was expected at, if there are limits."""
        if self.limits is None:
            return None
        return self.memory.chart.chart.target(self.limits, self.state.order.latest) + self.memory.shift


def read_status(config: Config) -> Status | None:
    """Open the config's journal and return the status, or None if no daemon has made a journal yet."""
    if not (config.state / JOURNAL_FILE).exists():
        return None
    with JournalReader.open(config.state) as journal:
        return status(config, journal)


def read_collections(config: Config) -> dict[str, Collected]:
    """Return what each monitor with no model has collected, which is nothing if there is no journal yet."""
    collecting = {name: monitor for name, monitor in config.monitors.items() if monitor.collects}
    if collecting and (config.state / JOURNAL_FILE).exists():
        with JournalReader.open(config.state) as journal:
            return collections(config, journal)
    return {
        name: Collected(spectra=0, lab_values=dict.fromkeys(monitor.analytes, 0), awaited=0)
        for name, monitor in collecting.items()
    }


def status(config: Config, journal: JournalReader) -> Status:
    """Return how the service is doing, whether or not its daemon runs."""
    heartbeat = read_heartbeat(config.state)
    unread_files, problem_files = journal.files.problems([*config.sources, *config.lab.subjects], MAX_PROBLEM_FILES)
    alarms = with_next_steps(config, journal, journal.alarms.open())
    monitors = _monitors(config, journal, heartbeat) if heartbeat else {}
    collecting = collections(config, journal)
    output_problems = heartbeat.output_problems if heartbeat else {}
    return Status(
        running=heartbeat is not None,
        pid=heartbeat.pid if heartbeat else None,
        page=heartbeat.page if heartbeat else None,
        workers=heartbeat.workers if heartbeat else [],
        worker_restarts=heartbeat.worker_restarts if heartbeat else 0,
        sources=heartbeat.sources if heartbeat else {},
        monitors=monitors,
        collecting=collecting,
        charts=_charts(config, journal, heartbeat, monitors, collecting) if heartbeat else [],
        disk=DiskStatus(bytes_left=heartbeat.disk_bytes, full=heartbeat.is_disk_full) if heartbeat else None,
        retention_held_by=heartbeat.retention_held_by if heartbeat else None,
        outputs={
            name: _output(journal, settings, output_problems.get(name))
            for name, settings in config.outputs.named().items()
        },
        results=journal.results.last_id(),
        alarms=[alarm for alarm in alarms if not alarm.cleared],
        cleared_alarms=[alarm for alarm in alarms if alarm.cleared],
        audit=journal.audit.head(),
        unread_files=unread_files,
        problem_files=problem_files,
    )


def series_views(journal: JournalReader, monitor: str, analyte: str) -> list[SeriesView]:
    """Return the analyte's series, one for each source or named vessel. The one with the latest reading comes first."""
    views = []
    for source, state in journal.watching.series_states(monitor, analyte).items():
        for vessel, memory in (state.vessels or {"": state}).items():
            key = SeriesKey(monitor, analyte, source).of_vessel(vessel)
            _, limits = journal.watching.limits(key, state.basis)
            views.append(SeriesView(key, state, memory, limits))
    return sorted(views, key=lambda view: -view.state.order.latest)


def _output(journal: JournalReader, settings: OutputSettings, problem: str | None) -> OutputStatus:
    """Return how many records wait for an output, and how many it has refused."""
    deliveries = journal.deliveries
    refused, refusal = deliveries.refusals(settings.destination)
    unsent = 0
    if not settings.is_live:
        for stream in settings.streams:
            unsent += deliveries.last_id(stream) - deliveries.cursor(settings.destination, stream)
    return OutputStatus(problem=problem, unsent=unsent, refused=refused, refusal=refusal)


def _monitors(config: Config, journal: JournalReader, heartbeat: Heartbeat) -> dict[str, MonitorStatus]:
    """Return the present batch, phase and models of each monitor that the daemon runs."""
    monitors = {}
    for name, overdue in heartbeat.overdue.items():
        batch, phase = declared_at(journal, name, now())
        models = deployment_of(journal, name)
        monitors[name] = MonitorStatus(
            batch=batch,
            phase=phase,
            model=models.live,
            shadow=models.shadow or "",
            overdue=overdue,
            update=describe_update(config, journal, name) if name in config.monitors else "",
        )
    return monitors


def _charts(
    config: Config,
    journal: JournalReader,
    heartbeat: Heartbeat,
    running: dict[str, MonitorStatus],
    collecting: dict[str, Collected],
) -> list[ChartStatus]:
    """Return what each analyte is held to, and whether its drift is monitored."""
    charts = []
    for name, monitor in config.monitors.items():
        for analyte, unit in heartbeat.units.get(name, {}).items():
            views = [
                _with_course(journal, monitor, view, heartbeat.units[name])
                for view in series_views(journal, name, analyte)
            ]
            why_not = _why_drift_is_ignored(monitor, analyte, unit, running[name].phase)
            if name in collecting:
                why_not = collecting[name].describe()
            specification = monitor.specification(analyte, running[name].phase)
            chart = ChartStatus(
                monitor=name,
                analyte=analyte,
                unit=unit,
                drift=why_not or _describe_drift(journal, monitor, views, unit),
                target=views[0].target if views and monitor.drift.enabled else None,
                limits=Bounds(**specification.model_dump()) if specification else Bounds(),
            )
            charts.append(chart)
    return charts


def _with_course(journal: JournalReader, monitor: Monitor, view: SeriesView, units: dict[str, str]) -> SeriesView:
    """Return a series' view with its course in place of its limits, if it follows one."""
    entry = course_in_force(journal, view.key.monitor, monitor, view.key.source, units)
    return view._replace(limits=None, course=entry.course) if entry and view.key.analyte in entry.units else view


def _why_drift_is_ignored(monitor: Monitor, analyte: str, unit: str, phase: str) -> str | None:
    """Return what people are told of an analyte that has no drift chart at present; or None, if it has one."""
    if unit == PROBABILITY:
        return "this class raises an alarm" if analyte in monitor.alarm_classes else "this class raises no alarm"
    if not monitor.drift.enabled:
        return "drift monitoring is off"
    if not is_charted_phase(monitor.phases, phase):
        return f"drift is not monitored during {phase}"
    return None


def _describe_drift(journal: JournalReader, monitor: Monitor, views: list[SeriesView], unit: str) -> str:
    """Return whether an analyte's drift is monitored, for people. Several sources are named one by one."""
    if len(views) == 1:
        words = _describe_series(journal, monitor, views[0], unit)
        latest = journal.results.live(*views[0].key[:2]) if views[0].course else None
        if latest and latest.tunnel:
            return f"{words}; {latest.batch} is {wording.describe_position(latest.tunnel, unit)}"
        return words
    source_names = journal.source_names()
    present_names = {source_names.first(source): source for source in monitor.sources}
    parts = []
    for view in views:
        source, slash, vessel = view.key.source.partition("/")
        parts.append(f"{present_names.get(source)}{slash}{vessel}: {_describe_series(journal, monitor, view, unit)}")
    return "; ".join(sorted(parts))


def _describe_series(journal: JournalReader, monitor: Monitor, view: SeriesView, unit: str) -> str:
    """Return whether one series' drift is monitored, for people."""
    if view.course:
        return f"the course of {len(view.course.batches)} golden batches is monitored"
    if view.limits and view.target is not None:
        budget = f"allowing {monitor.drift.false_alarms:g} false alarm(s) a month"
        maturing = "" if view.limits.is_frozen else "; its limits are still maturing"
        if (settled := view.state.schedule.settled) > now():
            return f"it is settling at {readable(view.target)} {unit}, until {readable_time(settled)}"
        return f"drift from {readable(view.target)} {unit} is monitored, {budget}{maturing}"
    if monitor.drift.target == "course":
        return "drift is not monitored yet: `titerwatch learn --batch` names the good batches"
    if view.memory.chart.moved_for:
        return "drift is not monitored, as the process moves: `titerwatch learn --course` names good batches"
    count = journal.watching.baseline_size(view.key)
    return f"drift is not monitored yet: {count} of {monitor.drift_of(view.key.analyte).baseline} baseline readings"
