"""Search a small set for the few repairs of its lab values that would let the spectra predict them best.

Among few values, one error spoils the estimates of the others, and two hide each other. Holding the worst aside then
picks right values. Here every swap, slipped point and replaced value is tried by refitting, and the best are combined.
A ridge model's held-out errors are linear in the values, so a refit is a few multiplications.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from titerwatch.core.arrays import Floats, Integers
from titerwatch.models.concentration.gross_errors import PLACES, with_point_moved

BEAM = 4  # sets of repairs that are followed at each depth
# The chance of each kind of error in one value. They are generous, since the search only says what to hold aside.
SWAP_CHANCE, SLIP_CHANCE, OTHER_CHANCE = 0.04, 0.015, 0.02


class _Repaired(NamedTuple):
    """The lab values after some repairs."""

    y: Floats
    changed: frozenset[int]
    log_chance: float  # of those errors, before the spectra are seen
    score: float  # the log of their odds, once they are


class _Repairs(NamedTuple):
    """Repairs of one kind that might come next. Each changes one value, or two."""

    places: Integers  # (repairs, values)
    steps: Floats  # the same shape: what is added to each
    log_chances: Floats | float


def values_to_repair(forms: Floats, y: Floats, log10: bool, most: int) -> frozenset[int]:
    """Return the numbers of at most `most` values of `y` that are likelier wrong than right.

    `forms` is (models, values, values), so that `y @ form @ y` is one model's sum of squared held-out errors.
    """
    best = _Repaired(y, frozenset(), 0.0, _scores((forms @ y) @ y, len(y)).item())
    beam = [best]
    while beam:
        following = (after for before in beam for after in _following(before, forms, log10, most))
        distinct = {after.y.tobytes(): after for after in following}  # the order of repairs does not matter
        beam = sorted(distinct.values(), key=lambda after: after.score)[-BEAM:]
        best = max([best, *beam], key=lambda repaired: repaired.score)
    return best.changed


def _following(before: _Repaired, forms: Floats, log10: bool, most: int) -> Iterator[_Repaired]:
    """Yield the values after each of the best further repairs of each kind."""
    slopes = forms @ before.y
    squares = slopes @ before.y
    for places, steps, log_chances in _repairs(before, forms, slopes, log10):
        if len(before.changed) + places.shape[1] > most:
            continue
        curvature = np.einsum("mrij,ri,rj->mr", forms[:, places[:, :, None], places[:, None, :]], steps, steps)
        after = squares[:, None] + 2 * np.einsum("mri,ri->mr", slopes[:, places], steps) + curvature
        chances = np.broadcast_to(before.log_chance + log_chances, len(steps))
        scores = np.where(steps.all(axis=1), _scores(after, len(before.y)) + chances, -np.inf)
        for number in np.argsort(-scores)[:BEAM].tolist():
            y = before.y.copy()
            y[places[number]] += steps[number]
            yield _Repaired(y, before.changed | set(places[number].tolist()), chances[number], scores[number])


def _repairs(before: _Repaired, forms: Floats, slopes: Floats, log10: bool) -> Iterator[_Repairs]:
    """Yield each kind of repair of the values that are still as the lab gave them."""
    y, free = before.y, np.setdiff1d(np.arange(len(before.y)), list(before.changed))
    pairs = free[np.column_stack(np.triu_indices(len(free), 1))]
    yield _Repairs(pairs, y[pairs[:, ::-1]] - y[pairs], math.log(SWAP_CHANCE / len(y)))
    singles = free[:, None]
    for places in PLACES:
        # Moving the point left crowds values together, so a given one is that much likelier to have come about.
        chance = SLIP_CHANCE / places**2 * (1.0 if log10 else 10.0 ** np.sign(places))
        yield _Repairs(singles, with_point_moved(y[singles], places, log10) - y[singles], math.log(chance))

    # Any other error: the value is replaced by what the model that gains most from that would have it be.
    own = forms[:, free, free]
    left = np.maximum((slopes @ y)[:, None] - slopes[:, free] ** 2 / own, np.finfo(float).tiny)
    chosen = left.argmin(axis=0), np.arange(len(free))
    leeway = np.sqrt(left / own / len(y))[chosen]
    span = np.ptp(np.quantile(y, [0.1, 0.9])) or np.ptp(y) or 1.0
    yield _Repairs(singles, -(slopes[:, free] / own)[chosen][:, None], np.log(OTHER_CHANCE * leeway / span))


def _scores(squares: Floats, count: int) -> Floats:
    """Return the log-likelihood of `count` held-out errors, over all the models, from their sums of squares."""
    return np.asarray(special.logsumexp(-count / 2 * np.log(np.maximum(squares, np.finfo(float).tiny)), axis=0))
