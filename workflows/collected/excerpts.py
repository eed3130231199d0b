"""The part of a journal that training needs: the spectra around each lab sample, and a spread of the others."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.lab.wanted import lab_units
from titerwatch.daemon.config.file import load_config
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.stores.spectra import Span
from titerwatch.daemon.times import EVER, MINUTE, readable_time
from titerwatch.daemon.worker.answering import restored
from titerwatch.drivers.reading.instruments import UNNAMED
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import EACH_SIDE, TOLERANCE_MINUTES, Excerpt
from titerwatch.workflows.collected.archive import Archive, Reading
from titerwatch.workflows.collected.describing import Describer, dilution_option
from titerwatch.workflows.collected.lab_samples import LabSample, lab_samples
from titerwatch.workflows.collected.selection import Selection, Wanted
from titerwatch.workflows.deployment import live_facts

LEAST_SHARED = 0.9  # of their range, by the axes of two probes of one kind
MOST_OTHERS = 1000  # spectra from between the lab samples, which show how the process looks


class Collected(NamedTuple):
    """What a monitor has collected, in a journal that is open."""

    archive: Archive
    units: Mapping[str, str]  # by analyte
    lab_samples: list[LabSample]
    minutes: float  # how far a lab sample's neighbours may be from it
    notes: Notes

    def needed(self) -> list[Reading]:
        """Return the readings around each lab sample and a spread of the others, in order of time."""
        readings = [reading for sample in self.lab_samples for reading in sample.readings]
        readings += [neighbour for reading in readings for neighbour in self._neighbours(reading)]
        readings += self.archive.spread(MOST_OTHERS)
        by_place = {(reading.held.acquired, reading.held.measurement): reading for reading in readings}
        return [by_place[place] for place in sorted(by_place)]

    def _neighbours(self, centre: Reading) -> Iterator[Reading]:
        """Yield the readings of the same source and batch that come just before this one, and just after it."""
        time, journal = centre.held.acquired, self.archive.journal
        span = self.archive.selection.around(time, round(self.minutes * MINUTE))
        before = journal.spectra.between(centre.held.source, span._replace(end=time - 1), backward=True)
        after = journal.spectra.between(centre.held.source, span._replace(start=time + 1))
        for side in (before, after):
            yield from islice(
                (other for other in self.archive.readings(side) if other.batch == centre.batch), EACH_SIDE
            )


@contextmanager
def collected(config_file: Path, wanted: Wanted, minutes: float | None) -> Iterator[Collected]:
    """Open a config's journal as it is now, and find the wanted lab samples' spectra within so many minutes."""
    config = load_config(config_file)
    if wanted.start > wanted.end:
        raise TiterwatchError("--until must be after --from")
    facts = live_facts(config, wanted.monitor)
    inputs, units, notes = facts.inputs, lab_units(config.monitors[wanted.monitor], facts.units), Notes()
    with JournalReader.open(config.state) as journal, journal.snapshot():
        selection = Selection(config, journal, wanted)
        archive = Archive(journal, selection, _sources_by_input(journal, selection.monitor, inputs))
        for batch in wanted.batches or (None,):
            alone = Selection(config, journal, wanted._replace(batches=(batch,))) if batch else selection
            if next(Archive(journal, alone, archive.inputs).all(), None) is None:
                raise TiterwatchError(f"{config_file}: {wanted.monitor} has no usable spectra{_scope(alone.wanted)}")
        samples = lab_samples(archive, units, minutes, notes)
        yield Collected(archive, units, samples, TOLERANCE_MINUTES if minutes is None else minutes, notes)


def read_each(
    config_file: Path, wanted: Sequence[Wanted], minutes: float | None, beside: Sequence[str]
) -> list[dict[str, Excerpt]]:
    """Return the excerpts of each monitor that has something to give, such as each vessel's. Refuse if none has."""
    found, refusals = [], []
    for part in wanted:
        try:
            found.append(read_excerpts(config_file, part, minutes, beside))
        except TiterwatchError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    for refusal in refusals:
        next(iter(found[0].values())).notes.say(str(refusal))
    return found


