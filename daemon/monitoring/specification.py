"""Limits that the product must keep."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import msgspec
from pydantic import model_validator

from titerwatch.core.result import Result
from titerwatch.daemon.monitoring.book import AlarmHandle
from titerwatch.daemon.monitoring.readings import Reading
from titerwatch.daemon.monitoring.turns import FailingVessels, Turns
from titerwatch.drivers.settings import Settings

READINGS_TO_CLEAR = 3
MAX_LISTED = 96  # samples in one message


class Band(NamedTuple):
    """The values between two limits, of which either may be infinite."""

    low: float
    high: float
    called: str

    @classmethod
    def between(cls, low: float | None, high: float | None, called: str = "limit") -> Band:
        """Return the band between two limits, of which either may be missing."""
        return cls(-math.inf if low is None else low, math.inf if high is None else high, called)

    def breach(self, value: float) -> str | None:
        """Return which limit the value is beyond, in words; or None if it is within both."""
        if value < self.low:
            return f"below the lower {self.called} of {self.low:g}"
        if value > self.high:
            return f"above the upper {self.called} of {self.high:g}"
        return None

    def breach_by(self, result: Result) -> str | None:
        """Return which limit a result is beyond. A bound is within them only if all that it leaves open is."""
        if result.value is not None:
            return self.breach(result.value)
        least, most = result.low or 0.0, math.inf if result.high is None else result.high
        breach = self.breach(most) or self.breach(least)
        if least >= self.high or most <= self.low:
            return self.breach(most if least >= self.high else -math.inf)
        return breach and f"and may be {breach}"

    def spanning(self, other: Band) -> Band:
        """Return the band that takes in this one, the other, and what lies between them."""
        return self._replace(low=min(self.low, other.low), high=max(self.high, other.high))

    def is_clear(self, value: float, interval: float) -> bool:
        """Return whether the value is inside by a margin, so that one which hovers at a limit clears no alarm."""
        low, high, _ = self
        size = high - low if math.isfinite(high - low) else min(abs(low), abs(high))
        margin = min(interval / 2, size / 10)
        return low + margin <= value <= high - margin


class Bounded(Settings):
    """Settings that have a lower limit, an upper one or both."""

    low: float | None = None
    high: float | None = None
    _in_order: ClassVar[tuple[str, ...]] = "low", "high"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        """Refuse settings with no limit, or with limits that no value could meet."""
        given = [name for name in self._in_order if getattr(self, name) is not None]
        if not given:
            raise ValueError("give low, high or both")
        for lower, upper in pairwise(given):
            if getattr(self, lower) >= getattr(self, upper):
                raise ValueError(f"{lower} must be below {upper}")
        return self

    def breach_by(self, result: Result) -> str | None:
        """Return which limit a result is beyond, in words; or None if it is within both."""
        return Band.between(self.low, self.high).breach_by(result)


class Specification(Bounded):
    """An analyte's entry in a monitor's `limits`."""

    warn_low: float | None = None
    warn_high: float | None = None
    _in_order: ClassVar[tuple[str, ...]] = "low", "warn_low", "warn_high", "high"

    @cached_property
    def bands(self) -> dict[str, Band]:
        """The bands that it sets, by the kind of alarm that a value outside raises."""
        bands = {
            "specification": Band.between(self.low, self.high),
            "warning": Band.between(self.warn_low, self.warn_high, "warning limit"),
        }
        return {kind: band for kind, band in bands.items() if math.isfinite(band.low) or math.isfinite(band.high)}


class SpecificationCheck(msgspec.Struct):
    """Raises and clears one series' alarm for the specification, or for the warning limits inside it."""

    breach: str = ""  # the one that the alarm was last raised for
    is_late: bool = False  # whether that was by a late reading
    inside: int = 0  # good readings in a row that are clear of the limits
    since_breach: int = 0  # readings since one was beyond that same limit
    has_turned: bool = False  # the alarm took the place of one for the other limit
    plate: str = ""  # that of the latest failure
    failed: dict[str, str] = {}  # its failing samples, each with its words
    vessels: FailingVessels = msgspec.field(default_factory=FailingVessels)

    def observe(
        self,
        readings: Sequence[Reading],
        limits: Band,
        alarm: AlarmHandle,
        normal_until: float | None,
        turns: Turns,
    ) -> None:
        """Take one round of readings that are in order of time."""
        failures = _failures(readings, limits)
        if not failures:
            self._count_inside(readings, limits, alarm, turns)
            return
        is_news = self.vessels.note_failure(turns)
        first, breach = failures[0]
        well = first.answer.well
        failed = {reading.result.sample: _words(reading, words) for reading, words in failures}
        if well:  # each failing sample of a plate is news, also where its wells are answered one by one
            is_news = not failed.keys() <= self.failed.keys()
            self.failed = self.failed | failed if well.plate == self.plate else failed
        else:
            self.failed = failed
        self.inside, self.plate = 0, well.plate if well else ""
        self.since_breach = 0 if breach == self.breach else self.since_breach + 1
        # Readings that jump from one limit to the other and back are one fault, not a flood of them.
        is_turn = breach != self.breach and (not self.has_turned or self.since_breach >= READINGS_TO_CLEAR)
        if not alarm.stands or self.is_late or is_news or is_turn:
            self.has_turned = alarm.stands and not self.is_late and breach != self.breach
            self.breach, self.is_late, self.since_breach = breach, False, 0
            message = _message(first, list(self.failed.values())) + self.vessels.in_words
            alarm.replace(first.time, message, first.value, first.inquiry(first.time, normal_until))

    def observe_late(
        self, readings: Sequence[Reading], limits: Band, alarm: AlarmHandle, normal_until: float | None
    ) -> None:
        """Take a round that came late. It can raise the alarm, but never touches one that stands."""
        if not alarm.stands and (failures := _failures(readings, limits)):
            first, self.breach = failures[0]
            self.is_late, self.inside, self.plate = True, 0, ""
            message = _message(first, [_words(reading, words, ", which came late") for reading, words in failures])
            alarm.raise_(first.time, message, first.value, first.inquiry(first.time, normal_until))

    def _count_inside(self, readings: Sequence[Reading], limits: Band, alarm: AlarmHandle, turns: Turns) -> None:
        """Clear the alarm after enough good readings. The other wells of a plate that has failed undo nothing."""
        for reading in readings:
            well, result = reading.answer.well, reading.result
            is_other_well = well and well.plate == self.plate and result.sample not in self.failed
            if reading.value is None or is_other_well:
                continue
            is_clear = bool(result.bound_text) or (
                result.quality == "good" and limits.is_clear(reading.value, reading.width)
            )
            self.inside = self.inside + 1 if is_clear else 0
            self.since_breach += 1
            is_held = self.vessels.hold_alarm(turns, is_clear, READINGS_TO_CLEAR)
            if self.inside >= READINGS_TO_CLEAR and alarm.stands and not is_held:
                message = f"{result.analyte} is {result.in_words}, within its limits again"
                alarm.clear(reading.time, message, reading.value)


def _failures(readings: Sequence[Reading], limits: Band) -> list[tuple[Reading, str]]:
    """Return each sound reading that is beyond a limit, with that limit in words."""
    return [
        (reading, breach)
        for reading in readings
        if reading.value is not None and (breach := limits.breach_by(reading.result))
    ]


def _words(reading: Reading, breach: str, remark: str = "") -> str:
    """Return a failing sample's value, limit and name."""
    result = reading.result
    return f"{result.in_words}, {breach} (sample {result.sample}{remark})"


def _message(first: Reading, failures: list[str]) -> str:
    """Return the alarm's message, which lists the failing samples."""
    message = f"{first.result.analyte} is {'; '.join(failures[:MAX_LISTED])}"
    return message if len(failures) <= MAX_LISTED else f"{message}; and {len(failures) - MAX_LISTED} more samples fail"
