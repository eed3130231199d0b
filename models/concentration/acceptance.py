"""Acceptance limits, such as `rmse<=0.5` or `glucose:coverage>=90%`."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from titerwatch.core.errors import TiterwatchError
from titerwatch.models.concentration.agreement import Agreement

STATISTICS: dict[str, Callable[[Agreement], float | None]] = {
    "rmse": lambda one: one.scores.rmse,
    "bias": lambda one: abs(one.scores.bias),
    "r2": lambda one: one.scores.r2,
    "slope": lambda one: one.slope,
    "repeatability": lambda one: one.repeatability,
    "coverage": lambda one: one.coverage,
    "good": lambda one: float(one.good.sum()) / (len(one.good) + one.unanswered),
}
_SHARES = ("coverage", "good", "r2")
_ERRORS, MAX_LOG10_ERROR = ("rmse", "bias", "repeatability"), 1.0
_LIMIT = re.compile(r"(?:(.+):)?\s*(\w+)\s*(<=|>=)\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*(%?)", re.I)


class Limit(NamedTuple):
    text: str
    analyte: str | None
    statistic: str
    is_upper: bool
    bound: float


class Check(NamedTuple):
    analyte: str
    limit: str
    found: float | None
    passed: bool


def read_limit(text: str, analytes: Collection[str]) -> Limit:
    found = _LIMIT.fullmatch(text.strip())
    if not found or found[2].lower() not in STATISTICS:
        raise TiterwatchError(f"--accept {text}: write [ANALYTE:]NAME<=NUMBER or >=, with {', '.join(STATISTICS)}")
    analyte, statistic, bound = found[1], found[2].lower(), float(found[4]) / (100 if found[5] else 1)
    if analyte and analyte not in analytes:
        raise TiterwatchError(f"--accept {text}: the analytes are {', '.join(analytes)}")
    if bound > 1 if statistic in _SHARES else found[5]:
        raise TiterwatchError(f"--accept {text}: write a share as 0.9 or 90%, and anything else in the analyte's unit")
    return Limit(text, analyte, statistic, found[3] == "<=", bound)


def check(limits: Sequence[Limit], one: Agreement) -> list[Check]:
    """A statistic that cannot be computed does not meet its limit."""
    own, checks = [limit for limit in limits if limit.analyte in (None, one.head.analyte)], []
    for limit in own:
        if one.head.log10 and limit.statistic in _ERRORS and limit.bound > MAX_LOG10_ERROR:
            raise TiterwatchError(f"--accept {limit.text}: this model's errors are in log10 units, where 0.1 is 26%")
        found = STATISTICS[limit.statistic](one)
        passed = found is not None and (found <= limit.bound if limit.is_upper else found >= limit.bound)
        checks.append(Check(one.head.analyte, limit.text, found, passed))
    if own and one.unanswered and not any(limit.statistic in ("good", "coverage") for limit in own):
        checks.append(Check(one.head.analyte, "no sample without a value", one.unanswered, False))
    return checks
