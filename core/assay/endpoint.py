"""TCID50: the dilution at which half of the wells are infected, by Spearman-Kärber or by Reed-Muench.

Lei et al. (2020), doi:10.1007/s12250-020-00230-5, compare the methods on three worked examples.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.assay.results import Estimate, Evaluation
from titerwatch.core.assay.samples import amount, control_failures, invalid_doubts
from titerwatch.core.assay.settings import Assay, named
from titerwatch.core.assay.wells import PlateError, Well, by_dilution, by_sample, listed
from titerwatch.core.result import Doubt

CONTROL_FACTOR = 10**0.5  # within which a control must read its known titer
MOST_RISE = 0.5  # in the infected share, from one dilution to any higher one
_COVERAGE = NormalDist().inv_cdf(0.975)
_POSITIVE = re.compile(r"\bpos|virus|^[vp]c\b", re.I)
_CELLS_ONLY = re.compile(
    r"mock|uninfected|cells?[ _-]?(?:only|control|ctrl)|no[ _-]virus|virus[ _-]free|^[cn]c\b", re.I
)
_CONTROL = re.compile(rf"control|ctrl|^[vp]c\b|{_CELLS_ONLY.pattern}", re.I)

type Scorer = Callable[[Well], bool]  # whether a well is infected


class _Series(NamedTuple):
    """A sample's dilutions, the strongest first."""

    logs: Floats  # of the dilution factors
    infected: Floats
    wells: Floats

    @property
    def shares(self) -> Floats:
        """The share of each dilution's wells that are infected."""
        return np.asarray(self.infected / self.wells)

    @property
    def edges(self) -> Floats:
        """The logs, with one more step at each end, at which all wells and no well are taken to be infected."""
        return np.pad(self.logs, 1, mode="reflect", reflect_type="odd")


def evaluate(wells: Sequence[Well], assay: Assay, unit: str) -> Evaluation:
    """Return each sample's titer, and why the plate fails if it does."""
    is_infected = _scorer(wells, assay)
    failures = list(_well_failures([well for well in wells if well.role == "blank"], is_infected))
    estimates = []
    for of_sample in by_sample(wells):
        is_control = of_sample[0].role == "control" or _CONTROL.search(of_sample[0].sample)
        if is_control and len(by_dilution(of_sample)) == 1:
            failures += _well_failures(of_sample, is_infected)
        else:
            estimates.append(_titer(of_sample, is_infected, assay, unit))
    failures += control_failures(estimates, (1 / CONTROL_FACTOR, CONTROL_FACTOR), unit)
    return Evaluation([_as_logs(titer) for titer in estimates] if assay.log10 else estimates, failures)


def _scorer(wells: Sequence[Well], assay: Assay) -> Scorer:
    """Return what tells an infected well: the assay's threshold, or else the 1 of a plate that is scored 0 or 1."""
    below, above = assay.infected_below, assay.infected_above
    if below is not None:
        return lambda well: well.signal < below
    if above is not None:
        return lambda well: well.signal > above
    if all(well.signal in (0, 1) or math.isnan(well.signal) for well in wells):
        return lambda well: well.signal == 1
    fix = f"say which are infected with {named('infected_below')} or {named('infected_above')}"
    raise PlateError(f"its wells are not scored as 0 and 1; {fix}")


def _well_failures(wells: Sequence[Well], is_infected: Scorer) -> Iterator[str]:
    """Yield what is wrong with control wells that are no series. Unless named positive, they hold only cells."""
    valid = [well for well in wells if not math.isnan(well.signal)]
    if wells and not valid:
        yield f"no valid reading in the control wells {listed(wells)}"
    positive = [well for well in valid if well.known or _is_named_positive(well.sample)]
    if infected := [well for well in valid if well not in positive and is_infected(well)]:
        yield f"cells with no virus are infected in {listed(infected)}"
    if spared := [well for well in positive if not is_infected(well)]:
        yield f"the positive control is not infected in {listed(spared)}"


