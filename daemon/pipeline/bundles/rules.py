"""Which spectra belong together, and when to stop waiting for more. Times are in microseconds."""

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Protocol

from titerwatch.core.samples.pairing import Bundle, Candidate, alone, identify, lacking, pair
from titerwatch.core.screening.naming import Naming, SpecimenName, specimen_of
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.records import Held
from titerwatch.daemon.times import SECOND


class Rule(Protocol):
    """A way to sort a monitor's waiting spectra into bundles."""

    seconds: float  # nothing is overdue sooner

    def key(self, spectrum: Held) -> Hashable:
        """Return what the spectrum shares with its possible partners. Spectra with different keys never bundle."""

    def settle(self, spectra: Sequence[Held], now: int | None) -> list[Bundle[Held]]:
        """Return the complete bundles among spectra of one key; given the time, also those that are overdue."""


class Pairs:
    """The rule of a model of several instruments: a bundle has one sample's spectrum from each."""

    def __init__(self, monitor: Monitor, inputs: Sequence[str]) -> None:
        self._monitor, self._inputs = monitor, inputs
        self.seconds = monitor.pair_seconds

    def key(self, spectrum: Held) -> str:
        """Return the sample's name, as every instrument would spell it."""
        return identify(spectrum.sample, spectrum.metadata, spectrum.folder).name

    def settle(self, spectra: Sequence[Held], now: int | None) -> list[Bundle[Held]]:
        """Return the pairs. A spectrum stands alone if its time is in doubt, or if its partner is overdue."""
        candidates = [self._candidate(spectrum) for spectrum in spectra]
        trusted = [candidate for candidate in candidates if not candidate.item.time_doubt]
        bundles, unpaired = pair(trusted, self._inputs, self.seconds)
        for candidate in candidates:
            if candidate.item.time_doubt:
                bundles.append(alone(candidate, candidate.item.time_doubt))
        for candidate in unpaired:
            if now is not None and now - candidate.item.stored > self.seconds * SECOND:
                bundles.append(alone(candidate, f"{lacking(candidate, self._inputs)} came within {self.seconds:g} s"))
        return bundles

    def _candidate(self, spectrum: Held) -> Candidate[Held]:
        """Return the spectrum with what pairing goes by: its instrument, its sample and its time."""
        identity = identify(spectrum.sample, spectrum.metadata, spectrum.folder)
        return Candidate(self._monitor.sources[spectrum.source], identity, spectrum.acquired / SECOND, spectrum)


class Specimens:
    """The rule of a model that classifies specimens: a bundle has all the spectra of one."""

    def __init__(self, monitor: Monitor, naming: Naming, patterns: Mapping[str, re.Pattern[str] | None]) -> None:
        """`patterns` has, by source, the regular expression that finds the specimen in a name, if there is one."""
        self._naming, self._patterns = naming, patterns
        self._count = monitor.specimen_spectra
        self.seconds = monitor.specimen_seconds

    def key(self, spectrum: Held) -> Hashable:
        """Return the spectrum's source and specimen."""
        return spectrum.source, self._name(spectrum).key

    def settle(self, spectra: Sequence[Held], now: int | None) -> list[Bundle[Held]]:
        """Return the specimens that are closed: by their count, by a pause, or by coming whole in one file."""
        pause = self.seconds * SECOND
        closed: list[list[Held]] = []
        growing: list[Held] = []
        for _, of_one_file in groupby(sorted(spectra, key=attrgetter("acquired")), attrgetter("file", "stored")):
            arrived = list(of_one_file)
            if growing and arrived[0].acquired - growing[-1].acquired > pause:
                closed.append(growing)
                growing = []
            growing += arrived
            if self._is_complete(growing, arrived):
                closed.append(growing)
                growing = []
        if growing and now is not None and now - max(spectrum.stored for spectrum in growing) > pause:
            closed.append(growing)
        return [self._bundle(specimen) for specimen in closed]

    def _is_complete(self, specimen: list[Held], last_file: list[Held]) -> bool:
        """Return whether a specimen has its count of spectra or, where none is set, has come in one file as a map."""
        if self._count:
            return len(specimen) >= self._count
        return len(last_file) > 1 and not self._patterns[last_file[0].source]

    def _bundle(self, specimen: list[Held]) -> Bundle[Held]:
        """Return a closed specimen as a bundle, with a remark if some of its spectra are missing."""
        remarks = []
        if self._count and len(specimen) < self._count:
            remarks.append(f"only {len(specimen)} of its {self._count} spectra came")
        return Bundle({specimen[0].source: specimen}, remarks, self._name(specimen[0]).name)

    def _name(self, spectrum: Held) -> SpecimenName:
        """Return the specimen that a spectrum is of."""
        pattern = self._patterns[spectrum.source]
        return specimen_of(spectrum.sample, spectrum.metadata, spectrum.folder, self._naming, pattern)


class Singles:
    """The rule of a model that bundles nothing, for the spectra that an earlier model left waiting."""

    seconds = 0.0

    def __init__(self, input_name: str) -> None:
        self._input_name = input_name

    def key(self, spectrum: Held) -> int:
        """Return a key that no other spectrum has."""
        return spectrum.measurement

    def settle(self, spectra: Sequence[Held], now: int | None) -> list[Bundle[Held]]:
        """Return each spectrum as a bundle of its own, at once."""
        return [Bundle({self._input_name: [spectrum]}) for spectrum in spectra]
