"""The concentration trainer's front door: from samples to a model and its report."""

from functools import partial
from pathlib import Path

from titerwatch.core.concentration.manifest import ConcentrationManifest
from titerwatch.core.errors import TiterwatchError
from titerwatch.export.destination import save
from titerwatch.export.spectral import export_spectral
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.calibration import Calibration, calibrate
from titerwatch.models.concentration.report import training_report
from titerwatch.models.concentration.study import Study
from titerwatch.models.domain import FittedDomain, fit_domains
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance


def train_concentration(study: Study, out: Path, choices: Choices, advance: Advance) -> Outcome:
    if choices.method == "dual-cnn" and len(study.data.views.inputs) < 2:
        raise TiterwatchError("dual-cnn needs two instruments, as raman=PATH absorbance=PATH; for one, use cnn")
    domains = fit_domains(study.data.views, study.data.groups, choices.seed)
    calibrations = calibrate(study, choices, advance)
    save(
        out, export_concentration(study, calibrations, domains), training_report(out.name, study, calibrations, domains)
    )
    return Outcome([one.head.summary() for one in calibrations[: len(study.analytes)]], study.data.notes)


def export_concentration(study: Study, calibrations: list[Calibration], domains: list[FittedDomain]) -> bytes:
    sizes = [one.head.validation.rmse + one.head.interval.constant for one in calibrations]
    outputs = {one.head.output: (one.part, size) for one, size in zip(calibrations, sizes, strict=True)}
    manifest = partial(ConcentrationManifest, heads=[one.head for one in calibrations], dilution=study.dilution)
    return export_spectral(study.data, domains, outputs, manifest)
