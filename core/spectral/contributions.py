"""Which parts of a spectrum make its T² and its Q as large as they are."""

from typing import Any, NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.spectral.model import SpectralModel

MOST_BANDS = 150


class Contributions(NamedTuple):
    """What each band adds to a statistic, as a fraction of that statistic's limit. Each array has shape (bands,)."""

    centres: Floats
    t2: Floats
    q: Floats


def contributions(model: SpectralModel[Any], instrument: str, values: Floats, usual: Floats) -> Contributions:
    """Return how much each band adds to a spectrum's T² and Q, beyond those of a usual one.

    Both are on the model's axis. Each statistic is a quadratic of the preprocessed spectrum. Its rise from the usual
    spectrum to this one is therefore exactly the sum of what each band's difference does to it half way between them.
    """
    axis = model.aligners[instrument].axis
    edges = np.linspace(axis[0], axis[-1], min(MOST_BANDS, len(axis)) + 1)
    bands = len(edges) - 1
    trials = {}  # this spectrum; then the halfway one with each band of this one, and of the usual one
    for name, (own, normal) in model.views({instrument: np.stack([values, usual])}).items():
        band_of = np.searchsorted(edges[1:-1], model.view_axis(name), side="right")
        in_band, halfway = band_of == np.arange(bands)[:, None], (own + normal) / 2
        trials[name] = np.vstack([own, np.where(in_band, own, halfway), np.where(in_band, normal, halfway)])

    domains = [domain for domain in model.manifest.domains if domain.input == instrument]
    outputs = model.graph.session.run([domain.output for domain in domains], trials)
    distances = np.array([output / (domain.t2, domain.q) for domain, output in zip(domains, outputs, strict=True)])
    # Of several views, a result states the worst.
    t2, q = (distances[distances[:, 0, column].argmax(), 1:, column] for column in (0, 1))
    return Contributions((edges[1:] + edges[:-1]) / 2, t2[:bands] - t2[bands:], q[:bands] - q[bands:])
