"""Tables that have a row for each step of progress or age, and a column for each analyte."""

from collections.abc import Sequence

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.courses.points import STEP

type Table = list[list[float]]  # as the journal stores one


def row_at(table: Floats, place: float) -> Floats:
    """Return the row at a progress or age, between the two nearest. Past an end, that is the first or the last."""
    row = min(max(place / STEP, 0.0), len(table) - 1.0)
    below = min(int(row), len(table) - 2)
    return np.asarray(table[below] + (row - below) * (table[below + 1] - table[below]))


def resampled(places: Floats, rows: Floats, wanted: Floats) -> Floats:
    """Return rows that are known at rising places, at the wanted places. Missing values are bridged."""
    table = np.full((len(wanted), rows.shape[1]), np.nan)
    for number, column in enumerate(rows.T):
        if (is_known := np.isfinite(column)).any():
            table[:, number] = np.interp(wanted, places[is_known], column[is_known])
    return table


def steps(count: int) -> Floats:
    """Return the progress or age of each of a table's rows."""
    return STEP * np.arange(count, dtype=float)


def smoothed(table: Floats, reach: int) -> Floats:
    """Return each row's weighted mean with this many rows on either side."""
    weights = np.bartlett(2 * reach + 3)[1:-1]
    padded = np.pad(table, [(reach, reach), (0, 0)], mode="edge")
    return np.column_stack([np.convolve(column, weights / weights.sum(), mode="valid") for column in padded.T])


def spread_table(places: Sequence[Floats], rows: Sequence[Floats], reach: int) -> Floats:
    """Return the root mean square of several batches' rows at each step, smoothed over `reach` steps on either side.

    Its last row stands for all that lies beyond where half of them end. Where they have few rows, it leans on the rest.
    """
    count = int(np.median([place.max() for place in places]) / STEP) + 2
    nearest = np.rint(np.concatenate(places) / STEP).clip(0, count - 1).astype(int)
    squares = np.concatenate(rows) ** 2
    is_known = np.isfinite(squares)
    sums, counts = np.zeros((2, count, squares.shape[1]))
    np.add.at(sums, nearest, np.where(is_known, squares, 0.0))
    np.add.at(counts, nearest, is_known)
    overall = sums.sum(axis=0) / counts.sum(axis=0).clip(min=1)
    leaning = 1 / (reach + 1)  # as much as one row of a batch, once smoothed
    return np.asarray(np.sqrt((smoothed(sums, reach) + leaning * overall) / (smoothed(counts, reach) + leaning)))
