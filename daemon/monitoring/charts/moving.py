"""Whether a history plainly rises or falls, as a batch does. Such a history has no level to set limits around."""

from collections.abc import Sequence

import numpy as np

from titerwatch.daemon.monitoring.charts.estimates import cautious_autocorrelation, pulled_in
from titerwatch.daemon.monitoring.charts.limits import ABSURD, Run

FITTED = 3  # a parabola's terms, for each batch
LEAST_READINGS = 2 * FITTED  # of a batch that counts
# The parabolas explain nearly all the variance; or half of it, by far more than wander would (a ratio like Fisher's F).
NEARLY_ALL, HALF, SURE = 0.9, 0.5, 20.0


def is_moving(runs: Sequence[Run], least_spread: float = 0.0) -> bool:
    """Return whether the readings follow a curve within their batches. What differs between batches does not count."""
    curves, residuals = [], []
    for run in runs:
        if len(sane := run.values[np.abs(run.values) < ABSURD]) >= LEAST_READINGS:
            values, places = pulled_in(sane), np.linspace(-1, 1, len(sane))
            values = values - values.mean()
            curves.append(np.polyval(np.polyfit(places, values, FITTED - 1), places))
            residuals.append(values - curves[-1])
    count = sum(len(curve) for curve in curves)
    if 2 * count <= sum(len(run.values) for run in runs):
        return False
    explained = sum(float(curve @ curve) for curve in curves)
    noise = max(sum(float(rest @ rest) for rest in residuals) / (count - FITTED * len(curves)), least_spread**2)
    share = explained / (explained + count * noise) if explained else 0.0
    if share >= NEARLY_ALL or share < HALF:
        return share >= NEARLY_ALL
    autocorrelation = cautious_autocorrelation(residuals)
    wander = (1 + autocorrelation) / (1 - autocorrelation)
    return explained / ((FITTED - 1) * len(curves)) >= SURE * noise * wander
