"""What one analyte, or one class of a classifier, is held to."""

from typing import NamedTuple

from titerwatch.daemon.monitoring.charts.limits import DriftSettings
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.monitoring.phases import phase_named
from titerwatch.daemon.monitoring.set_points import Plan, Schedule
from titerwatch.daemon.monitoring.specification import Band, Specification


class Rules(NamedTuple):
    """A monitor's settings and declared set points, as far as they bear on one analyte."""

    analyte: str
    drift: DriftSettings = DriftSettings()
    specification: Specification | None = None  # where the phase has none of its own
    is_class: bool = False
    is_unwanted: bool = False  # a class that raises an alarm
    smoothing: int | None = None  # the readings to average
    plan: Plan = Plan()
    is_check: bool = False  # of an assay's reagents, which outlast batches and phases

    def bands(self, phase: str) -> dict[str, Band]:
        """Return the bands that hold during a phase, by their kinds of alarm."""
        specification = phase_named(self.plan.phases, phase).limits.get(self.analyte, self.specification)
        return specification.bands if specification else {}

    def bands_on_schedule(self, schedule: Schedule) -> dict[str, Band]:
        """Return the latest reading's bands. While it settles, they take in those of the phase before."""
        bands = self.bands(schedule.phase or "")
        if schedule.left_phase is None or schedule.time >= schedule.settled:
            return bands
        earlier = self.bands(schedule.left_phase)
        return {kind: band.spanning(earlier[kind]) for kind, band in bands.items() if kind in earlier}

    def alarm_keys(self, monitor: str, source: str) -> dict[str, AlarmKey]:
        """Return the alarms that these rules can raise, by kind. A monitor's classes share one verdict."""
        shared = "" if self.is_class else self.analyte
        analytes = {"drift": self.analyte, "suspect": shared, "late": shared}
        for phase in ("", *self.plan.phases):
            analytes |= dict.fromkeys(self.bands(phase), self.analyte)
        if self.is_unwanted:
            analytes["class"] = self.analyte
        return {kind: AlarmKey(kind, monitor, analyte, source) for kind, analyte in analytes.items()}
