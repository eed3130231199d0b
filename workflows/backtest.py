"""What a monitor's settings would have done on past readings. They go through the daemon's own monitoring."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.result import Result
from titerwatch.core.text.units import readable
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.charts.limits import NO_DRIFT, DriftSettings, Limits, learn, runs_by_batch
from titerwatch.daemon.monitoring.charts.moving import is_moving
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.courses.learning import learn_course
from titerwatch.daemon.monitoring.courses.watch import CourseWatch
from titerwatch.daemon.monitoring.courses.wording import describe
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.monitoring.readings import Answer, Reading
from titerwatch.daemon.monitoring.rules import Rules
from titerwatch.daemon.monitoring.series import Series
from titerwatch.daemon.monitoring.specification import Specification
from titerwatch.daemon.times import SECOND, rfc3339
from titerwatch.drivers.settings import ReadSettings
from titerwatch.workflows.series_file import PastBatches, PastReadings, read_batches, read_series

NO_LEVEL = "The good readings plainly rise or fall, so they set no drift limits. For batches, add `--target course`."


class PastAlarm(TypedDict):
    """An alarm that would have been raised, as `backtest` prints it. Times are RFC 3339."""

    raised: str
    kind: str  # drift, specification, course, slow or unwatched
    what: str  # the drift's direction, the limit in words, or the message of an alarm about a course
    since: str
    value: float | None
    cleared: str | None


class Backtest(NamedTuple):
    """What a backtest has found."""

    learned: str  # what the good readings have given, in words
    alarms: list[PastAlarm]
    days: float  # that the tried readings span, less the pauses between batches


def backtest(
    good: Path, tried: Path, drift: DriftSettings, specification: Specification | None, settings: ReadSettings
) -> Backtest:
    """Learn limits or a course from one file, as `learn` would, and return the alarms that they raise on the other."""
    if drift.target == "course":
        return _backtest_course(good, tried, drift, specification, settings)
    history, readings = read_series(good, settings), read_series(tried, settings)
    runs = runs_by_batch(history.seconds, history.values, history.batches)
    if drift.set_point("") is None and is_moving(runs):
        return Backtest(NO_LEVEL, alarms_in(readings, None, specification), readings.days)
    limits = _naming(good, lambda: learn(runs, drift))
    learned = f"a spread of {readable(limits.spread)} and an autocorrelation of {limits.autocorrelation:.2f}"
    alarms = alarms_in(readings, limits, specification)
    return Backtest(f"The {limits.readings} good readings have {learned}.", alarms, readings.days)


def alarms_in(readings: PastReadings, limits: Limits | None, specification: Specification | None) -> list[PastAlarm]:
    """Return the alarms that good readings with these values raise under frozen limits, if any, in order."""
    book = AlarmBook()
    rules = Rules(analyte="", drift=DriftSettings() if limits else NO_DRIFT, specification=specification)
    series = Series(rules, book, monitor="", limits=limits)
    alarms: dict[int, PastAlarm] = {}

    def what(event: AlarmEvent) -> str:
        """Return the drift's direction, or the limit that is breached."""
        return series.state.direction if event.kind == "drift" else series.state.specification.breach

    times = np.round(readings.seconds * SECOND).astype(np.int64).tolist()
    for time, value, batch in zip(times, readings.values.tolist(), readings.batches, strict=True):
        series.observe([_reading("", value, time, batch)], now=time)
        if book.has_events:
            _note_events(alarms, book, time, what)
    return list(alarms.values())


def course_alarms_in(batches: PastBatches, course: Course) -> list[PastAlarm]:
    """Return the alarms that these batches raise against a course, in order."""
    book = AlarmBook()
    watch = CourseWatch(course, book, monitor="")
    alarms: dict[int, PastAlarm] = {}
    for time, readings in rounds_of(batches):
        watch.observe(readings)
        if book.has_events:
            _note_events(alarms, book, time, lambda event: event.message)
    return list(alarms.values())


def rounds_of(batches: PastBatches) -> Iterator[tuple[int, dict[str, list[Reading]]]]:
    """Yield the time of each sample of any batch, in order, and its readings as a watch takes them."""
    named = [(batch, sample) for batch, samples in batches.samples.items() for sample in samples]
    for batch, (time, values) in sorted(named, key=lambda pair: pair[1].time):
        pairs = zip(batches.analytes, values, strict=True)
        yield time, {analyte: [_reading(analyte, value, time, batch)] for analyte, value in pairs}


def _backtest_course(
    good: Path, tried: Path, drift: DriftSettings, specification: Specification | None, settings: ReadSettings
) -> Backtest:
    """Learn a course from the batches of one file, and return the alarms of those in the other."""
    golden, batches = read_batches(good, settings), read_batches(tried, settings)
    if len(golden.analytes) == len(batches.analytes) == 1:  # either file may leave it unnamed
        batches = batches._replace(analytes=golden.analytes)
    if lacking := set(golden.analytes) - set(batches.analytes):
        raise TiterwatchError(f"{tried}: has no readings of {min(lacking)}, which the golden batches have")
    breaches = alarms_in(read_series(tried, settings), None, specification) if specification else []
    course = _naming(good, lambda: learn_course(golden.samples, golden.analytes, drift.false_alarms))
    alarms = sorted([*course_alarms_in(batches, course), *breaches], key=lambda alarm: alarm["raised"])
    return Backtest(f"The course is {describe(course)}.", alarms, batches.days)


def _naming[Learned](path: Path, learning: Callable[[], Learned]) -> Learned:
    """Return what is learned from a file, or raise its refusal with the file's name."""
    try:
        return learning()
    except TiterwatchError as error:
        raise TiterwatchError(f"{path}: {error}") from error


def _reading(analyte: str, value: float | None, time: int, batch: str) -> Reading:
    """Return a reading of a sample that is in order."""
    result = Result(sample="", analyte=analyte, unit="", value=value, quality="good", reasons=[], sound=True)
    results = [result]
    return Reading(results, Answer(results, "", time, batch=batch), result)


def _note_events(alarms: dict[int, PastAlarm], book: AlarmBook, time: int, what: Callable[[AlarmEvent], str]) -> None:
    """Enter in `alarms`, by their numbers, what the reading of this time has raised and cleared."""
    since = {number: inquiry.since for number, _, inquiry in book.inquiries()}
    for event in book.take_events():
        if event.state == "cleared":
            alarms[event.alarm]["cleared"] = rfc3339(time)
            continue
        alarms[event.alarm] = PastAlarm(
            raised=rfc3339(time),
            kind=event.kind,
            what=what(event),
            since=rfc3339(since.get(event.alarm, time)),
            value=event.value,
            cleared=None,
        )
