"""Find the gross errors among an update's few lab values: swaps, and lone values that the others contradict."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from titerwatch.core.arrays import Integers
from titerwatch.models.concentration.update.evidence import FEWEST_SEEN, PARENT_WEIGHT, Evidence
from titerwatch.models.concentration.update.posterior import Posterior
from titerwatch.models.concentration.update.weights import Weigher

FALSE_SUSPECT = 1e-3  # the chance that a sound lab value is taken for a gross error
MOST_SUSPECT = 0.25  # of the lab values; a swap is still found where that is fewer than two
SWAPS_TRIED = 6
SWAP_ODDS = 30.0  # by which a swap must be likelier than none, for each pair that there is


def without_gross_errors(posterior: Posterior, weigh: Weigher, evidence: Evidence) -> tuple[Posterior, dict[int, int]]:
    """Return the candidates without the gross errors; and for each half of a swap among those, the other half.

    The halves of a swap spoil the fit so evenly that neither stands out. So a swap is tried first, by undoing it.
    """
    swapped_with: dict[int, int] = {}
    for _ in range(int(MOST_SUSPECT * len(evidence.y))):
        rows = _likely_swap(posterior, weigh, evidence) or _lone_error(posterior, weigh, evidence)
        if not rows:
            break
        if len(rows) == 2:
            swapped_with |= dict(zip(rows, reversed(rows), strict=True))
        posterior = posterior.without(np.array(rows))
    return posterior, swapped_with


def _dispensable(posterior: Posterior, evidence: Evidence, count: int) -> Integers:
    """Return the lab values of which so many can be left out, with enough of the present ones left to validate."""
    has_spare = (posterior.seen & evidence.is_present).sum() - count > FEWEST_SEEN
    return np.flatnonzero(posterior.seen & (has_spare | ~evidence.is_present))


def _lone_error(posterior: Posterior, weigh: Weigher, evidence: Evidence) -> list[int]:
    """Return the lab value that a blend of the others misses by far more than it should, if there is one."""
    surprises = {
        row: _surprise(posterior, weigh, evidence, row) for row in _dispensable(posterior, evidence, 1).tolist()
    }
    limit = special.stdtrit(posterior.seen.sum() - 2 + PARENT_WEIGHT, 1 - FALSE_SUSPECT / 2)
    worst = sorted(surprises, key=surprises.__getitem__)[-1:]
    return [row for row in worst if surprises[row] >= limit]


def _likely_swap(posterior: Posterior, weigh: Weigher, evidence: Evidence) -> list[int]:
    """Return two lab values that are far likelier in each other's places, if there are such."""
    misfits = {pair: _misfit(_swapped(posterior, pair), weigh) for pair in _out_of_order(posterior, evidence)}
    if not misfits:
        return []
    pair, count = min(misfits, key=misfits.__getitem__), int(posterior.seen.sum())
    log_odds = (count - 1 + PARENT_WEIGHT) / 2 * math.log(_misfit(posterior, weigh) / misfits[pair])
    if log_odds < math.log(SWAP_ODDS * math.comb(count, 2)):
        return []
    # A lone error can also gain from changing places with a right value, but less than from being left out.
    without_one = min(_misfit(posterior.without(np.array([row])), weigh) for row in pair)
    return list(pair) if misfits[pair] < without_one else []


def _out_of_order(posterior: Posterior, evidence: Evidence) -> list[tuple[int, int]]:
    """Return the pairs of lab values that the parent ranks most firmly the other way round.

    Its answers may be far off for these spectra, but no wrong lab value has had a part in them.
    """
    rows = _dispensable(posterior, evidence, 2)
    first, second = rows[np.array(np.triu_indices(len(rows), 1))]
    y, answers = evidence.y, evidence.start(evidence.views)[:, 0]
    agreement = (y[first] - y[second]) * (answers[first] - answers[second])
    worst = [pair for pair in np.argsort(agreement)[:SWAPS_TRIED].tolist() if agreement[pair] < 0]
    return [(int(first[pair]), int(second[pair])) for pair in worst]


def _swapped(posterior: Posterior, pair: tuple[int, int]) -> Posterior:
    """Return the candidates as fitted with these two lab values in each other's places."""
    y = posterior.y.copy()
    y[list(pair)] = y[list(pair[::-1])]
    return replace(posterior, y=y)


def _misfit(posterior: Posterior, weigh: Weigher) -> float:
    """Return the blend's sum of squared held-out errors, with a few of the first calibration's against mere luck."""
    weights, _, first_error = weigh(posterior)
    return float(np.sum((weights @ posterior.left_out_errors) ** 2)) + PARENT_WEIGHT * first_error**2


def _surprise(posterior: Posterior, weigh: Weigher, evidence: Evidence, row: int) -> float:
    """Return how many standard deviations a lab value is from what the blend of the others expects.

    A sample that is unlike the others is expected to be missed by more, so a new phase of a run is no gross error.
    """
    others = posterior.without(np.array([row]))
    (weights, _, first_error), answers = weigh(others), others.answers[:, row]
    expected = float(weights @ answers)
    usual = max(float(np.mean((weights @ others.left_out_errors) ** 2)), first_error**2)
    # The noise is that at the expected level, since a wrong value must not excuse itself.
    noise = evidence.error_scales(np.array([expected])).item() ** 2
    unknown = weights @ (1 / posterior.precision[:, row, row]) - posterior.noise[row]
    variance = usual * (noise + unknown) + weights @ (answers - expected) ** 2
    return float(abs(evidence.y[row] - expected) / np.sqrt(variance))
