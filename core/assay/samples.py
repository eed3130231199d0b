"""Read a sample off a calibration: a mean over its wells within the range, or else a bound."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.assay.calibration import Calibration
from titerwatch.core.assay.results import Estimate
from titerwatch.core.assay.settings import Assay
from titerwatch.core.assay.wells import Well, by_dilution, listed
from titerwatch.core.result import Doubt
from titerwatch.core.text.units import readable

WIDEST = 1.5  # times a good value: the most that its interval reaches
_ROUNDING = 1e-6  # a well that reads an end of the range is within it


class _Sorted:
    """A sample's wells by where they lie against the range, with the concentration that each of them stands for."""

    def __init__(self, wells: Sequence[Well], calibration: Calibration) -> None:
        least, most = calibration.span
        self.within: dict[Well, float] = {}
        self.above: dict[Well, float] = {}  # with the least that the sample can be, going by that well
        self.below: dict[Well, float] = {}  # with the most
        self.invalid: list[Well] = []
        for well, found in zip(wells, calibration.concentration(signals(wells)).tolist(), strict=True):
            if math.isnan(found):
                self.invalid.append(well)
            elif found > most * (1 + _ROUNDING):
                self.above[well] = most * well.dilution
            elif found < least * (1 - _ROUNDING):
                self.below[well] = least * well.dilution
            else:
                self.within[well] = found * well.dilution


def estimate(wells: Sequence[Well], calibration: Calibration, assay: Assay, unit: str) -> Estimate:
    """Return what one sample's wells show, as the concentration before any dilution."""
    placed = _Sorted(wells, calibration)
    doubts = invalid_doubts(placed.invalid, wells)
    if len(placed.invalid) == len(wells):
        return Estimate(wells, doubts)
    dilutions = [well.dilution for well in wells]
    calibrated = calibration.span[0] * min(dilutions), calibration.span[1] * max(dilutions)
    if hooked := _hooked(wells, calibration, assay):
        reason = f"its dilutions disagree: {listed(hooked)} read less than more dilute wells, as with a hook effect"
        doubts.append(Doubt("uncertain", f"{reason}, and are left out"))
        placed = _Sorted([well for well in wells if well not in hooked], calibration)
    if not placed.within:
        return _bound(wells, placed, doubts, unit)._replace(calibrated=calibrated)
    used = list(placed.within)
    value, cv = fmean(placed.within.values()), cv_of(list(placed.within.values()))
    half_width = calibration.half_width(signals(used), np.array([well.dilution for well in used]))
    spread = math.exp(min(half_width / value, 50.0))  # on a logarithmic scale, so that no end is negative
    if cv is not None and cv > assay.max_cv:
        doubts.append(Doubt("uncertain", f"its wells have a CV of {cv:.0f}%, above {assay.max_cv:g}%"))
    doubts += (Doubt("uncertain", reason) for reason in _disagreements(placed, value, assay, unit))
    if spread > WIDEST and not doubts:
        doubts.append(Doubt("uncertain", "its interval is wide: the curve is too flat or too unsure there"))
    return Estimate(wells, doubts, value, value / spread, value * spread, cv, used, calibrated)


def signals(wells: Sequence[Well]) -> Floats:
    """Return the wells' signals."""
    return np.array([well.signal for well in wells])


def cv_of(values: Sequence[float]) -> float | None:
    """Return the coefficient of variation in percent, or None if these values have none."""
    if len(values) < 2 or not 0 < fmean(values) < math.inf:
        return None
    return float(100 * np.std(values, ddof=1) / fmean(values))


def invalid_doubts(invalid: Sequence[Well], wells: Sequence[Well]) -> list[Doubt]:
    """Return the doubt that the wells with no reading cast on their sample, if there are any."""
    if not invalid:
        return []
    return [Doubt("bad" if len(invalid) == len(wells) else "uncertain", f"no valid reading in {listed(invalid)}")]


