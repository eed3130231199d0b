"""The drift chart's false alarms and delays, on simulated first-order autoregressive readings."""

from statistics import median

import numpy as np
from scipy.signal import lfilter

from titerwatch.daemon.alarms.drift import DriftChart

BASELINE, RUNS, READINGS = 100, 300, 10_000


def first_alarm(rng: np.random.Generator, phi: float, shift: float) -> float:
    values = lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=50 + BASELINE + READINGS))[50:].tolist()
    chart = DriftChart()
    for value in values[:BASELINE]:
        chart.learn(value, BASELINE, 0.0)
    for number, value in enumerate(values[BASELINE:], start=1):
        chart.advance(value + shift - chart.level, number)
        if chart.is_out:
            return number
    return np.inf


def main() -> bool:
    rng = np.random.default_rng(0)
    for phi in (0, 0.5, 0.8):
        false = np.mean([first_alarm(rng, phi, 0) < np.inf for _ in range(RUNS)])
        delays = {shift: median(first_alarm(rng, phi, shift) for _ in range(RUNS)) for shift in (1, 2, 3, 5)}
        print(f"Drift, autocorrelation {phi}: {false:.1%} alarm falsely in {READINGS} readings; median delays {delays}")
    return True
