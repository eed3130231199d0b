"""The report of an imported model."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from titerwatch.core.concentration.manifest import Validation
from titerwatch.models.concentration.agreement import Agreement, held_out_agreement
from titerwatch.models.concentration.calibration import Calibration
from titerwatch.models.concentration.fitness import Fitness, fitness
from titerwatch.models.concentration.importing.findings import Findings
from titerwatch.models.concentration.importing.stand_ins import ErrorEstimate
from titerwatch.models.concentration.report import bands_of
from titerwatch.models.concentration.study import Study, Suspect
from titerwatch.models.fitting.domain import FittedDomain
from titerwatch.models.reports import render
from titerwatch.models.reports.figures import new_figure
from titerwatch.models.reports.plots import BLUE, GREY, bands_figure


class _Section(NamedTuple):
    """What the report shows of one analyte."""

    agreement: Agreement  # of the estimated predictions for new samples
    fitness: Fitness
    fitted: Validation
    basis: str
    suspects: Sequence[Suspect]
    errors_figure: Figure
    bands_figure: Figure


def import_report(
    name: str, study: Study, calibrations: Sequence[Calibration], domains: Sequence[FittedDomain], findings: Findings
) -> bytes:
    """Return the HTML report of the model file called `name`: where it is from, its check, and its likely errors."""
    bands = bands_of([calibration.part for calibration in calibrations], study.data.views)
    sections = []
    for calibration, estimate in zip(calibrations, findings.estimates, strict=True):
        agreement = held_out_agreement(calibration, study.data, domains)
        section = _Section(
            agreement=agreement,
            fitness=fitness(agreement, is_independent=False),
            fitted=findings.fitted_scores(calibration),
            basis=estimate.basis,
            suspects=study.suspects_of(calibration.target),
            errors_figure=_errors_figure(calibration, estimate),
            bands_figure=bands_figure(bands, calibration.target),
        )
        sections.append(section)
    return render(
        "imported.html",
        title=f"{name}: import report",
        findings=findings,
        sections=sections,
        keeps_suspects=study.keeps_suspects,
        notes=study.data.notes,
    )


def _errors_figure(calibration: Calibration, estimate: ErrorEstimate) -> Figure:
    """Return the model's answers and errors, both as fitted to its calibration and as expected for new samples."""
    held, unit = calibration.held_out, "log10 units" if calibration.head.log10 else calibration.head.unit
    fitted, ends = estimate.fitted[held.rows], [held.reference.min(), held.reference.max()]
    figure = new_figure(10, 3.8)
    fit, errors = figure.subplots(1, 2)
    fit.plot(ends, ends, color=GREY, linewidth=1)
    fit.scatter(held.reference, fitted, 14, GREY, alpha=0.7)
    fit.scatter(held.reference, held.predicted, 14, BLUE, alpha=0.7)
    fit.set(xlabel=f"Reference, {unit}", ylabel=f"Predicted, {unit}")
    errors.axhline(0, color=GREY, linewidth=1)
    errors.scatter(fitted, held.reference - fitted, 14, GREY, alpha=0.7, label="as fitted")
    errors.scatter(
        held.predicted, held.reference - held.predicted, 14, BLUE, alpha=0.7, label="estimated for new samples"
    )
    errors.set(xlabel=f"Predicted, {unit}", ylabel=f"Reference less predicted, {unit}")
    errors.legend()
    return figure
