"""From golden batches to a course. Each in turn is followed along the shape of the others, as a new batch will be."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import MAD_TO_SIGMA, Floats
from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.monitoring.charts.limits import ABSURD, MONTH_SECONDS
from titerwatch.daemon.monitoring.courses.alignment import Shape
from titerwatch.daemon.monitoring.courses.bounds import REACH, SIGNALS, learn_bound, students_t
from titerwatch.daemon.monitoring.courses.course import Course, Ending
from titerwatch.daemon.monitoring.courses.points import LONGEST, Point, Pool, Sample
from titerwatch.daemon.monitoring.courses.shapes import align_all, shape_of
from titerwatch.daemon.monitoring.courses.tables import spread_table
from titerwatch.daemon.monitoring.courses.tracking import Fix, Tracker

MIN_BATCHES, MAX_BATCHES = 3, 100
MAX_CURVES = 400  # batches times analytes; the daemon waits while a course is learned
MIN_POINTS = 6  # of each analyte, in each golden batch
SHORTEST = 1 / LONGEST  # of a usual batch's duration; a golden batch that is shorter is only a part of one
MOST_FALSE_SHARE = 0.02  # of good batches alarm, however generous the budget
ALIGNING, JUDGING = 0.002, 0.005  # of an analyte's range: the least difference that counts in each


class _Trial(NamedTuple):
    """A golden batch, as it was followed along the shape of the others."""

    shape: Shape
    fixes: list[Fix]
    end_values: Floats


def learn_course(batches: Mapping[str, Sequence[Sample]], analytes: Sequence[str], false_alarms: float) -> Course:
    """Return the course of these batches, each from its first reading on, for so many false alarms in 30 days.

    Raise TiterwatchError if they cannot give one.
    """
    check_count(len(batches), len(analytes))
    duration = max(float(np.median([samples[-1].time - samples[0].time for samples in batches.values()])), 1.0)
    golden = [_points(name, samples, analytes, duration) for name, samples in batches.items()]
    ranges = _ranges(golden)
    aligned = align_all(golden, ALIGNING * ranges)
    trials = [
        _trial(points, shape_of(aligned[:number] + aligned[number + 1 :], ALIGNING * ranges))
        for number, points in enumerate(golden)
    ]
    false_share = min(false_alarms * duration / 1e6 / MONTH_SECONDS, MOST_FALSE_SHARE)
    bounds, unusual = {}, set()
    for name, signal in SIGNALS.items():
        bounds[name], numbers = learn_bound(signal, [trial.fixes for trial in trials], JUDGING * ranges, false_share)
        unusual.update(numbers)
    ending = _ending(trials)
    return Course(
        analytes=list(analytes),
        batches=list(batches),
        unusual=[name for number, name in enumerate(batches) if number in unusual],
        duration=duration,
        readings=sum(len(samples) for samples in batches.values()),
        until=max(samples[-1].time for samples in batches.values()),
        shape=shape_of(aligned, ALIGNING * ranges),
        bounds=bounds,
        scatter=_scatter(list(batches.values())).tolist(),
        ending=ending,
        margin=np.maximum(_margin(trials, ending), 2 * JUDGING * ranges).tolist(),
    )


def check_count(batches: int, analytes: int) -> None:
    """Raise TiterwatchError if a course cannot be learned from this many batches and analytes."""
    if batches < MIN_BATCHES:
        raise TiterwatchError(f"a course needs {MIN_BATCHES} good batches, and the history has {batches}")
    if batches > (most := min(MAX_BATCHES, MAX_CURVES // max(analytes, 1))):
        raise TiterwatchError(f"a course of {analytes} analyte(s) takes at most {most} batches, not {batches}")


def _points(name: str, samples: Sequence[Sample], analytes: Sequence[str], duration: float) -> list[Point]:
    """Return a golden batch's points. Raise TiterwatchError if they cannot stand for a whole batch."""
    length = (samples[-1].time - samples[0].time) / duration
    pool = Pool()
    points = [point for time, values in samples if (point := pool.take((time - samples[0].time) / duration, values))]
    for column, analyte in enumerate(analytes):
        if (count := sum(point.values[column] is not None for point in points)) < MIN_POINTS:
            raise TiterwatchError(
                f"the batch {name} has sound readings of {analyte} at {count} time(s), and a course needs {MIN_POINTS}"
            )
    if not SHORTEST <= length <= LONGEST:
        raise TiterwatchError(f"the batch {name} lasts {length:.2g} times as long as is usual, so it cannot be golden")
    return points


def _ranges(golden: Sequence[Sequence[Point]]) -> Floats:
    """Return the range that each analyte covers in a usual batch, which is never quite zero."""
    ends = [np.nanquantile([point.array() for point in points], [0.02, 0.98], axis=0) for points in golden]
    low, high = np.median(ends, axis=0)
    return np.asarray(np.maximum(high - low, 1e-6 * np.abs(high) + 1 / ABSURD))


def _trial(points: Sequence[Point], shape: Shape) -> _Trial:
    """Follow a batch along a shape. Its end values are the last that each analyte has."""
    tracker = Tracker(shape)
    columns = np.array([point.array() for point in points]).T
    end_values = np.array([column[np.isfinite(column)][-1] for column in columns])
    return _Trial(shape, [tracker.take(point) for point in points], end_values)


def _ending(trials: Sequence[_Trial]) -> Ending:
    """Return where batches end: on a day if they are more alike in age by then, and else at a progress."""
    lasts = [trial.fixes[-1] for trial in trials]
    ends = np.array([fix.progress for fix in lasts])
    leads = np.array([fix.progress + fix.pace * (1 - fix.age) - 1 for fix in lasts])
    is_on_a_day = bool(np.std([fix.age for fix in lasts]) <= ends.std())
    return Ending(float(np.median(ends - leads if is_on_a_day else ends)), is_on_a_day)


def _margin(trials: Sequence[_Trial], ending: Ending) -> Floats:
    """Return half the width of a 95% interval at each progress, from the errors of the trials' forecasts."""
    places, errors = [], []
    for shape, fixes, end_values in trials:
        centre, memory = np.array(shape.centre), np.array(shape.memory)
        places.append(np.array([fix.progress for fix in fixes]))
        errors.append(np.array([ending.forecast(centre, memory, fix) for fix in fixes]) - end_values)
    return students_t(0.025, len(trials)) * spread_table(places, errors, REACH)


def _scatter(batches: Sequence[Sequence[Sample]]) -> Floats:
    """Return the standard deviation of single readings about their neighbours, by analyte."""
    bends = np.abs(
        np.vstack(
            [np.diff(np.array([sample.values for sample in samples], dtype=float), 2, axis=0) for samples in batches]
        )
    )
    known = (column[column < ABSURD] for column in bends.T)
    return np.array([np.median(column) * MAD_TO_SIGMA / np.sqrt(6) if len(column) else 0.0 for column in known])
