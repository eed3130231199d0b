"""What monitoring takes in: a model's answers, and the readings that they amount to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec

from titerwatch.core.result import BELOW_LOQ, Result
from titerwatch.core.text.names import NAMED_BY
from titerwatch.daemon.monitoring.causes import Inquiry

COLLECTED = "no model yet: the spectrum is only collected"  # a reason of every result of a monitor with no model


class Signal(NamedTuple):
    """The raw data of one measurement, as far as telling it from another needs."""

    source: str
    digest: bytes
    channels: int
    well: str = ""


class Well(NamedTuple):
    """Where on a plate a measurement was made."""

    plate: str  # the same for all the wells of one file
    name: str
    replicate_key: str


class Answer(NamedTuple):
    """What a monitor's live model made of one measurement, pair or specimen. Times are in microseconds."""

    results: list[Result]
    source: str  # whose series of readings it belongs to
    time: int
    measurement: int = 0
    signals: Sequence[Signal] = ()
    well: Well | None = None
    aliases: Sequence[str] = ()  # what the plate, or the reader's own layout, calls the well
    batch: str = ""
    phase: str = ""
    is_old: bool = False  # from the history that lay in a folder before it was watched
    file: str = ""
    is_check: bool = False  # it is about an assay's reagents


class Reading(NamedTuple):
    """One analyte of a sample: its result, or the results of its replicate wells."""

    replicates: Sequence[Result]
    answer: Answer  # the first replicate's
    result: Result  # their mean

    @classmethod
    def of(cls, replicates: Sequence[Result], answer: Answer) -> Reading:
        """Return the reading that these results amount to."""
        return cls(replicates, answer, _mean(replicates))

    @property
    def time(self) -> int:
        """Return when the sample was measured."""
        return self.answer.time

    @property
    def value(self) -> float | None:
        """Return the value, or else the bound that stands for it, if the measurement was in order."""
        result = self.result
        if not result.sound:
            return None
        if result.value is not None:
            return result.value
        return result.high if result.low is None else result.low

    @property
    def width(self) -> float:
        """Return the width of the value's interval."""
        return 0.0 if self.result.value is None else (self.result.high or 0.0) - (self.result.low or 0.0)

    @property
    def is_faint(self) -> bool:
        """Return whether a concentration model's value cannot be told from zero, or is too low to quantify."""
        result = self.result
        if result.value is None or result.calibrated is None or self.answer.well:
            return False
        return abs(result.value) < self.width or any(reason.startswith(BELOW_LOQ) for reason in result.reasons)

    def as_check(self) -> Reading:
        """Return the reading as one of an assay's reagents, which is of no batch and no phase."""
        return self._replace(answer=self.answer._replace(batch="", phase="", is_check=True))

    def inquiry(self, since: int, limits_until: float | None) -> Inquiry:
        """Return the question of how the spectra from `since` up to this one differ from normal ones."""
        normal_until = since - 1 if limits_until is None else min(since - 1, limits_until)
        value, calibrated = self.value, self.result.calibrated
        is_out_of_range = value is not None and calibrated is not None and not calibrated[0] <= value <= calibrated[1]
        return Inquiry(self.answer.measurement, since, self.time, normal_until, is_out_of_range, self.answer.is_check)


def well_of(plate: str | None, sample: str, metadata: Mapping[str, str]) -> Well | None:
    """Return a measurement's well, if it is of one."""
    return Well(plate, metadata["well"], replicate_key(sample, metadata)) if plate else None


def replicate_key(sample: str, metadata: Mapping[str, str]) -> str:
    """Return what is equal for the replicates among a plate's wells. MARS gives such wells one content."""
    if "well" in metadata and NAMED_BY not in metadata:
        return metadata.get("content") or sample
    return sample


def rounds(answers: Iterable[Answer]) -> list[list[list[Answer]]]:
    """Return the answers as rounds of samples, each sample being a list of its replicates.

    A round is what was measured at once: one pass over a plate, or else a single measurement. Only different wells
    can be replicates. Rows that merely share a name and a time are readings of their own, as they would be in
    files of their own.
    """
    samples_by_round: dict[object, dict[str, list[Answer]]] = {}
    passes = Counter[tuple[object, ...]]()
    for number, answer in enumerate(answers):
        if well := answer.well:
            visit = answer.source, answer.time, well.plate
            passes[*visit, well.name] += 1
            samples_by_round.setdefault((visit, passes[*visit, well.name]), {}).setdefault(
                well.replicate_key, []
            ).append(answer)
        else:
            samples_by_round[number] = {"": [answer]}
    return [list(samples.values()) for samples in samples_by_round.values()]


def _mean(replicates: Sequence[Result]) -> Result:
    """Return the mean of those that are sound; or the first, if none is."""
    sound = [result for result in replicates if result.sound and result.value is not None]
    if len(sound) < 2:
        return (sound or replicates)[0]
    means = {
        key: fmean(getattr(result, key) for result in sound)
        for key in ("value", "low", "high")
        if getattr(sound[0], key) is not None
    }
    return msgspec.structs.replace(min(sound, key=lambda result: result.quality != "good"), **means)
