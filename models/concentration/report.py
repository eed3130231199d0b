"""The report of a concentration model, after training or on an independent set."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from titerwatch.core.arrays import Floats, Mask
from titerwatch.models.concentration.acceptance import Check
from titerwatch.models.concentration.agreement import Agreement, held_out_agreement
from titerwatch.models.concentration.calibration import Calibration, SuspectSplit
from titerwatch.models.concentration.fitness import Fitness, fitness
from titerwatch.models.concentration.intervals import estimated_loq
from titerwatch.models.concentration.study import Study, Suspect, blanked
from titerwatch.models.data.notes import Notes
from titerwatch.models.fitting.bands import Bands, band_importance
from titerwatch.models.fitting.domain import FittedDomain
from titerwatch.models.fitting.parts import Part
from titerwatch.models.fitting.views import Views
from titerwatch.models.reports import render
from titerwatch.models.reports.figures import new_figure
from titerwatch.models.reports.plots import BLUE, GREY, ORANGE, RED, draw_bands, scores_figure
from titerwatch.models.reports.treatments import Treatment, treatments

_TRAINED = "Every choice and fit was made again for each fold, whose intervals come from the other folds' errors."
_VALIDATED = "The model file {} on spectra that it has not seen. Flagged results count in the scores."


class _Section(NamedTuple):
    """What the report shows of one analyte from one set of instruments."""

    agreement: Agreement
    fitness: Fitness
    estimated_loq: float
    figure: Figure
    strongest: list[str]  # the most important bands
    split: SuspectSplit | None  # None if no lab value is suspect
    treatments: Sequence[Treatment] = ()


def training_report(
    name: str, study: Study, calibrations: Sequence[Calibration], domains: Sequence[FittedDomain]
) -> bytes:
    """Return the HTML report of the model file called `name`: its scores on held-out groups, and its choices."""
    data = study.data
    bands = bands_of([calibration.part for calibration in calibrations], data.views)
    sections = []
    for output, calibration in enumerate(calibrations):
        split = calibration.split if calibration.split and calibration.split.suspects else None
        section = _section(
            held_out_agreement(calibration, data, domains), bands, output, is_independent=False, split=split
        )
        sections.append(section._replace(treatments=treatments(calibration.part, data)))
    colours = blanked(data.references[:, 0], sections[0].split.suspects if sections[0].split else ())
    return render(
        "concentration.html",
        title=f"{name}: training report",
        introduction=f"{data.how_validated} {_TRAINED}",
        independent=False,
        several_inputs=len(bands) > 1,
        sections=sections,
        checks=[],
        notes=data.notes,
        scores_figure=scores_figure(data.views, colours, study.analytes[0].name),
    )


def validation_report(
    name: str, sha256: str, agreements: Sequence[Agreement], bands: Sequence[Bands], checks: list[Check], notes: Notes
) -> bytes:
    """Return the HTML report of a model file on an independent set. `bands` have an output for each agreement."""
    return render(
        "concentration.html",
        title=f"{name}: validation report",
        introduction=_VALIDATED.format(sha256[:12]),
        independent=True,
        several_inputs=len(bands) > 1,
        sections=[
            _section(agreement, bands, output, is_independent=True) for output, agreement in enumerate(agreements)
        ],
        checks=checks,
        notes=notes,
        scores_figure=None,
    )


def bands_of(parts: Sequence[Part], views: Views) -> list[Bands]:
    """Return how much each part leans on each band, for each instrument."""

    def predict(raw: Mapping[str, Floats]) -> Floats:
        """Return a column for each part."""
        changed = views.of(raw)
        return np.hstack([part(changed) for part in parts])

    axes = {name: np.array(expected.axis) for name, expected in views.inputs.items()}
    return band_importance(predict, views.raw, axes)


def _section(
    agreement: Agreement,
    bands: Sequence[Bands],
    output: int,
    *,
    is_independent: bool,
    split: SuspectSplit | None = None,
) -> _Section:
    """Return one head's section. `output` is its column in the bands."""
    used = [instrument for instrument in bands if instrument.input in agreement.head.inputs]
    strongest = [
        f"{instrument.input if len(bands) > 1 else ''} {low:.5g} to {high:.5g} ({share:.0%})".lstrip()
        for instrument in used
        for low, high, share in instrument.strongest(output)
    ]
    set_aside = split.suspects if split and not split.keeps_suspects else ()
    return _Section(
        agreement=agreement,
        fitness=fitness(agreement, is_independent),
        estimated_loq=estimated_loq(agreement.head.interval),
        figure=_figure(agreement, used, output, set_aside),
        strongest=strongest,
        split=split,
    )


