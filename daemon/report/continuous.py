"""Whether a monitor watched a flow, of which a span can be diverted, and not a vessel or samples."""

from collections.abc import Sequence

import numpy as np

from titerwatch.daemon.monitoring.charts.moving import FAR_WIDTHS
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.report.scope import Row, Scope, Series

PARTS = 20  # that a series is cut into, each of which counts by its median
LEVEL_BREADTH = 0.1  # of the range of those medians
LEVEL_SHARE = 2 / 3  # of the parts are on one level, on a line that has only started up or had a fault


def is_continuous(scope: Scope) -> bool:
    """Return whether the monitor watched a flow. In doubt it did, since a span left undiverted costs the most."""
    if scope.settings_at(scope.life.start).drift.target == "course":
        return False
    is_of_plates = bool(scope.rows) and all(row.replicates for row in scope.rows)
    if is_of_plates or any(row.tunnel for row in scope.rows):
        return False
    return not any(_moves_as_a_batch(scope, series) for series in scope.series)


def _moves_as_a_batch(scope: Scope, series: Series) -> bool:
    """Return whether a series held no level, and either rose from zero or was found by the daemon to have none."""
    rows = [row for row in series.rows if row.is_judged and row.value is not None]
    if len(rows) < PARTS:
        return False
    medians = np.array([np.median(part) for part in np.array_split([row.value or 0.0 for row in rows], PARTS)])
    width = float(np.median([(row.high or 0.0) - (row.low or 0.0) for row in rows]))
    breadth = max(LEVEL_BREADTH * float(np.ptp(medians)), width)
    if max(np.mean((least <= medians) & (medians <= least + breadth)) for least in medians) >= LEVEL_SHARE:
        return False
    has_risen_from_zero = abs(medians[0]) < breadth and medians.max() > FAR_WIDTHS * width
    return bool(has_risen_from_zero) or _had_no_level(scope, rows)


def _had_no_level(scope: Scope, rows: Sequence[Row]) -> bool:
    """Return whether the daemon's word that an analyte has no level stood at the last of these results."""
    last = rows[-1]
    notices = {AlarmKey("unwatched", name, last.analyte) for name in scope.history.names}
    events = scope.journal.alarms.raised_unless_cleared_before(last.time)
    return any(event.key in notices and event.time <= last.time for event in events)
