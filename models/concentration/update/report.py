"""The report of an update: what was chosen, and how both versions agree with the lab."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from titerwatch.core.arrays import Floats
from titerwatch.core.concentration.manifest import Head
from titerwatch.models.concentration.update.heads import NewHead, Trial
from titerwatch.models.concentration.update.new_data import NewData
from titerwatch.models.concentration.update.parent import Parent
from titerwatch.models.fitting.domain import FittedDomain
from titerwatch.models.reports import render
from titerwatch.models.reports.figures import new_figure
from titerwatch.models.reports.plots import BLUE, GREY, ORANGE


class _Row(NamedTuple):
    """One lab value in the report's table, in the analyte's unit."""

    sample: str
    reference: float
    before: float
    held_out: float | None  # None if no fold has tested it
    cause: str  # what it is left out as; empty if it is used


class _Section(NamedTuple):
    """What the report shows of one head."""

    new: NewHead
    outcome: str
    rows: list[_Row]
    figure: Figure | None


def update_report(
    name: str,
    parent: Parent,
    new: NewData,
    heads: Sequence[NewHead],
    domains: Sequence[FittedDomain],
    familiar_before: float,
) -> bytes:
    """Return the HTML report of the new version called `name`."""
    sections = []
    for head in heads:
        rows = _rows(head.head, head.trial) if head.trial else []
        sections.append(_Section(head, _outcome(head), rows, _figure(head.head, rows) if rows else None))
    distances = np.max([fitted.unseen[-len(new.data.samples) :] for fitted in domains], axis=(0, 2))
    return render(
        "update.html",
        title=f"{name}: update report",
        parent=parent.model.sha256[:12],
        lab_samples=len(new.lab_rows),
        spectra=len(new.data.samples),
        familiar_before=familiar_before,
        familiar_after=float(np.mean(distances <= 1)),
        several_inputs=len(parent.model.inputs) > 1,
        sections=sections,
        notes=new.data.notes,
    )


def _outcome(new: NewHead) -> str:
    """Return what the update has done for one analyte, as the sentence that opens the report."""
    head = new.head
    if new.trial is None or head.correction is None:
        return f"This version gives the same {head.analyte} as its parent."
    if head.is_unproven:
        return f"Not yet shown to follow {head.analyte}."
    if head.correction.ratio is None:
        return f"Corrected for {head.analyte}, with no scored lab value that is new to its parent."
    nearer = "Nearer" if head.correction.ratio < 1 else "No nearer"
    return f"{nearer} to the new lab values of {head.analyte} than its parent."


def _rows(head: Head, trial: Trial) -> list[_Row]:
    """Return a row for each lab value."""

    def in_unit(outputs: Floats) -> list[float]:
        """Return outputs of the head as values of its analyte."""
        return [head.bounds(output).value for output in outputs.tolist()]

    held_out = [None if np.isnan(value) else value for value in in_unit(trial.corrected.held_out)]
    suspects = enumerate(trial.corrected.is_suspect.tolist())
    causes = [trial.corrected.cause(row, trial.names) if is_suspect else "" for row, is_suspect in suspects]
    columns = in_unit(trial.reference), in_unit(trial.before), held_out, causes
    return [_Row(*cells) for cells in zip(trial.names, *columns, strict=True)]


def _figure(head: Head, rows: Sequence[_Row]) -> Figure:
    """Return the new version against the lab's values, and both versions beside those in the order of the samples.

    The parent is not in the first plot, since it can be so far off that nothing else would show.
    """
    figure = new_figure(10, 4.2)
    against, along = figure.subplots(1, 2, width_ratios=[2, 3])
    reference, before, held_out = np.array([(row.reference, row.before, row.held_out) for row in rows], dtype=float).T
    numbers, is_used = np.arange(1, len(rows) + 1), np.array([not row.cause for row in rows])
    ends = [extreme(np.r_[reference[is_used], held_out]) for extreme in (np.nanmin, np.nanmax)]
    against.plot(ends, ends, color=GREY, linewidth=1)
    against.scatter(reference, held_out, 18, BLUE)
    against.set(title="The new version against the lab", xlabel=f"Lab, {head.unit}", ylabel=f"Held out, {head.unit}")

    along.plot(numbers[is_used], reference[is_used], "o-", color="black", markersize=3, linewidth=1, label="lab")
    along.scatter(numbers, held_out, 18, BLUE, label="new version, held out", zorder=3)
    along.scatter(numbers, before, 18, GREY, marker="s", label="parent")
    if not is_used.all():  # on the edge if it is off the scale, as a slipped decimal point may be
        shown = reference[~is_used].clip(*along.get_ylim())
        along.scatter(numbers[~is_used], shown, 45, ORANGE, marker="x", label="lab, left out")
    along.set(title="Both versions, sample by sample", xlabel="Lab sample", ylabel=f"{head.analyte}, {head.unit}")
    along.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside lower right", ncols=4, frameon=False)
    return figure
