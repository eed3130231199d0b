"""Find what golden batches have in common: align each with their mean course, average them, and do so again."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import MAD_TO_SIGMA, Floats
from titerwatch.daemon.monitoring.courses.alignment import Aligner, Path, Shape
from titerwatch.daemon.monitoring.courses.points import STEP, Point
from titerwatch.daemon.monitoring.courses.tables import resampled, smoothed, spread_table, steps

DRAFTS, DRAFT_BATCHES = 2, 24  # the shape is refined so often on at most so many batches, before all are aligned
FIRST_GUESS = {"pace_spread": 0.2, "delay_spread": 0.08, "unevenness": 0.02}
# However alike a few golden batches happen to be, the next may differ by this much.
LEAST_PACE_SPREAD, LEAST_DELAY_SPREAD, LEAST_GAIN_SPREAD, LEAST_UNEVENNESS = 0.05, 0.03, 0.04, 0.005
OPENNESS = (
    1.7  # times the golden batches' spread of gains is allowed for, so that a poor yield is not taken for a stall
)
MOST_MEMORY = 0.95
LEAST_SHARE = 0.2  # of the batches have got as far as the course goes
LEVELLED = 0.025  # of its range: a course that moves by less over its last stretch has levelled off
RUN_ON, LAST_STRETCH = 30, 10  # rows: the course goes on for so many past its end, at the slope of so many before


class Aligned(NamedTuple):
    """A golden batch, with the progress of each of its points."""

    values: Floats  # a row for each point
    path: Path
    curve: Floats  # its values by progress, as they would be with a gain of 1; NaN where it has not been
    readings: float  # in a usual point


def align_all(batches: Sequence[Sequence[Point]], resolution: Floats) -> list[Aligned]:
    """Return the batches on one scale of progress. `resolution` is the least difference that counts, by analyte."""
    shape = _first_shape(batches, resolution)
    for chosen in [batches[:: len(batches) // DRAFT_BATCHES + 1]] * DRAFTS + [batches]:
        paths = _centred([_path_of(batch, shape) for batch in chosen])
        count = int(max(path.progress[-1] for path in paths) / STEP) + 1
        start = np.array(shape.centre[0])
        aligned = [_aligned(batch, path, start, count) for batch, path in zip(chosen, paths, strict=True)]
        shape = shape_of(aligned, resolution)
    return aligned


def shape_of(batches: Sequence[Aligned], resolution: Floats) -> Shape:
    """Return the mean course of aligned batches, and how they vary about it."""
    centre = _run_on(_mean_curve(np.array([batch.curve for batch in batches])))
    residuals = [_residuals(batch, centre) for batch in batches]
    earlier, later = (np.concatenate([rows[part] for rows in residuals]) for part in (np.s_[:-1], np.s_[1:]))
    memory = (np.nansum(earlier * later, axis=0) / (np.nansum(later**2, axis=0) + resolution**2)).clip(0, MOST_MEMORY)
    paths = [batch.path for batch in batches]
    surprises = [rows[1:] - memory * rows[:-1] for rows in residuals]
    noise = spread_table([path.progress[1:] for path in paths], surprises, reach=5)
    caution = math.sqrt((len(batches) + 1) / (len(batches) - 1))  # a new batch has had no part in the mean
    noise *= caution
    moves = sum(path.moves for path in paths) / sum(len(path.progress) for path in paths)
    return Shape(
        centre=centre.tolist(),
        noise=np.maximum(noise, np.maximum(np.median(noise, axis=0) / 2, resolution)).tolist(),
        memory=memory.tolist(),
        gain_spread=(
            OPENNESS * np.std([path.gain for path in paths], axis=0, ddof=1).clip(min=LEAST_GAIN_SPREAD)
        ).tolist(),
        pace_spread=max(caution * float(np.std(np.log([path.pace for path in paths]), ddof=1)), LEAST_PACE_SPREAD),
        delay_spread=max(float(np.std([path.delay for path in paths], ddof=1)), LEAST_DELAY_SPREAD),
        unevenness=max(moves / 2, LEAST_UNEVENNESS),
        readings=float(np.median([batch.readings for batch in batches])),
    )


def _first_shape(batches: Sequence[Sequence[Point]], resolution: Floats) -> Shape:
    """Return a loose shape around the batch that is most like the others by the clock."""
    ages = steps(round(1 / STEP) + 1)
    curves = np.array([resampled(np.array([point.age for point in batch]), _values(batch), ages) for batch in batches])
    span = np.maximum(np.ptp(np.median(curves, axis=0), axis=0), resolution)
    distances = (np.abs(curves - np.median(curves, axis=0)) / span).mean(axis=(1, 2))
    centre = _run_on(smoothed(curves[distances.argmin()], reach=1))
    roughness = np.median([np.abs(np.diff(curve, 2, axis=0)).mean(axis=0) for curve in curves], axis=0) / 2
    return Shape(
        centre=centre.tolist(),
        noise=np.broadcast_to(np.hypot(0.02 * span, roughness), centre.shape).tolist(),
        memory=[0.5] * len(span),
        gain_spread=[0.1] * len(span),
        readings=1.0,
        **FIRST_GUESS,
    )


def _values(batch: Sequence[Point]) -> Floats:
    """Return a batch's values, with a row for each point."""
    return np.array([point.values for point in batch], dtype=float)


