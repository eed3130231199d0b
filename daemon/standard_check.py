"""Hold a reference standard's spectrum against the one that it gave when all was well."""

from pathlib import Path

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.exports import ascending
from titerwatch.core.spectrum import Spectrum
from titerwatch.daemon.alarms.causes import MIN_CHANNELS, gain_and_shift
from titerwatch.drivers.formats import read_all
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.side_files import side_file

REACH, LEAST_LIKENESS = 20, 0.9  # channels; a correlation


def checked(one: Spectrum, settings: ReadSettings) -> tuple[float | None, float | None, str | None]:
    """Return its shift along the axis, its share of the reference's intensity, and why it fails."""
    assert settings.standard
    standard, reference = settings.standard, side_file("standard", settings.standard.spectrum, settings, any_spectrum)
    (axis, expected), (own_axis, values) = (ascending(it.axis, it.values) for it in (reference, one))
    inside = (own_axis[:1] <= axis) & (axis <= own_axis[-1:]) if len(own_axis) else np.zeros(len(axis), bool)
    if inside.sum() < max(MIN_CHANNELS, len(axis) // 2):
        return None, None, "it does not cover the reference's axis"
    axis, expected, step = axis[inside], expected[inside], float(np.median(np.diff(axis)))

    def moved_back(channels: float) -> Floats:
        return np.asarray(np.interp(axis + channels * step, own_axis, values))

    slopes = np.gradient(expected)
    coarse = max(range(-REACH, REACH + 1), key=lambda lag: (float(np.gradient(moved_back(lag)) @ slopes), -abs(lag)))
    [[intensity, fine]], [rest] = gain_and_shift(expected, moved_back(coarse)[None])
    shift, intensity = float((coarse + fine) * step), float(intensity)
    if intensity <= 0 or rest.var() > (1 - LEAST_LIKENESS**2) * (intensity * expected).var():
        return None, None, "its spectrum is not the standard's"
    faults = [f"the axis has shifted by {shift:+.2g} {one.axis_unit or ''}".strip()] * (abs(shift) > standard.shift)
    faults += [f"the intensity is {intensity:.0%} of the reference's"] * (abs(intensity - 1) > standard.intensity)
    return shift, intensity, " and ".join(faults) or None


def any_spectrum(path: Path, settings: ReadSettings) -> Spectrum:
    return read_all(Spectrum, path, settings)[0]