def read_excerpts(
    config_file: Path, wanted: Wanted, minutes: float | None = None, beside: Sequence[str] = ()
) -> dict[str, Excerpt]:
    """Return each instrument's part of a config's journal, for `Data`.

    `beside` names the instruments of the other data. A monitor's lone instrument takes the name of theirs.
    """
    with collected(config_file, wanted, minutes) as found:
        notes = found.notes
        if not found.lab_samples:
            raise TiterwatchError(
                f"{config_file}: {wanted.monitor} has no lab value with a spectrum{_scope(wanted)}; "
                f"`titerwatch lab` imports a sheet{notes.causes()}"
            )
        readings = found.needed()
    notes.simulated = any(Path(reading.held.file).name.startswith("simulated") for reading in readings)
    notes.say(f"{config_file.name} gives {len(found.lab_samples)} lab samples of {wanted.monitor}{_scope(wanted)}")
    for name, fault in found.archive.faults.values():
        notes.leave_out(name, fault)
    analytes = [name for name in found.units if any(sample.values.get(name) for sample in found.lab_samples)]
    described = list(map(Describer(found.units, found.lab_samples).describe, readings))
    vessel = found.archive.selection.monitor.vessel
    origin = f"{config_file} ({vessel})" if vessel else str(config_file)  # neighbours in time share an origin
    excerpts: dict[str, Excerpt] = {}
    for name in found.archive.inputs:
        spectra = [replace(by_input[name], folder=wanted.monitor) for by_input in described]
        own_notes = Notes() if excerpts else notes  # once is enough
        excerpts[name] = Excerpt(origin, spectra, analytes, dilution_option(spectra), own_notes)
    if len(excerpts) == len(beside) == 1:
        return dict(zip(beside, excerpts.values(), strict=True))
    if beside and set(beside) != excerpts.keys():
        example = " ".join(f"{name}=PATH" for name in excerpts) if len(excerpts) > 1 else "those of one instrument"
        raise TiterwatchError(f"{config_file}: to go with the spectra of {wanted.monitor}, give the files as {example}")
    return excerpts


def _sources_by_input(journal: JournalReader, monitor: Monitor, inputs: Sequence[str]) -> dict[str, list[str]]:
    """Return the sources of each instrument that a monitor reads. `inputs` are those of its model, if it has one."""
    sources = monitor.sources
    if monitor.model is None and len(inputs) == 1 and _are_different_instruments(journal, sources):
        inputs = list(dict.fromkeys(sources.values()))
    if len(inputs) <= 1:
        return {UNNAMED: list(sources)}
    return {name: [source for source in sources if sources[source] == name] for name in inputs}


def _are_different_instruments(journal: JournalReader, sources: Mapping[str, str]) -> bool:
    """Return whether the config names instruments, or else the sources' latest spectra could not share one axis."""
    if any(name != source.lower() for source, name in sources.items()):
        return True
    latest = [
        held for source in sources for held in islice(journal.spectra.between(source, Span(0, EVER), backward=True), 1)
    ]
    stored = filter(None, (journal.measurements.spectrum(held.measurement) for held in latest))
    ends = np.array([(axis.min(), axis.max()) for axis in (restored(spectrum).axis for spectrum in stored)])
    return len(ends) > 1 and bool(ends[:, 1].min() - ends[:, 0].max() < LEAST_SHARED * np.ptp(ends))


def _scope(wanted: Wanted) -> str:
    """Return the words that follow a monitor's name to say what is wanted of it, if that is not everything."""
    words = f" in the batch {', '.join(wanted.batches)}" if wanted.batches else ""
    if wanted.start:
        words += f" from {readable_time(wanted.start)}"
    return words if wanted.end == EVER else f"{words} until {readable_time(wanted.end)}"
