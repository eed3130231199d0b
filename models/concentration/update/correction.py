"""Correct one head, and find out how well that works.

The choice of remedy is validated too: each lab value is predicted by a blend whose fits and weights were both made
without it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.core.concentration.remedies import REMEDIES, Remedy
from titerwatch.core.errors import TiterwatchError
from titerwatch.models.concentration.update.candidates import candidates_for
from titerwatch.models.concentration.update.evidence import FEWEST_SEEN, Evidence
from titerwatch.models.concentration.update.posterior import Posterior, fitted
from titerwatch.models.concentration.update.suspects import without_gross_errors
from titerwatch.models.concentration.update.weights import Weigher
from titerwatch.models.fitting.parts import Linear, Mapped, Part, Stacked

SPREAD_REACH = 2.0  # of the members' standard deviations, in a half-width


@dataclass(frozen=True)
class Corrected:
    """A head's corrected answers, and what validation found. The arrays have an entry for each lab value."""

    part: Part
    spread: Part | None  # gives a further half-width, from how far the blend's members disagree
    shares: dict[Remedy, float]
    offset: float | None  # if the parent's own answers are kept, what is added to them
    held_out: Floats  # NaN where no fold has tested the value
    folds: int
    error: float  # the standard deviation that the interval must allow for, at the usual lab value
    first_error: float  # the same, as the first calibration tells it
    rmse_alone: dict[Remedy, float]
    is_suspect: Mask
    swapped_with: dict[int, int]  # for each half of a likely swap, the other
    estimates: Floats  # what the corrected head makes of each one's spectra

    @property
    def keeps_parent(self) -> bool:
        """Whether the answers are the parent's own, plus a constant."""
        return self.offset is not None

    @property
    def method(self) -> str:
        """The one remedy that was used, or `blend`."""
        return next(iter(self.shares)) if len(self.shares) == 1 else "blend"

    def cause(self, suspect: int, names: Sequence[str]) -> str:
        """Return what one suspect lab value is taken for, given the names of all."""
        other = self.swapped_with.get(suspect)
        return "a gross error" if other is None else f"likely swapped with {names[other]}"


class _Fold(NamedTuple):
    """Some lab values, and the candidates as they are without them."""

    rows: Integers
    posterior: Posterior


def check_method(method: str) -> None:
    """Refuse a name that is neither `auto` nor a remedy's."""
    if method not in ("auto", *REMEDIES):
        raise TiterwatchError(f"unknown method {method!r} for an update: choose from auto, {', '.join(REMEDIES)}")


def correct(evidence: Evidence, method: str) -> Corrected:
    """Return the blend of all remedies if `method` is `auto`, and otherwise that remedy alone."""
    candidates = candidates_for(evidence, [remedy for remedy in REMEDIES if method in ("auto", remedy)])
    if not candidates:
        raise TiterwatchError(f"the first calibration has too few samples of {evidence.head.analyte} for a refit")
    posterior = fitted(candidates, evidence)
    weigh = Weigher(posterior, evidence)
    posterior, swapped_with = without_gross_errors(posterior, weigh, evidence)
    count, (weights, alone, first_error) = len(evidence.y), weigh(posterior)

    held_out, folds = np.full((1 + len(alone), count), np.nan), 0
    for rows, unseen in _forward(posterior, evidence) if evidence.is_series else _left_out(posterior, evidence):
        of_fold = weigh(unseen)
        held_out[:, rows] = np.array([of_fold.blend, *of_fold.alone.values()]) @ unseen.answers[:, count + rows]
        folds += 1
    errors = held_out - evidence.y
    rmse = np.sqrt(np.nanmean(errors**2, axis=1))

    part, spread = _parts(posterior, evidence, weights)
    shares = {remedy: float(weights[own > 0].sum()) for remedy, own in alone.items()}
    added = part(evidence.views) - evidence.start(evidence.views)
    return Corrected(
        part=part,
        spread=spread,
        shares={remedy: share for remedy, share in shares.items() if share},
        offset=float(added.mean()) if method == "offset" else None,
        held_out=held_out[0],
        folds=folds,
        error=float(np.sqrt(np.nanmean(errors[0] ** 2 / posterior.noise))),
        first_error=first_error,
        rmse_alone=dict(zip(alone, rmse[1:].tolist(), strict=True)),
        is_suspect=~posterior.seen,
        swapped_with=swapped_with,
        estimates=weights @ posterior.answers[:, :count],
    )


def _left_out(posterior: Posterior, evidence: Evidence) -> Iterator[_Fold]:
    """Yield each group of the present lab values, or each value where the groups are too few, as left out."""
    rows = np.flatnonzero(evidence.is_present & posterior.seen)
    groups = evidence.groups[rows]
    if len(rows) - np.bincount(groups).max() < max(FEWEST_SEEN, len(rows) / 2):
        groups = rows
    for group in np.unique(groups):
        yield _Fold(rows[groups == group], posterior.without(rows[groups == group]))


def _forward(posterior: Posterior, evidence: Evidence) -> Iterator[_Fold]:
    """Yield each of the present lab values but the first few, with the candidates as they were before it came."""
    for row in np.flatnonzero(evidence.is_present & posterior.seen)[FEWEST_SEEN:][::-1]:
        posterior = posterior.without(np.array([row]))
        yield _Fold(np.array([row]), posterior)


def _parts(posterior: Posterior, evidence: Evidence, weights: Floats) -> tuple[Part, Part | None]:
    """Return the part that gives the blend's answer, and one for its members' disagreement if there are several."""
    by_features: dict[int, list[int]] = {}
    for number in np.flatnonzero(weights).tolist():
        by_features.setdefault(id(posterior.candidates[number].features), []).append(number)
    members = Stacked([posterior.part(numbers, evidence) for numbers in by_features.values()])
    shares = weights[[number for numbers in by_features.values() for number in numbers]][:, None]
    return Linear(members, shares, 0.0), Mapped(members, partial(_spread, shares)) if len(shares) > 1 else None


def _spread(shares: Floats, members: Floats) -> Floats:
    """Return the half-width that the disagreement of the (spectra, members) calls for."""
    deviations = members - members @ shares
    half_width: Floats = SPREAD_REACH * np.sqrt((deviations * deviations) @ shares)
    return half_width
