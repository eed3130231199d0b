"""A batch's figures: each analyte's end value, phases and course, and the models that gave them."""

import math
from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from operator import attrgetter
from statistics import fmean

import msgspec
import numpy as np

from titerwatch.core.result import PROBABILITY
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.monitoring.specification import Band
from titerwatch.daemon.report.golden import golden_course
from titerwatch.daemon.report.records import Analyte, ModelUse, PhaseFigures, Point
from titerwatch.daemon.report.scope import Row, Scope, Series, mean_of

PARTS = 350  # that a long course is cut into, which is about one for every two dots of a printed plot
KEPT_OF_A_PART = 3


def analyte_figures(scope: Scope, series: Series) -> Analyte:
    """Return how one series went."""
    rows = series.rows
    is_class = rows[0].unit == PROBABILITY
    calls = sum(row.label == series.analyte and row.quality != "bad" for row in rows)
    return Analyte(
        monitor=scope.monitor,
        analyte=series.analyte,
        unit=rows[-1].unit,
        source=series.source,
        results=len(rows),
        good=sum(row.quality == "good" for row in rows),
        calls=calls if is_class else None,
        end_value=None if is_class else _end_value(scope, rows),
        phases=[_phase_figures(list(alike)) for _, alike in groupby(rows, key=attrgetter("phase"))],
        course=[_point(scope, row) for row in _thinned(rows)],
        golden=golden_course(scope, series),
    )


def models_used(scope: Scope) -> Iterator[ModelUse]:
    """Yield each model that gave results of the batch, in the order of their first results."""
    deployments = [change for name in scope.history.names for change in scope.journal.changes.of_kind("model", name)]
    files = {}
    for change in deployments:  # a candidate's file is named as it goes into shadow
        if change.detail["file"]:
            files[change.detail["shadow"] or change.detail["live"]] = change.detail["file"]
    for model in filter(None, dict.fromkeys(row.model for row in scope.rows)):
        times = [row.time for row in scope.rows if row.model == model]
        yield ModelUse(scope.monitor, model, files.get(model, ""), times[0], times[-1], len(times))


def _end_value(scope: Scope, rows: Sequence[Row]) -> Point | None:
    """Return the last result that says what the batch came to. A plate with several samples has no single one."""
    judged = [row for row in rows if row.is_judged]
    last = next((row for row in reversed(judged) if not scope.is_quiet(row.phase, row.stored)), None)
    if last is None or last.replicates is None:
        return last and _point(scope, last)
    wells = [row for row in judged if row.time == last.time]
    return _point(scope, mean_of(wells)) if all(well.replicates == last.replicates for well in wells) else None


def _phase_figures(rows: Sequence[Row]) -> PhaseFigures:
    """Return the figures of one phase's results."""
    good = [row.value for row in rows if row.quality == "good" and row.value is not None]
    return PhaseFigures(
        phase=rows[0].phase,
        start=rows[0].time,
        end=rows[-1].time,
        results=len(rows),
        good=len(good),
        mean=fmean(good) if good else None,
        sd=float(np.std(good, ddof=1)) if len(good) > 1 else None,
        least=min(good, default=None),
        most=max(good, default=None),
    )


def _thinned(rows: Sequence[Row]) -> Sequence[Row]:
    """Return all of a few results. Of many, keep each part's lowest, highest, and one that could not be judged."""
    if len(rows) <= KEPT_OF_A_PART * PARTS:
        return rows
    kept, by_value = {rows[0], rows[-1]}, attrgetter("value")
    for part in batched(rows, math.ceil(len(rows) / PARTS), strict=False):
        if judged := [row for row in part if row.is_judged and row.value is not None]:
            kept |= {min(judged, key=by_value), max(judged, key=by_value)}
        kept.update([row for row in part if not row.is_judged][:1])
    return sorted(kept, key=attrgetter("time", "id"))


def _point(scope: Scope, row: Row) -> Point:
    """Return a result as a point of its course. One that could not be judged has no value there."""
    band = scope.specification(row)
    lower_limit, upper_limit = _ends(band)
    lower_warning, upper_warning = _ends(scope.warning_limits(row))
    return Point(
        time=row.time,
        value=row.value if row.is_judged else None,
        low=row.low if row.is_judged else None,
        high=row.high if row.is_judged else None,
        quality=row.quality,
        bound=row.as_result().bound_text if row.is_judged else "",
        out_of_specification=bool(row.is_judged and band and band.breach_by(row.as_result())),
        tunnel=msgspec.json.decode(row.tunnel, type=Position) if row.tunnel else None,
        lower_limit=lower_limit,
        upper_limit=upper_limit,
        lower_warning=lower_warning,
        upper_warning=upper_warning,
    )


def _ends(band: Band | None) -> list[float | None]:
    """Return a band's lower and upper limit, with None for one that it lacks."""
    return [limit if math.isfinite(limit) else None for limit in (band.low, band.high)] if band else [None, None]
