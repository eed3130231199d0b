"""The page of `assay --out`: each plate's verdict, curve, wells and results, in one file that needs no other."""

import math
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.assay.calibration import Calibration
from titerwatch.core.assay.results import PlateReport
from titerwatch.core.assay.samples import signals
from titerwatch.core.assay.settings import Assay
from titerwatch.core.assay.wells import Well
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole
from titerwatch.core.text.units import readable
from titerwatch.drivers.plates.wells import ROWS_OF_COLUMNS, row_name, well_in

LEFT, RIGHT, TOP, BOTTOM = 60, 620, 12, 332  # the edges of the plot, in the picture's own units
MARGIN = 0.05  # of an axis, at each end
CURVE_POINTS = 120
MOST_TICKS = 8


class Axis:
    """Places numbers along one side of the plot."""

    def __init__(self, values: Floats, start: float, end: float, is_logarithmic: bool) -> None:
        """It spans these values, from `start` to `end` in the picture."""
        self._ends, self.is_logarithmic = (start, end), is_logarithmic
        scaled = self._scaled(values)
        margin = MARGIN * (np.ptp(scaled) or 1.0)
        self._span = float(scaled.min() - margin), float(scaled.max() + margin)

    def place(self, value: float) -> float:
        """Return where a value lies in the picture. One beyond the axis, as zero can be, lies at its end."""
        return round(float(np.interp(self._scaled(np.array(value)), self._span, self._ends)), 1)

    def ticks(self) -> list[float]:
        """Return a few round values within the axis."""
        least, most = self._span
        if self.is_logarithmic:
            decades = range(math.floor(least), math.ceil(most) + 1, 1 + int((most - least) / MOST_TICKS))
            digits = (1,) if most - least > 2.5 else (1, 2, 5)
            ticks = [digit * 10.0**decade for decade in decades for digit in digits]
            return [tick for tick in ticks if least <= math.log10(tick) <= most]
        decade = 10.0 ** math.floor(math.log10((most - least) / MOST_TICKS))
        step = next(digit * decade for digit in (1, 2, 5, 10) if (most - least) / (digit * decade) <= MOST_TICKS)
        return [number * step for number in range(math.ceil(least / step), math.floor(most / step) + 1)]

    def _scaled(self, values: Floats) -> Floats:
        """Return the values on the scale on which the axis is even."""
        return np.log10(np.maximum(values, 1e-300)) if self.is_logarithmic else values


class Mark(NamedTuple):
    """One well on the plot."""

    kind: str  # standard, failed or sample
    concentration: float
    well: Well


class Plot(NamedTuple):
    """A plate's curve, with its standards and the wells that were read off it."""

    x: Axis
    y: Axis
    line: list[tuple[float, float]]
    marks: list[Mark]
    span: tuple[float, float]


class Cell(NamedTuple):
    """One well on the picture of the plate."""

    well: Well
    shade: float  # from 0 for the least signal to 1 for the most
    is_flagged: bool


class Grid(NamedTuple):
    """The picture of a plate."""

    rows: list[str]
    columns: int
    cells: dict[str, Cell]  # by well, as `B03`


def save_page(path: Path, reports: Sequence[PlateReport], assay: Assay) -> None:
    """Write the page of these plates. The name must be a page's, so that no slip can overwrite a plate or its map."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise TiterwatchError(f"--out {path}: the page is HTML, so end its name in .html")
    path.parent.mkdir(parents=True, exist_ok=True)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters.update(number=_number, plot=curve_plot, grid=_grid)
    html = pages.get_template("page.html").render(
        reports=reports,
        assay=assay,
        settings=assay.model_dump(exclude_defaults=True),
        release=version("titerwatch"),
        left=LEFT,
        right=RIGHT,
        top=TOP,
        bottom=BOTTOM,
    )
    write_whole(path, html.encode(errors="replace"))


def _number(value: float | None) -> str:
    """Return a number or a well's signal as the page shows it."""
    if value is None:
        return ""
    if math.isfinite(value):
        return readable(value)
    return "Invalid" if math.isnan(value) else "Over"


def curve_plot(report: PlateReport) -> Plot | None:
    """Return the plot of a plate's standard curve, or None if it has none."""
    calibration, levels = report.evaluation.calibration, report.evaluation.levels
    if calibration is None or not levels:
        return None
    marks = [
        Mark("failed" if level.fault else "standard", level.concentration, well)
        for level in levels
        for well in level.wells
        if math.isfinite(well.signal)
    ]
    marks += _sample_marks(report, calibration)
    is_log_log = calibration.curve.is_logarithmic
    is_linear = "midpoint" not in calibration.curve.names and not is_log_log
    concentrations = np.geomspace(levels[0].concentration, levels[-1].concentration, CURVE_POINTS)
    fitted = calibration.signal(concentrations) - calibration.blank
    heights = np.r_[fitted, signals([mark.well for mark in marks]) - calibration.blank]
    return Plot(
        x=Axis(concentrations, LEFT, RIGHT, is_logarithmic=not is_linear),
        y=Axis(heights[heights > 0] if is_log_log else heights, BOTTOM, TOP, is_log_log),
        line=list(zip(concentrations.tolist(), fitted.tolist(), strict=True)),
        marks=marks,
        span=calibration.span,
    )


def _sample_marks(report: PlateReport, calibration: Calibration) -> list[Mark]:
    """Return a mark on the curve for each well that a sample's value rests on."""
    wells = [well for estimate in report.evaluation.estimates for well in estimate.used]
    found = calibration.concentration(signals(wells)).tolist()
    return [Mark("sample", concentration, well) for concentration, well in zip(found, wells, strict=True)]


def _grid(report: PlateReport) -> Grid | None:
    """Return the smallest standard plate that has the report's wells, or None if they are on no such plate."""
    evaluation = report.evaluation
    flagged = {well.member for level in evaluation.levels if level.fault for well in level.wells}
    flagged |= {well.member for estimate in evaluation.estimates if estimate.doubts for well in estimate.wells}
    finite = [well.signal for well in report.wells if math.isfinite(well.signal)] or [0.0]
    span = min(finite), max(finite)
    cells = {
        place: Cell(well, float(np.nan_to_num(np.interp(well.signal, span, (0, 1)))), well.member in flagged)
        for well in report.wells
        if (place := well_in(well.place))
    }
    for columns, row_count in ROWS_OF_COLUMNS.items():
        rows = [row_name(number) for number in range(row_count)]
        if cells and columns >= 12 and all(place[:-2] in rows and int(place[-2:]) <= columns for place in cells):
            return Grid(rows, columns, cells)
    return None
