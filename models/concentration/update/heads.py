"""The heads of a new version: each with its interval, its range, the parts behind its outputs and its scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy import special

from titerwatch.core.arrays import Floats
from titerwatch.core.concentration.manifest import LOW_R2, Correction, Head, Interval
from titerwatch.core.text.units import readable
from titerwatch.models.concentration.calibration import score
from titerwatch.models.concentration.disturbances import FittedGauge, guarded_head
from titerwatch.models.concentration.intervals import COVERAGE, enforced_loq
from titerwatch.models.concentration.update.correction import Corrected
from titerwatch.models.concentration.update.evidence import PARENT_WEIGHT, Evidence
from titerwatch.models.concentration.update.parent import Parent
from titerwatch.models.contract import Output
from titerwatch.models.data.notes import Notes
from titerwatch.models.fitting.parts import Linear, Part

NARROW_SPAN = 0.25  # of the calibrated range: lab values that span less cannot show a wrong slope
FAR_WORSE = 3.0  # times the parent's own RMSE
COARSE = 0.25  # of the lab values' level: a smaller RMSE is of use even where they do not vary


@dataclass(frozen=True)
class Trial:
    """The present update's lab values beside what each version makes of their spectra, in the output's units."""

    names: list[str]
    reference: Floats
    before: Floats
    corrected: Corrected


@dataclass(frozen=True)
class NewHead:
    """A head of the new version, and the graph's outputs that it names."""

    head: Head
    outputs: dict[str, Output]
    warnings: list[str]
    trial: Trial | None = None  # None if it had too few lab values to be corrected

    def summary(self) -> dict[str, object]:
        """Return the head's line of `update --json`, which has the keys of `train`'s."""
        correction = self.head.correction if self.trial else None
        return self.head.summary() | {
            "method": self.head.method if correction else "unchanged",
            "rmse_before": correction.rmse_before if correction else None,
            "suspects": correction.suspects if correction else [],
            "warnings": self.warnings,
        }


def corrected_head(
    parent: Parent,
    evidence: Evidence,
    corrected: Corrected,
    gauges: Sequence[FittedGauge],
    notes: Notes,
    is_familiar: bool,
) -> NewHead:
    """Return the head that gives the corrected answers, with an interval from their errors on held-out lab values.

    `is_familiar` says that the new spectra were like those of the parent's calibration.
    """
    old, y, held = evidence.head, evidence.y, corrected.held_out
    before = parent.output(old.output)(evidence.views)[len(y) :, 0]
    counted = np.flatnonzero(np.isfinite(held) & ~corrected.is_suspect)
    fresh = counted[evidence.is_fresh[counted]]
    miss_before = float(np.linalg.norm((before - y)[fresh]))
    correction = Correction(
        shares=corrected.shares,
        offset=corrected.offset,
        validated="forward in time" if evidence.is_series else "leave-one-out",
        lab_values=int((~corrected.is_suspect).sum()),
        suspects=[evidence.names[row] for row in np.flatnonzero(corrected.is_suspect).tolist()],
        rmse_before=float(np.sqrt(np.mean((before - y)[counted] ** 2))),
        ratio=float(np.linalg.norm((held - y)[fresh])) / miss_before if miss_before else None,
    )
    sound = 10 ** y[~corrected.is_suspect] if old.log10 else y[~corrected.is_suspect]
    interval = _interval(evidence, corrected)
    spread = corrected.spread or (parent.output(old.spread) if old.spread and corrected.keeps_parent else None)
    head = replace(
        old,
        method=corrected.method,
        interval=interval,
        calibrated=(
            min(old.calibrated[0], max(float(sound.min()), _floor(old))),
            max(old.calibrated[1], sound.max().item()),
        ),
        loq=old.loq and max(old.loq, enforced_loq(interval, sound, sound) or 0.0),
        validation=score(y[counted], held[counted], evidence.groups[counted], corrected.folds),
        pls=None,
        correction=correction,
        origin=f"{old.output}.origin",
        spread=f"{old.output}.spread" if spread else None,
        is_unchecked=False,
    )
    has_new_slope = not (is_familiar or corrected.keeps_parent)
    head = replace(head, is_unproven=_is_unproven(old, head, y[~corrected.is_suspect], has_new_slope))
    head = guarded_head(head, corrected.part, gauges, notes)

    parts = {head.output: corrected.part, head.origin: parent.output(old.origin or old.output), head.spread: spread}
    outputs = {
        name: Output(part, head.validation.rmse + head.interval.constant)
        for name, part in parts.items()
        if name and part
    }
    if head.linear_reach:
        outputs[head.linear_reach] = Output(_linear_reach(parent, evidence, head, sound, corrected), 1.0)
    return NewHead(
        head, outputs, _warnings(head, evidence, corrected, sound), Trial(evidence.names, y, before, corrected)
    )