def _figure(agreement: Agreement, bands: Sequence[Bands], output: int, set_aside: Sequence[Suspect]) -> Figure:
    """Return predicted against reference and the errors, above each instrument's important bands."""
    figure = new_figure(10, 3.8 + 1.9 * len(bands))
    layout = [["fit", "errors"], *([str(row), str(row)] for row in range(len(bands)))]
    axes = figure.subplot_mosaic(layout, height_ratios=[2] + [1] * len(bands))  # type: ignore[arg-type]
    _draw_fit(axes["fit"], agreement)
    if set_aside:
        _draw_suspects(axes["fit"], set_aside)
    _draw_errors(axes["errors"], agreement)
    for row, instrument in enumerate(bands):
        draw_bands(axes[str(row)], instrument, output)
    return figure


def _draw_fit(axes: Axes, agreement: Agreement) -> None:
    """Draw each result against its reference, around the line on which they would be equal."""
    ends, unit = [agreement.reference.min(), agreement.reference.max()], agreement.head.unit
    axes.plot(ends, ends, color=GREY, linewidth=1)
    _draw_samples(axes, agreement.reference, agreement.results[:, 0], agreement.good)
    axes.set(xlabel=f"Reference, {unit}", ylabel=f"Predicted, {unit}")
    if agreement.is_logarithmic:
        axes.set(xscale="log", yscale="log")


def _draw_suspects(axes: Axes, suspects: Sequence[Suspect]) -> None:
    """Draw a cross for each lab value that is set aside. The scales stay, since one may be a thousand times off."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    shown = [
        suspect for suspect in suspects if left <= suspect.reference <= right and bottom <= suspect.estimate <= top
    ]
    label = "set aside" if len(shown) == len(suspects) else f"set aside ({len(suspects) - len(shown)} off the scale)"
    references, estimates = [suspect.reference for suspect in shown], [suspect.estimate for suspect in shown]
    axes.scatter(references, estimates, 45, ORANGE, marker="x", label=label)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.legend()


def _draw_errors(axes: Axes, agreement: Agreement) -> None:
    """Draw each error and the interval against the result, since that is what the interval depends on."""
    value, low, high = agreement.results.T
    scale, error_unit = np.ones(len(value)), agreement.head.unit
    if agreement.is_logarithmic:
        scale, error_unit = value.clip(agreement.reference.min()) / 100, "%"
    order = np.argsort(value)
    below, above = ((low - value) / scale)[order], ((high - value) / scale)[order]
    axes.fill_between(value[order], below, above, color=GREY, alpha=0.2, linewidth=0, label="95% interval")
    axes.axhline(0, color=GREY, linewidth=1)
    _draw_samples(axes, value, (agreement.reference - value) / scale, agreement.good)
    axes.set(xlabel=f"Predicted, {agreement.head.unit}", ylabel=f"Reference less predicted, {error_unit}")
    axes.legend()
    if agreement.is_logarithmic:
        axes.set(xscale="log")


def _draw_samples(axes: Axes, x: Floats, y: Floats, is_good: Mask) -> None:
    """Draw a point for each sample, in red if it is flagged."""
    for rows, colour, label in ((is_good, BLUE, None), (~is_good, RED, "flagged")):
        if rows.any():
            axes.scatter(x[rows], y[rows], 14, colour, alpha=0.7, label=label)
