"""Watch one source's batches in their tunnel: readings in; positions, alarm events and state out.

The state holds each batch's points and no more of its tracking. A watch that is rebuilt takes them again, and so goes
on exactly as the original.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from titerwatch.daemon.monitoring.book import AlarmBook, AlarmHandle
from titerwatch.daemon.monitoring.courses import wording
from titerwatch.daemon.monitoring.courses.bounds import SignalName
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.courses.points import LONGEST, Point, Pool, Sample, mean_of_sound
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.monitoring.courses.tracking import Fix, Tracker
from titerwatch.daemon.monitoring.courses.tunnel import Score, Tunnel
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.monitoring.phases import Phase, is_charted_phase
from titerwatch.daemon.monitoring.readings import Reading

BACK_SHARE, POINTS_BACK = 0.7, 10  # a batch is back when it has been under this share of its limits for so long
LONGEST_ABSENCE = 0.5  # of a usual duration; a batch that has not been read for so long is forgotten
MOST_BATCHES = 32  # that can take turns at one probe
STRAY_READINGS = 10  # in a row may belong to no batch

type Kind = Literal["course", "slow"]
SIGNALS_OF: dict[Kind, tuple[SignalName, ...]] = {"course": ("level", "fall", "rise"), "slow": ("lag", "stall")}


class Excursion(msgspec.Struct):
    """A batch's stay beyond the limits of one kind of alarm."""

    what: str  # up, down or behind
    analyte: str  # that its alarm is about
    calm: int = 0  # points in a row that are well inside


class BatchState(msgspec.Struct):
    """What is remembered of one batch. Times are in microseconds."""

    started: int
    latest: int
    pool: Pool = msgspec.field(default_factory=Pool)
    points: list[Point] = []
    excursions: dict[Kind, Excursion] = {}


class CourseState(msgspec.Struct):
    """All that a watch remembers, but for its course."""

    learned: int = 0  # when its course was
    batch_change: int | None = None  # the last entry about batches in the audit log that it has caught up with
    batches: dict[str, BatchState] = {}
    strays: int = 0  # readings in a row that belong to no batch


class _Following(NamedTuple):
    """A batch's tracker, and what it last gave."""

    tracker: Tracker
    fix: Fix