def unchanged_head(parent: Parent, old: Head, gauges: Sequence[FittedGauge], is_unchecked: bool) -> NewHead:
    """Return a head that keeps its parent's answers. `is_unchecked` says that the new spectra were foreign to it."""
    sensitive = guarded_head(old, parent.output(old.output), gauges, Notes())
    head = replace(sensitive, is_unchecked=old.is_unchecked or is_unchecked)
    sizes = dict.fromkeys(head.outputs, head.validation.rmse + head.interval.constant) | {head.linear_reach: 1.0}
    warning = f"{head.analyte} has too few lab values to be corrected"
    if head.is_unchecked:
        warning += ", and the spectra are unlike those of its calibration, so its results stay `uncertain`"
    return NewHead(head, {name: Output(parent.output(name), sizes[name]) for name in head.outputs}, [warning])


def _is_unproven(old: Head, new: Head, y: Floats, has_new_slope: bool) -> bool:
    """Return whether a corrected head needs its lab values `y` to show that it follows the analyte, and they do not.

    A fit to values that hardly differ can be flat and seem precise. One far worse than its parent's own may be of
    values in another unit. A steady process needs no such proof, if the parent's slope still holds for it.
    """
    explains_little = new.validation.rmse**2 > (1 - LOW_R2) * y.var()
    is_narrow = np.ptp(y) < new.half_width(float(y.mean()))
    if has_new_slope and is_narrow:
        return True
    coarse = math.log10(1 + COARSE) if new.log10 else COARSE * float(np.abs(y).mean())
    is_far_worse = new.validation.rmse > max(FAR_WORSE * old.validation.rmse, coarse)
    is_still_unproven = old.is_unproven and (is_narrow or explains_little)
    return bool(is_still_unproven or (explains_little and (has_new_slope or is_far_worse)))


def _floor(head: Head) -> float:
    """Return the least that the calibrated range may reach. A lab value just below zero does not extend it."""
    return 0.0 if head.calibrated[0] >= 0 else -math.inf


def _interval(evidence: Evidence, corrected: Corrected) -> Interval:
    """Return the interval that the held-out errors call for.

    A few errors can all be small by chance, so the error in the first calibration counts as some more of them.
    """
    shape, old = evidence.shape.interval, evidence.head.interval
    count = int((evidence.is_present & ~corrected.is_suspect).sum()) - 1
    variance = (count * corrected.error**2 + PARENT_WEIGHT * corrected.first_error**2) / (count + PARENT_WEIGHT)
    reach = float(special.stdtrit(count + PARENT_WEIGHT, (1 + COVERAGE) / 2))
    square = reach**2 * variance
    if corrected.spread:  # it is added for each spectrum, yet the errors hold its usual size already
        spreads = corrected.spread(evidence.views)[len(evidence.y) :, 0] / evidence.error_scales(evidence.y)
        square = max(square - float(np.median(spreads[evidence.is_present])) ** 2, square / 2)
    size = math.sqrt(square) / evidence.usual_half_width
    if corrected.keeps_parent:  # a constant makes no answer more precise, and the parent may have seen these values
        return Interval(max(size * shape.constant, old.constant), max(size * shape.proportional, old.proportional))
    return Interval(size * shape.constant, size * shape.proportional)


def _linear_reach(parent: Parent, evidence: Evidence, head: Head, sound: Floats, corrected: Corrected) -> Part:
    """Return the parent's linear fit in half-ranges of the new range, with its own offset from the lab taken out."""
    assert evidence.head.linear_reach
    reach, (least, most) = parent.output(evidence.head.linear_reach), head.calibrated
    slope = np.ptp(evidence.head.calibrated) / (most - least)
    is_sound = ~corrected.is_suspect
    gaps = (2 * sound - least - most) / (most - least) - slope * reach(evidence.views)[np.flatnonzero(is_sound), 0]
    return Linear(reach, np.array([[slope]]), float(np.median(gaps[evidence.is_present[is_sound]])))


def _warnings(head: Head, evidence: Evidence, corrected: Corrected, sound: Floats) -> list[str]:
    """Return what a user should know before trying this head."""
    assert head.correction
    warnings = []
    for row in np.flatnonzero(corrected.is_suspect).tolist():
        outputs = evidence.y[row], corrected.estimates[row]
        value, estimate = (readable(head.bounds(float(output)).value) for output in outputs)
        warnings.append(
            f"{evidence.names[row]} has {head.analyte} {value}, but its spectrum says about {estimate}; "
            f"it is left out as {corrected.cause(row, evidence.names)}"
        )
    if np.ptp(sound) < NARROW_SPAN * np.ptp(head.calibrated):
        span = f"{readable(float(sound.min()))} to {readable(float(sound.max()))} {head.unit}"
        warnings.append(f"the lab values of {head.analyte} span only {span}; update again once there are others")
    else:
        warnings += head.validation.warnings(head.analyte)
    if head.is_unproven:
        warnings.append(
            f"the lab values do not show that the new version follows {head.analyte}, so its results are `uncertain`: "
            "check their unit and order, add some that differ more, or for a steady process use --method offset"
        )
    if head.correction.ratio is not None and head.correction.ratio >= 1:
        warnings.append(f"the new version is no nearer to the new lab values of {head.analyte} than its parent")
    return warnings
