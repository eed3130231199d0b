"""Declare that an analyte's set point changes, and look up the changes that were declared."""

from operator import attrgetter

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.requests import SetPoint as Command
from titerwatch.daemon.config.messages import suggestion
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.charts.limits import ABSURD
from titerwatch.daemon.monitoring.set_points import Move, Plan, SetPoint
from titerwatch.daemon.times import MINUTE, now, readable_time

NO_LEVEL = "is not held to one level, as its `drift` is off or follows a course"
_KIND = "set point"


def has_level(monitor: Monitor) -> bool:
    """Return whether a monitor's drift is judged against a level, which a set point can move."""
    return monitor.drift.enabled and monitor.drift.target != "course"


def declare_set_point(journal: Journal, name: str, monitor: Monitor, command: Command, user: str) -> str:
    """Record a monitor's change of set point, and return the reply."""
    analyte, level, by = command.analyte, command.level, command.by
    if (level is None) == (by is None) or not abs(level or by or 0.0) < ABSURD:
        raise TiterwatchError("give the new set point as a number, or else how far it moves")
    if analyte not in (analytes := journal.watching.analytes(name)):
        hint = suggestion(analyte, analytes) if analytes else "start the daemon once"
        raise TiterwatchError(f"{name} has no analyte {analyte}; {hint}")
    if not has_level(monitor):
        raise TiterwatchError(f"{name} {NO_LEVEL}")
    time = now() if command.time is None else command.time
    minutes = monitor.settling_minutes if command.settling_minutes is None else command.settling_minutes
    detail = {"analyte": analyte, "time": time, "level": level, "by": by or 0.0, "settling_minutes": minutes}
    journal.changes.add(user, _KIND, name, detail | {"reason": command.reason})
    change = f"moves by {by:+g}" if level is None else f"is {level:g}"
    settled = readable_time(time + round(minutes * MINUTE))
    return f"{name}: from {readable_time(time)} the target of {analyte} {change}; drift is watched again from {settled}"


def plan_of(journal: JournalReader, monitor: str, settings: Monitor, analyte: str) -> Plan:
    """Return all that moves an analyte's target, with what was declared before its monitor was renamed."""
    moves = [
        Move(change.id, detail["time"], SetPoint(detail["level"], detail["by"]), detail["settling_minutes"])
        for name in (*journal.changes.former_names(monitor), monitor)
        for change in journal.changes.of_kind(_KIND, name)
        if (detail := change.detail)["analyte"] == analyte
    ]
    return Plan(settings.phases, sorted(moves, key=attrgetter("time", "id")), settings.settling_minutes)
