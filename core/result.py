"""What a model says about a measurement, and whether to trust it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

Quality = Literal["good", "uncertain", "bad"]


class Doubt(NamedTuple):
    """One reason not to call a result good."""

    quality: Literal["uncertain", "bad"]
    reason: str


def verdict(doubts: Sequence[Doubt]) -> tuple[Quality, list[str]]:
    """Return the worst quality and every reason, the gravest first."""
    ranked = sorted(doubts, key=lambda doubt: doubt.quality != "bad")
    return (ranked[0].quality if ranked else "good"), [doubt.reason for doubt in ranked]


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One analyte of one measurement. The numbers are None where they cannot be computed."""

    sample: str
    analyte: str
    unit: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    quality: Quality
    reasons: list[str]
    sound: bool = False  # the measurement is in order: any doubt is only about how far the value has gone
    t2: float | None = None  # Hotelling's T² and the Q residual, as fractions of their limits
    q: float | None = None
    calibrated: tuple[float, float] | None = None  # the range of the model's references
    instruments: list[str] = []  # the model's inputs that the value rests on
