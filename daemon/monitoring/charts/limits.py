"""From good history to limits.

The charts watch each reading's *surprise*: what is left of it once the reading before has predicted it. That takes out
autocorrelation.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.monitoring.charts.budget import within_budget
from titerwatch.daemon.monitoring.charts.estimates import (
    cautious_autocorrelation,
    effective_spread,
    error_of_level,
    pulled_in,
    robust_spread,
    spread_of_rounding,
)
from titerwatch.daemon.monitoring.charts.rules import AnyRule, Cusum, Ewma, Shewhart
from titerwatch.drivers.settings import Settings, as_list

MIN_READINGS = 20
MONTH_SECONDS = 30 * 86400
LEAST_RUN_LENGTH = 100.0  # readings between false alarms, however seldom readings come
MARGIN = 1.5  # on the run length, for what the history cannot show
CLIP = 3.0  # standard deviations: what one reading can add to a sum or an average
LEAST_SLACK = 0.15
ABSURD = 1e30  # no measurement is this large; instruments write such numbers for "overflow"


class DriftSettings(Settings):
    """A monitor's `drift` section."""

    enabled: bool = True
    false_alarms: PositiveFloat = 1.0  # in 30 days, for each analyte
    charts: Annotated[list[Literal["cusum", "ewma", "shewhart"]], BeforeValidator(as_list)] = Field(
        ["cusum"], min_length=1
    )
    shift: PositiveFloat = 1.0  # the standard deviations that the CUSUM is quickest to find
    target: Literal["learned", "course"] | float | dict[str, float] = "learned"
    baseline: int = Field(default=100, ge=MIN_READINGS, le=100_000)

    def set_point(self, analyte: str) -> float | None:
        """Return the target that is given for this analyte, or None if it is to be learned."""
        if isinstance(self.target, dict):
            return self.target.get(analyte)
        return None if isinstance(self.target, str) else self.target


NO_DRIFT = DriftSettings(enabled=False)


class Run(NamedTuple):
    """Readings of one batch, in order."""

    seconds: Floats
    values: Floats


def runs_by_batch(seconds: Floats, values: Floats, batches: Iterable[str]) -> list[Run]:
    """Return a run for each batch, in order of their first readings. Batches may take turns."""
    rows_by_batch: dict[str, list[int]] = {}
    for row, batch in enumerate(batches):
        rows_by_batch.setdefault(batch, []).append(row)
    return [Run(seconds[rows], values[rows]) for rows in rows_by_batch.values()]


class Limits(msgspec.Struct, frozen=True):
    """All that a chart holds readings against. The journal stores it as JSON, so a new field needs a default."""

    # The target at so many seconds into a batch. That is one point, a level, but for the courses that 0.1.0 learned.
    course: list[tuple[float, float]]
    spread: float  # of the readings
    autocorrelation: float
    noise: float  # robust spread of the surprises
    centre: float  # these two standardise a surprise, once it is clipped
    scale: float
    rules: list[AnyRule]
    readings: int
    until: float  # when the history ends, in seconds
    is_frozen: bool = True  # or else still maturing, and to be replaced as good history grows

    def target(self, seconds: float) -> float:
        """Return the target at so many seconds into a batch."""
        if len(self.course) == 1:
            return self.course[0][1]
        return float(np.interp(seconds, *np.transpose(self.course)))


def learn(runs: Sequence[Run], settings: DriftSettings, analyte: str = "", least_spread: float = 0.0) -> Limits:
    """Return frozen limits that keep the budget of false alarms on a process like this history."""
    runs = _usable(runs)
    count = sum(len(run.values) for run in runs)
    if count < MIN_READINGS:
        raise TiterwatchError(f"the history has {count} good readings, and limits need {MIN_READINGS}")
    level = float(pulled_in(np.concatenate([run.values for run in runs])).mean())
    deviations = [run.values - level for run in runs]

    rounding = spread_of_rounding(np.concatenate([run.values for run in runs]))
    least_spread = max(least_spread, rounding, 1e-9 * abs(level), 1 / ABSURD)
    spread = max(robust_spread(np.concatenate(deviations)), least_spread)
    autocorrelation = cautious_autocorrelation([run.clip(-4 * spread, 4 * spread) for run in deviations])
    surprises = [run[1:] - autocorrelation * run[:-1] for run in deviations]
    noise = max(robust_spread(np.concatenate(surprises)), least_spread * math.sqrt(1 - autocorrelation**2))

    clipped = [(run / noise).clip(-CLIP, CLIP) for run in surprises]
    centre, level_error = float(np.concatenate(clipped).mean()), error_of_level(clipped)
    # A CUSUM is quickest with a slack of half the shift, but the error of the level must not pass for a shift.
    shift_in_surprises = settings.shift * spread * (1 - autocorrelation) / noise
    slack = max(shift_in_surprises / 2, LEAST_SLACK, 5 * level_error)
    scale = effective_spread(np.concatenate(clipped) - centre, min(slack, 1.0))
    if rounding:  # such values stay on one level for longer than their autocorrelation says
        scale = max(scale, 1.0)

    rules = _chosen_rules(settings, slack=min(slack / scale, CLIP / 2))
    run_length = MARGIN * len(rules) * max(_monthly_readings(runs) / settings.false_alarms, LEAST_RUN_LENGTH)
    standardised = np.concatenate(surprises) / noise / scale
    set_point = settings.set_point(analyte)
    return Limits(
        course=[(0.0, level if set_point is None else set_point)],
        spread=spread,
        autocorrelation=autocorrelation,
        noise=noise,
        centre=centre,
        scale=scale,
        rules=[within_budget(rule, run_length, level_error / scale, standardised) for rule in rules],
        readings=count,
        until=max(float(run.seconds[-1]) for run in runs),
    )


def _usable(runs: Sequence[Run]) -> list[Run]:
    """Return the runs without their absurd values. A run needs two readings to show a surprise."""
    usable = []
    for run in runs:
        is_sane = np.abs(run.values) < ABSURD
        if is_sane.sum() > 1:
            usable.append(Run(run.seconds[is_sane], run.values[is_sane]))
    return usable


def _chosen_rules(settings: DriftSettings, slack: float) -> list[AnyRule]:
    """Return the charts that the settings ask for, with no limits yet. The first dates a drift's start."""
    rules: dict[str, AnyRule] = {
        "cusum": Cusum(limit=0, slack=slack),
        "ewma": Ewma(limit=0),
        "shewhart": Shewhart(limit=0),
    }
    return [rule for name, rule in rules.items() if name in settings.charts]


def _monthly_readings(runs: Sequence[Run]) -> float:
    """Return the readings of 30 days with no pause. Readings that all share a time count as one a minute."""
    gaps = np.concatenate([np.diff(run.seconds) for run in runs]).clip(min=0)
    if not gaps.any():
        return MONTH_SECONDS / 60
    longest_gap = 3 * np.median(gaps[gaps > 0])
    return MONTH_SECONDS / float(np.minimum(gaps, longest_gap).mean())
