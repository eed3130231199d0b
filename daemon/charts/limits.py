"""From good history to frozen limits.

The charts watch what is left of each reading once the one before has predicted it, which takes out autocorrelation.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.charts.rules import AnyRule, Cusum, Ewma, Shewhart
from titerwatch.drivers.settings import Settings, as_list

MIN_READINGS, MIN_BATCHES = 20, 3
MONTH_SECONDS, LEAST_RUN_LENGTH = 30 * 86400, 100.0
MARGIN = 1.5  # on the run length, for what the history cannot show
CLIP = 3.0  # standard deviations: what one reading can add to a sum or an average
MAX_AUTOCORRELATION, LEAST_SLACK, BLOCK, COURSE_POINTS = 0.98, 0.15, 50, 100
_ERRORS, _CHANCES = np.polynomial.hermite_e.hermegauss(7)


class DriftSettings(Settings):
    enabled: bool = True
    false_alarms: PositiveFloat = 1.0  # in 30 days, for each analyte
    charts: Annotated[list[Literal["cusum", "ewma", "shewhart"]], BeforeValidator(as_list)] = Field(
        ["cusum"], min_length=1
    )
    shift: PositiveFloat = 1.0  # the standard deviations that the CUSUM is quickest to find
    target: Literal["learned", "course"] | float | dict[str, float] = "learned"
    baseline: int = Field(default=100, ge=MIN_READINGS, le=100_000)


class Run(NamedTuple):
    """Readings of one batch, in order."""

    seconds: Floats
    values: Floats


class Limits(msgspec.Struct, frozen=True):
    course: list[tuple[float, float]]  # the target at so many seconds into a batch; one point is a level
    spread: float  # of the readings
    autocorrelation: float
    noise: float  # robust spread of what the reading before does not predict
    centre: float  # these two standardise that, once it is clipped
    scale: float
    rules: list[AnyRule]
    readings: int
    until: float  # when the history ends, in seconds

    def target(self, seconds: float) -> float:
        return self.course[0][1] if len(self.course) == 1 else float(np.interp(seconds, *np.transpose(self.course)))


def learn(runs: Sequence[Run], settings: DriftSettings, analyte: str = "", least_spread: float = 0.0) -> Limits:
    runs = [run for run in runs if len(run.values) > 1]
    if (count := sum(len(run.values) for run in runs)) < MIN_READINGS:
        raise TiterwatchError(f"the history has {count} good readings, and limits need {MIN_READINGS}")
    course, deviations = _course(runs) if settings.target == "course" else _level(runs)
    set_point = settings.target.get(analyte) if isinstance(settings.target, dict) else settings.target
    floor = max(least_spread, 1e-9 * abs(course[0][1]), 1e-100)
    spread = max(_robust_spread(np.concatenate(deviations)), floor)
    phi = _autocorrelation([one.clip(-4 * spread, 4 * spread) for one in deviations])
    surprises = [one[1:] - phi * one[:-1] for one in deviations]
    noise = max(_robust_spread(np.concatenate(surprises)), floor * math.sqrt(1 - phi**2))
    clipped = [(one / noise).clip(-CLIP, CLIP) for one in surprises]
    centre, error = float(np.concatenate(clipped).mean()), _error_of_level(clipped)
    slack = max(settings.shift * spread * (1 - phi) / noise / 2, LEAST_SLACK, 5 * error)
    scale = _effective_spread(np.concatenate(clipped) - centre, min(slack, 1.0))
    kinds: dict[str, AnyRule] = {
        "cusum": Cusum(0, min(slack / scale, CLIP / 2)),
        "ewma": Ewma(0),
        "shewhart": Shewhart(0),
    }
    chosen = [kinds[name] for name in kinds if name in settings.charts]
    run_length = MARGIN * len(chosen) * max(_monthly_readings(runs) / settings.false_alarms, LEAST_RUN_LENGTH)
    rules = [
        _within_budget(rule, run_length, error / scale, count, np.concatenate(surprises) / noise / scale)
        for rule in chosen
    ]
    course = [(0.0, set_point)] if isinstance(set_point, float) else course
    return Limits(course, spread, phi, noise, centre, scale, rules, count, max(float(run.seconds[-1]) for run in runs))


def _level(runs: Sequence[Run]) -> tuple[list[tuple[float, float]], list[Floats]]:
    values = np.concatenate([run.values for run in runs])
    middle, reach = float(np.median(values)), 5 * _robust_spread(values)
    level = float(values.clip(middle - reach, middle + reach).mean())
    return [(0.0, level)], [run.values - level for run in runs]


def _course(runs: Sequence[Run]) -> tuple[list[tuple[float, float]], list[Floats]]:
    """Each batch is held against the mean of the others, as a new one will be."""
    if len(runs) < MIN_BATCHES:
        raise TiterwatchError(f"a course needs {MIN_BATCHES} good batches, and the history has {len(runs)}")
    ages = [run.seconds - run.seconds[0] for run in runs]
    grid = np.linspace(0, max(age[-1] for age in ages), min(COURSE_POINTS, max(map(len, ages))))
    curves = np.array([_smoothed(grid, age, run.values) for age, run in zip(ages, runs, strict=True)])
    others = (curves.sum(axis=0) - curves) / (len(runs) - 1)
    deviations = [run.values - np.interp(age, grid, curve) for run, age, curve in zip(runs, ages, others, strict=True)]
    return list(zip(grid.tolist(), curves.mean(axis=0).tolist(), strict=True)), deviations


def _smoothed(grid: Floats, age: Floats, values: Floats) -> Floats:
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, age)
    counts = np.bincount(nearest)
    ages, means = (np.bincount(nearest, one)[counts > 0] / counts[counts > 0] for one in (age, values))
    return np.asarray(np.interp(grid, ages, means))


def _robust_spread(values: Floats) -> float:
    """The standard deviation, with wild readings pulled in."""
    middle = np.median(values)
    reach = 2.5 * np.quantile(np.abs(values - middle), 0.9) or np.inf
    return float(values.clip(middle - reach, middle + reach).std(ddof=1))


def _autocorrelation(runs: Sequence[Floats]) -> float:
    squares, count = sum(float(run @ run) for run in runs), sum(map(len, runs))
    measured = sum(float(run[1:] @ run[:-1]) for run in runs) / (squares or 1.0)
    phi = min(max(measured + (1 + 3 * measured) / count, 0.0), MAX_AUTOCORRELATION)  # less its small-sample bias
    # Too low a figure costs many false alarms, so add its standard error; but never so much as to blind the chart.
    return phi + min(math.sqrt((1 - phi**2) / count), (1 - phi) / 3)


def _error_of_level(runs: Sequence[Floats]) -> float:
    """How far a good batch may sit from the learned target: by chance, or as the batches have differed."""
    by_chance = 1 / math.sqrt(sum(map(len, runs)))
    if len(runs) < 2:
        return by_chance
    between = np.var([run.mean() for run in runs], ddof=1) - np.mean([1 / len(run) for run in runs])
    return math.sqrt(by_chance**2 + max(float(between), 0.0) * (1 + 2 / len(runs)))


def _effective_spread(centred: Floats, slack: float) -> float:
    """That of normal readings which would trouble a sum as much: more, if these are skewed or still wander."""
    tilts = (math.log(float(np.mean(np.exp(sign * 2 * slack * centred)))) for sign in (1, -1))
    variance, blocks = max(*(tilt / (2 * slack**2) for tilt in tilts), float(centred.var())), len(centred) // BLOCK
    if blocks >= 10 and centred.any():
        wander = BLOCK * centred[: blocks * BLOCK].reshape(blocks, -1).mean(axis=1).var() / centred.var()
        variance *= wander if wander > 1 + 2 * math.sqrt(2 / blocks) else 1
    return math.sqrt(max(variance, 0.25))


def _monthly_readings(runs: Sequence[Run]) -> float:
    """As if the line never paused. Readings that all share a time count as one a minute."""
    gaps = np.concatenate([np.diff(run.seconds) for run in runs])
    return MONTH_SECONDS / (float(np.minimum(gaps, 3 * np.median(gaps[gaps > 0])).mean()) if gaps.any() else 60.0)


def _within_budget(rule: AnyRule, run_length: float, error: float, count: int, surprises: Floats) -> AnyRule:
    """The narrowest limit that keeps the budget on average over what the level and the spread may truly be."""

    def rate(limit: float) -> float:
        total = 0.0
        for stretch, chance in zip(np.exp(_ERRORS / math.sqrt(2 * count)).tolist(), _CHANCES.tolist(), strict=True):
            seen = (
                Cusum(limit / stretch, rule.slack / stretch) if isinstance(rule, Cusum) else type(rule)(limit / stretch)
            )
            total += chance * sum(_CHANCES / [seen.run_length(mean) for mean in (_ERRORS * error / stretch).tolist()])
        return float(total / _CHANCES.sum() ** 2)

    low, high = 0.5, 1000.0 if isinstance(rule, Cusum) else 12.0
    while high > 1.003 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if rate(middle) * run_length > 1 else (low, middle)
    return msgspec.structs.replace(rule, limit=max(high, _tail(surprises, run_length) * isinstance(rule, Shewhart)))


def _tail(surprises: Floats, run_length: float) -> float:
    """Where tails are heavier than normal, the size that they reach once in a run length (Weissman 1978)."""
    if np.mean(surprises**4) <= (3 + 3 * math.sqrt(24 / len(surprises))) * np.mean(surprises**2) ** 2:
        return 0.0
    edge, *largest = np.sort(np.abs(surprises))[-max(6, len(surprises) // 50) :]
    return (
        float(edge * (len(largest) * run_length / len(surprises)) ** np.mean(np.log(largest / edge))) if edge else 0.0
    )
