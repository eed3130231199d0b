"""Adapt a model to another probe or instrument: a mapping in front of the same graph, with fresh limits."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy import special

from titerwatch.core.arrays import Floats
from titerwatch.core.concentration.gauges import Gauge
from titerwatch.core.concentration.manifest import ConcentrationManifest, Head, ShapeCheck
from titerwatch.core.concentration.model import ConcentrationModel
from titerwatch.core.preprocess.acquisition import acquisitions_in
from titerwatch.core.preprocess.alignment import SpectralInput
from titerwatch.core.preprocess.recipe import Despike, Recipe, preprocess
from titerwatch.core.preprocess.signal import signal_level
from titerwatch.core.spectral.manifest import DomainLimits, SelfTest
from titerwatch.drivers.settings import ReadSettings
from titerwatch.models.concentration.disturbances import capped
from titerwatch.models.concentration.foreign_shapes import ROOM
from titerwatch.models.concentration.intervals import COVERAGE, estimated_loq
from titerwatch.models.concentration.standardisation import cross_mapped, fit_mapping
from titerwatch.models.concentration.standards import Standards, pair_standards
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import Data
from titerwatch.models.data.samples import read_instrument
from titerwatch.models.data.sketches import sketches
from titerwatch.models.fitting.domain import limit
from titerwatch.models.outcome import Outcome

POOR_GAP = 2.0  # times the model's own error
LEAST_SPAN = 0.5  # of the calibrated range, which the standards should cover
_POOR = "the instruments still differ widely on {}: check that the standards are paired rightly, or measure more"


class _Trial:
    """Runs a model on spectra of the instrument that changes. Any other keeps its spectrum from the self-test."""

    def __init__(self, model: ConcentrationModel, name: str) -> None:
        self.name = name
        self.axis = model.aligners[name].axis
        self.heads = [head for head in model.manifest.heads if name in head.inputs]
        self.test_inputs = {other: np.array(rows[:1]) for other, rows in model.manifest.self_test.inputs.items()}
        self._model = model

    def outputs(self, rows: Floats) -> dict[str, Floats]:
        """Return the graph's outputs for these raw rows."""
        inputs = {other: row.repeat(len(rows), axis=0) for other, row in self.test_inputs.items()}
        return self._model.evaluate(inputs | {self.name: rows})

    def gaps(self, rows: Floats, old_rows: Floats) -> Floats:
        """Return, for each head, the root mean square difference between its answers for the two sets of rows."""
        outputs, count = self.outputs(np.vstack([rows, old_rows])), len(rows)
        differences = [outputs[head.output][:count] - outputs[head.output][count:] for head in self.heads]
        return np.array([np.sqrt(np.mean(difference**2)) for difference in differences])

    def misfit(self, rows: Floats, old_rows: Floats) -> float:
        """Return the sum of the heads' squared gaps, each in units of that head's own error."""
        relative = self.gaps(rows, old_rows) / [head.validation.rmse for head in self.heads]
        return float(np.nan_to_num(np.sum(relative**2), nan=np.inf))


def transfer(
    model: ConcentrationModel, name: str, old: Path, new: Path, by: str | None, settings: ReadSettings
) -> tuple[Outcome, ConcentrationManifest]:
    """Return the gaps between the instruments, and the manifest for the new one in place of the input `name`.

    `old` and `new` hold the same standards. `by` is a column that tells them apart, if their names differ.
    """
    data, manifest, trial = Data([old, new], settings=settings), model.manifest, _Trial(model, name)
    notes, despike = Notes(data.is_simulated), _despiking(manifest, name)
    with data.named_in_errors():
        on_old, on_new = (read_instrument(name, [path], data, notes) for path in (old, new))
        standards = pair_standards(on_old, on_new, model.aligners[name], despike, by, list(model.units), notes)
    _note_narrow_span(trial.heads, trial.outputs(standards.old), notes)

    # Limits and intervals come from standards that their mapping has not seen.
    unseen = cross_mapped(standards.new, standards.old, partial(fit_mapping, misfit=trial.misfit))
    outputs = trial.outputs(unseen)
    gauges = [_loosened(gauge, outputs) if gauge.input == name else gauge for gauge in manifest.gauges]
    domains = [_opened(limits, outputs) if limits.input == name else limits for limits in manifest.domains]
    checks = [_raised(check, outputs) if check.input == name else check for check in manifest.shape_checks]
    gaps_before, gaps_after = trial.gaps(standards.new, standards.old), trial.gaps(unseen, standards.old)
    widened, scores = {}, []
    for head, before, after in zip(trial.heads, gaps_before.tolist(), gaps_after.tolist(), strict=True):
        widened[head.output] = _widened(head, after, len(unseen), gauges)
        scores.append(_line(head, widened[head.output], len(unseen), before, after))

    steps = (*despike, fit_mapping(standards.new, standards.old, trial.misfit))
    seen = manifest.provenance.sketches + sketches(standards.new_spectra)
    return Outcome(scores, notes), replace(
        manifest,
        inputs=manifest.inputs | {name: _new_input(manifest.inputs[name], steps, standards)},
        heads=[widened.get(head.output, head) for head in manifest.heads],
        domains=domains,
        gauges=gauges,
        shape_checks=checks,
        self_test=_new_self_test(manifest.self_test, trial, steps, standards.new[:1]),
        provenance=replace(manifest.provenance, sketches=seen, parent=model.sha256),
    )