class CourseWatch:
    """Takes one source's readings in order of time. Batches may take turns."""

    def __init__(
        self,
        course: Course,
        book: AlarmBook,
        monitor: str,
        source: str = "",
        state: CourseState | None = None,
        phases: Mapping[str, Phase] = {},
    ) -> None:
        """`source` is named in its alarms, and is empty where the monitor has no other."""
        self.course, self.state, self._tunnel = course, state or CourseState(), Tunnel(course)
        self._phases = phases
        # A batch that is off course raises the alarm of the analyte that contributes most.
        subjects = [("slow", ""), ("unwatched", ""), *(("course", analyte) for analyte in course.analytes)]
        self.alarms = {
            (kind, analyte): AlarmHandle(book, AlarmKey(kind, monitor, analyte, source)) for kind, analyte in subjects
        }
        self._following: dict[str, _Following] = {}

    def catch_up(self, running: Mapping[str, Sequence[Sample]], time: int) -> None:
        """Take the past readings of the running batches, in place of what is known of any batch.

        A batch that still has its start goes on as it was, whatever its name is now. Any other is judged anew.
        """
        known, running = self.state.batches, {name: samples for name, samples in running.items() if samples}
        gone = {batch.started: batch for name, batch in known.items() if name not in running}
        self.state.batches, self._following = {}, {}
        for name, samples in running.items():
            started = samples[0].time
            batch = known.get(name) or gone.get(started)
            if batch is None or batch.started != started or batch.latest < samples[-1].time:
                batch = BatchState(started=started, latest=started)
                for sample in samples:
                    self._take(name, batch, sample)
            self.state.batches[name] = batch
        self._clear_unless_needed(time, "the batch has been corrected")

    def rest(self, time: int, reason: str) -> None:
        """Clear every alarm for this reason. The batches keep their progress."""
        self.state.strays = 0
        for batch in self.state.batches.values():
            batch.excursions = {}
        for alarm in self.alarms.values():
            alarm.clear(time, reason)

    def observe(self, readings: Mapping[str, Sequence[Reading]]) -> dict[str, Position]:
        """Take one round's readings by analyte, and return where each analyte now is in the tunnel."""
        answer = next(iter(readings.values()))[0].answer
        name, time = answer.batch, answer.time
        if not is_charted_phase(self._phases, answer.phase):
            self.rest(time, f"the course is not monitored during {answer.phase}")
            return {}
        if not name:
            self._note_stray(time)
            return {}
        batch = self.state.batches.get(name) or self._begin(name, time)
        if self.state.strays:
            self.state.strays = 0
            self.alarms["unwatched", ""].clear(time, f"the readings belong to the batch {name}")
        if self._age(batch, time) > LONGEST:
            batch.latest = time
            self.alarms["unwatched", ""].raise_(time, wording.overlong(name))
            return {}
        sample = Sample(time, [_mean_value(readings.get(analyte, ())) for analyte in self.course.analytes])
        if fix := self._take(name, batch, sample):
            for kind in SIGNALS_OF:
                self._judge(kind, name, fix, readings)
        following = self._follow(name, batch.points)
        return self._tunnel.positions(following.fix, self._age(batch, time)) if following else {}

    def _age(self, batch: BatchState, time: int) -> float:
        """Return a batch's age at this time."""
        return (time - batch.started) / self.course.duration

    def _note_stray(self, time: int) -> None:
        """Count a reading that belongs to no batch, and alarm once there are too many."""
        self.state.strays += 1
        if self.state.strays == STRAY_READINGS:
            self.rest(time, "its batch is over")
            self.state.strays = STRAY_READINGS
            self.alarms["unwatched", ""].raise_(time, wording.NO_BATCH)

    def _begin(self, name: str, time: int) -> BatchState:
        """Start on a new batch, and forget those that are over."""
        self.rest(time, "the tunnel starts anew with the batch")
        by_latest = sorted(self.state.batches.items(), key=lambda item: item[1].latest)[1 - MOST_BATCHES :]
        since = time - LONGEST_ABSENCE * self.course.duration
        self.state.batches = {other: batch for other, batch in by_latest if batch.latest >= since}
        self._following = {other: kept for other, kept in self._following.items() if other in self.state.batches}
        self.state.batches[name] = BatchState(started=time, latest=time)
        return self.state.batches[name]

    def _take(self, name: str, batch: BatchState, sample: Sample) -> Fix | None:
        """Add a reading to a batch. Return the new fix, if that completes a point."""
        batch.latest, age = sample.time, self._age(batch, sample.time)
        point = batch.pool.take(age, sample.values) if age <= LONGEST else None
        if point is None:
            return None
        following = self._follow(name, batch.points)
        tracker = following.tracker if following else Tracker(self.course.shape)
        batch.points.append(point)
        self._following[name] = _Following(tracker, tracker.take(point))
        return self._following[name].fix

    def _follow(self, name: str, points: Sequence[Point]) -> _Following | None:
        """Return a batch's tracking, which after a restart is first worked out again; or None if it has no points."""
        if name not in self._following and points:
            tracker = Tracker(self.course.shape)
            self._following[name] = _Following(tracker, [tracker.take(point) for point in points][-1])
        return self._following.get(name)

    def _judge(self, kind: Kind, name: str, fix: Fix, readings: Mapping[str, Sequence[Reading]]) -> None:
        """Raise or clear one kind of alarm, by the signal that is nearest to its limit."""
        batch = self.state.batches[name]
        worst = max((self._tunnel.score(signal, fix) for signal in SIGNALS_OF[kind]), key=lambda score: score.share)
        if excursion := batch.excursions.get(kind):
            excursion.calm = excursion.calm + 1 if worst.share < BACK_SHARE else 0
            if excursion.calm >= POINTS_BACK:
                del batch.excursions[kind]
                self._clear_unless_needed(batch.latest, wording.back(name, kind))
        elif worst.share > 1 and kind == "slow":
            batch.excursions[kind] = Excursion("behind", analyte="")
            self.alarms[kind, ""].replace(batch.latest, wording.too_slow(name, self._tunnel, worst, fix))
        elif worst.share > 1:
            self._raise_off_course(name, worst, fix, readings)

    def _raise_off_course(self, name: str, score: Score, fix: Fix, readings: Mapping[str, Sequence[Reading]]) -> None:
        """Raise the alarm of the analyte that contributes most."""
        batch, chief = self.state.batches[name], int(score.parts.argmax())
        analyte = self.course.analytes[chief]
        batch.excursions["course"] = Excursion("up" if score.sizes[chief] > 0 else "down", analyte)
        units = {analyte: of_analyte[0].result.unit for analyte, of_analyte in readings.items()}
        message = wording.off_course(name, self._tunnel, score, fix, units)
        self.alarms["course", analyte].replace(batch.latest, message, _mean_value(readings.get(analyte, ())))

    def _clear_unless_needed(self, time: int, reason: str) -> None:
        """Clear the alarms that no batch keeps standing."""
        batches = self.state.batches.values()
        needed = {(kind, excursion.analyte) for batch in batches for kind, excursion in batch.excursions.items()}
        for (kind, analyte), alarm in self.alarms.items():
            if kind in SIGNALS_OF and (kind, analyte) not in needed:
                alarm.clear(time, reason)


def _mean_value(readings: Sequence[Reading]) -> float | None:
    """Return the mean of those readings that are sound, which includes any below the quantitation limit."""
    return mean_of_sound(reading.value for reading in readings)
