"""The drift charts, on simulated readings: false alarms against the budget, and delays."""

from statistics import median

import numpy as np
from scipy.signal import lfilter

from titerwatch.daemon.charts.backtest import alarms_in
from titerwatch.daemon.charts.chart import Chart
from titerwatch.daemon.charts.limits import DriftSettings, Run, learn

WEEK, MONTH, RUNS = 7 * 1440, 30 * 1440, 100
MOST_FALSE, MOST_DELAY = 1.5, 60


def readings(rng: np.random.Generator, count: int, phi: float, is_heavy: bool) -> Run:
    """First-order autoregressive, one a minute, with a standard deviation of 1. Heavy tails are Student's t(3)."""
    shocks = rng.standard_t(3, count + 50) / 3**0.5 if is_heavy else rng.normal(size=count + 50)
    return Run(60.0 * np.arange(count), lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks)[50:])


def trial(rng: np.random.Generator, phi: float, is_heavy: bool, history: int = WEEK) -> tuple[int, float]:
    """Return the false alarms of 30 days, and the readings until a shift of one standard deviation is found."""
    limits, chart = learn([readings(rng, history, phi, is_heavy)], DriftSettings()), Chart()
    values = readings(rng, 2200, phi, is_heavy).values + rng.choice([-1, 1]) * (np.arange(2200) >= 200)
    found = [number for number, value in enumerate(values.tolist(), start=-199) if chart.advance(limits, value, 0)]
    false = alarms_in(readings(rng, MONTH, phi, is_heavy), limits, None)
    return len(false), next((number for number in found if number > 0), np.inf)


def main() -> bool:
    rng, is_met = np.random.default_rng(0), True
    for history in (WEEK, 100):
        for phi, is_heavy in (0, False), (0.5, False), (0.8, False), (0.5, True):
            false, delays = zip(*(trial(rng, phi, is_heavy, history) for _ in range(RUNS)), strict=True)
            case = f"Drift, {history} good readings, autocorrelation {phi}{', heavy tails' * is_heavy}"
            print(f"{case}: {np.mean(false):.2f} false alarms in 30 days; a median of {median(delays)} to find 1 sigma")
            is_met &= history < WEEK or (np.mean(false) <= MOST_FALSE and (phi > 0.5 or median(delays) <= MOST_DELAY))
    return bool(is_met)
