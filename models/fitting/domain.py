"""Does a spectrum resemble the training set? Hotelling's T² and the Q residual of a principal component model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.preprocess.recipe import Gauss
from titerwatch.core.spectral.manifest import View
from titerwatch.models.fitting.components import Components, principal_components
from titerwatch.models.fitting.folds import held_out
from titerwatch.models.fitting.recipes import fixed
from titerwatch.models.fitting.views import Source, Views

MAX_COMPONENTS = 15
EXPLAINED = 0.99
GROUPS_PER_COMPONENT = 4
ORDINARY_SHARE = 0.975  # of the held-out spectra, which a limit lets through
MARGIN = 1.25  # a limit is this many times that quantile
WATCHED = Gauss(2), Gauss(2, 0, 16)  # the background, which would drown a new band; and the bands alone


@dataclass(frozen=True)
class Domain:
    """A part that measures how far spectra lie from the training set, in one view."""

    view: View
    components: Components
    is_normalised: bool = False  # to one length, as by SNV

    def __call__(self, source: Source) -> Floats:
        """Return each spectrum's T² and Q, of shape (spectra, 2)."""
        mean, loadings, spread = self.components
        centred = source[self.view] - mean
        scores = centred @ loadings
        residuals = centred - scores @ loadings.T
        if self.is_normalised:  # such spectra lie on a sphere, whose bend would make a mere excursion look foreign
            outward = mean.reshape(-1, 1) - loadings @ (loadings.T @ mean.reshape(-1, 1))
            residuals = residuals - (residuals @ outward) @ (outward.T / (np.sum(outward**2) + 1e-12 * np.sum(mean**2)))
        return np.hstack([(offsets * offsets).sum(axis=1, keepdims=True) for offsets in (scores / spread, residuals)])


class FittedDomain(NamedTuple):
    """A domain, with the limits on T² and Q beyond which a spectrum is unlike the training set."""

    domain: Domain
    t2: float
    q: float
    unseen: Floats  # each row's T² and Q as fractions of the limits, from a model without its group


def fit_domains(views: Views, groups: Integers, seed: int, explained: float = EXPLAINED) -> list[FittedDomain]:
    """Return a domain for each watched view of each instrument. Its components hold this share of the variance."""
    all_watched = (view for name in views.inputs for view in watched(views, name))
    return [_fit(view, views[view], groups, seed, explained) for view in all_watched]


def watched(views: Views, name: str) -> list[View]:
    """Return the views in which one instrument's spectra are checked. The first holds all that a model can see."""
    if only := fixed(views, name):
        return [only]
    return [View(name, (step,)) for step in WATCHED]


def _fit(view: View, rows: Floats, groups: Integers, seed: int, explained: float) -> FittedDomain:
    """Return the domain of these (rows, channels), with its limits.

    The limits come from held-out rows. A model's training rows lie so close to it that limits from them would reject
    nearly every new spectrum.
    """
    whole = principal_components(rows, most_components(rows, groups), explained)
    lengths = np.linalg.norm(rows, axis=1)
    is_normalised = bool(np.ptp(lengths) < 1e-6 * lengths.max())
    unseen = np.empty((len(rows), 2))
    for test in held_out(groups, seed):
        components = principal_components(rows[~test], len(whole.spread))
        unseen[test] = Domain(view, components, is_normalised)({view: rows[test]})
    least_q = 1e-10 * float(np.sum(whole.spread**2))  # noise-free spectra leave only rounding in Q
    t2, q = limit(unseen[:, 0]), max(limit(unseen[:, 1]), least_q)
    return FittedDomain(domain=Domain(view, whole, is_normalised), t2=t2, q=q, unseen=unseen / (t2, q))


def most_components(rows: Floats, groups: Integers) -> int:
    """Return how many principal components these (rows, channels) can be trusted for."""
    return max(1, min(MAX_COMPONENTS, len(np.unique(groups)) // GROUPS_PER_COMPONENT, int(rows.shape[1]) - 1))


def limit(distances: Floats) -> float:
    """Return the limit for distances like these.

    It rests on a high quantile and not on the maximum, so that one stray training spectrum cannot open the gate.
    """
    return MARGIN * float(np.quantile(distances, ORDINARY_SHARE, method="higher"))
