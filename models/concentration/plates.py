"""Lead someone who trains on a plate reader's wells to `assay`, where that is what they need."""

from collections.abc import Sequence

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import cell, split_well
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.samples import Sample

MOST_FILTERS = 2  # a wavelength and its reference
DYES = {  # by the wavelength of their peak
    **dict.fromkeys((370, 450, 652), "an ELISA with TMB"),
    405: "an ELISA with pNPP",
    415: "an ELISA with ABTS",
    492: "an ELISA with OPD",
    540: "a Griess or biuret assay",
    562: "a BCA assay",
    571: "an assay with resorufin or MTT",
    595: "a Bradford assay",
    750: "a Lowry assay",
}
DYE_REACH_NM = 10
SHORTEST_NM, LONGEST_NM = 340, 1100  # of a plate reader's scan; an ordinary plate is opaque further down
BASELINE = 0.1  # the quantile of a scan that stands for its baseline
ONE_SHAPE = 0.95  # of the scans' variance
_WAY = "`titerwatch assay PLATE --plate-map MAP` reads each plate off its own standards"
_REFUSAL = (
    "so a trained model could not tell a plate with less colour from samples with less analyte; "
    f"{_WAY}, or by a known extinction coefficient"
)


def check_for_an_assay(samples: Sequence[Sample], notes: Notes) -> None:
    """Refuse wells of a colour reaction, or of one or two wavelengths, and mention `assay` for any other wells.

    Such data cannot show that a later plate has developed less colour, so a model would call wrong values good.
    """
    spectra = [spectrum for sample in samples for spectrum in sample.spectra.values()]
    if not spectra or not all(cell(spectrum.metadata, "well") or split_well(spectrum.sample) for spectrum in spectra):
        return
    if all(len(spectrum.axis) <= MOST_FILTERS for spectrum in spectra):
        raise TiterwatchError(f"these wells were read at only one or two wavelengths, {_REFUSAL}")
    if (peak := _only_band(spectra)) and (dye := _dye_at(peak)):
        raise TiterwatchError(f"these wells differ only in one band at {peak:g} nm, as those of {dye} do, {_REFUSAL}")
    if all("well" in spectrum.metadata and spectrum.axis_unit == "nm" for spectrum in spectra):
        notes.say(f"every plate responds alike, which an ELISA or another colour reaction does not; for those, {_WAY}")


def _only_band(spectra: Sequence[Spectrum]) -> float | None:
    """Return the wavelength at which these scans differ most, if all their differences have one shape."""
    axis = spectra[0].axis
    is_in_nm = spectra[0].axis_unit == "nm" or (spectra[0].axis_unit is None and axis.max() <= LONGEST_NM)
    if not is_in_nm or not all(np.array_equal(spectrum.axis, axis) for spectrum in spectra):
        return None
    rows = np.array([spectrum.values for spectrum in spectra])
    is_visible = axis >= SHORTEST_NM
    rows = rows[np.isfinite(rows[:, is_visible]).all(axis=1)]
    if len(rows) <= MOST_FILTERS or np.count_nonzero(is_visible) <= MOST_FILTERS:
        return None
    rows = rows - np.quantile(rows[:, is_visible], BASELINE, axis=1, keepdims=True)  # a smudge raises a whole scan
    rows[:, ~np.isfinite(rows).all(axis=0)] = 0.0  # where the ultraviolet overflows
    rows -= rows.mean(axis=0)
    scores, sizes, _ = np.linalg.svd(rows[:, is_visible], full_matrices=False)
    if not sizes[0] ** 2 > ONE_SHAPE * np.sum(sizes**2):
        return None
    return float(axis[np.abs(scores[:, 0] @ rows).argmax()])  # over all the axis: protein in a red medium is no dye


def _dye_at(peak: float) -> str | None:
    """Return the colour reaction whose product absorbs at this wavelength, if there is one."""
    nearest = min(DYES, key=lambda wavelength: abs(wavelength - peak))
    return DYES[nearest] if abs(nearest - peak) <= DYE_REACH_NM else None
