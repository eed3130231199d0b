"""Weigh the candidates by their errors on lab values that they have not seen.

A few lab values cannot say which single candidate is right, and the best of a thousand is mostly lucky. So the errors
only tilt what was plausible beforehand, and the good candidates are averaged. The refits are blended first, and then
compete as one with the offset and the slope.
"""

import math
import sys
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.concentration.remedies import REMEDIES, Remedy
from titerwatch.models.concentration.update.evidence import Evidence
from titerwatch.models.concentration.update.posterior import Posterior

MEMBERS = 120  # the most candidates of one remedy in a blend
PER_LOG_SQUARE = -1.5  # what a candidate's mean squared error adds to its plausibility
LUCK = 0.3  # of the parent's variance, which is added to that error: a smaller one is chance
FIRST_VALUES = 2  # lab values that a remedy's error in the first calibration counts for
TEMPER = 0.5  # of a remedy's log-likelihood, since the errors of one run or one day are not independent
ODDS: Mapping[Remedy, float] = {"offset": 1.0, "slope": 0.3, "refit": 1.0}
FOREIGN_ODDS = 0.03  # times those, of a model's own answers for spectra that are foreign to it
LEAST_SHARE = 0.01  # of a remedy that is worth its place in the file


class Weights(NamedTuple):
    """Each candidate's share of the whole blend, and of each remedy on its own. Each array sums to one."""

    blend: Floats
    alone: dict[Remedy, Floats]
    first_error: float  # of the blend in the first calibration, and at least the parent's


class Weigher:
    """Weighs one set of candidates, whichever of the lab values they have seen."""

    def __init__(self, posterior: Posterior, evidence: Evidence) -> None:
        self._candidates, self._evidence = posterior.candidates, evidence
        self._plausibility = np.array([candidate.plausibility for candidate in self._candidates])
        remedies = np.array([candidate.remedy for candidate in self._candidates])
        self._numbers = {remedy: np.flatnonzero(remedies == remedy) for remedy in REMEDIES if remedy in remedies}

    def __call__(self, posterior: Posterior) -> Weights:
        """Return the weights that the seen lab values call for."""
        errors = posterior.left_out_errors
        squares = np.mean(errors**2, axis=1) + LUCK * self._evidence.usual_error**2
        scores = np.nan_to_num(self._plausibility + PER_LOG_SQUARE * np.log(squares), nan=-np.inf)
        alone = {remedy: _shares(scores, numbers) for remedy, numbers in self._numbers.items()}
        first_errors = np.array([self._first_error(weights) for weights in alone.values()])
        shares = special.softmax(
            [
                self._score(remedy, weights @ errors, first_error)
                for (remedy, weights), first_error in zip(alone.items(), first_errors.tolist(), strict=True)
            ]
        )
        shares[shares < LEAST_SHARE] = 0
        shares /= shares.sum()
        first_error = max(float(shares @ first_errors), self._evidence.usual_error)
        return Weights(shares @ np.array(list(alone.values())), alone, first_error)

    def _first_error(self, weights: Floats) -> float:
        """Return the held-out RMSE in the first calibration of one remedy's candidates, blended by these weights."""
        members = np.flatnonzero(weights)
        errors = weights[members] @ np.array([self._candidates[number].first_errors for number in members.tolist()])
        return float(np.sqrt(np.mean(errors**2)))

    def _score(self, remedy: Remedy, errors: Floats, first_error: float) -> float:
        """Return the log of the odds of a remedy that has these errors on the new lab values."""
        total = float(np.sum(errors**2)) + FIRST_VALUES * first_error**2
        odds = ODDS[remedy] * (1.0 if self._evidence.is_familiar or remedy == "refit" else FOREIGN_ODDS)
        return math.log(odds) - TEMPER * (len(errors) + FIRST_VALUES) / 2 * math.log(total + sys.float_info.min)


def _shares(scores: Floats, numbers: Integers) -> Floats:
    """Return a share for every candidate, which is zero for all but the best of those with these numbers."""
    best = numbers[np.argsort(-scores[numbers], kind="stable")[:MEMBERS]]
    shares = np.zeros(len(scores))
    shares[best] = special.softmax(scores[best])
    return shares
