"""Simulated fed-batches of a virus culture, which start at zero and rise for days. Some of them go wrong."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.drivers.simulators import vaccine_line as line

HOURS = 240  # from seeding to harvest
USUAL_TITER = 6e5  # PFU/mL, at which a usual batch levels off
MIDPOINT_HOURS, RISE_HOURS = 110, 20  # of the logistic curve
PACE_SPREAD, YIELD_SPREAD = 0.15, 0.03  # standard deviations, as shares
GOLDEN_BATCHES = 12
READINGS = 61  # of a batch: one every four hours
READING_ERROR = 9000  # PFU/mL, a standard deviation
PAUSE_HOURS = 48  # between batches
LATE_HOURS, STALL_HOURS, LOW_YIELD = 12, 100, 0.85

type Kind = Literal["normal", "late", "stalled", "low-yield"]
TRIED: tuple[Kind, ...] = "late", "stalled", "low-yield", "normal"


class Run(NamedTuple):
    """One batch: its name, and its true titer at the time of each reading."""

    name: str
    times: list[datetime]
    titers: Floats


def run_of(name: str, kind: Kind, start: datetime, hour: timedelta, rng: np.random.Generator) -> Run:
    """Return a batch that is seeded at `start`. `hour` is how long one of its hours takes."""
    hours = np.linspace(0, HOURS, READINGS)
    return Run(name, [start + age * hour for age in hours.tolist()], titers(kind, hours, rng))


def runs_until(end: datetime, kinds: dict[str, Kind], hour: timedelta, rng: np.random.Generator) -> list[Run]:
    """Return batches of these names and kinds, one after another. A pause after the last, it is `end`."""
    cycle = (HOURS + PAUSE_HOURS) * hour
    starts = (end - left * cycle for left in range(len(kinds), 0, -1))
    return [run_of(name, kind, start, hour, rng) for (name, kind), start in zip(kinds.items(), starts, strict=True)]


def golden_kinds() -> dict[str, Kind]:
    """Return the golden batches' kinds by name."""
    return {f"golden{number:02}": "normal" for number in range(1, GOLDEN_BATCHES + 1)}


def fed_batch_files(end: datetime, rng: np.random.Generator) -> dict[str, bytes]:
    """Return, by name, the titers and the spectra of golden batches and of one of each kind, and a training table."""
    runs = runs_until(end, golden_kinds() | {kind: kind for kind in TRIED}, timedelta(hours=1), rng)
    files = {"simulated-raman.csv": line.dilution_study(rng).raman}
    for group, members in ("golden", runs[:GOLDEN_BATCHES]), ("tried", runs[GOLDEN_BATCHES:]):
        files[f"simulated-{group}.csv"] = _titer_table(members, rng)
        files |= {f"simulated-{group}/{run.name}.csv": spectra_log(run, rng) for run in members}
    return files


def spectra_log(run: Run, rng: np.random.Generator, readings: slice = slice(None)) -> bytes:
    """Return a table with a Raman spectrum in each row, for these of a batch's readings."""
    rows = [",".join(["acquired", "batch", *map(str, line.RAMAN_AXIS.tolist())])]
    for time, titer in zip(run.times[readings], run.titers[readings].tolist(), strict=True):
        counts = line.raman_spectrum(titer, rng).astype(int)
        rows.append(",".join([time.isoformat(), run.name, *map(str, counts.tolist())]))
    return "\n".join([*rows, ""]).encode()


def _titer_table(runs: list[Run], rng: np.random.Generator) -> bytes:
    """Return the batches' titers as they would be measured, in a table for `backtest`."""
    rows = [
        f"{time.isoformat()},{run.name},{rng.normal(titer, READING_ERROR):.0f}"
        for run in runs
        for time, titer in zip(run.times, run.titers, strict=True)
    ]
    return "\n".join(["time,batch,value", *rows, ""]).encode()


def titers(kind: Kind, hours: Floats, rng: np.random.Generator) -> Floats:
    """Return a batch's true titer at these hours. Each batch has its own pace and yield."""
    pace, gain = rng.lognormal(0, PACE_SPREAD), rng.normal(1, YIELD_SPREAD)
    grown_for = pace * (hours - LATE_HOURS if kind == "late" else hours)
    grown_for = grown_for.clip(0, STALL_HOURS if kind == "stalled" else None)
    share = _logistic(grown_for) - _logistic(np.zeros(1))
    return np.asarray(USUAL_TITER * gain * (LOW_YIELD if kind == "low-yield" else 1) * share)


def _logistic(hours: Floats) -> Floats:
    """Return the share of its last titer that a usual batch has at these hours."""
    return np.asarray(1 / (1 + np.exp((MIDPOINT_HOURS - hours) / RISE_HOURS)))
