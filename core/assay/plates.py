"""Which spectra of a file are one plate."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from titerwatch.core.samples.pairing import PLATE_COLUMNS, Bundle
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import cell

OWN_PLATE = "plate in the file"  # a column that keeps what a file calls its plate, where a map has names of its own
LAST_CYCLE = "the file is a kinetic run, of which the last cycle is read"


class ByPlate:
    """The wells of one plate belong together. They never wait for another file, so give it one file at a time."""

    gathers: ClassVar[bool] = False
    needs_whole_files: ClassVar[bool] = True

    def bundles(
        self, measurements: Mapping[str, Iterable[Spectrum]], specimen_pattern: re.Pattern[str] | None
    ) -> Iterator[Bundle[Spectrum]]:
        """Yield a bundle for each plate, named as its file names it, if it does."""
        for input_name, spectra in measurements.items():
            by_plate: dict[str, list[Spectrum]] = {}
            for spectrum in spectra:
                by_plate.setdefault(cell(spectrum.metadata, OWN_PLATE, *PLATE_COLUMNS), []).append(spectrum)
            for name, of_plate in by_plate.items():
                end = max(map(_seconds, of_plate))
                last_cycle = [spectrum for spectrum in of_plate if _seconds(spectrum) == end]
                remarks = [LAST_CYCLE] if len(last_cycle) < len(of_plate) else []
                yield from (Bundle({input_name: wells}, remarks, name) for wells in _passes(last_cycle))


def _seconds(spectrum: Spectrum) -> float:
    """Return how far into a kinetic run a well was read, which is zero for any other measurement."""
    text = spectrum.metadata.get("seconds", "") if "well" in spectrum.metadata else ""
    try:
        return max(0.0, float(text))
    except ValueError:
        return 0.0


def _passes(spectra: Sequence[Spectrum]) -> list[list[Spectrum]]:
    """Return the spectra by pass: a well that comes again at the same wavelengths starts another plate or read."""
    passes: list[list[Spectrum]] = [[]]
    visited: set[tuple[str, bytes]] = set()
    for spectrum in spectra:
        well = cell(spectrum.metadata, "well")
        visit = well, spectrum.axis.tobytes()
        if well and visit in visited:
            passes.append([])
            visited.clear()
        visited.add(visit)
        passes[-1].append(spectrum)
    return passes
