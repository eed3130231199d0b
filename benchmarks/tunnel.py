"""The golden tunnel with default settings, on simulated fed-batches: alarms, forecasts, and the cost of a reading.

`python benchmarks/tunnel.py 10 5` learns from 10 golden batches, and does so five times over with new ones.
"""

import sys
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.charts.limits import DriftSettings
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.courses.learning import learn_course
from titerwatch.daemon.monitoring.courses.points import Sample
from titerwatch.daemon.monitoring.courses.watch import CourseWatch
from titerwatch.drivers.simulators import fed_batch
from titerwatch.workflows.backtest import rounds_of
from titerwatch.workflows.series_file import PastBatches

HOURS = np.arange(0.0, fed_batch.HOURS + 1, 2)
GOLDEN, TIMED_GOLDEN, TRIED = 20, 50, 100
MOST_FALSE, LEAST_FOUND, LEAST_COVERAGE, MOST_SECONDS = 0.05, 0.9, 0.9, 1e-3


class Outcome(NamedTuple):
    """What came of one batch."""

    alarm: str  # the kind of its first, if it raised any before its end
    hour: float  # of that alarm
    coverage: float  # the share of its forecasts whose interval holds its true end
    holds_first: bool  # whether the first of them does
    margin: float  # of that forecast, as a share of the usual titer


def simulated(kind: fed_batch.Kind, rng: np.random.Generator) -> tuple[list[Sample], float]:
    """Return a batch's readings, and its true titer at the end."""
    titers = fed_batch.titers(kind, HOURS, rng)
    pairs = zip(HOURS.tolist(), rng.normal(titers, fed_batch.READING_ERROR).tolist(), strict=True)
    return [Sample(round(hour * 3.6e9), [value]) for hour, value in pairs], float(titers[-1])


def learned(golden: int, rng: np.random.Generator) -> Course:
    """Return the course of so many normal batches."""
    batches = {str(number): simulated("normal", rng)[0] for number in range(golden)}
    return learn_course(batches, ["titer"], DriftSettings().false_alarms)


def tried(course: Course, kind: fed_batch.Kind, rng: np.random.Generator) -> Outcome:
    """Run one new batch through a watch."""
    (samples, end), book = simulated(kind, rng), AlarmBook()
    watch = CourseWatch(course, book, "line")
    positions = [watch.observe(readings)["titer"] for _, readings in rounds_of(PastBatches(["titer"], {kind: samples}))]
    intervals = [(place.forecast_low, place.forecast_high) for place in positions if place.forecast is not None]
    holds = [low <= end <= high for low, high in intervals]
    first = next((event for event in book.take_events() if event.time < samples[-1].time), None)
    alarm, hour = (first.kind, first.time / 3.6e9) if first else ("", np.nan)
    return Outcome(alarm, hour, float(np.mean(holds)), holds[0], np.ptp(intervals[0]) / 2 / fed_batch.USUAL_TITER)


def report(kind: str, outcomes: list[Outcome]) -> tuple[float, float]:
    """Print a line about the batches of one kind. Return the share that alarm, and the forecasts' coverage."""
    alarms, hours, coverages, firsts, margins = zip(*outcomes, strict=True)
    share, when = np.mean([bool(alarm) for alarm in alarms]), ""
    if share:
        when = f" (first: {dict(Counter(filter(None, alarms)))}; median hour {np.nanmedian(hours):.0f})"
    forecasts = f"{np.mean(coverages):.0%} of forecasts hold the end, and {np.mean(firsts):.0%} of first ones"
    print(f"{len(outcomes)} {kind}: {share:.1%} alarm{when}; {forecasts}, at ±{np.mean(margins):.0%}", flush=True)
    return float(share), float(np.mean(coverages))


def seconds_for_a_reading(rng: np.random.Generator) -> float:
    """Print and return the processor time that judging a reading takes. Here every reading is a point of its own."""
    started = time.process_time()
    watch = CourseWatch(learned(TIMED_GOLDEN, rng), AlarmBook(), "line")
    learning = time.process_time() - started
    batches = [list(rounds_of(PastBatches(["titer"], {name: simulated("normal", rng)[0]}))) for name in "ABCDE"]
    started = time.process_time()
    for batch in batches:
        for _, readings in batch:
            watch.observe(readings)
    seconds = (time.process_time() - started) / sum(map(len, batches))
    print(f"With {TIMED_GOLDEN} golden batches: {learning:.1f} s to learn, and {seconds * 1e3:.2f} ms a reading")
    return seconds


def main(golden: int = GOLDEN, draws: int = 1) -> bool:
    """Print the figures, and return whether they meet their targets."""
    rng = np.random.default_rng(0)
    courses = [learned(golden, rng) for _ in range(draws)]
    figures = {
        kind: report(kind, [tried(course, kind, rng) for course in courses for _ in range(TRIED)])
        for kind in fed_batch.TRIED
    }
    (false, coverage), (found, _) = figures["normal"], figures["low-yield"]
    is_quick = seconds_for_a_reading(rng) < MOST_SECONDS
    return false <= MOST_FALSE and found >= LEAST_FOUND and coverage >= LEAST_COVERAGE and is_quick


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
