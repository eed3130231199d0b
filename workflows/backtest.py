"""What a monitor's settings would have done on past readings. They go through the daemon's own monitoring."""

from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.result import Result
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.charts.limits import DriftSettings, Limits, learn, runs_by_batch
from titerwatch.daemon.monitoring.readings import Answer, Reading
from titerwatch.daemon.monitoring.rules import Rules
from titerwatch.daemon.monitoring.series import Series
from titerwatch.daemon.monitoring.specification import Specification
from titerwatch.daemon.times import SECOND, rfc3339
from titerwatch.drivers.settings import ReadSettings
from titerwatch.workflows.series_file import PastReadings, read_series


class PastAlarm(TypedDict):
    """An alarm that would have been raised, as `backtest` prints it. Times are RFC 3339."""

    raised: str
    kind: str  # drift or specification
    what: str  # the drift's direction, or the limit in words
    since: str
    value: float | None
    cleared: str | None


class Backtest(NamedTuple):
    """What a backtest has found."""

    limits: Limits
    alarms: list[PastAlarm]
    days: float  # that the tried readings span, less the pauses between batches


def backtest(
    good: Path, tried: Path, drift: DriftSettings, specification: Specification | None, settings: ReadSettings
) -> Backtest:
    """Learn limits from one file, as `learn` would, and return the alarms that they raise on the other."""
    history, readings = read_series(good, settings), read_series(tried, settings)
    try:
        limits = learn(runs_by_batch(history.seconds, history.values, history.batches), drift)
    except TiterwatchError as error:
        raise TiterwatchError(f"{good}: {error}") from error
    return Backtest(limits, alarms_in(readings, limits, specification), days=readings.days)


def alarms_in(readings: PastReadings, limits: Limits, specification: Specification | None) -> list[PastAlarm]:
    """Return the alarms that good readings with these values raise under frozen limits, in order."""
    book = AlarmBook()
    series = Series(Rules(analyte="", specification=specification), book, monitor="", limits=limits)
    alarms: dict[int, PastAlarm] = {}
    times = np.round(readings.seconds * SECOND).astype(np.int64).tolist()
    for time, value, batch in zip(times, readings.values.tolist(), readings.batches, strict=True):
        result = Result(sample="", analyte="", unit="", value=value, quality="good", reasons=[], sound=True)
        results = [result]
        series.observe([Reading(results, Answer(results, "", time, batch=batch), result)], now=time)
        if book.has_events:
            _note_events(alarms, book, series, time)
    return list(alarms.values())


def _note_events(alarms: dict[int, PastAlarm], book: AlarmBook, series: Series, time: int) -> None:
    """Enter in `alarms`, by their numbers, what the reading of this time has raised and cleared."""
    since = {number: inquiry.since for number, _, inquiry in book.inquiries()}
    for event in book.take_events():
        if event.state == "cleared":
            alarms[event.alarm]["cleared"] = rfc3339(time)
            continue
        state = series.state
        alarms[event.alarm] = PastAlarm(
            raised=rfc3339(time),
            kind=event.kind,
            what=state.direction if event.kind == "drift" else state.specification.breach,
            since=rfc3339(since[event.alarm]),
            value=event.value,
            cleared=None,
        )
