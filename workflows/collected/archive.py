"""A monitor's stored spectra that are fit to learn from. Each is read only when it is needed."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Mask
from titerwatch.core.preprocess.signal import is_on_scale, saturation_level
from titerwatch.core.spectrum import Spectrum
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Held
from titerwatch.daemon.journal.stores.spectra import Span
from titerwatch.daemon.pipeline.bundles.rules import Pairs
from titerwatch.daemon.times import SECOND
from titerwatch.daemon.worker.answering import restored
from titerwatch.workflows.collected.selection import Selection

TYPICAL_SPECTRA = 21  # of a source, which show the channels that are always saturated


class Reading(NamedTuple):
    """One sample as the monitor's instruments have measured it."""

    held: Held  # the first instrument's measurement, whose time, name and metadata stand for all
    batch: str
    phase: str
    spectra: Mapping[str, Spectrum]  # by instrument


class Archive:
    """The selected spectra of samples that are neither flat nor saturated, and have their partners if they need any."""

    def __init__(self, journal: JournalReader, selection: Selection, inputs: Mapping[str, list[str]]) -> None:
        """`inputs` has each instrument's sources."""
        self.journal, self.selection, self.inputs = journal, selection, inputs
        self.sources = next(iter(inputs.values()))  # those of the first instrument
        self.faults: dict[int, tuple[str, str]] = {}  # the name and the fault of each measurement that had one
        self.named: set[int] = set()  # the measurements that a lab sample names, whose time then does not matter
        self._always_faulty = cache(self._channels_always_faulty)

    def listed(self, span: Span) -> Iterator[Held]:
        """Yield the first instrument's measurements of a span in order of time, fit to learn from or not."""
        parts = [self.journal.spectra.between(source, span) for source in self.sources]
        takes = self.selection.monitor.takes
        return (held for held in heapq.merge(*parts, key=attrgetter("acquired")) if takes(held.sample, held.metadata))

    def all(self) -> Iterator[Reading]:
        """Yield every reading, in order of time."""
        return self.readings(held for span in self.selection.spans for held in self.listed(span))

    def spread(self, most: int) -> Iterator[Reading]:
        """Yield about so many readings at most, evenly spread over each source's."""
        for source in self.sources:
            share = max(most // len(self.sources), 1)
            yield from self.readings(self.journal.spectra.spread(source, self.selection.spans, share))

    def readings(self, measurements: Iterable[Held]) -> Iterator[Reading]:
        """Yield a reading for each of these measurements that is selected and fit to learn from."""
        monitor = self.selection.monitor
        for held in measurements:
            batch, phase = self.selection.marks(held)
            is_wanted = self.selection.has_batch(batch) and not monitor.is_quiet(phase)
            if not (is_wanted and held.is_sample and monitor.takes(held.sample, held.metadata)):
                continue
            members = self._with_partners(held)
            spectra = {name: self._sound_spectrum(member) for name, member in members.items()}
            sound = {name: spectrum for name, spectrum in spectra.items() if spectrum}
            if len(sound) == len(self.inputs):
                yield Reading(held, batch, phase, sound)

    def _with_partners(self, held: Held) -> dict[str, Held]:
        """Return each instrument's measurement of the same sample, as the daemon pairs them; or none."""
        if len(self.inputs) == 1:
            return dict.fromkeys(self.inputs, held)
        rule = Pairs(self.selection.monitor, list(self.inputs))
        reach, name = round(2 * rule.seconds * SECOND), rule.key(held)  # twice, to see the rivals of its partner too
        namesakes = [
            other
            for sources in self.inputs.values()
            for source in sources
            for other in self.journal.spectra.between(source, Span(held.acquired - reach, held.acquired + reach))
            if rule.key(other) == name and self.selection.monitor.takes(other.sample, other.metadata)
        ]
        for bundle in rule.settle(namesakes, now=None):
            if held in bundle.items and len(bundle.members) == len(self.inputs):
                members = {name: items[0] for name, items in bundle.members.items()}
                return members if all(member.is_sample for member in members.values()) else {}
        self.faults[held.measurement] = held.sample, "the other instrument has no one spectrum of its sample"
        return {}

    def _sound_spectrum(self, held: Held) -> Spectrum | None:
        """Return a measurement's spectrum; or note its fault, and return None."""
        spectrum = self._load(held.measurement)
        if spectrum is None:
            return None
        is_faulty = _faulty_channels(spectrum)
        if held.time_doubt and held.measurement not in self.named:
            fault = "its time is in doubt"
        elif is_faulty.any() and (is_faulty & ~self._always_faulty(held.source, len(is_faulty))).any():
            fault = "it is saturated, or has missing values"
        elif is_faulty.all() or (len(is_faulty) > 1 and not np.ptp(spectrum.values[~is_faulty])):
            fault = "it is flat"
        else:
            return spectrum
        self.faults[held.measurement] = held.sample, fault
        return None

    def _load(self, measurement: int) -> Spectrum | None:
        """Return a measurement's spectrum, or None if retention has removed it."""
        stored = self.journal.measurements.spectrum(measurement)
        return restored(stored) if stored else None

    def _channels_always_faulty(self, source: str, channels: int) -> Mask:
        """Return the channels that saturate in most of a source's spectra. Training only masks those."""
        typical = self.journal.spectra.spread(source, self.selection.spans, TYPICAL_SPECTRA)
        spectra = filter(None, (self._load(held.measurement) for held in typical))
        masks = [_faulty_channels(spectrum) for spectrum in spectra if len(spectrum.values) == channels]
        return np.asarray(np.mean(masks, axis=0) > 0.5) if masks else np.zeros(channels, dtype=bool)


def _faulty_channels(spectrum: Spectrum) -> Mask:
    """Return which of a spectrum's channels are saturated or hold no number."""
    return np.asarray(~is_on_scale(spectrum.values) | (spectrum.values >= saturation_level(spectrum)))
