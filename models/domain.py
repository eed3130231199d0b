"""Does a spectrum resemble the training set? Hotelling's T² and the Q residual of a principal component model."""

from dataclasses import dataclass

import numpy as np

from titerwatch.core.arrays import Floats, Integers, Mask

MAX_COMPONENTS = 15
EXPLAINED = 0.99
MAX_ROWS = 1000  # evenly spread; more adds cost, and nothing to fifteen components
ORDINARY_SHARE, MARGIN = 0.975, 1.25


@dataclass(frozen=True)
class Domain:
    mean: Floats
    loadings: Floats  # (channels, components)
    spread: Floats  # of each component's scores

    def distances(self, rows: Floats) -> Floats:
        """Return T² and Q as two columns."""
        centred = rows - self.mean
        scores = centred @ self.loadings
        q = np.sum((centred - scores @ self.loadings.T) ** 2, axis=1)
        return np.column_stack([np.sum((scores / self.spread) ** 2, axis=1), q])


def fit_domain(rows: Floats, groups: Integers, folds: Mask) -> tuple[Domain, float, float]:
    """Return the model and its limits for T² and Q.

    The limits come from held-out rows. A model's own rows lie so close to it that limits taken from them
    reject nearly every new spectrum.
    """
    most = max(1, min(MAX_COMPONENTS, len(np.unique(groups)) // 4, rows.shape[1] - 1))
    whole = _principal_components(rows, most, EXPLAINED)
    components = len(whole.spread)
    unseen = np.vstack([_principal_components(rows[~test], components).distances(rows[test]) for test in folds])
    floor = 1e-10 * np.sum(whole.spread**2)  # noise-free spectra leave only rounding in Q
    return whole, _limit(unseen[:, 0]), max(_limit(unseen[:, 1]), floor)


def _principal_components(rows: Floats, most: int, explained: float = 1.0) -> Domain:
    mean = rows.mean(axis=0)
    centred = rows[:: -(-len(rows) // MAX_ROWS)] - mean
    squares, vectors = (part[..., ::-1] for part in np.linalg.eigh(centred @ centred.T))
    needed = int(np.searchsorted(np.cumsum(squares.clip(0)), explained * squares.sum())) + 1
    count = max(1, min(most, needed, int(np.sum(squares > 1e-12 * squares[0]))))
    lengths = np.sqrt(np.maximum(squares[:count], np.finfo(float).tiny))
    return Domain(mean, centred.T @ vectors[:, :count] / lengths, lengths / np.sqrt(len(centred) - 1))


def _limit(distances: Floats) -> float:
    """A high quantile, not the maximum: one stray training spectrum must not open the gate."""
    return MARGIN * float(np.quantile(distances, ORDINARY_SHARE, method="higher"))