def amount(value: float, unit: str) -> str:
    """Return a concentration in words."""
    return f"{readable(value)} {unit}".rstrip()


def control_failures(estimates: Sequence[Estimate], factors: tuple[float, float], unit: str) -> Iterator[str]:
    """Yield why each control fails that has a known concentration. It must read that, to within these factors."""
    for control in estimates:
        first = control.wells[0]
        known = {well.known for well in control.wells if well.known is not None}
        if first.role != "control" or not known:
            continue
        expected = min(known)
        if len(known) > 1:
            yield f"the control {first.sample} has several concentrations; give each its own name"
        elif not _reads(control, expected * factors[0], expected * factors[1]):
            reads = f"reads {amount(control.value, unit)}" if control.value is not None else "has no value"
            why = "" if control.value is not None else f" ({control.doubts[-1].reason})"
            yield f"the control {first.sample} {reads}{why}, and should read {amount(expected, unit)}"


def _reads(control: Estimate, least: float, most: float) -> bool:
    """Return whether a control is within these limits. One that is meant to lie below the range must do so."""
    if control.value is not None:
        return least <= control.value <= most
    return control.low is None and control.high is not None and least < control.high


def _hooked(wells: Sequence[Well], calibration: Calibration, assay: Assay) -> list[Well]:
    """Return the wells of each dilution that seems to hold less than a higher one does.

    Too much analyte lowers a sandwich assay's signal. In a mean, such wells would hide a sample that is far too strong.
    """
    dilutions = by_dilution(well for well in wells if not math.isnan(well.signal))
    contents = [
        float(np.clip(calibration.concentration(signals(of_dilution)), *calibration.span).mean())
        for of_dilution in dilutions.values()
    ]
    return [
        well
        for step, of_dilution in enumerate(dilutions.values())
        if contents[step] < (1 - assay.tolerance / 100) * max(contents[step:])
        for well in of_dilution
    ]


def _bound(wells: Sequence[Well], placed: _Sorted, doubts: list[Doubt], unit: str) -> Estimate:
    """Return the tightest bounds on a sample that has no well within the range."""
    low, high = max(placed.above.values(), default=None), min(placed.below.values(), default=None)
    if low is not None and high is not None:
        if low >= high:
            sides = f"above the range in {listed(list(placed.above))}, but below it in {listed(list(placed.below))}"
            return Estimate(wells, [*doubts, Doubt("bad", f"its wells disagree: {sides}")])
        reason = f"between {readable(low)} and {amount(high, unit)}: no dilution is within the range"
    elif low is not None:
        reason = f"above the range: more than {amount(low, unit)}; dilute it further"
    else:
        assert high is not None
        reason = f"below the range: less than {amount(high, unit)}"
    return Estimate(wells, [*doubts, Doubt("uncertain", reason)], low=low, high=high)


def _disagreements(placed: _Sorted, value: float, assay: Assay, unit: str) -> Iterator[str]:
    """Yield each way in which a sample's dilutions, or its wells beyond the range, speak against its value."""
    agreement = 1 - assay.tolerance / 100
    means = {
        dilution: fmean(placed.within[well] for well in wells) for dilution, wells in by_dilution(placed.within).items()
    }
    if min(means.values()) < agreement * max(means.values()):
        each = ", ".join(f"{amount(mean, unit)} at 1:{dilution:g}" for dilution, mean in means.items())
        yield f"its dilutions disagree: {each}"
    beyond = placed.above | placed.below
    against = [well for well, least in placed.above.items() if value < agreement * least]
    against += [well for well, most in placed.below.items() if most < agreement * value]
    if against:
        what = "wells" if all(well.dilution in means for well in against) else "dilutions"
        yield f"its {what} disagree: at this value, {listed(against)} would not be beyond the range"
    elif means.keys() <= {well.dilution for well in beyond}:  # the wells that are left lean to one side
        yield f"at an end of the range, and beyond it in {listed([well for well in beyond if well.dilution in means])}"
