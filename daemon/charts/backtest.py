"""What a monitor's settings would have done on a history of `time,value`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import TiterwatchError, UnreadableError
from titerwatch.core.names import headings_for
from titerwatch.daemon.alarms.specification import Breaches, Specification
from titerwatch.daemon.charts.chart import Chart
from titerwatch.daemon.charts.limits import DriftSettings, Limits, Run, learn
from titerwatch.daemon.journal.records import rfc3339
from titerwatch.drivers.formats.document import load
from titerwatch.drivers.formats.times import read_times
from titerwatch.drivers.settings import ReadSettings

EPOCH_SECONDS = 3e8, 5e9  # since 1970; or a thousand, a million or a billion times as many
_COUNTED = {"quality": re.compile("(?!bad).*", re.I | re.S), "role": re.compile("sample|", re.I)}


def backtest(
    good: Path, run: Path, drift: DriftSettings, specification: Specification | None, settings: ReadSettings
) -> tuple[Limits, list[dict[str, Any]], float]:
    """Return the limits, each alarm, and the days that the run spans. A column `batch` restarts the chart."""
    history, runs = _runs_in(good, settings), _runs_in(run, settings)
    try:
        limits = learn(history, drift)
    except TiterwatchError as error:
        raise TiterwatchError(f"{good}: {error}") from error
    alarms = [alarm for one in runs for alarm in alarms_in(one, limits, specification)]
    return limits, alarms, sum(float(np.ptp(one.seconds)) for one in runs) / 86400


def alarms_in(run: Run, limits: Limits, specification: Specification | None) -> list[dict[str, Any]]:
    chart, breaches, alarms, standing = Chart(), Breaches(), list[dict[str, Any]](), dict[str, dict[str, Any]]()

    def raise_(kind: str, what: str, since: int) -> None:
        if kind not in standing:
            facts = {"kind": kind, "what": what, "since": rfc3339(since), "value": value}
            alarms.append(standing.setdefault(kind, {"raised": rfc3339(time), **facts, "cleared": None}))

    for time, value in zip(np.round(run.seconds * 1e6).astype(np.int64).tolist(), run.values.tolist(), strict=True):
        if side := chart.advance(limits, value, time):
            raise_("drift", "up" if side is chart.sides[0] else "down", side.since)
        if specification and (breach := breaches.take(specification, value, 0.0, True)):
            raise_("specification", breach, time)
        for kind in [kind for kind in standing if (chart if kind == "drift" else breaches).is_back]:
            standing.pop(kind)["cleared"] = rfc3339(time)
    return alarms


def _runs_in(path: Path, settings: ReadSettings) -> list[Run]:
    try:
        seconds, values, batches = _columns(path, settings)
    except UnreadableError as error:
        raise TiterwatchError(f"{path}: {error}") from error
    order = np.flatnonzero(np.isfinite(values))
    order = order[np.argsort(seconds[order], kind="stable")]
    parts = np.split(order, np.flatnonzero(batches[order][1:] != batches[order][:-1]) + 1)
    return [Run(seconds[rows], values[rows]) for rows in parts if len(rows)]


def _columns(path: Path, settings: ReadSettings) -> tuple[Floats, Floats, NDArray[np.str_]]:
    table = load(path, settings).table
    if (first := table.first_row_with(1)) is None:
        raise UnreadableError("has no readings; it needs the columns time and value")
    header = next((row for row in range(first, -1, -1) if headings_for("value", table.row(row))), None)
    headings = table.row(header) if header is not None else table.row(first - 1) if first else []

    def column(*names: str) -> int | None:
        return next((headings.index(one) for name in names for one in headings_for(name, headings)), None)

    rows = np.arange(first if header is None else header + 1, np.flatnonzero(table.numeric)[-1] + 1)
    time, value, batch = column("time", "timestamp", "acquired", "date") or 0, column("value"), column("batch")
    if value is None and table.filled[rows[0]] != 2:
        raise UnreadableError("it needs the columns time and value")
    values = table.numbers(rows, [1 - time if value is None else value])[:, 0]
    batches = np.array([""] * len(rows) if batch is None else table.column(rows, batch))
    for name, allowed in _COUNTED.items():
        if (place := column(name)) is not None:
            values = np.where([bool(allowed.fullmatch(text)) for text in table.column(rows, place)], values, np.nan)
    for name in ("analyte", "monitor"):
        if (place := column(name)) is not None and len(kinds := sorted(set(table.column(rows, place)) - {""})) > 1:
            raise UnreadableError(f"has more than one {name}, such as {kinds[0]} and {kinds[1]}; keep the rows of one")
    if table.is_numeric(rows[0])[time : time + 1].any():
        for seconds in table.numbers(rows, [time])[:, 0] / np.logspace(0, 9, 4)[:, None]:
            if EPOCH_SECONDS[0] < seconds.min() and seconds.max() < EPOCH_SECONDS[1]:
                return seconds, values, batches
    date, texts = column("date"), table.column(rows, time)
    moments = read_times(
        texts if date in (None, time) else list(map(" ".join, zip(table.column(rows, date or 0), texts, strict=True))),
        settings,
    )
    if (
        row := next((row for row, one in enumerate(moments) if not one.time and np.isfinite(values[row])), None)
    ) is not None:
        raise UnreadableError(f"line {table.line_of(rows[row])}: {moments[row].note or 'it has no time'}")
    return np.array([one.time.timestamp() if one.time else 0.0 for one in moments]), values, batches
