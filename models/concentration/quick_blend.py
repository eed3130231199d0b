"""A small relative of `auto` that estimates each row from the others, and is refitted in milliseconds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.models.concentration.methods.auto import STYLE
from titerwatch.models.fitting.features import FILTERS, HALVES, INNER, QUARTERS, Region, filtered_regions
from titerwatch.models.fitting.library import blend_shares, is_usable, matern_kernel
from titerwatch.models.fitting.parts import Part
from titerwatch.models.fitting.recipes import fixed
from titerwatch.models.fitting.ridge import PENALTIES, Ridge, Rows
from titerwatch.models.fitting.views import Views

SMOOTHED, SLOPE = FILTERS[0], FILTERS[2]
DIRECTIONS = 40  # principal ones, that a member keeps


class Estimates(NamedTuple):
    """What the spectra say of each row's value, by fits that never saw its group."""

    values: Floats
    linear: Floats  # from the members that never level off beyond the range, as kernels and SNV do
    disagreement: Floats  # the standard deviation among the members


class QuickBlend:
    """The features of a few ridge models, boiled down once so that any of the rows can be fitted at little cost."""

    def __init__(self, views: Views, groups: Integers) -> None:
        rows = Rows(groups)
        self._groups = groups
        self._members: list[Floats] = []
        self._is_linear: list[bool] = []
        for features in _candidates(views):
            x = features(views)
            if is_usable(x):
                linear = Ridge(x, rows)
                similarities = matern_kernel(features, x, linear, STYLE).whitened
                self._members += [
                    x @ linear.directions(DIRECTIONS),
                    similarities @ Ridge(similarities, rows).directions(DIRECTIONS),
                ]
                self._is_linear += [isinstance(features, Region), False]

    @property
    def is_empty(self) -> bool:
        """Whether the spectra hold nothing to fit."""
        return not any(self._is_linear)

    def estimate(self, y: Floats, is_trusted: Mask) -> Estimates:
        """Fit the trusted rows of `y`, and return the estimates for all rows."""
        rows = Rows(self._groups[is_trusted])
        errors = np.column_stack([_errors(x, y, is_trusted, rows) for x in self._members])
        shares = blend_shares(errors[is_trusted], STYLE)
        blended, linear = errors @ shares, errors[:, self._is_linear]
        return Estimates(
            values=y + blended,
            linear=y + linear @ blend_shares(linear[is_trusted], STYLE),
            disagreement=np.sqrt((errors - blended[:, None]) ** 2 @ shares),
        )

    def error_forms(self) -> Floats:
        """Return a matrix for each member and penalty, of shape (models, groups, groups). It is for few groups.

        With `y` one value a group, `y @ form @ y` is the sum of the squared leave-one-out errors of a fit to the
        groups' mean features.
        """
        count = self._groups.max() + 1
        averaging = (self._groups == np.arange(count)[:, None]) / np.bincount(self._groups)[:, None]
        forms = []
        for x in filter(is_usable, (averaging @ member for member in self._members)):
            centred = x - x.mean(axis=0)
            gram = centred @ centred.T * (count / np.sum(centred**2))
            # One less the hat matrix, whose rows over their diagonal entries give the leave-one-out errors.
            residuals = np.linalg.inv(gram / PENALTIES[:, None, None] + np.eye(count)) - 1 / count
            errors = residuals / np.diagonal(residuals, axis1=1, axis2=2)[:, :, None]
            forms += list(errors.mT @ errors)
        return np.array(forms)


def _errors(x: Floats, y: Floats, is_trusted: Mask, rows: Rows) -> Floats:
    """Return one member's error in each row, from a fit of the trusted `rows` that are outside the row's group."""
    if not is_usable(x[is_trusted]):
        return np.asarray(y[is_trusted].mean() - y)
    fits = Ridge(x[is_trusted], rows).fit(y[is_trusted, None])
    errors: Floats = (x @ fits.coefficients + fits.intercepts)[:, 0] - y
    errors[is_trusted] = fits.errors[:, 0]
    return errors


def _candidates(views: Views) -> list[Part]:
    """Return about a tenth of the features that `auto` tries, also where the user has named a recipe.

    A recipe that suits the spectra poorly must not put the lab in the wrong.
    """
    candidates: list[Part] = []
    unbound = replace(views, recipes={})
    for name in views.inputs:
        candidates += filtered_regions(views, name, [INNER, *QUARTERS], [SMOOTHED])
        if not fixed(unbound, name):
            candidates += filtered_regions(unbound, name, [INNER, *HALVES], [SLOPE])
            if fixed(views, name):
                candidates += filtered_regions(unbound, name, [INNER, *QUARTERS], [SMOOTHED])
    return candidates
