"""Whether a history plainly rises or falls, as a batch does. Such a history has no level to set limits around."""

from collections.abc import Sequence

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.charts.estimates import cautious_autocorrelation, pulled_in
from titerwatch.daemon.monitoring.charts.limits import ABSURD, Run

FITTED = 3  # a parabola's terms, for each batch
LEAST_READINGS = 2 * FITTED  # of a batch that counts
# The parabolas explain nearly all the variance; or half of it, by far more than wander would (a ratio like Fisher's F).
NEARLY_ALL, HALF, SURE = 0.9, 0.5, 20.0
FAR_WIDTHS = 4  # of the results' intervals, for a value to be far from zero
FEW, ON_THE_WAY = 0.02, 0.15  # shares of the readings: those at either end, and those between in a gradual rise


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


def sweeps_from_zero(values: Floats, width: float, has_moved: bool) -> bool:
    """Return whether readings go between zero and far above it, as a row of batches does that nobody has named.

    Unless the process is known to move, it must do so by degrees, which a line that is rinsed now and then does not.
    """
    least, most = np.quantile(values.clip(-ABSURD, ABSURD), [FEW, 1 - FEW])
    if not (abs(least) < width and most > FAR_WIDTHS * width):
        return False
    is_between = (most / 5 < values) & (values < 4 * most / 5)
    is_gradual = np.median(np.abs(np.diff(values.clip(least, most)))) < width
    return has_moved or bool(is_gradual and is_between.mean() >= ON_THE_WAY)
