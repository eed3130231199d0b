"""The state that journal format 1 kept for an analyte: one for all of a monitor's sources."""

import msgspec

from titerwatch.daemon.monitoring.charts.chart import Chart
from titerwatch.daemon.monitoring.charts.drift import DriftState
from titerwatch.daemon.monitoring.checks import ClassCheck, OrderCheck, SuspectCheck
from titerwatch.daemon.monitoring.series import SeriesState
from titerwatch.daemon.monitoring.specification import SpecificationCheck


class SharedState(msgspec.Struct):
    """An analyte's saved state, with its fields as that format named them."""

    basis: str = ""
    limits: int = 0  # the change that set them
    baseline: int = 0  # good readings towards first limits
    baseline_from: int = 0  # the result before the first of those
    batch: str = ""
    latest: dict[str, int] = {}  # by source; or for all together, where their spectra are gathered
    late: int = 0
    others: int = 0
    suspect: list[int] = []
    breach: str = ""
    drifted: str = ""
    breaches: dict[str, int] = {}
    chart: Chart = msgspec.field(default_factory=Chart)

    def of_source(self, source: str, is_drifting: bool) -> SeriesState:
        """Return a copy for one source to go on from."""
        shared_clock = max((time for name, time in self.latest.items() if " and " in name), default=0)
        return SeriesState(
            basis=self.basis,
            limits_change=self.limits,
            order=OrderCheck(latest=self.latest.get(source, shared_clock), late=self.late),
            specification=SpecificationCheck(breach=self.breach, inside=self.breaches.get("inside", 0)),
            classes=ClassCheck(others=self.others),
            suspects=SuspectCheck(recent=list(self.suspect)),
            batch=self.batch,
            drifting={self.batch: self.drifted} if is_drifting else {},
            chart=DriftState(chart=msgspec.json.decode(msgspec.json.encode(self.chart), type=Chart)),
        )
