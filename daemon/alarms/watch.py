"""One analyte of one monitor, held against its specification and its drift chart."""

import math

import msgspec

from titerwatch.core.result import PROBABILITY, Result
from titerwatch.core.units import readable
from titerwatch.daemon.alarms.book import AlarmBook
from titerwatch.daemon.alarms.drift import DriftChart
from titerwatch.daemon.config import Monitor, Specification
from titerwatch.daemon.journal.records import AlarmKey, microseconds, now, rfc3339

READINGS_TO_CLEAR = 3
RECENT, SUSPECT_TO_RAISE, SUSPECT_TO_CLEAR = 10, 5, 2
LATE_TO_RAISE = 20
LEAST_SIGMA_SHARE = 0.005  # of the interval's width, so that a frozen baseline does not alarm on the last digit


class WatchState(msgspec.Struct):
    basis: str = ""  # the model and drift settings that the chart was learned under
    latest: dict[str, int] = {}  # by source, since each has its own clock
    late: int = 0  # late readings in a row
    inside: int = 0  # good readings in a row that are clear of the specification limits
    others: int = 0  # good readings in a row that are called another class
    suspect: list[bool] = []  # for each recent reading
    drift: DriftChart = msgspec.field(default_factory=DriftChart)


def decode_state(saved: str | None) -> WatchState:
    return msgspec.json.decode(saved, type=WatchState) if saved else WatchState()


class Watch:
    def __init__(
        self, name: str, analyte: str, unit: str, monitor: Monitor, model: str, saved: str | None, book: AlarmBook
    ) -> None:
        self._settings, self._limits, self._book = monitor.drift, monitor.limits.get(analyte), book
        is_class, self._is_unwanted = unit == PROBABILITY, analyte in monitor.alarm_classes
        self._is_charted, self._what = monitor.drift.enabled and not is_class, "the class" if is_class else analyte
        self._drift_key, self._limit_key, self._class_key = (
            AlarmKey(kind, name, analyte) for kind in ("drift", "specification", "class")
        )
        # A monitor's classes share one verdict, and so these two alarms.
        self._suspect_key, self._late_key = (
            AlarmKey(kind, name, "" if is_class else analyte) for kind in ("suspect", "late")
        )
        self._state = decode_state(saved)
        if self._state.basis != (basis := f"{model} {monitor.drift.model_dump_json(exclude_defaults=True)}"):
            self._state.basis, self._state.drift = basis, DriftChart()
            book.clear(self._drift_key, now(), "the model or the drift settings have changed")

    @property
    def keys(self) -> list[AlarmKey]:
        """The alarms that the present settings can raise and clear."""
        chosen = [self._limit_key] * (self._limits is not None) + [self._class_key] * self._is_unwanted
        return [self._drift_key, self._suspect_key, self._late_key, *chosen]

    def encode_state(self) -> str:
        return msgspec.json.encode(self._state).decode()

    def observe(self, result: Result, source: str, time: int, is_old: bool = False) -> bool:
        """Take one result, and return whether it is late. A late one can raise an alarm of its own, and no more."""
        if result.role != "sample":
            return False
        late = is_old or time < self._state.latest.get(source, time)
        value = result.value if result.sound else None
        if value is not None:
            self._hold_to_limits(result, value, time, late)
        if self._is_unwanted and result.quality != "bad":
            self._hold_to_class(result, time, late)
        self._state.late = self._state.late + (not is_old) if late else 0
        if self._state.late >= LATE_TO_RAISE:
            message = f"{self._what} is not being charted: readings from {source} are older than its latest"
            self._book.raise_(self._late_key, now(), f"{message}, of {rfc3339(self._state.latest[source])}")
        if not late:
            self._state.latest[source] = time
            self._book.clear(self._late_key, now(), "readings are in order again")
            self._count_suspects(result, time)
            if value is not None and self._is_charted:
                self._chart(result, value, time)
        return late

    def _hold_to_limits(self, result: Result, value: float, time: int, late: bool) -> None:
        if self._limits is None:
            return
        low, high, reading = self._limits.low, self._limits.high, f"{result.analyte} is {readable(value)} {result.unit}"
        if low is not None and value < low:
            breach = f"below the lower limit of {low:g}"
        elif high is not None and value > high:
            breach = f"above the upper limit of {high:g}"
        else:
            if not late:
                is_clear = result.quality == "good" and _is_clear_of(self._limits, value, _width(result))
                self._state.inside = self._state.inside + 1 if is_clear else 0
                if self._state.inside >= READINGS_TO_CLEAR:
                    self._book.clear(self._limit_key, time, f"{reading}, within its limits again", value)
            return
        self._state.inside = 0
        sample = f"sample {result.sample}" + (", which came late" if late else "")
        self._book.raise_(self._limit_key, time, f"{reading}, {breach} ({sample})", value)

    def _hold_to_class(self, result: Result, time: int, late: bool) -> None:
        """An uncertain call raises the alarm too: a missed contamination costs more than a second look."""
        if result.label == result.analyte:
            self._state.others = 0
            doubts = "".join(f"; {reason}" for reason in result.reasons)
            message = f"sample {result.sample} is called {result.label}, with probability {result.value:.2f}{doubts}"
            self._book.raise_(self._class_key, time, message, result.value)
        elif not late:
            self._state.others = self._state.others + 1 if result.quality == "good" else 0
            if self._state.others >= READINGS_TO_CLEAR:
                self._book.clear(
                    self._class_key, time, f"{READINGS_TO_CLEAR} samples in a row are not {result.analyte}"
                )

    def _count_suspects(self, result: Result, time: int) -> None:
        """Suspect spectra reach neither check, so a run of them means that nobody is watching the product."""
        recent = self._state.suspect = [*self._state.suspect, not result.sound][-RECENT:]
        if not result.sound and sum(recent) >= SUSPECT_TO_RAISE:
            message = f"{self._what} is not being monitored: {sum(recent)} of the last {len(recent)} readings"
            self._book.raise_(self._suspect_key, time, f"{message} are suspect ({result.reasons[0]})")
        elif sum(recent) <= SUSPECT_TO_CLEAR:
            self._book.clear(self._suspect_key, time, f"readings of {self._what} are usable again")

    def _chart(self, result: Result, value: float, time: int) -> None:
        chart, start = self._state.drift, self._settings.learn_from
        if chart.level is None:
            if result.quality == "good" and (start is None or time >= microseconds(start)):
                chart.learn(value, self._settings.baseline, max(LEAST_SIGMA_SHARE * _width(result), 1e-12))
            return
        chart.advance(value - chart.level, time)
        average, level = chart.level + chart.offset, f"its learned level of {readable(chart.level)} {result.unit}"
        if chart.is_out:
            way = "up" if chart.offset > 0 else "down"
            since = f"{rfc3339(chart.since)[:19].replace('T', ' ')} UTC"
            message = f"{result.analyte} has drifted {way} from {level} since {since}, to {readable(value)}"
            self._book.raise_(self._drift_key, time, message, average)
        elif chart.is_back:
            self._book.clear(self._drift_key, time, f"{result.analyte} is back at {level}", average)


def _width(result: Result) -> float:
    return (result.high or 0.0) - (result.low or 0.0)


def _is_clear_of(limits: Specification, value: float, interval: float) -> bool:
    """A value that hovers at a limit must not raise and clear the alarm over and over."""
    low, high = -math.inf if limits.low is None else limits.low, math.inf if limits.high is None else limits.high
    size = high - low if math.isfinite(high - low) else min(abs(low), abs(high))
    margin = min(interval / 2, size / 10)
    return low + margin <= value <= high - margin
