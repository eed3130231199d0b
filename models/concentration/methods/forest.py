"""The random forest of Boodaghidizaji et al. (2022): 100 bootstrapped trees, split on squared error."""

from sklearn.ensemble import RandomForestRegressor

from titerwatch.models.concentration.problem import Problem
from titerwatch.models.parts import Estimator, Part


def fit(problem: Problem) -> list[Part]:
    features = problem.features()
    x = features(problem.views)
    forests = (RandomForestRegressor(100, random_state=problem.seed, n_jobs=-1).fit(x, y) for y in problem.y.T)
    return [Estimator(features, forest) for forest in forests]
