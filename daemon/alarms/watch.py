"""One analyte of one monitor, held against its specification and its drift chart."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.result import PROBABILITY, Result
from titerwatch.core.units import readable
from titerwatch.daemon.alarms.book import AlarmBook
from titerwatch.daemon.alarms.causes import Finding
from titerwatch.daemon.alarms.specification import READINGS_TO_CLEAR, Breaches
from titerwatch.daemon.charts.chart import Chart, Side
from titerwatch.daemon.charts.limits import Limits, Run, learn
from titerwatch.daemon.config import Monitor
from titerwatch.daemon.journal.records import AlarmKey, is_quiet, now, readable_time
from titerwatch.daemon.journal.writer import Journal

RECENT, SUSPECT_TO_RAISE, SUSPECT_TO_CLEAR = 10, 5, 2
LATE_TO_RAISE = 20
LEAST_SPREAD_SHARE = 0.005  # of the interval's width, so that a frozen baseline does not alarm on the last digit


class Reading(NamedTuple):
    """A sample's result, or the mean of its replicates'."""

    result: Result
    clock: str
    time: int
    batch: str = ""
    phase: str = ""
    is_late: bool = False
    is_old: bool = False
    diagnose: Callable[[int, float], Finding] = lambda since, normal_until: Finding([], [])


class WatchState(msgspec.Struct):
    basis: str = ""  # the model and drift settings that the chart runs under
    limits: int = 0  # the change that set them
    baseline: int = 0  # good readings towards new limits
    baseline_from: int = 0  # the result before the first of those
    batch: str = ""
    latest: dict[str, int] = {}  # by source, since each has its own clock
    late: int = 0  # late readings in a row
    others: int = 0  # good readings in a row that are called another class
    suspect: list[int] = []  # for each recent reading, its time if it was suspect, or else 0
    breach: str = ""  # the latest, and its time
    breached: int = -1
    drifted: str = ""  # which way, when its alarm was last raised
    breaches: Breaches = msgspec.field(default_factory=Breaches)
    chart: Chart = msgspec.field(default_factory=Chart)


def decode_state(saved: str | None) -> WatchState:
    return msgspec.json.decode(saved, type=WatchState) if saved else WatchState()


def basis_of(monitor: Monitor, model: str) -> str:
    return f"{model} {monitor.drift.model_dump_json(exclude_defaults=True)}"


def learn_limits(
    journal: Journal, name: str, analyte: str, monitor: Monitor, model: str, user: str, **history: Any
) -> None:
    """Set limits from the good readings in the journal that `history` picks."""
    runs, width = journal.good_runs(name, analyte, model, **history)
    limits = learn([Run(*np.transpose(run)) for run in runs], monitor.drift, analyte, LEAST_SPREAD_SHARE * width)
    journal.add_change(
        user, "limits", name, {"analyte": analyte, "basis": basis_of(monitor, model), "limits": limits, **history}
    )


class Watch:
    def __init__(self, name: str, analyte: str, unit: str, monitor: Monitor, journal: Journal, book: AlarmBook) -> None:
        self._name, self._analyte, self._monitor, self._journal, self._book = name, analyte, monitor, journal, book
        self._specification, self._state = monitor.limits.get(analyte), decode_state(journal.chart(name, analyte))
        is_class, self._is_unwanted = unit == PROBABILITY, analyte in monitor.alarm_classes
        self._is_charted, self._what = monitor.drift.enabled and not is_class, "the class" if is_class else analyte
        self._keys = {kind: AlarmKey(kind, name, analyte) for kind in ("drift", "specification", "class", "bias")}
        # A monitor's classes share one verdict, and so these two alarms.
        self._keys |= {kind: AlarmKey(kind, name, "" if is_class else analyte) for kind in ("suspect", "late")}

    def follow(self, model: str) -> None:
        """Take up the limits that hold for this model. Call before the first reading, and after any change."""
        state, basis = self._state, basis_of(self._monitor, model)
        change, limits = self._journal.limits(self._name, self._analyte, basis)
        self._model, self._limits = model, msgspec.convert(limits, Limits | None)
        if (state.basis, state.limits) != (basis, change):
            state.basis, state.limits, state.baseline, state.baseline_from = (
                basis,
                change,
                0,
                self._journal.last_id("results"),
            )
            state.chart = Chart(started=state.chart.started)
            self._book.clear(self._keys["drift"], now(), "the model, the drift settings or the limits have changed")

    @property
    def keys(self) -> list[AlarmKey]:
        """The alarms that the present settings can raise and clear."""
        unused = {"specification": self._specification is None, "class": not self._is_unwanted}
        return [key for kind, key in self._keys.items() if not unused.get(kind)]

    def save(self) -> None:
        self._journal.save_chart(self._name, self._analyte, msgspec.json.encode(self._state).decode())

    def is_late(self, clock: str, time: int) -> bool:
        """No reading is charted ahead of its storing, so a latest one in the future means a clock that was set back."""
        return time < self._state.latest.get(clock, time) <= now()

    def observe(self, reading: Reading) -> None:
        """A late reading can raise a specification or a class alarm, and no more."""
        result, state = reading.result, self._state
        value = result.value if result.sound else None
        if value is not None:
            self._hold_to_specification(reading, value)
        if self._is_unwanted and result.quality != "bad":
            self._hold_to_class(reading)
        state.late = state.late + (not reading.is_old) if reading.is_late else 0
        if state.late >= LATE_TO_RAISE and reading.clock in state.latest:
            message = f"{self._what} is not being charted: readings from {reading.clock} are older than its latest"
            self._book.raise_(self._keys["late"], now(), f"{message}, of {readable_time(state.latest[reading.clock])}")
        if reading.is_late:
            return
        state.latest[reading.clock] = reading.time
        self._book.clear(self._keys["late"], now(), "readings are in order again")
        if reading.batch != state.batch:
            state.batch, state.chart = reading.batch, Chart()
            self._book.clear(self._keys["drift"], reading.time, "the chart starts anew with the batch")
        if is_quiet(reading.phase):
            state.chart, state.suspect = Chart(started=state.chart.started), []
            self._book.clear(self._keys["drift"], reading.time, f"drift is not monitored during {reading.phase}")
            return
        self._count_suspects(reading)
        if value is not None and self._is_charted:
            self._chart(reading, value)

    def _hold_to_specification(self, reading: Reading, value: float) -> None:
        if self._specification is None:
            return
        result, key, state = reading.result, self._keys["specification"], self._state
        words, breach = f"{result.analyte} is {readable(value)} {result.unit}", self._specification.breach(value)
        if breach or not (reading.is_late or reading.time == state.breached):  # a plate's other wells undo nothing
            interval = (result.high or 0.0) - (result.low or 0.0)
            state.breaches.take(self._specification, value, interval, result.quality == "good")
        if breach:
            if breach != state.breach:
                self._book.make_way(key, reading.time)
            state.breach, state.breached = breach, reading.time
        if breach and key not in self._book.active:
            message = f"{words}, {breach} (sample {result.sample}{', which came late' * reading.is_late})"
            self._raise(key, reading, reading.time, message, value)
        elif state.breaches.is_back and not reading.is_late:
            self._book.clear(key, reading.time, f"{words}, within its limits again", value)

    def _hold_to_class(self, reading: Reading) -> None:
        """An uncertain call raises the alarm too: a missed contamination costs more than a second look."""
        result, key = reading.result, self._keys["class"]
        if result.label == result.analyte:
            self._state.others = 0
            doubts = "".join(f"; {reason}" for reason in result.reasons)
            message = f"sample {result.sample} is called {result.label}, with probability {result.value:.2f}{doubts}"
            self._book.raise_(key, reading.time, message, result.value)
        elif not reading.is_late:
            self._state.others = self._state.others + 1 if result.quality == "good" else 0
            if self._state.others >= READINGS_TO_CLEAR:
                self._book.clear(key, reading.time, f"{READINGS_TO_CLEAR} samples in a row are not {result.analyte}")

    def _count_suspects(self, reading: Reading) -> None:
        """Suspect spectra reach neither check, so a run of them means that nobody is watching the product."""
        result, key = reading.result, self._keys["suspect"]
        recent = self._state.suspect = [*self._state.suspect, 0 if result.sound else max(reading.time, 1)][-RECENT:]
        times = list(filter(None, recent))
        if not result.sound and len(times) >= SUSPECT_TO_RAISE and key not in self._book.active:
            message = f"{self._what} is not being monitored since {readable_time(times[0])}: {len(times)} of the last"
            self._raise(key, reading, times[0], f"{message} {len(recent)} readings are suspect ({result.reasons[0]})")
        elif len(times) <= SUSPECT_TO_CLEAR:
            self._book.clear(key, reading.time, f"readings of {self._what} are usable again")

    def _chart(self, reading: Reading, value: float) -> None:
        state, key = self._state, self._keys["drift"]
        if self._limits is None:
            state.baseline += reading.result.quality == "good" and self._monitor.drift.target != "course"
            if state.baseline >= self._monitor.drift.baseline:
                with suppress(TiterwatchError):  # too few in a row, as where each is of another batch; the next may do
                    learn_limits(
                        self._journal,
                        self._name,
                        self._analyte,
                        self._monitor,
                        self._model,
                        "titerwatch",
                        after=state.baseline_from,
                    )
                    self.follow(self._model)
        elif side := state.chart.advance(self._limits, value, reading.time):
            self._raise_drift(reading, side, state.chart.target(self._limits, reading.time), value)
        elif state.chart.is_back:
            self._book.clear(key, reading.time, f"{self._analyte} is back on target", value)

    def _raise_drift(self, reading: Reading, side: Side, target: float, value: float) -> None:
        way, unit = "up" if side is self._state.chart.sides[0] else "down", reading.result.unit
        if way != self._state.drifted:
            self._book.make_way(self._keys["drift"], reading.time)
        if self._keys["drift"] in self._book.active:
            return
        self._state.drifted = way
        message = f"{self._analyte} has drifted {way} since {readable_time(side.since)}"
        levels = f"from its target of {readable(target)} {unit} to {readable(target + side.total / max(side.count, 1))}"
        self._raise(self._keys["drift"], reading, side.since, f"{message}, {levels} on average", value)

    def _raise(self, key: AlarmKey, reading: Reading, since: int, message: str, value: float | None = None) -> None:
        finding = reading.diagnose(since, min(since - 1, self._limits.until * 1e6 + 1) if self._limits else since - 1)
        least, most = reading.result.calibrated or (-math.inf, math.inf)
        if value is not None and not least <= value <= most:  # so large a move changes the signal and the shape too
            finding = finding._replace(faults=[])
        message = "; ".join(filter(None, [message, finding.words]))
        self._book.raise_(key, reading.time, message, value, "instrument" if finding.faults else None)
