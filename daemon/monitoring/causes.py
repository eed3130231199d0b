"""Why a reading has moved: hold the spectra since then against normal ones."""

from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import MAD_TO_SIGMA, Floats
from titerwatch.core.preprocess.comparison import MIN_CHANNELS, gain_and_shift, without_rays

SURE = 5.0  # standard errors
LEAST_GAIN, LEAST_SHIFT, LEAST_Q = 0.08, 0.15, 1.5  # a share; channels; times the highest normal Q residuals
MIN_NORMAL = 8  # spectra
BANDS = 3  # that a finding names
BINS = 200  # that the axis is cut into, to look for bands
MAX_CHANNELS = 8192  # a longer spectrum is thinned, so that a diagnosis has a bounded cost
LARGEST_SIGNAL = 1e100  # a channel beyond this is a fault of its own, and would overflow the fit


class Inquiry(NamedTuple):
    """Asks what the spectra say about an alarm. Times are in microseconds."""

    measurement: int  # of the reading that raised it
    since: int  # when the trouble began
    until: int
    normal_until: float  # good spectra up to this time count as normal
    is_out_of_range: bool = False  # so large a move changes the signal and the shape too: they are no fault then
    is_of_reagents: bool = False  # an assay's curve has moved, which no sample can cause


class Spectra(NamedTuple):
    """One instrument's normal and recent spectra, a row each and on one axis, with their Q residuals."""

    axis: Floats
    axis_unit: str
    is_absorbance: bool
    normal: Floats
    recent: Floats
    normal_q: Floats
    recent_q: Floats


class Band(NamedTuple):
    """A stretch of the axis where recent spectra differ from normal ones."""

    low: float
    high: float
    is_up: bool


class Finding(NamedTuple):
    """What the spectra say about an alarm."""

    faults: list[str]  # of the instrument
    bands: list[Band]
    axis_unit: str = ""

    @property
    def words(self) -> str:
        """Return the finding as a clause for the alarm's message."""
        bands = [
            f"{low:.5g} to {high:.5g} {self.axis_unit}".strip() + (" (up)" if is_up else " (down)")
            for low, high, is_up in self.bands
        ]
        clauses = list(self.faults)
        if bands:
            clauses.append(f"the spectrum differs most at {', '.join(bands)}")
        return "; ".join(clauses)


REAGENTS = Finding(["check the assay's reagents, its standard and the reader"], [])


def diagnose(spectra: Spectra | None) -> Finding:
    """Return what is wrong with the instrument, and the bands that differ most. Too few spectra give nothing."""
    if spectra is None or len(spectra.normal) < MIN_NORMAL or not len(spectra.recent):
        return Finding([], [])
    faults = []
    usable = np.flatnonzero((np.abs(np.vstack([spectra.normal, spectra.recent])) < LARGEST_SIGNAL).all(axis=0))
    usable = usable[:: len(usable) // MAX_CHANNELS + 1]
    usual, lately = float(np.quantile(spectra.normal_q, 0.9)), float(np.median(spectra.recent_q))
    if lately > LEAST_Q * usual > 0:
        faults.append(
            f"the spectrum has a new shape, as from fouling: its Q residual is {lately / usual:.2g} times the usual"
        )
    if len(usable) < MIN_CHANNELS:
        return Finding(faults, [])
    axis, normal, recent = spectra.axis[usable], spectra.normal[:, usable], spectra.recent[:, usable]
    chance = float(np.hypot(len(normal) ** -0.5, len(recent) ** -0.5))  # a difference's error, in standard deviations
    if spectra.is_absorbance:  # in its broad bands, a change of concentration looks like one of gain or axis
        return Finding(faults, _bands(axis, normal, recent, chance), spectra.axis_unit)
    typical = np.median(normal, axis=0)
    before, normal_residuals = gain_and_shift(typical, normal)
    after, recent_residuals = gain_and_shift(typical, recent)
    change = np.median(after, axis=0) - np.median(before, axis=0)
    spread = MAD_TO_SIGMA * np.median(np.abs(before - np.median(before, axis=0)), axis=0)
    gain, shift = np.where(np.abs(change) > SURE * chance * spread, change, 0.0).tolist()
    if abs(gain) > LEAST_GAIN:
        faults.insert(0, f"the signal is {1 + gain:.0%} of normal")
    if abs(shift) > LEAST_SHIFT:
        faults.insert(0, f"the axis has shifted by {shift * np.median(np.diff(axis)):+.2g} {spectra.axis_unit}".strip())
    return Finding(faults, _bands(axis, normal_residuals, recent_residuals, chance), spectra.axis_unit)


def _bands(axis: Floats, normal: Floats, recent: Floats, chance: float) -> list[Band]:
    """Return the bands in which recent spectra differ most surely from normal ones, the strongest first."""
    starts = np.arange(0, len(axis), max(1, len(axis) // BINS))
    before, after = (np.add.reduceat(without_rays(rows), starts, axis=1) for rows in (normal, recent))
    middle = np.median(before, axis=0)
    spread = MAD_TO_SIGMA * np.median(np.abs(before - middle), axis=0)
    scores = (np.median(after, axis=0) - middle) / (chance * np.maximum(spread, np.median(spread)) + 1e-100)
    signs = np.sign(scores) * (np.abs(scores) > max(SURE, np.abs(scores).max() / 3))
    runs = [run for run in np.split(np.arange(len(starts)), np.flatnonzero(np.diff(signs)) + 1) if signs[run[0]]]
    ends = np.r_[starts[1:], len(axis)] - 1
    strongest = sorted(runs, key=lambda run: -np.abs(scores[run]).max())[:BANDS]
    spans = [(axis[starts[run[0]] : ends[run[-1]] + 1], signs[run[0]] > 0) for run in strongest]
    return [Band(float(span.min()), float(span.max()), bool(is_up)) for span, is_up in spans]
