"""Partial least squares (Wold et al. 2001), with its preprocessing and size chosen by cross-validation."""

from collections.abc import Sequence

import numpy as np

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.models.folds import held_out
from titerwatch.models.parts import Fit, Linear
from titerwatch.models.recipes import candidates

NAME = "pls"
MAX_COMPONENTS = 15
recipes = candidates


def fit(views: Sequence[Floats], y: Floats, groups: Integers, seed: int) -> Fit:
    test = held_out(groups, seed)
    errors = np.array([np.sum((paths(x, y, ~test)[0] - y) ** 2 * test, axis=(1, 2)) for x in views])
    view, last = divmod(int(errors.argmin()), MAX_COMPONENTS)
    x = views[view]
    coefficients = paths(x, y, np.ones((1, len(y)), dtype=bool))[1][last, 0]
    return Fit(view, Linear(coefficients, float(y.mean() - x.mean(axis=0) @ coefficients)))


def paths(x: Floats, y: Floats, train: Mask) -> tuple[Floats, Floats]:
    """Fit one model for each row of `train` (models, rows), all in the same passes over `x`.

    Returns, for each number of components, every row's prediction (components, models, rows) and the
    coefficients (components, models, channels).
    """
    x = x - x.mean(axis=0)  # for precision only: each model centres its own scores
    share = train / train.sum(axis=1, keepdims=True)
    mean = (share @ y)[:, None]
    residual = (y - mean) * train
    scores = np.zeros((MAX_COMPONENTS, *train.shape))
    rotations = np.zeros((MAX_COMPONENTS, len(train), x.shape[1]))
    slopes = np.zeros((MAX_COMPONENTS, len(train), 1))
    for component in range(MAX_COMPONENTS):
        rotation = residual @ x
        score = rotation @ x.T
        score -= np.sum(share * score, axis=1, keepdims=True)
        whole = np.linalg.norm(score * train, axis=1, keepdims=True)
        overlap = np.einsum("cmr,mr->cm", scores[:component], score * train)
        score -= np.einsum("cm,cmr->mr", overlap, scores[:component])
        rotation -= np.einsum("cm,cmp->mp", overlap, rotations[:component])
        length = np.linalg.norm(score * train, axis=1, keepdims=True)
        length[length <= 1e-7 * whole] = np.inf  # the data hold no further direction
        scores[component], rotations[component] = score / length, rotation / length
        slopes[component] = np.sum(scores[component] * residual, axis=1, keepdims=True)
        residual -= slopes[component] * scores[component] * train
    return mean + np.cumsum(slopes * scores, axis=0), np.cumsum(slopes * rotations, axis=0)
