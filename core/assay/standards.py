"""Read a plate off its own standards, and say whether it passes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from titerwatch.core.assay.calibration import Calibration
from titerwatch.core.assay.curves import CURVES
from titerwatch.core.assay.fitting import fit
from titerwatch.core.assay.results import Estimate, Evaluation, Level
from titerwatch.core.assay.samples import amount, control_failures, cv_of, estimate, signals
from titerwatch.core.assay.settings import Assay
from titerwatch.core.assay.wells import PlateError, Well, by_sample, listed
from titerwatch.core.result import Doubt
from titerwatch.core.text.units import readable

END_ALLOWANCE = 1.25  # times the limits, for the lowest and the highest standard
PASSING_SHARE = 0.75  # of the standards within the range
SCATTERED_SHARE = 1 / 3  # of the plate's sets of replicates, which may be above the limit on the CV
LEAST_RESPONSE = 0.05  # of the signal, over the range: a flatter curve can read its standards back by chance
MOST_STANDARDS = 384  # wells


def evaluate(wells: Sequence[Well], assay: Assay, unit: str) -> Evaluation:
    """Return the curve through a plate's standards, its samples as read off that, and why it fails if it does."""
    curve, standards = CURVES[assay.curve], _standards(wells)
    needed = len(curve.names) + 1  # a curve through fewer fits any signals, so nothing would check it
    stated = [level for level in standards if level or not curve.is_logarithmic]
    if len(stated) < needed:
        has = f"standards of only {len(stated)} concentrations" if stated else "no standards"
        fix = "give each standard's well a number in the plate map, under a heading such as `concentration (ng/mL)`"
        raise PlateError(f"it has {has}, and a {assay.curve} curve needs {needed}; {fix}")
    blank = mean_blank(wells, assay)
    points = [
        (level, well.signal)
        for level in stated
        for well in standards[level]
        if math.isfinite(well.signal) and (well.signal > blank or not curve.is_logarithmic)
    ]
    concentration, measured = np.array(points).reshape(-1, 2).T
    if len(set(concentration)) < needed:
        return Evaluation([], [f"only {len(set(concentration))} of its {len(stated)} standards have a usable signal"])
    if not np.ptp(measured):
        return Evaluation([], ["all its standards have the same signal"])
    calibration = fit(curve, concentration, measured, blank, assay.weights)

    levels = _levels({level: standards[level] for level in stated if level}, calibration, assay)
    if passing := [level.concentration for level in levels if not level.fault]:
        calibration = replace(calibration, span=(passing[0], passing[-1]))
    parameters = curve.named(calibration.parameters)
    failures = list(_curve_failures(levels, calibration, unit))
    if len(passing) < 2:  # there is no range
        return Evaluation([], failures, (), calibration, levels, parameters)
    estimates = [
        _beside_failed_levels(estimate(of_sample, calibration, assay, unit), levels, calibration, unit)
        for of_sample in by_sample(wells)
    ]
    failures += plate_failures(wells, estimates, levels, assay, unit)
    notes = [f"the standard of {amount(level.concentration, unit)} {level.fault}" for level in levels if level.fault]
    if invalid := [well for well in wells if well.role in ("standard", "blank") and math.isnan(well.signal)]:
        notes.append(f"no valid reading in {listed(invalid)}")
    return Evaluation(estimates, failures, notes, calibration, levels, parameters)


def blanks_of(wells: Sequence[Well], assay: Assay) -> list[Well]:
    """Return the blank wells whose mean is subtracted."""
    return [well for well in wells if assay.blank and well.role == "blank" and math.isfinite(well.signal)]


def mean_blank(wells: Sequence[Well], assay: Assay) -> float:
    """Return what is subtracted from every signal."""
    return fmean([well.signal for well in blanks_of(wells, assay)] or [0.0])


