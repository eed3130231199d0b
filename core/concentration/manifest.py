"""What a concentration model adds to the manifest."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

from titerwatch.core.concentration.gauges import Gauge
from titerwatch.core.concentration.remedies import Remedy
from titerwatch.core.spectral.manifest import SpectralManifest

LOW_R2 = 0.5  # below it, training warns
_MAX_EXPONENT = 300.0  # of ten: a float ends soon after


class Validation(msgspec.Struct, frozen=True):
    """Scores on samples that no choice or fit has seen. For a log10 head, they are in log10 units."""

    rmse: float
    r2: float
    bias: float
    rows: int
    groups: int
    folds: int

    def warnings(self, analyte: str) -> list[str]:
        """Return what a user should be told about these scores, if anything."""
        if self.r2 < LOW_R2:
            return [f"R² is {self.r2:.2f}: the model explains little of how {analyte} varies"]
        return []


class Interval(msgspec.Struct, frozen=True):
    """The 95% interval's half-width: a constant part and one in proportion to `level_of`, added in quadrature."""

    constant: float
    proportional: float = 0.0


def level_of(output: float, log10: bool) -> float:
    """Return the quantity that a head's errors grow with.

    That is the value itself. For its logarithm, where a fixed noise weighs more at the low end, it is the inverse.
    """
    return _power_of_ten(-output) if log10 else max(output, 0.0)


class Bounds(NamedTuple):
    """A value and the ends of its 95% interval, in the analyte's unit."""

    value: float
    low: float
    high: float


class Correction(msgspec.Struct, frozen=True):
    """What an update chose for one head, and on what evidence. Errors are in the units of the head's output."""

    shares: dict[Remedy, float]  # of the blend; they sum to one
    offset: float | None  # what is added to the parent's output, if that is the whole correction
    validated: Literal["leave-one-out", "forward in time"]
    lab_values: int  # that it was fitted on
    suspects: list[str]  # the samples whose lab values were left out as gross errors
    rmse_before: float  # of the parent, against the same lab values
    ratio: float | None = None  # its held-out RMSE over the parent's, on those that the parent had not learned from


class Update(msgspec.Struct, frozen=True):
    """The data that a model was updated with. `Provenance` names its parent."""

    sources: list[str]  # the names of the files, folders and configs
    sha256: str  # of the spectra and lab values that were used
    lab_samples: int
    spectra: int  # that the limits were learned from, with a lab value or without


class Head(msgspec.Struct, frozen=True):
    """One analyte from one set of instruments. Its graph output is one column."""

    analyte: str
    unit: str
    method: str
    inputs: list[str]
    output: str
    log10: bool  # the output and the interval are logarithms
    interval: Interval
    calibrated: tuple[float, float]  # the lowest and highest reference
    loq: float | None  # the limit of quantitation: values below it are flagged
    validation: Validation
    pls: Validation | None = None  # of a tuned PLS on the same folds
    sensitivities: dict[str, float] = {}  # by gauge: the half-widths that one unit of its change moves the output
    linear_reach: str | None = None  # the output with a linear fit's `reach`, which never levels off as a head may
    correction: Correction | None = None
    origin: str | None = None  # after an update, the output with the first version's answer, for the next update
    spread: str | None = None  # the output with a further half-width, which grows where an update's fits disagree
    is_unchecked: bool = False  # an update made other spectra familiar, and had no lab values of this analyte
    is_unproven: bool = False  # an update's lab values do not show that its answers follow the analyte

    def summary(self) -> dict[str, object]:
        """Return the head's line of `train --json`."""
        return {
            "target": self.analyte,
            "method": self.method,
            "unit": self.unit,
            "log10": self.log10,
            **msgspec.structs.asdict(self.validation),
            "pls_rmse": self.pls.rmse if self.pls else None,
            "loq": self.loq,
            "warnings": self.validation.warnings(self.analyte),
        }

    @property
    def outputs(self) -> list[str]:
        """The graph's outputs that belong to this head."""
        return [name for name in (self.output, self.linear_reach, self.spread, self.origin) if name]

    def half_width(self, output: float) -> float:
        """Return half the width of the 95% interval around an output, in the output's own units."""
        return math.hypot(self.interval.constant, self.interval.proportional * level_of(output, self.log10))

    def half_width_for(self, outputs: Mapping[str, float]) -> float:
        """Return the half-width for one sample, given all that the graph said of it. This includes any `spread`."""
        return math.hypot(self.half_width(outputs[self.output]), outputs[self.spread] if self.spread else 0.0)

    def reach(self, output: float) -> float:
        """Return the output's distance from the middle of the calibrated range, in half-ranges."""
        least, most = map(math.log10, self.calibrated) if self.log10 else self.calibrated
        return (2 * output - least - most) / (most - least)

    def bounds(self, output: float, widening: float = 1.0) -> Bounds:
        """Return an output's value and interval, with the width times `widening`. They may be below zero."""
        half = widening * self.half_width(output)
        if self.log10:
            return Bounds(_power_of_ten(output), _power_of_ten(output - half), _power_of_ten(output + half))
        return Bounds(output, output - half, output + half)


def _power_of_ten(exponent: float) -> float:
    """Return ten to this power, without overflowing."""
    return float(10 ** min(exponent, _MAX_EXPONENT))


class ShapeCheck(msgspec.Struct, frozen=True):
    """A graph output of one column: how much of an instrument's spectrum no amount of the analytes explains."""

    input: str
    output: str
    limit: float = 1.0  # above it, the spectrum holds something foreign


class ConcentrationManifest(SpectralManifest, frozen=True, tag="concentration"):
    """What a concentration model's file says about itself."""

    heads: list[Head]
    dilution: float | str = 1.0  # the factor that the training samples were diluted by, or the column that gave it
    gauges: list[Gauge] = msgspec.field(default_factory=list)
    shape_checks: list[ShapeCheck] = msgspec.field(default_factory=list)
    update: Update | None = None
    is_without_spectra: bool = False  # its maker had the calibration spectra left out, and so do its updates
