"""A blend of linear and kernel ridge models over filters, regions, scalings and instruments."""

import numpy as np

from titerwatch.models.concentration.intervals import spans_decades
from titerwatch.models.concentration.problem import Problem
from titerwatch.models.library import blend, library
from titerwatch.models.parts import Part
from titerwatch.models.ridge import Rows


def fit(problem: Problem) -> list[Part]:
    views, y, groups, *_ = problem
    parts: dict[int, Part] = {}
    for target in np.flatnonzero([spans_decades(values) for values in y.T]).tolist():
        # A titer's error grows with it. Unweighted, the top decade's noise would set the answers in the lowest.
        weights = (y[:, target] + np.median(y[:, target])) ** -2
        parts[target] = blend(library(views, y[:, [target]], Rows(groups, weights)), 0)
    if others := [target for target in range(y.shape[1]) if target not in parts]:
        members = library(views, y[:, others], Rows(groups))
        parts |= {target: blend(members, column) for column, target in enumerate(others)}
    return [parts[target] for target in sorted(parts)]
