"""A library of small models, each on one filter, region and scaling of one instrument, and a blend of the best.

Few spectra cannot say which single choice is right, and picking one overfits. Averaging many good ones does not.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from threadpoolctl import threadpool_limits

from titerwatch.core.arrays import Floats
from titerwatch.core.manifest import View
from titerwatch.core.recipe import Gauss
from titerwatch.models.parts import Distances, Linear, Mapped, Part, Sum, squared_distances
from titerwatch.models.recipes import MIN_CHANNELS, fixed
from titerwatch.models.ridge import Fits, Ridge, Rows, spread_evenly
from titerwatch.models.views import Source, Views

FILTERS = [Gauss(2), Gauss(2, 1), Gauss(5, 1), Gauss(2, 0, 16)]
BANDS = Gauss(8, 0, 64)  # the bands that can serve as an internal standard
WHOLE, INNER = (0.0, 1.0), (0.05, 0.95)
HALVES = [(start / 4, start / 4 + 0.5) for start in range(3)]
QUARTERS = [(start / 8, start / 8 + 0.25) for start in range(7)]
EIGHTHS = [(start / 16, start / 16 + 0.125) for start in range(15)]
COMPONENTS, LENGTH = 24, 4.0  # of the kernel models: the directions that they see, and their reach in typical spreads
LANDMARKS = 120
MAX_MEMBERS = 20
EVENNESS = 0.5


@dataclass(frozen=True)
class Region:
    view: View
    start: int
    stop: int

    def __call__(self, source: Source) -> Floats:
        return source[self.view][:, self.start : self.stop]


@dataclass(frozen=True)
class Ratio:
    """A region over the standard deviation of a region. If that is itself, it is also centred, which makes SNV."""

    region: Region
    standard: Region

    def __call__(self, source: Source) -> Floats:
        standard = self.standard(source)
        standard = standard - standard.mean(axis=1, keepdims=True)
        spread = np.maximum(np.sqrt((standard * standard).mean(axis=1, keepdims=True)), 1e-100)
        ratio: Floats = (standard if self.region == self.standard else self.region(source)) / spread
        return ratio


class Member(NamedTuple):
    features: Part
    fits: Fits


def library(views: Views, y: Floats, rows: Rows) -> list[Member]:
    """Fit a linear and a kernel model on each candidate, for all the columns of `y` at once."""
    offered = [one for name in views.inputs for one in _candidates(views, name)]
    used = {region.view for one in offered for region in ([one] if isinstance(one, Region) else vars(one).values())}
    source = {view: views[view] for view in used}
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:  # small matrices share cores badly
        return [member for members in pool.map(partial(_members, source, y, rows), offered) for member in members]


def blend(members: Sequence[Member], target: int) -> Part:
    errors = np.column_stack([member.fits.errors[:, target] for member in members])
    chosen = np.argsort(-_weights(errors), kind="stable")[:MAX_MEMBERS]
    return Sum(
        [
            Linear(features, weight * fits.coefficients[:, [target]], weight * fits.intercepts[target])
            for (features, fits), weight in zip([members[n] for n in chosen], _weights(errors[:, chosen]), strict=True)
            if weight > 0
        ]
    )


def _weights(errors: Floats) -> Floats:
    """The shares with the least held-out error, with a penalty that spreads them and falls hardest on poor members."""
    squares = np.mean(errors**2, axis=0)
    least = max(squares.min(), np.finfo(float).tiny)
    penalties = np.sqrt(EVENNESS * np.minimum(squares / least, 1e4) ** 3)
    system = np.vstack([errors / np.sqrt(least * len(errors)), np.diag(penalties), np.ones(len(squares))])
    weights = optimize.nnls(system, np.eye(len(system))[-1], maxiter=30 * len(squares))[0]
    return np.asarray(weights / weights.sum())


def _candidates(views: Views, name: str) -> Iterator[Region | Ratio]:
    def regions(view: View, shares: Sequence[tuple[float, float]]) -> list[Region]:
        width = len(views.axis(view))
        return [Region(view, int(start * width), int(stop * width)) for start, stop in shares]

    given = fixed(views, name)
    channels = len(views.axis(given or View(name, ())))
    shares = [WHOLE, INNER, *HALVES, *EIGHTHS, *QUARTERS] if channels >= 4 * MIN_CHANNELS else [WHOLE]
    if given:
        yield from regions(given, shares)
        return
    for step in FILTERS:
        for region in regions(View(name, (step,)), shares):
            yield from (region, Ratio(region, region))
    for standard in regions(View(name, (BANDS,)), shares[-len(QUARTERS) :]):
        for step in FILTERS[2:]:
            yield from (Ratio(region, standard) for region in regions(View(name, (step,)), [INNER, *HALVES[::2]]))


def _members(source: Source, y: Floats, rows: Rows, features: Part) -> list[Member]:
    x = features(source)
    if not np.isfinite(x).all() or not np.ptp(x, axis=0).any():
        return []
    linear = Ridge(x, rows)
    directions = linear.directions(COMPONENTS) * np.sqrt(3 / linear.size) / LENGTH
    scores = Linear(features, directions, -linear.centre @ directions)
    points = x @ directions + scores.intercept
    landmarks = spread_evenly(LANDMARKS, len(x))
    similar = _matern(squared_distances(points, points[landmarks]))
    # With these features, ridge regression is kernel ridge regression through the landmarks (Nyström).
    root = linalg.cholesky(similar[landmarks] + 1e-8 * np.eye(len(landmarks)), lower=True, check_finite=False)
    fits = Ridge(linalg.solve_triangular(root, similar.T, lower=True, check_finite=False).T, rows).fit(y)
    duals = linalg.solve_triangular(root, fits.coefficients, lower=True, trans="T", check_finite=False)
    kernel = Mapped(Distances(scores, points[landmarks]), _matern)
    return [Member(features, linear.fit(y)), Member(kernel, fits._replace(coefficients=duals))]


def _matern(squares: Floats) -> Floats:
    distance = np.sqrt(squares)
    similarity: Floats = (1 + distance) * np.exp(-distance)
    return similarity
