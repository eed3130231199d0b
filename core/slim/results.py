"""What a particle model says about a field, and about a specimen of several fields."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from titerwatch.core.arrays import Picture
from titerwatch.core.result import Quality, Result

UNIT = "per field"
COLUMNS = ("x", "y", "area_um2", "dry_mass_fg", "dry_mass_density_fg_um2")
_Z = 1.959964


def counting_interval(count: float, dispersion: float = 1.0) -> tuple[float, float]:
    """A 95% Poisson interval by Byar's approximation, widened for counts that vary more than Poisson's do."""
    n = count / dispersion
    low = n * max(1 - 1 / (9 * n) - _Z / (3 * math.sqrt(n)), 0) ** 3 if n else 0.0
    high = (n + 1) * (1 - 1 / (9 * (n + 1)) + _Z / (3 * math.sqrt(n + 1))) ** 3
    return dispersion * low, dispersion * high


class FieldResult(msgspec.Struct, frozen=True, kw_only=True):
    """`counts` are None where the frames gave no phase image."""

    sample: str
    specimen: str
    quality: Quality
    reasons: list[str]
    sound: bool  # any doubt is only about there being too many particles
    width: int
    height: int
    area_mm2: float
    counts: dict[str, int | None]
    packed: bytes = b""  # `table`, as little-endian float32
    thumbnail: bytes = b""  # JPEG

    @property
    def table(self) -> Picture:
        """A row for each particle: COLUMNS, then each class's probability."""
        return np.frombuffer(self.packed, "<f4").reshape(-1, len(COLUMNS) + len(self.counts))

    @property
    def particles(self) -> list[dict[str, Any]]:
        classes, split = list(self.counts), len(COLUMNS)
        labels = self.table[:, split:].argmax(axis=1).tolist()
        return [
            dict(zip(COLUMNS, row, strict=False))
            | {"label": classes[label], "probabilities": dict(zip(classes, row[split:], strict=True))}
            for row, label in zip(self.table.astype(np.float64).round(7).tolist(), labels, strict=True)
        ]

    def results(self) -> list[Result]:
        """Each class's count, as an analyte that can be charted and alarmed."""
        verdict: dict[str, Any] = {"quality": self.quality, "reasons": self.reasons, "sound": self.sound}
        return [
            Result(sample=self.sample, analyte=name, unit=UNIT, **_reading(count), **verdict)
            for name, count in self.counts.items()
        ]

    def public(self, particles: bool = True) -> dict[str, Any]:
        shown = {key: value for key, value in msgspec.structs.asdict(self).items() if not isinstance(value, bytes)}
        known = {name: count for name, count in self.counts.items() if count is not None}
        return (
            shown
            | {
                "intervals": {name: counting_interval(count) for name, count in known.items()},
                "per_mm2": {name: count / self.area_mm2 for name, count in known.items()},
            }
            | ({"particles": self.particles} if particles else {})
        )


def _reading(count: int | None) -> dict[str, Any]:
    return (
        {}
        if count is None
        else dict(zip(("value", "low", "high"), (float(count), *counting_interval(count)), strict=True))
    )


class Tally(msgspec.Struct):
    """A specimen's running totals over its good fields."""

    specimen: str
    fields: int = 0
    left_out: int = 0
    area_mm2: float = 0.0
    counts: dict[str, int] = {}
    squares: dict[str, float] = {}  # the sum of count² / area, from which the spread between fields follows

    def add(self, field: FieldResult) -> None:
        if field.quality != "good":
            self.left_out += 1
            return
        self.fields += 1
        self.area_mm2 += field.area_mm2
        for name, count in field.counts.items():
            self.counts[name] = self.counts.get(name, 0) + (count or 0)
            self.squares[name] = self.squares.get(name, 0.0) + (count or 0) ** 2 / field.area_mm2

    def public(self) -> dict[str, Any]:
        intervals = {name: counting_interval(count, self._dispersion(name)) for name, count in self.counts.items()}
        return {
            **{key: getattr(self, key) for key in ("specimen", "fields", "left_out", "area_mm2", "counts")},
            "intervals": intervals,
            "per_mm2": {name: count / self.area_mm2 for name, count in self.counts.items()},
            "per_mm2_intervals": {name: [end / self.area_mm2 for end in ends] for name, ends in intervals.items()},
        }

    def _dispersion(self, name: str) -> float:
        """Pearson's chi-squared over its degrees of freedom. A drop dries unevenly, so fields differ beyond chance."""
        if self.fields < 2 or not (count := self.counts[name]):
            return 1.0
        freedom = self.fields - 1
        excess = (self.squares[name] * self.area_mm2 / count - count) / freedom - 1
        student = 1 + 1.21 / freedom + 1.44 / freedom**2  # t over z, since few fields tell the excess only roughly
        return 1 + max(excess, 0) * student**2


def tally(fields: Iterable[FieldResult]) -> list[Tally]:
    """Each specimen's totals."""
    tallies: dict[str, Tally] = {}
    for field in fields:
        tallies.setdefault(field.specimen, Tally(field.specimen)).add(field)
    return list(tallies.values())
