"""One monitor's watch: answers in; flagged results, alarm events and state out. It has no journal, clock or thread."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from titerwatch.core.result import Result
from titerwatch.daemon.monitoring.book import AlarmHandle
from titerwatch.daemon.monitoring.controls import Control, ControlCheck
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.monitoring.courses.watch import CourseWatch
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.monitoring.plates import follow_plates
from titerwatch.daemon.monitoring.readings import Answer, Reading, rounds
from titerwatch.daemon.monitoring.repeats import RepeatCheck
from titerwatch.daemon.monitoring.series import Series
from titerwatch.daemon.monitoring.standards import Flag, Standards

LARGEST_VALUE = 1e100  # sums of anything larger could overflow


class SourceState(msgspec.Struct):
    """What a monitor remembers of one source, whatever the analyte."""

    named: str = ""  # what its alarms call it
    repeats: RepeatCheck = msgspec.field(default_factory=RepeatCheck)
    controls: ControlCheck = msgspec.field(default_factory=ControlCheck)


class Judged(NamedTuple):
    """An answer with its results as they are to be stored."""

    answer: Answer
    is_late: bool
    smoothed: Mapping[str, float | None]  # by analyte
    tunnel: Mapping[str, Position]  # likewise


class MonitorWatch:
    """Keeps each source apart, so that a healthy probe neither hides nor clears the fault of another."""

    def __init__(
        self,
        series: Mapping[str, Mapping[str, Series]],
        sources: Mapping[str, SourceState],
        standards: Standards,
        controls: Sequence[Control],
        control_alarms: Mapping[str, AlarmHandle],
        plate_alarms: Mapping[str, AlarmHandle],
        is_gathered: bool = False,
        courses: Mapping[str, CourseWatch] = {},
    ) -> None:
        """The mappings are by source, and `series` then by analyte. `is_gathered`: answers wait for partners."""
        self.series, self.sources, self._courses = series, sources, courses
        self._standards, self._is_gathered = standards, is_gathered
        self._controls, self._control_alarms = controls, control_alarms
        self._plate_alarms = plate_alarms  # only an assay has them

    @property
    def keys(self) -> set[AlarmKey]:
        """Return the alarms that this watch can raise and clear."""
        all_series = [series for by_analyte in self.series.values() for series in by_analyte.values()]
        handles = [handle for series in all_series for handle in series.alarms.values()]
        for watch in (watch for series in all_series for watch in series.drift):
            handles += watch.alarm, watch.unwatched
        handles += [handle for course in self._courses.values() for handle in course.alarms.values()]
        return {handle.key for handle in (*handles, *self._control_alarms.values(), *self._plate_alarms.values())}

    def judge(self, answers: Sequence[Answer], now: int, is_charted: bool = True) -> list[Judged]:
        """Take the answers for one file, which are in order of time. Return them, flagged where need be."""
        control_flags = self._control_flags(answers)
        flagged = [_flagged(answer, [*self._instrument_flags(answer), *control_flags]) for answer in answers]
        late: set[int] = set()
        smoothed: defaultdict[int, dict[str, float | None]] = defaultdict(dict)  # by measurement
        tunnel: dict[int, dict[str, Position]] = {}  # likewise
        for samples in rounds(answer for answer in flagged if answer.results[0].role == "sample"):
            readings: dict[str, list[Reading]] = {}
            answered: dict[str, list[list[Answer]]] = {}  # each reading's answers; not every sample has every analyte
            for replicates in samples:
                for results in zip(*(answer.results for answer in replicates), strict=True):
                    readings.setdefault(results[0].analyte, []).append(Reading.of(results, replicates[0]))
                    answered.setdefault(results[0].analyte, []).append(replicates)
            source, measurements = samples[0][0].source, [answer.measurement for wells in samples for answer in wells]
            for analyte, of_analyte in readings.items():
                averages = self.series[source][analyte].observe(of_analyte, now, is_charted)
                if averages is None:
                    late.update(measurements)
                else:
                    for replicates, average in zip(answered[analyte], averages, strict=True):
                        for answer in replicates:
                            smoothed[answer.measurement][analyte] = average
            if source in self._courses and late.isdisjoint(measurements):  # a course outlasts a change of model
                tunnel |= dict.fromkeys(measurements, self._courses[source].observe(readings))
        if plate_alarm := self._plate_alarms.get(answers[0].source):
            follow_plates(answers, plate_alarm, is_late=bool(late))
        return [
            Judged(answer, answer.measurement in late, smoothed[answer.measurement], tunnel.get(answer.measurement, {}))
            for answer in flagged
        ]

    def _instrument_flags(self, answer: Answer) -> list[Flag]:
        """Return what casts doubt on the instruments behind one answer."""
        flags = {}
        for signal in answer.signals:
            flags["standard", signal.source] = self._standards.flag(signal.source, answer.time)
            if fault := self.sources[signal.source].repeats.fault(signal):
                flags["frozen", signal.source] = Flag(fault)
        if not all(abs(number or 0.0) < LARGEST_VALUE for number in _numbers(answer.results)):
            flags["size", answer.source] = Flag("the value is too large to be a measurement")
        return [flag for flag in flags.values() if flag]

    def _control_flags(self, answers: Sequence[Answer]) -> list[Flag]:
        """Return the flag that a failed control puts on all the results of its file."""
        if not self._controls:
            return []
        source = answers[0].source
        check, alarm = self.sources[source].controls, self._control_alarms[source]
        failure = check.failure(answers, self._controls, alarm, self._is_gathered)
        return [Flag(f"a control failed: {failure}")] if failure else []


def _numbers(results: Sequence[Result]) -> list[float | None]:
    """Return the value and bounds of each result that a chart or a limit would take."""
    return [number for result in results if result.sound for number in (result.value, result.low, result.high)]


def _flagged(answer: Answer, flags: Sequence[Flag]) -> Answer:
    """Return the answer with its results at best uncertain, if there are flags."""
    if not flags:
        return answer
    results = [
        msgspec.structs.replace(
            result,
            quality="bad" if result.quality == "bad" else "uncertain",
            reasons=result.reasons + [flag.reason for flag in flags],
            sound=result.sound and all(flag.leaves_sound for flag in flags),
        )
        for result in answer.results
    ]
    return answer._replace(results=results)
