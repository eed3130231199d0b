"""What a model says about a measurement, and whether to trust it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from titerwatch.core.text.roles import Role
from titerwatch.core.text.units import readable

Quality = Literal["good", "uncertain", "bad"]
PROBABILITY = "probability"  # the unit of a class's result
BELOW_LOQ = "below the quantitation limit"  # how that reason of a result begins
# The keys of a result that are left out of the one record that a classifier gives for all its classes.
PER_ANALYTE = frozenset({"analyte", "unit", "value", "low", "high", "cv", "calibrated", "instruments"})


class Doubt(NamedTuple):
    """One reason not to call a result good."""

    quality: Literal["uncertain", "bad"]
    reason: str
    could_be_excursion: bool = False  # whether a true value far outside the calibration would cause it too


class Verdict(NamedTuple):
    """How far to trust a result, and why no further."""

    quality: Quality
    reasons: list[str]


def verdict(doubts: Sequence[Doubt]) -> Verdict:
    """Return the worst quality and every reason, the gravest first."""
    ranked = sorted(doubts, key=lambda doubt: doubt.quality != "bad")
    return Verdict(ranked[0].quality if ranked else "good", [doubt.reason for doubt in ranked])


def any_is_bad(doubts: Sequence[Doubt]) -> bool:
    """Return whether any of the doubts makes a result `bad`."""
    return any(doubt.quality == "bad" for doubt in doubts)


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One analyte of one measurement. The numbers are None where they cannot be computed.

    A sample beyond an assay's range has a bound: no value, but a `low` that it is above or a `high` that it is below.
    """

    sample: str
    analyte: str
    unit: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    cv: float | None = None  # of an assay's wells, in percent
    quality: Quality
    reasons: list[str]
    sound: bool = False  # the measurement is in order: any doubt is only about how far the value has gone
    t2: float | None = None  # Hotelling's T² and the Q residual, as fractions of their limits
    q: float | None = None
    calibrated: tuple[float, float] | None = None  # the range of the model's references
    instruments: list[str] = []  # the model's inputs that the value rests on
    role: Role = "sample"
    label: str | None = None  # the class that was called; its results each have one class's probability

    @property
    def is_shown(self) -> bool:
        """Whether a list for people has this result. Of a classifier's, it has only the class that was called."""
        return self.label in (None, self.analyte)

    @property
    def bound_text(self) -> str:
        """Its bound as people write it, such as `> 12.5`; or nothing, if it is no bound."""
        if self.value is not None:
            return ""
        sides = (">", self.low), ("<", self.high)
        return " and ".join(f"{sign} {readable(bound)}" for sign, bound in sides if bound is not None)

    @property
    def in_words(self) -> str:
        """Its value or its bound, with its unit."""
        return f"{self.bound_text or readable(self.value or 0.0)} {self.unit}".rstrip()

    def public(self) -> dict[str, Any]:
        """Return the fields by name, ready to be written as JSON."""
        return msgspec.structs.asdict(self)


def public_records(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Return one prediction's results as users get them: a record for each analyte, but one for all its classes."""
    if results[0].unit != PROBABILITY:
        return [{key: value for key, value in result.public().items() if key != "label"} for result in results]
    shared = {key: value for key, value in results[0].public().items() if key not in PER_ANALYTE}
    return [shared | {"probabilities": {result.analyte: result.value for result in results}}]