def _path_of(batch: Sequence[Point], shape: Shape) -> Path:
    """Return a whole batch's likeliest way along a shape."""
    aligner = Aligner(shape)
    for point in batch:
        aligner.take(point)
    return aligner.path()


def _centred(paths: Sequence[Path]) -> list[Path]:
    """Return the paths with progress as the mean age at which the batches got there, and with gains that average 1."""
    scale = steps(int(max(path.progress[-1] for path in paths) / STEP) + 2)
    usual_ages = np.mean([_ages_at(scale, path) for path in paths], axis=0)
    gain = np.mean([path.gain for path in paths], axis=0)
    return [
        path._replace(progress=np.interp(path.progress, scale, usual_ages - usual_ages[0]), gain=path.gain / gain)
        for path in paths
    ]


def _ages_at(progress: Floats, path: Path) -> Floats:
    """Return the age at which a batch reached each progress, or would have if it had gone on at its pace."""
    return np.asarray(
        np.interp(progress, path.progress, path.ages) + (progress - path.progress[-1]).clip(min=0) / path.pace
    )


def _aligned(batch: Sequence[Point], path: Path, start: Floats, count: int) -> Aligned:
    """Return a batch with its curve over `count` steps of progress."""
    values = _values(batch)
    curve = resampled(path.progress, start + (values - start) / path.gain, steps(count))
    curve[steps(count) > path.progress[-1]] = np.nan
    return Aligned(values, path, curve, float(np.median([point.readings for point in batch])))


def _mean_curve(curves: Floats) -> Floats:
    """Return the mean of curves of uneven length, as far as several reach. A stray curve is pulled in.

    It is smoothed by no more than its own error, so that its corners stay.
    """
    counts = np.isfinite(curves).sum(axis=0).min(axis=1)
    length = max(int((counts >= max(2, LEAST_SHARE * len(curves))).sum()), 2)
    curves, counts = curves[:, :length], counts[:length, None]
    middle = np.nanmedian(curves, axis=0)
    spread = MAD_TO_SIGMA * np.nanmedian(np.abs(curves - middle), axis=0)
    mean = np.nanmean(curves.clip(middle - 3 * spread, middle + 3 * spread), axis=0)
    error = 2 * np.median(spread, axis=0) / np.sqrt(counts)
    trend = smoothed(mean, reach=5)
    trend += smoothed(mean - trend, reach=5)  # which gives back what smoothing took from a bend
    return np.asarray(trend.clip(mean - error, mean + error))


def _run_on(centre: Floats) -> Floats:
    """Return a course that goes on past its end at a fading slope, for a batch that gets further than any before."""
    stretch = min(LAST_STRETCH, len(centre) - 1)
    slope = np.polyfit(np.arange(stretch + 1), centre[-stretch - 1 :], 1)[0]
    slope[np.abs(slope) * stretch < LEVELLED * np.ptp(centre, axis=0)] = 0.0
    return np.vstack([centre, centre[-1] + np.linspace(1, 0, RUN_ON).cumsum()[:, None] * slope])


def _residuals(batch: Aligned, centre: Floats) -> Floats:
    """Return what the batch's own progress and gain leave unexplained of its values."""
    expected = resampled(steps(len(centre)), centre, batch.path.progress)
    return np.asarray(batch.values - centre[0] - batch.path.gain * (expected - centre[0]))
