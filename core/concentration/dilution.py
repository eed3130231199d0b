"""Find a sample's dilution. A model reads the liquid that was measured, but results are for the undiluted sample."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import fastnumbers

from titerwatch.core.result import Doubt
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import cell

_AROUND_THE_NUMBER = re.compile(r"^1\s*(?:[:/]|in)\s*|^[x\u00d7]|(?:(?<!\s)\s+)?-?(?:[x\u00d7]|fold)$")


class Dilution(NamedTuple):
    """The factor that a sample's values are multiplied by, and any doubt about it."""

    factor: float
    doubts: list[Doubt]


def read_factor(text: str) -> float | None:
    """Return the factor in `10`, `10x`, `1:10`, `1/10` or `1 in 10`, or None if there is none.

    A number below one is none, since it could be meant either way.
    """
    factor = fastnumbers.try_float(_AROUND_THE_NUMBER.sub("", text.strip().lower()), on_fail=math.nan)
    return factor if 1 <= factor < math.inf else None


def dilution_of(spectra: Sequence[Spectrum], trained: float | str) -> Dilution:
    """Return the dilution of one sample's spectra: the one that is given for them, or else as in training.

    `trained` is the factor of the training samples, or the name of the column that gave it.
    """
    factors = {spectrum.dilution for spectrum in spectra} - {None}
    if not factors and isinstance(trained, str):
        factors = {read_factor(cell(spectrum.metadata, trained)) for spectrum in spectra} - {None}
    if len(factors) > 1:
        return Dilution(1.0, [Doubt("bad", "the sample's spectra have different dilution factors")])
    if factors and (factor := factors.pop()):
        return Dilution(float(factor), [])
    if not isinstance(trained, str):
        return Dilution(float(trained), [])
    reason = f"its dilution is unknown, so this is the value as measured: give a column {trained}, or set `dilution`"
    return Dilution(1.0, [Doubt("uncertain", reason)])
