"""Fit one target, and measure on held-out groups how far the fit can be trusted."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.manifest import Limits, Validation
from titerwatch.core.recipe import Recipe, preprocess, spell
from titerwatch.models.dataset import Dataset
from titerwatch.models.domain import Domain, fit_domain
from titerwatch.models.folds import FOLDS, held_out
from titerwatch.models.methods import Method
from titerwatch.models.parts import Part
from titerwatch.models.references import Target

MIN_ROWS = 10
COVERAGE = 0.95


@dataclass(frozen=True)
class Calibration:
    analyte: str
    unit: str
    method: str
    recipe: Recipe
    part: Part
    domain: Domain
    limits: Limits
    validation: Validation

    def evaluate(self, rows: Floats, axis: Floats) -> Floats:
        """Return value, T² and Q for raw rows: what the exported graph must also give."""
        view = preprocess(self.recipe, rows, axis)
        return np.column_stack([self.part.predict(view), self.domain.distances(view)])


def calibrate(
    data: Dataset,
    method: Method,
    recipe: Recipe | None = None,
    seed: int = 0,
    on_fit: Callable[[], object] = lambda: None,
) -> list[Calibration]:
    """Return one calibration a target. `on_fit` is called after each of a target's FOLDS + 1 fits."""
    for target in data.targets:
        _check_enough(data, target)
    recipes = method.recipes(data.spectra) if recipe is None else [recipe]
    views = {one: preprocess(one, data.rows, data.axis) for one in recipes}
    views = {one: view for one, view in views.items() if np.isfinite(view).all() and np.ptp(view, axis=0).any()}
    if not views:
        raise TiterwatchError(f"after {spell(recipes[0])}, the spectra are all the same or some are flat")
    return [_calibrate_target(data, target, method, views, seed, on_fit) for target in data.targets]


def _calibrate_target(
    data: Dataset, target: Target, method: Method, views: dict[Recipe, Floats], seed: int, on_fit: Callable[[], object]
) -> Calibration:
    known = np.flatnonzero(np.isfinite(target.values))
    y, groups, offered = target.values[known], data.groups[known], list(views.values())
    folds, predicted = held_out(groups, seed), np.empty(len(y))
    for test in folds:
        view, part = method.fit([rows[known[~test]] for rows in offered], y[~test], groups[~test], seed)
        predicted[test] = part.predict(offered[view][known[test]])
        on_fit()
    view, part = method.fit([rows[known] for rows in offered], y, groups, seed)
    on_fit()
    domain, t2_limit, q_limit = fit_domain(offered[view][known], groups, folds)
    errors, group_count = predicted - y, len(np.unique(groups))
    limits = Limits(half_width(errors, group_count), (float(y.min()), float(y.max())), t2_limit, q_limit)
    rmse = math.sqrt(np.mean(errors**2))
    validation = Validation(rmse, float(1 - rmse**2 / y.var()), float(errors.mean()), len(y), group_count, len(folds))
    return Calibration(target.name, target.unit, method.NAME, list(views)[view], part, domain, limits, validation)


def half_width(errors: Floats, groups: int) -> float:
    """The wider of a conformal quantile, which allows for heavy tails, and Student's, which allows for few groups."""
    rank = min(math.ceil((len(errors) + 1) * COVERAGE), len(errors))
    student = special.stdtrit(groups - 1, (1 + COVERAGE) / 2) * math.sqrt(np.mean(errors**2))
    return float(max(np.sort(np.abs(errors))[rank - 1], student))


def _check_enough(data: Dataset, target: Target) -> None:
    known = np.isfinite(target.values)
    groups = len(np.unique(data.groups[known]))
    if known.sum() < MIN_ROWS:
        raise TiterwatchError(f"{target.name} has {known.sum()} usable spectra, and validation needs {MIN_ROWS}")
    if np.ptp(target.values[known]) == 0:
        raise TiterwatchError(
            f"{target.name} is {target.values[known][0]:g} in every row, so there is nothing to learn"
        )
    if groups < FOLDS:
        raise TiterwatchError(
            f"{target.name} has {groups} groups, and validation needs {FOLDS}; "
            "--group names the column that tells independent samples apart"
        )
