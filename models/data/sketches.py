"""A few of a spectrum's values, by which it is known again even after an export has rounded it."""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.spectrum import Spectrum

CHANNELS = 16


def sketches(spectra: Iterable[Spectrum]) -> list[list[float]]:
    return [_sketch(one).tolist() for one in spectra]


def is_among(spectrum: Spectrum, known: Floats) -> bool:
    """Whether it is one of the `known` sketches, to the last digit that it has."""
    own = _sketch(spectrum)
    last_digits = [int(Decimal(repr(value)).normalize().as_tuple().exponent) for value in own.tolist()]
    room = 0.5001 * 10.0 ** np.minimum(last_digits, np.median(last_digits).round()) + 1e-6 * np.abs(own)
    near = known[np.abs(known[:, 0] - own[0]) <= room[0]]
    return bool((np.abs(near - own) <= room).all(axis=1).any())


def _sketch(spectrum: Spectrum) -> Floats:
    values = spectrum.values if spectrum.axis[0] <= spectrum.axis[-1] else spectrum.values[::-1]
    places = ((np.arange(CHANNELS) + 0.5) * len(values) / CHANNELS).astype(int)
    return np.asarray(np.nan_to_num(values[places], posinf=0, neginf=0), float)
