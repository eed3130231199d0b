"""A plate's curve with its errors: from signals to concentrations, and how sure those are."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.assay.curves import Curve

_STEP = 1e-6  # of a number, for a derivative by it


class Noise(NamedTuple):
    """The variance of a well's signal: a constant part, and one that grows with the square of the signal."""

    constant: float
    proportional: float
    shared: float = 0.0  # the part of it that the wells of one dilution have in common, and that no mean takes out

    def variance(self, signal: Floats) -> Floats:
        """Return the variance at each signal, from which no blank has been subtracted."""
        return self.constant + self.proportional * signal**2


@dataclass(frozen=True)
class Calibration:
    """A fitted or a given curve. Signals go in as they were measured, and it subtracts the blank."""

    curve: Curve
    parameters: Floats
    blank: float
    errors: Floats  # (parameters, any number): times its own transpose, this is their covariance
    noise: Noise
    coverage: float  # the standard errors that a 95% interval reaches to either side
    span: tuple[float, float]  # the least and the most concentration in a well that is given as a value

    def signal(self, concentration: Floats) -> Floats:
        """Return the signal that is measured at each concentration."""
        return self.curve.signal(concentration, self.parameters) + self.blank

    def concentration(self, signal: Floats) -> Floats:
        """Return the concentration at each signal, whatever the span. Off the curve it is 0 or infinite."""
        with np.errstate(all="ignore"):
            found = self.curve.concentration(signal - self.blank, self.parameters)
            at_least, at_most = self.signal(np.array(self.span))
            is_beyond = (signal - (at_least + at_most) / 2) * (at_most - at_least) > 0
        off_curve = np.where(is_beyond, np.inf, 0.0)
        return np.where(np.isnan(found) & ~np.isnan(signal), off_curve, np.maximum(found, 0.0))

    def half_width(self, signal: Floats, dilution: Floats) -> float:
        """Return the half-width of the 95% interval of the mean of these wells' concentrations times their dilutions.

        The wells' own errors shrink in a mean, but the curve's is the same for them all. Wells that scatter more than
        the standards did are taken at their own scatter.
        """
        found = self.concentration(signal)
        slope = (self.signal(found * (1 + _STEP)) - self.signal(found * (1 - _STEP))) / (2 * _STEP * found)
        influence = dilution / slope / len(signal)  # of each well's signal on the mean
        of_curve = np.sum((influence @ sensitivities(self.curve, found, self.parameters) @ self.errors) ** 2)
        spreads = influence * np.sqrt(self.noise.variance(signal))
        of_wells = float(spreads @ correlation(dilution, self.noise.shared) @ spreads)
        observed = float(np.var(found * dilution, ddof=1)) / len(signal) if len(signal) > 1 else 0.0
        return self.coverage * math.sqrt(of_curve + max(of_wells, observed))


def sensitivities(curve: Curve, concentration: Floats, parameters: Floats) -> Floats:
    """Return the derivative of the signal at each concentration by each parameter, as (concentrations, parameters)."""
    steps = _STEP * np.maximum(np.abs(parameters), 1.0)
    changes = [
        curve.signal(concentration, parameters + move) - curve.signal(concentration, parameters - move)
        for move in np.diag(steps)
    ]
    return np.asarray(np.column_stack(changes) / (2 * steps))


def correlation(preparations: Floats, shared: float) -> Floats:
    """Return the correlations of some wells' errors, where equal `preparations` were filled from the same tube."""
    return np.asarray(shared * np.equal.outer(preparations, preparations) + (1 - shared) * np.eye(len(preparations)))
