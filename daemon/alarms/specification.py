"""Limits that the product must keep."""

import math
from typing import Self

import msgspec
from pydantic import model_validator

from titerwatch.drivers.settings import Settings

READINGS_TO_CLEAR = 3


class Specification(Settings):
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low is None and self.high is None:
            raise ValueError("give low, high or both")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low must be below high")
        return self

    def breach(self, value: float) -> str | None:
        if self.low is not None and value < self.low:
            return f"below the lower limit of {self.low:g}"
        return f"above the upper limit of {self.high:g}" if self.high is not None and value > self.high else None

    def is_clear(self, value: float, interval: float) -> bool:
        """A value that hovers at a limit must not raise and clear the alarm over and over."""
        low, high = -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high
        size = high - low if math.isfinite(high - low) else min(abs(low), abs(high))
        margin = min(interval / 2, size / 10)
        return low + margin <= value <= high - margin


class Breaches(msgspec.Struct):
    inside: int = 0  # good readings in a row that are clear of the limits

    def take(self, limits: Specification, value: float, interval: float, is_good: bool) -> str | None:
        self.inside = self.inside + 1 if is_good and limits.is_clear(value, interval) else 0
        return limits.breach(value)

    @property
    def is_back(self) -> bool:
        return self.inside >= READINGS_TO_CLEAR
