"""Lead someone who trains on a plate reader's wells to `assay`, where that is what they need."""

from collections.abc import Sequence

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.text.names import cell, split_well
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.samples import Sample

MOST_FILTERS = 2  # a wavelength and its reference
_WAY = "`titerwatch assay PLATE --plate-map MAP` reads each plate off its own standards"


def check_for_an_assay(samples: Sequence[Sample], notes: Notes) -> None:
    """Refuse wells that were read at one or two wavelengths, and mention `assay` for any other wells.

    So few channels cannot show that a later plate has developed less colour, so a model would call wrong values good.
    """
    spectra = [spectrum for sample in samples for spectrum in sample.spectra.values()]
    if not spectra or not all(cell(spectrum.metadata, "well") or split_well(spectrum.sample) for spectrum in spectra):
        return
    if all(len(spectrum.axis) <= MOST_FILTERS for spectrum in spectra):
        raise TiterwatchError(
            "these wells were read at only one or two wavelengths, so a trained model could not tell a plate with less "
            f"colour from samples with less analyte; {_WAY}, or by a known extinction coefficient"
        )
    if all("well" in spectrum.metadata and spectrum.axis_unit == "nm" for spectrum in spectra):
        notes.say(f"every plate responds alike, which an ELISA or another colour reaction does not; for those, {_WAY}")
