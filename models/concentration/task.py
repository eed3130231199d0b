"""The concentration task: from labelled spectra to a trained model of one or more analytes."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from titerwatch.core.concentration.manifest import ConcentrationManifest
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.calibration import Calibration, calibrate
from titerwatch.models.concentration.comparison import compare
from titerwatch.models.concentration.disturbances import FittedGauge, fit_gauges, guarded
from titerwatch.models.concentration.foreign_shapes import fit_shape_checks
from titerwatch.models.concentration.kept_spectra import as_metadata, first_calibration
from titerwatch.models.concentration.plates import check_for_an_assay
from titerwatch.models.concentration.report import training_report
from titerwatch.models.concentration.study import Study, build_study
from titerwatch.models.contract import Output, SpectralGraph, Task, Trained
from titerwatch.models.fitting.domain import FittedDomain, fit_domains
from titerwatch.models.job import SPECTRAL_OPTIONS, Job
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance

LEAST_ERROR = 0.01  # of the calibrated range


def load(job: Job) -> Study:
    """Return the job's spectra and reference values, checked to be enough to learn from."""
    check_for_an_assay(job.samples, job.notes)
    return build_study(job.samples, job.data, job.notes)


def train(study: Study, choices: Choices, advance: Advance) -> Trained:
    """Fit and validate a model of every analyte, with its limits for spectra and its gauges of the instrument."""
    return assemble(study, calibrate(study, choices, advance), choices.seed, choices.without_spectra)


def assemble(study: Study, calibrations: Sequence[Calibration], seed: int, without_spectra: bool = False) -> Trained:
    """Return the trained model of these calibrations, adding what its verdicts need."""
    data = study.data
    domains = fit_domains(data.views, data.groups, seed)
    gauges = fit_gauges(data.views, data.groups, seed)
    calibrations = [guarded(calibration, gauges, data.notes) for calibration in calibrations]
    from_all_instruments = calibrations[: len(study.analytes)]
    return Trained(
        graph=graph_of(study, calibrations, domains, gauges, seed, without_spectra),
        report=lambda name: training_report(name, study, calibrations, domains),
        outcome=Outcome([calibration.summary() for calibration in from_all_instruments], data.notes),
    )


def graph_of(
    study: Study,
    calibrations: Sequence[Calibration],
    domains: Sequence[FittedDomain],
    gauges: Sequence[FittedGauge],
    seed: int,
    without_spectra: bool,
) -> SpectralGraph:
    """Return what goes into the model file: an output for each gauge and check, two a head, and the calibration."""
    answers = [(calibration.head, calibration.part) for calibration in calibrations[: len(study.analytes)]]
    checks = fit_shape_checks(study.data.views, study.data.groups, answers, seed)
    outputs = {fitted.gauge.output: Output(fitted.part, fitted.gauge.scatter) for fitted in gauges}
    outputs |= {fitted.check.output: Output(fitted.part, 1.0) for fitted in checks}
    for calibration in calibrations:
        value, linear_reach = calibration.head.outputs
        outputs[value] = Output(calibration.part, _error_size(calibration))
        outputs[linear_reach] = Output(calibration.linear_reach, 1.0)
    manifest = partial(
        ConcentrationManifest,
        heads=[calibration.head for calibration in calibrations],
        dilution=study.dilution,
        gauges=[fitted.gauge for fitted in gauges],
        shape_checks=[fitted.check for fitted in checks],
        is_without_spectra=without_spectra,
    )
    splits = [calibration.split for calibration in calibrations if calibration.split]
    set_aside = [suspect for split in splits if not split.keeps_suspects for suspect in split.suspects]
    metadata = {} if without_spectra else as_metadata(first_calibration(study.data, set_aside))
    return SpectralGraph(study.data, domains, outputs, manifest, metadata=metadata)


def _error_size(calibration: Calibration) -> float:
    """Return what the file's rounding is judged against. A perfect fit has no error, yet float32 still rounds."""
    head = calibration.head
    least = LEAST_ERROR * float(np.ptp(calibration.held_out.reference))
    return max(head.validation.rmse + head.interval.constant, least)


_OPTIONS = {"unit", "dilution", "components", "pca", "log10", "loq", "keep_suspects", "without_spectra"}
CONCENTRATION = Task({*SPECTRAL_OPTIONS, *_OPTIONS}, load, train, compare)
