"""Fit a curve through a plate's standards, and learn from their residuals how far to trust it.

The weights decide only where the curve lies. The errors always allow for noise that grows with the signal, and for
replicates that share a pipetting error, in whatever measure the residuals show.
"""

from itertools import product

import numpy as np
from scipy import optimize, special

from titerwatch.core.arrays import Floats
from titerwatch.core.assay.calibration import Calibration, Noise, correlation, sensitivities
from titerwatch.core.assay.curves import Curve

LEAST_WEIGHTED = 0.02  # of the largest signal: a well near zero must not get all the weight
LEAST_NOISE = 1e-4  # of the largest signal, as a reader rounds
# The kinds of noise that are tried: the signal, as a share of the largest, at which the constant and the proportional
# part are equal; and the share that replicates have in common.
_CROSSOVERS = 0.03, 0.1, 0.3, 1.0, 10.0
_SHARED = 0.0, 0.3, 0.6, 0.9


def fit(curve: Curve, concentration: Floats, measured: Floats, blank: float, weighting: str) -> Calibration:
    """Return the calibration from standards' wells, which are in rising order. Its span is all of theirs."""
    signal = measured - blank
    roots = np.sqrt(_weights(weighting, concentration, measured))
    scale = np.log if curve.is_logarithmic else np.asarray
    size = np.abs(roots * scale(signal)).max() or 1.0  # so that the tolerances hold in any unit

    def residuals(parameters: Floats) -> Floats:
        """Return what the fit makes small."""
        return np.asarray(roots * (scale(curve.signal(concentration, parameters)) - scale(signal)) / size)

    guess, least, most = curve.start(concentration, signal)
    with np.errstate(all="ignore"):
        parameters = optimize.least_squares(residuals, guess, bounds=(least, most), x_scale="jac", gtol=1e-12).x
    fitted = curve.signal(concentration, parameters)
    if curve.is_logarithmic:
        roots = roots / fitted  # a small error in a logarithm is a relative one
    jacobian = sensitivities(curve, concentration, parameters)
    pull = _pseudo_inverse(roots[:, None] * jacobian) * roots  # of each well's signal on each parameter
    noise = _noise(signal - fitted, jacobian, concentration, fitted + blank)
    errors = (
        pull * np.sqrt(noise.variance(fitted + blank)) @ np.linalg.cholesky(correlation(concentration, noise.shared))
    )
    levels = np.unique(concentration)
    freedom = len(signal) - len(parameters)
    span = float(levels[levels > 0][0]), float(levels[-1])
    return Calibration(curve, parameters, blank, errors, noise, coverage_factor(freedom), span)


def coverage_factor(freedom: float) -> float:
    """Return Student's t for a 95% interval."""
    return float(special.stdtrit(freedom, 0.975))


def _weights(weighting: str, concentration: Floats, measured: Floats) -> Floats:
    """Return each well's weight. A level's wells share theirs, or a low replicate would outweigh a high one."""
    if weighting == "none":
        return np.ones(len(measured))
    if "x" in weighting:
        basis = np.maximum(concentration, concentration[concentration > 0][0])
    else:
        basis = np.abs([measured[concentration == level].mean() for level in concentration])
        basis = np.maximum(basis, LEAST_WEIGHTED * basis.max())
    return np.asarray((basis.max() / basis) ** (2 if weighting.endswith("2") else 1))


def _pseudo_inverse(matrix: Floats) -> Floats:
    """Return the pseudo-inverse of a matrix whose columns may differ in size by any factor."""
    sizes = np.maximum(np.linalg.norm(matrix, axis=0), np.finfo(float).tiny)
    return np.asarray(np.linalg.pinv(matrix / sizes, rcond=1e-9) / sizes[:, None])


def _noise(residuals: Floats, jacobian: Floats, concentration: Floats, measured: Floats) -> Noise:
    """Return the mean of several kinds of noise, each weighted by its restricted likelihood.

    A plate has too few standards to tell which kind is right, and to choose one would make the intervals too sure.
    """
    largest = float(np.abs(measured).max()) or 1.0
    # The combinations of wells that no change of the parameters can alter.
    free = np.linalg.qr(jacobian, mode="complete").Q[:, jacobian.shape[1] :]
    contrasts = free.T @ residuals / largest
    kinds, scores = [], []
    for crossover, shared in product(_CROSSOVERS, _SHARED):
        spreads = np.hypot(crossover, measured / largest)[:, None] * free
        covariance = spreads.T @ correlation(concentration, shared) @ spreads
        variance = max(float(contrasts @ np.linalg.solve(covariance, contrasts)) / len(contrasts), 1e-30)
        scores.append(-(np.linalg.slogdet(covariance).logabsdet + len(contrasts) * np.log(variance)) / 2)
        kinds.append((variance * (crossover * largest) ** 2, variance, shared))
    constant, proportional, shared = (special.softmax(scores) @ np.array(kinds)).tolist()
    return Noise(max(constant, (LEAST_NOISE * largest) ** 2), proportional, shared)
