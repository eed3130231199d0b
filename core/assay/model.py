"""The `Predictor` of an assay. It has no graph and was never trained: each plate brings its own calibration."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec
from pydantic import ValidationError

from titerwatch.core.assay import absorbance, endpoint, standards
from titerwatch.core.assay.curves import CURVES
from titerwatch.core.assay.plates import ByPlate
from titerwatch.core.assay.results import CURVE, PLATE_FAILED, Estimate, Evaluation, PlateReport
from titerwatch.core.assay.settings import TASK, Assay
from titerwatch.core.assay.wells import PlateError, Well, by_sample, names_of, unit_of, wells_of
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.predictor import Prediction
from titerwatch.core.result import Doubt, Result, verdict
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.spectrum import Spectrum

_WITHOUT_STANDARDS: dict[str, Callable[[Sequence[Well], Assay, str], Evaluation]] = {
    "a280": absorbance.evaluate,
    "tcid50": endpoint.evaluate,
}


class AssayManifest(msgspec.Struct, frozen=True, tag=TASK, tag_field="task"):
    """The whole of an assay's model file."""

    assay: dict[str, Any]  # the keys of `Assay`


class AssayModel:
    """Reads each plate by itself. Give it one file's spectra at a time."""

    reads = Spectrum
    batch_size = 1
    totals = None

    def __init__(self, content: bytes) -> None:
        """`content` is a model file's, as `Assay.model_file` writes it."""
        try:
            self.manifest = msgspec.json.decode(content, type=AssayManifest)
            self.assay = assay = Assay.model_validate(self.manifest.assay)
        except (msgspec.DecodeError, ValidationError, RecursionError) as error:
            raise TiterwatchError("not a model file, or the damaged file of an assay") from error
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.inputs = ["spectrum"]
        self.grouping = ByPlate()
        parameters = CURVES[assay.curve].names if assay.curve in CURVES else ()
        self._checks = [f"curve {name}" for name in parameters]  # the analytes that are about the reagents
        self.units = {assay.analyte: assay.unit_of_results(assay.stated_unit)} | dict.fromkeys(self._checks, "")

    def self_test(self) -> None:
        """Do nothing: the file holds only settings, and loading has checked those."""

    def predict(self, spectra: Sequence[Spectrum], /) -> list[PlateReport]:
        """Return a report for each plate among one file's spectra."""
        return [self.report(plate) for plate in self.grouping.bundles({self.inputs[0]: spectra}, None)]

    def predict_batch(self, bundles: Sequence[Bundle[Spectrum]]) -> list[Prediction]:
        """Return for each plate the results of its samples and controls, and of its curve's parameters."""
        return [self._prediction(self.report(plate)) for plate in bundles]

    def report(self, plate: Bundle[Spectrum]) -> PlateReport:
        """Return all that there is to say about one plate. Where it cannot be read, each sample is bad."""
        spectra, assay = plate.items, self.assay
        unit, is_refused = assay.stated_unit, False
        try:
            wells, unit = wells_of(spectra, assay), unit_of(spectra, assay)
            evaluation = _WITHOUT_STANDARDS.get(assay.curve, standards.evaluate)(wells, assay, unit)
            if not (evaluation.estimates or evaluation.levels or evaluation.failures):
                raise PlateError("none of its wells holds a sample")
        except PlateError as error:
            wells, evaluation, is_refused = names_of(spectra), Evaluation([], [str(error)]), True
        estimates = evaluation.estimates
        if evaluation.failures and not estimates:
            estimates = [Estimate(of_sample, []) for of_sample in by_sample(wells)]
        evaluation = replace(evaluation, estimates=estimates, notes=[*plate.remarks, *evaluation.notes])
        results = [self._result(estimate, assay.unit_of_results(unit), evaluation) for estimate in estimates]
        return PlateReport(plate.name, unit, wells, evaluation, results, is_refused)

    def _result(self, estimate: Estimate, unit: str, evaluation: Evaluation) -> Result:
        """Return one sample's result. Short of `bad`, it is sound: a doubt must not keep it from a limit's alarm."""
        quality, reasons = verdict([*_plate_doubts(evaluation), *estimate.doubts])
        return Result(
            sample=estimate.wells[0].sample,
            role=estimate.wells[0].role,
            analyte=self.assay.analyte,
            unit=unit,
            value=estimate.value,
            low=estimate.low,
            high=estimate.high,
            cv=estimate.cv,
            quality=quality,
            reasons=reasons,
            sound=quality != "bad",
            calibrated=estimate.calibrated,
        )

    def _prediction(self, report: PlateReport) -> Prediction:
        """Return a plate's results, each with the well that it is stored under: its sample's first."""
        evaluation = report.evaluation
        results, members = list(report.results), [estimate.wells[0].member for estimate in evaluation.estimates]
        failures = [doubt.reason for doubt in _plate_doubts(evaluation)]
        # A failed plate's curve is still a true sign of the reagents, but no limits are to be learned from it.
        for analyte, (name, value) in zip(self._checks, evaluation.parameters.items(), strict=False):
            results.append(
                Result(
                    sample=CURVE,
                    analyte=analyte,
                    unit=report.unit if name == "midpoint" else "",
                    value=value,
                    quality="uncertain" if failures else "good",
                    reasons=failures,
                    sound=True,
                )
            )
            members.append(evaluation.levels[0].wells[0].member)
        if failures and not results:  # its failure must still be on record
            results = [Result(sample="plate", analyte=self.assay.analyte, unit="", quality="bad", reasons=failures)]
            members = [0]
        return Prediction(results, members=members)


def _plate_doubts(evaluation: Evaluation) -> list[Doubt]:
    """Return the doubt that a failed plate casts on all its results, or none if it passes."""
    return [Doubt("bad", PLATE_FAILED + "; ".join(evaluation.failures))] if evaluation.failures else []
