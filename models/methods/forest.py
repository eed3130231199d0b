"""The random forest of Boodaghidizaji et al. (2022): 100 bootstrapped trees, split on squared error."""

from collections.abc import Sequence

from sklearn.ensemble import RandomForestRegressor

from titerwatch.core.arrays import Floats, Integers
from titerwatch.models.parts import Estimator, Fit
from titerwatch.models.recipes import published

NAME = "forest"
recipes = published


def fit(views: Sequence[Floats], y: Floats, groups: Integers, seed: int) -> Fit:
    return Fit(0, Estimator(RandomForestRegressor(100, random_state=seed, n_jobs=-1).fit(views[0], y)))
