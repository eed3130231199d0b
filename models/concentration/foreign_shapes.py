"""Tell more of an analyte from something else: what is left of a spectrum once all that training knows is taken out.

Q cannot tell this beyond the calibrated range. Its few components need not hold a weak analyte's shape, so it has to
be allowed to grow with the value, whatever has raised that. Here the analytes' own shapes are taken out in any amount.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.core.concentration.manifest import Head, ShapeCheck
from titerwatch.core.spectral.manifest import View
from titerwatch.models.fitting.components import principal_components
from titerwatch.models.fitting.domain import limit, most_components, watched
from titerwatch.models.fitting.folds import held_out
from titerwatch.models.fitting.parts import Part
from titerwatch.models.fitting.recipes import MIN_CHANNELS
from titerwatch.models.fitting.ridge import spread_evenly
from titerwatch.models.fitting.views import Source, Views

MOST_ROWS = 600
EXPLAINED = 0.9999  # of what varies besides the analytes
ROOM = 3.0  # times the limit that held-out spectra call for: a true excursion must not be lost to a little noise
BENDING = 0.03  # of an analyte's squared signal, which may be off its shape: bands widen and shift as it rises
LEAST_LEFT = 1e-12  # of a spectrum's squared length, since noise-free ones leave only rounding


class _Shapes(NamedTuple):
    """The shapes that some spectra are made of, in one view, as orthonormal columns."""

    mean: Floats
    known: Floats  # (channels, shapes): all of them, with the analytes' last
    analytes: Floats  # (channels, analytes): what each adds that no earlier shape has

    def left_of(self, rows: Floats) -> Floats:
        """Return the squared length of what the shapes leave of each row, of shape (rows, 1)."""
        centred = rows - self.mean
        left = centred - (centred @ self.known) @ self.known.T
        squares: Floats = (left * left).sum(axis=1, keepdims=True)
        return squares


@dataclass(frozen=True)
class _Remainder:
    """A part that gives what the known shapes leave of a spectrum, over the most that they should."""

    view: View
    shapes: _Shapes
    ordinary: float  # what may be left of a spectrum in the middle of the calibration
    growth: Floats  # (analytes, 1): and what more, for each unit of an analyte's squared signal

    def __call__(self, source: Source) -> Floats:
        """Return each spectrum's ratio, of shape (spectra, 1)."""
        rows = source[self.view]
        signals = (rows - self.shapes.mean) @ self.shapes.analytes
        return self.shapes.left_of(rows) / ((signals * signals) @ self.growth + self.ordinary)


class FittedShapeCheck(NamedTuple):
    """One instrument's check, with its remainder in each watched view."""

    check: ShapeCheck
    remainders: Sequence[Part]

    def part(self, source: Source) -> Floats:
        """Return the worst of each spectrum's ratios, of shape (spectra, 1)."""
        return reduce(np.maximum, (remainder(source) for remainder in self.remainders))


def fit_shape_checks(
    views: Views, groups: Integers, heads: Sequence[tuple[Head, Part]], seed: int, earlier: int = 0
) -> list[FittedShapeCheck]:
    """Return a check for each instrument that has a spectrum. `heads` has one for each analyte, with its part.

    An analyte's shape is what rises with the model's own answers, so a spectrum needs no lab value to teach it.
    The first `earlier` rows are from before an update; the limit lets the others through, however few they are.
    """
    picked = spread_evenly(MOST_ROWS, len(views))
    views, groups = views.take(picked), groups[picked]
    amounts = np.array([[head.bounds(output).value for output in part(views)[:, 0].tolist()] for head, part in heads]).T
    return [
        FittedShapeCheck(
            ShapeCheck(name, f"{name}.foreign"),
            [_remainder(view, views[view], amounts, groups, picked >= earlier, seed) for view in watched(views, name)],
        )
        for name in views.inputs
        if all(len(views.axis(view)) >= MIN_CHANNELS for view in watched(views, name))
    ]


def _remainder(view: View, rows: Floats, amounts: Floats, groups: Integers, is_new: Mask, seed: int) -> _Remainder:
    """Return the part for one view. What may be left of a spectrum is learned from held-out groups."""
    most, unseen = most_components(rows, groups), np.empty((len(rows), 1))
    for test in held_out(groups, seed):
        unseen[test] = _shapes(rows[~test], amounts[~test], most).left_of(rows[test])
    usual = max(limit(unseen), limit(unseen[is_new]), LEAST_LEFT * float(np.mean(rows**2)) * rows.shape[1])
    shapes = _shapes(rows, amounts, most)
    variances = ((rows - shapes.mean) @ shapes.analytes).var(axis=0) + LEAST_LEFT * usual
    # A shape is known only from so many samples, and its error is magnified with the amount.
    growth = BENDING + ROOM * usual / (len(np.unique(groups)) * variances)
    return _Remainder(view, shapes, ROOM * usual, growth[:, None])


def _shapes(rows: Floats, amounts: Floats, most: int) -> _Shapes:
    """Return the shapes of these rows, which hold these (rows, analytes) of the analytes.

    A gain, a shift of the axis and an offset are among them, since the gauges answer for those.
    """
    mean, amounts = rows.mean(axis=0), amounts - amounts.mean(axis=0)
    of_analytes = np.linalg.lstsq(amounts, rows - mean)[0]
    of_the_rest = principal_components(rows - amounts @ of_analytes, most, EXPLAINED).loadings
    of_changes = np.column_stack([mean, np.gradient(mean), np.ones_like(mean)])
    known = np.linalg.qr(np.hstack([of_changes, of_the_rest, of_analytes.T]))[0]
    return _Shapes(mean, known, known[:, -len(of_analytes) :])