def _is_named_positive(name: str) -> bool:
    """Return whether a control's name says that it holds virus."""
    return bool(_POSITIVE.search(name)) and not _CELLS_ONLY.search(name)


def _titer(wells: Sequence[Well], is_infected: Scorer, assay: Assay, unit: str) -> Estimate:
    """Return one sample's titer; or a bound, if its dilutions do not reach to both sides of the endpoint."""
    assert assay.volume_ml is not None
    valid = [well for well in wells if not math.isnan(well.signal)]
    doubts = invalid_doubts([well for well in wells if well not in valid], wells)
    dilutions = by_dilution(valid)
    if len(dilutions) < 2:
        return Estimate(
            wells, [*doubts, Doubt("bad", "a titer needs several dilutions; give each well its `dilution`")]
        )
    counts = [(sum(map(is_infected, of_dilution)), len(of_dilution)) for of_dilution in dilutions.values()]
    series = _Series(np.log10(list(dilutions)), *np.array(counts, dtype=float).T)
    shares, calibrated = series.shares, (min(dilutions) / assay.volume_ml, max(dilutions) / assay.volume_ml)
    pattern = " ".join(f"{infected}/{count}" for infected, count in counts)
    is_erratic = np.max(shares - np.minimum.accumulate(shares)) > MOST_RISE
    if is_erratic:
        doubts.append(Doubt("uncertain", f"its dilutions disagree: more wells are infected further on ({pattern})"))
    if shares[0] < 0.5 or shares[-1] > 0.5:
        if is_erratic:
            return Estimate(wells, [*doubts, Doubt("bad", "its dilutions show no endpoint")])
        if shares[0] < 0.5:
            doubts.append(Doubt("uncertain", f"below the range: less than {amount(calibrated[0], unit)}"))
            return Estimate(wells, doubts, high=calibrated[0], calibrated=calibrated)
        doubts.append(
            Doubt("uncertain", f"above the range: more than {amount(calibrated[1], unit)}; dilute it further")
        )
        return Estimate(wells, doubts, low=calibrated[1], calibrated=calibrated)
    if shares[0] < 1 or shares[-1] > 0:
        doubts.append(Doubt("uncertain", f"its dilutions do not reach from all wells infected to none ({pattern})"))
    endpoint = _reed_muench(series) if assay.endpoint == "reed-muench" else _spearman_karber(series)
    value, spread = 10**endpoint / assay.volume_ml, 10 ** (_COVERAGE * _standard_error(series))
    return Estimate(wells, doubts, value, value / spread, value * spread, used=valid, calibrated=calibrated)


def _spearman_karber(series: _Series) -> float:
    """Return the log of the endpoint dilution: the mean of where the infected share falls."""
    falls = -np.diff(np.r_[1.0, series.shares, 0.0])
    return float(falls @ (series.edges[:-1] + series.edges[1:]) / 2)


def _reed_muench(series: _Series) -> float:
    """Return the log of the endpoint dilution: where the cumulative infected share passes a half."""
    infected = np.cumsum(series.infected[::-1])[::-1]
    spared = np.cumsum(series.wells - series.infected)
    return float(np.interp(0.5, spared / (infected + spared), series.logs))


def _standard_error(series: _Series) -> float:
    """Return the standard error of the endpoint's log, from the binomial error of each dilution.

    A series that goes from all wells to none in one step would have none. So it is never less than what the chance
    landing of single infectious units in the wells causes: a variance of step · log10(2) / wells.
    """
    steps = (series.edges[2:] - series.edges[:-2]) / 2
    binomial = np.sum(steps**2 * series.shares * (1 - series.shares) / series.wells)
    return math.sqrt(max(binomial, math.log10(2) * np.mean(steps / series.wells)))


def _as_logs(titer: Estimate) -> Estimate:
    """Return a titer with its numbers as their base-10 logarithms."""
    value, low, high = (number and math.log10(number) for number in (titer.value, titer.low, titer.high))
    calibrated = titer.calibrated and (math.log10(titer.calibrated[0]), math.log10(titer.calibrated[1]))
    return titer._replace(value=value, low=low, high=high, calibrated=calibrated)
