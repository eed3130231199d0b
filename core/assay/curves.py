"""The shapes that a standard curve can have. Each turns concentrations into signals, and back."""

import math
from typing import Protocol

import numpy as np

from titerwatch.core.arrays import Floats

MIDPOINT_REACH = 1e3  # how many times beyond the standards a logistic curve's midpoint may lie
SLOPES = 0.05, 20.0
ASYMMETRIES = 0.05, 20.0


class Curve(Protocol):
    """A family of curves. Its `parameters` are in the form that is easiest to fit, and `named` gives the usual one."""

    names: tuple[str, ...]
    is_logarithmic: bool  # whether it is fitted to the logarithm of the signal

    def signal(self, concentration: Floats, parameters: Floats) -> Floats:
        """Return the signal at each concentration."""

    def concentration(self, signal: Floats, parameters: Floats) -> Floats:
        """Return the concentration at each signal, which is NaN where the curve never gets there."""

    def start(self, concentration: Floats, signal: Floats) -> tuple[Floats, Floats, Floats]:
        """Return a first guess of the parameters, their least and their most. The standards are in rising order."""

    def named(self, parameters: Floats) -> dict[str, float]:
        """Return the parameters as people know them, by name."""


class Linear:
    """signal = intercept + slope · concentration."""

    names: tuple[str, ...] = "intercept", "slope"
    is_logarithmic = False

    def signal(self, concentration: Floats, parameters: Floats) -> Floats:
        """Return the signal at each concentration."""
        return np.asarray(parameters[0] + parameters[1] * concentration)

    def concentration(self, signal: Floats, parameters: Floats) -> Floats:
        """Return the concentration at each signal."""
        return np.asarray((signal - parameters[0]) / parameters[1])

    def start(self, concentration: Floats, signal: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the unweighted line, with no bounds."""
        line = np.polynomial.polynomial.polyfit(concentration, signal, 1).astype(float)
        return line, np.full(2, -np.inf), np.full(2, np.inf)

    def named(self, parameters: Floats) -> dict[str, float]:
        """Return the intercept and the slope."""
        return dict(zip(self.names, parameters.tolist(), strict=True))


class LogLog(Linear):
    """log10 signal = intercept + slope · log10 concentration."""

    is_logarithmic = True

    def signal(self, concentration: Floats, parameters: Floats) -> Floats:
        """Return the signal at each concentration."""
        return 10 ** super().signal(np.log10(concentration), parameters)

    def concentration(self, signal: Floats, parameters: Floats) -> Floats:
        """Return the concentration at each signal, which is NaN below zero."""
        return 10 ** super().concentration(np.log10(signal), parameters)

    def start(self, concentration: Floats, signal: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the unweighted line through the logarithms, with no bounds."""
        return super().start(np.log10(concentration), np.log10(signal))


class Logistic:
    """signal = last + (first - last) / (1 + k · (concentration / midpoint) ^ slope) ^ asymmetry.

    `first` is the signal at zero and `last` that at infinity. With four parameters, the asymmetry and k are 1. With
    five, k = 2 ^ (1 / asymmetry) - 1, which keeps the midpoint where the signal is halfway. The midpoint, slope and
    asymmetry are fitted as logarithms.
    """

    is_logarithmic = False

    def __init__(self, parameters: int) -> None:
        """`parameters` is 4 or 5."""
        self.names: tuple[str, ...] = ("bottom", "top", "midpoint", "slope", "asymmetry")[:parameters]

    def signal(self, concentration: Floats, parameters: Floats) -> Floats:
        """Return the signal at each concentration."""
        first, last, midpoint, slope, asymmetry = _logistic(parameters)
        with np.errstate(over="ignore"):  # a steep curve is then at its asymptote
            odds = (2 ** (1 / asymmetry) - 1) * (concentration / midpoint) ** slope
            return last + (first - last) / (1 + odds) ** asymmetry

    def concentration(self, signal: Floats, parameters: Floats) -> Floats:
        """Return the concentration at each signal, which is NaN beyond an asymptote."""
        first, last, midpoint, slope, asymmetry = _logistic(parameters)
        remaining = (signal - last) / (first - last)
        odds = np.where((remaining > 0) & (remaining <= 1), remaining, np.nan) ** (-1 / asymmetry) - 1
        return np.asarray(midpoint * (odds / (2 ** (1 / asymmetry) - 1)) ** (1 / slope))

    def start(self, concentration: Floats, signal: Floats) -> tuple[Floats, Floats, Floats]:
        """Return a symmetric curve from the first standard to the last, halfway at the standard that is nearest."""
        first, last, is_positive = signal[0], signal[-1], concentration > 0
        logs = np.log(concentration[is_positive])
        halfway = logs[np.abs(signal[is_positive] - (first + last) / 2).argmin()]
        reach = math.log(MIDPOINT_REACH)
        rows = np.array(
            [
                (first, -np.inf, np.inf),
                (last, -np.inf, np.inf),
                (halfway, logs[0] - reach, logs[-1] + reach),
                (0.0, *np.log(SLOPES)),
                (0.0, *np.log(ASYMMETRIES)),
            ]
        )
        guess, least, most = rows[: len(self.names)].T
        return guess, least, most

    def named(self, parameters: Floats) -> dict[str, float]:
        """Return the asymptotes, midpoint, slope and any asymmetry. A falling curve has a negative slope."""
        first, last, midpoint, slope, asymmetry = _logistic(parameters)
        values = min(first, last), max(first, last), midpoint, math.copysign(slope, last - first), asymmetry
        return dict(zip(self.names, values, strict=False))


def _logistic(parameters: Floats) -> tuple[float, float, float, float, float]:
    """Return a logistic curve's first and last signal, midpoint, slope and asymmetry."""
    first, last, *logs = parameters.tolist()
    asymmetry = math.exp(logs[2]) if len(logs) > 2 else 1.0
    return first, last, math.exp(logs[0]), math.exp(logs[1]), asymmetry


CURVES: dict[str, Curve] = {"linear": Linear(), "log-log": LogLog(), "4pl": Logistic(4), "5pl": Logistic(5)}
