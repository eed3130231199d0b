"""Give stored spectra the names and cells that a table of training data has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from titerwatch.core.samples.pairing import BATCH_COLUMNS
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import NAMED_BY, headings_for, sample_key
from titerwatch.daemon.times import rfc3339
from titerwatch.drivers.tables.headings import SAMPLE_COLUMNS, TIME_COLUMNS
from titerwatch.models.data.references import NO_UNIT
from titerwatch.models.data.request import AXIS_UNIT, BY_TIME, LAB_SAMPLE, SOURCE, VALUE_UNIT
from titerwatch.workflows.collected.archive import Reading
from titerwatch.workflows.collected.lab_samples import LabSample, has_name

DILUTION = "dilution factor"  # a column: what the source was set to
# A file's own columns of these names give way to the journal's. So do the analytes': only the lab's values count.
_OWN_COLUMNS = (
    *(*SAMPLE_COLUMNS, *TIME_COLUMNS, *BATCH_COLUMNS, "phase", "unit", "units"),
    *(LAB_SAMPLE, BY_TIME, SOURCE, AXIS_UNIT, VALUE_UNIT, DILUTION),
)


class Describer:
    """Describes readings, each under a name of its own. One that the lab has analysed goes by the lab's name."""

    def __init__(self, units: Mapping[str, str], lab_samples: Sequence[LabSample]) -> None:
        """`units` has each analyte's."""
        self._units = units
        self._replaced = [*_OWN_COLUMNS, *units, *(f"{analyte} unit" for analyte in units)]
        self._taken: set[str] = set()
        self._names: dict[int, str] = {}  # by measurement, as are the cells
        self._lab_cells: dict[int, dict[str, str]] = {}
        for sample in lab_samples:
            names = [self._free_name(sample.name or reading.held.sample, reading) for reading in sample.readings]
            for reading, name in zip(sample.readings, names, strict=True):
                self._names[reading.held.measurement] = name
                by_time = "" if has_name(reading.held, sample.name) else "yes"
                self._lab_cells[reading.held.measurement] = {LAB_SAMPLE: names[0], BY_TIME: by_time, **sample.values}

    def describe(self, reading: Reading) -> dict[str, Spectrum]:
        """Return each instrument's spectrum of a reading, with its name, time and cells. Call it once for a reading."""
        held = reading.held
        name = self._names.get(held.measurement) or self._free_name(held.sample, reading)
        cells = {"batch": reading.batch, "phase": reading.phase, SOURCE: held.source, LAB_SAMPLE: ""}
        for analyte, unit in self._units.items():
            cells |= {analyte: "", f"{analyte} unit": "" if unit == NO_UNIT else unit}
        cells |= self._lab_cells.get(held.measurement, {})
        cells[DILUTION] = f"{max(spectrum.dilution or 1 for spectrum in reading.spectra.values()):.15g}"
        if len(reading.spectra) > 1:
            cells[NAMED_BY] = "sample"  # the trainer then pairs them by this name, and not by their well
        acquired = datetime.fromisoformat(rfc3339(held.acquired))
        return {
            instrument: replace(
                spectrum, sample=name, acquired=acquired, metadata=cells | self._kept(spectrum.metadata)
            )
            for instrument, spectrum in reading.spectra.items()
        }

    def _kept(self, metadata: Mapping[str, str]) -> dict[str, str]:
        """Return the cells of a spectrum's own file that the journal has no word on."""
        dropped = {heading for name in self._replaced for heading in headings_for(name, metadata)}
        return {heading: text for heading, text in metadata.items() if heading not in dropped}

    def _free_name(self, name: str, reading: Reading) -> str:
        """Return the name, with the reading's number if another has it, and mark it as taken."""
        while sample_key(name) in self._taken:
            name = f"{name} [{reading.held.measurement}]"
        self._taken.add(sample_key(name))
        return name


def dilution_option(spectra: Iterable[Spectrum]) -> str | None:
    """Return what `--dilution` must say of these described spectra: one factor, their column, or nothing."""
    factors = {spectrum.metadata[DILUTION] for spectrum in spectra}
    return DILUTION if len(factors) > 1 else next(iter(factors - {"1"}), None)