def plate_failures(
    wells: Sequence[Well], estimates: Sequence[Estimate], levels: Sequence[Level], assay: Assay, unit: str
) -> Iterator[str]:
    """Yield why a plate fails on its blanks, its controls or the scatter of its replicates."""
    if overflowing := [well for well in wells if well.role == "blank" and math.isinf(well.signal)]:
        yield f"its blank overflows in {listed(overflowing)}"
    share = assay.tolerance / 100
    yield from control_failures(estimates, (1 - share, 1 + share), unit)
    replicated = [sample for sample in estimates if len({well.dilution for well in sample.used}) == 1]
    cvs = [cv for cv in (*(level.cv for level in levels), *(sample.cv for sample in replicated)) if cv is not None]
    scattered = sum(cv > assay.max_cv for cv in cvs)
    if scattered > max(1, SCATTERED_SHARE * len(cvs)):
        yield f"{scattered} of its {len(cvs)} sets of replicates have a CV above {assay.max_cv:g}%"
    for control in replicated:
        if control.wells[0].role == "control" and (control.cv or 0.0) > assay.max_cv:
            yield f"the control {control.wells[0].sample} has a CV of {control.cv:.0f}%, above {assay.max_cv:g}%"


def _standards(wells: Sequence[Well]) -> dict[float, list[Well]]:
    """Return the standards' wells by the concentration in them, rising. A map may give a stock and its dilutions."""
    standards = [(well.known, well) for well in wells if well.role == "standard" and well.known is not None]
    if len(standards) > MOST_STANDARDS:
        raise PlateError(f"it has more than the limit of {MOST_STANDARDS} wells of standards")
    series = [(known, well.dilution) for known, well in standards if known]
    if len({known for known, _ in series}) > 1 and len({dilution for _, dilution in series}) > 1:
        fix = "give the concentration in each well and no dilution, or the stock's and each well's dilution"
        raise PlateError(f"its standards differ in both concentration and dilution, which can mean two things; {fix}")
    by_level: dict[float, list[Well]] = {}
    for known, well in standards:
        by_level.setdefault(known / well.dilution, []).append(well)
    return dict(sorted(by_level.items()))


def _levels(standards: dict[float, list[Well]], calibration: Calibration, assay: Assay) -> list[Level]:
    """Return each concentration of the standards as it is read back, with why it does not pass if it does not."""
    levels = []
    for concentration, wells in standards.items():
        allowance = END_ALLOWANCE if concentration in (min(standards), max(standards)) else 1.0
        each = [found for found in calibration.concentration(signals(wells)).tolist() if not math.isnan(found)]
        found = fmean(each) if each and all(0 < found < math.inf for found in each) else None
        cv, fault = cv_of(each), None
        if any(math.isinf(well.signal) for well in wells):
            fault = "overflows"
        elif found is None:
            fault = "is off the curve" if each else "has no valid reading"
        elif abs(found / concentration - 1) > allowance * assay.tolerance / 100:
            fault = f"reads back as {100 * found / concentration:.0f}% of that"
        elif cv is not None and cv > allowance * assay.max_cv:
            fault = f"has a CV of {cv:.0f}%"
        levels.append(Level(concentration, wells, found, cv, fault))
    return levels


def _curve_failures(levels: Sequence[Level], calibration: Calibration, unit: str) -> Iterator[str]:
    """Yield why the curve is of no use. Standards that fail at either end only shorten the range, up to a point."""
    least, most = calibration.span
    passing = sum(not level.fault for level in levels)
    within = sum(least <= level.concentration <= most for level in levels)
    if passing < max(PASSING_SHARE * within, len(calibration.curve.names)) or 2 * passing <= len(levels):
        failing = ", ".join(readable(level.concentration) for level in levels if level.fault)
        yield f"only {passing} of its {len(levels)} standards pass, and not those of {failing} {unit}".rstrip()
    elif np.ptp(ends := calibration.signal(np.array(calibration.span))) < LEAST_RESPONSE * np.abs(ends).max():
        yield "its signal barely changes from the lowest standard to the highest"


def _beside_failed_levels(sample: Estimate, levels: Sequence[Level], calibration: Calibration, unit: str) -> Estimate:
    """Return the estimate with a doubt for each failed standard that is next to one of its wells on the curve."""
    found = calibration.concentration(signals(sample.used))
    doubts = [
        Doubt(
            "uncertain", f"it is read beside the standard of {amount(level.concentration, unit)}, which {level.fault}"
        )
        for lower, level, higher in zip(levels, levels[1:], levels[2:], strict=False)
        if level.fault and np.any((lower.concentration < found) & (found < higher.concentration))
    ]
    return sample._replace(doubts=[*sample.doubts, *doubts])