def _despiking(manifest: ConcentrationManifest, name: str) -> Recipe:
    """Return the model's first despiking of this input, if any. Cosmic rays must go before the mapping smears them."""
    recipes = [manifest.inputs[name].prelude, *(view.recipe for view in manifest.views.values() if view.input == name)]
    return tuple(step for recipe in recipes for step in recipe if isinstance(step, Despike))[:1]


def _new_input(expected: SpectralInput, steps: Recipe, standards: Standards) -> SpectralInput:
    """Return what the model expects of the new instrument, whose spectra go through `steps` first."""
    signal = None
    if expected.signal:
        gains = [signal_level(new) / signal_level(old) for new, old in zip(standards.new, standards.old, strict=True)]
        weakest, strongest = expected.signal
        signal = weakest * min(gains), strongest * max(gains)
    acquisition = acquisitions_in(standards.new_spectra)
    return replace(expected, prelude=(*steps, *expected.prelude), signal=signal, acquisition=acquisition, ceiling=None)


def _new_self_test(test: SelfTest, trial: _Trial, steps: Recipe, rows: Floats) -> SelfTest:
    """Return a self-test on the new instrument's rows, which must give what the old model does once mapped."""
    inputs = trial.test_inputs | {trial.name: rows}
    outputs = trial.outputs(preprocess(steps, rows, trial.axis))
    return replace(
        test,
        inputs={name: values.tolist() for name, values in inputs.items()},
        outputs={name: values.tolist() for name, values in outputs.items()},
    )


def _line(head: Head, widened: Head, standards: int, gap_before: float, gap_after: float) -> dict[str, Any]:
    """Return one head's line of `--json`."""
    is_poor = gap_after > POOR_GAP * head.validation.rmse
    return {
        "target": head.analyte,
        "unit": head.unit,
        "instruments": head.inputs,
        "standards": standards,
        "gap_before": gap_before,
        "gap_after": gap_after,
        "rmse_before": head.validation.rmse,
        "rmse": widened.validation.rmse,
        "warnings": [_POOR.format(head.analyte)] if is_poor else [],
    }


def _opened(limits: DomainLimits, outputs: Mapping[str, Floats]) -> DomainLimits:
    """Return the limits of T² and Q, raised as far as the mapped standards need."""
    t2, q = outputs[limits.output].T
    return replace(limits, t2=max(limits.t2, limit(t2)), q=max(limits.q, limit(q)))


def _raised(check: ShapeCheck, outputs: Mapping[str, Floats]) -> ShapeCheck:
    """Return the check with the limit that the mapped standards call for, if that is higher."""
    return replace(check, limit=max(check.limit, ROOM * limit(outputs[check.output])))


def _loosened(gauge: Gauge, outputs: Mapping[str, Floats]) -> Gauge:
    """Return the gauge with the scatter that it has on the mapped standards, if that is more."""
    return replace(gauge, scatter=max(gauge.scatter, float(np.sqrt(np.mean(outputs[gauge.output] ** 2)))))


def _widened(head: Head, gap: float, standards: int, gauges: Sequence[Gauge]) -> Head:
    """Return the head with the gap between the instruments' answers added to its own error."""
    reach = float(special.stdtrit(standards - 1, (1 + COVERAGE) / 2)) * gap
    interval = replace(head.interval, constant=math.hypot(head.interval.constant, reach))
    old, rmse = head.validation, math.hypot(head.validation.rmse, gap)
    loq = head.loq * estimated_loq(interval) / estimated_loq(head.interval) if head.loq else None
    validation = replace(old, rmse=rmse, r2=1 - (1 - old.r2) * (rmse / old.rmse) ** 2)
    wider = replace(head, interval=interval, loq=loq, validation=validation, pls=None)
    middle = float(np.mean(np.log10(head.calibrated) if head.log10 else head.calibrated))
    growth = wider.half_width(middle) / head.half_width(middle)  # sensitivities are in half-widths
    sensitivities = {
        gauge.output: capped(head.sensitivities[gauge.output] / growth, gauge)
        for gauge in gauges
        if gauge.output in head.sensitivities
    }
    return replace(wider, sensitivities=sensitivities)


def _note_narrow_span(heads: Sequence[Head], outputs: Mapping[str, Floats], notes: Notes) -> None:
    """Note each analyte of whose calibrated range the standards cover only a small part."""
    for head in heads:
        values = [head.bounds(output)[0] for output in outputs[head.output].ravel().tolist()]
        share = np.ptp(values) / np.ptp(head.calibrated)
        if len(head.inputs) == 1 and share < LEAST_SPAN:
            notes.say(f"the standards span only {share:.0%} of the range of {head.analyte}; `validate` the rest")
