"""Three small checks of a series of readings: for an unwanted class, for suspect readings and for late ones."""

from collections.abc import Sequence

import msgspec

from titerwatch.daemon.monitoring.book import AlarmHandle
from titerwatch.daemon.monitoring.readings import COLLECTED, Reading
from titerwatch.daemon.monitoring.specification import MAX_LISTED, READINGS_TO_CLEAR
from titerwatch.daemon.monitoring.turns import FailingVessels, Turns
from titerwatch.daemon.times import readable_time

RECENT, SUSPECT_TO_RAISE, SUSPECT_TO_CLEAR = 10, 5, 2
LATE_TO_RAISE = 20
_NO_SUSPECTS = [0] * RECENT


class ClassCheck(msgspec.Struct):
    """Raises and clears the alarm of one unwanted class."""

    others: int = 0  # good readings in a row that are called another class
    is_late: bool = False  # whether the alarm was last raised by a late reading
    plate: str = ""  # that of the latest call of the class
    vessels: FailingVessels = msgspec.field(default_factory=FailingVessels)

    def observe(self, readings: Sequence[Reading], alarm: AlarmHandle, is_late: bool, turns: Turns) -> None:
        """Take one round. One replicate or an uncertain call is enough: a missed contamination costs the most."""
        first = readings[0]
        plate = first.answer.well.plate if first.answer.well else ""
        calls = [
            result
            for reading in readings
            for result in reading.replicates
            if result.label == result.analyte and result.quality != "bad"
        ]
        if calls and not (is_late and alarm.stands):
            is_news = not alarm.stands or self.is_late or plate != self.plate
            self.others, self.is_late, self.plate = 0, is_late, plate
            if not is_late:
                is_news |= self.vessels.note_failure(turns)
            call, also = calls[0], [result.sample for result in calls[1:MAX_LISTED]]
            parts = [f"sample {call.sample} is called {call.label}, with probability {call.value:.2f}", *call.reasons]
            if also:
                parts.append(f"so are {', '.join(also)}")
            if is_news:
                alarm.replace(first.time, "; ".join(parts) + self.vessels.in_words, call.value)
        elif not is_late and not (plate and plate == self.plate):  # a plate's other wells undo nothing
            for result in (reading.result for reading in readings if reading.result.quality != "bad"):
                self.others = self.others + 1 if result.quality == "good" else 0
                is_held = self.vessels.hold_alarm(turns, result.quality == "good", READINGS_TO_CLEAR)
                if self.others >= READINGS_TO_CLEAR and not is_held:
                    alarm.clear(first.time, f"{READINGS_TO_CLEAR} samples in a row are not {result.analyte}")


class SuspectCheck(msgspec.Struct):
    """Suspect readings reach no other check, so a run of them means that nobody is watching the product."""

    recent: list[int] = []  # for each recent reading, its time if it was suspect, or else 0
    by_vessel: dict[str, list[int]] = {}  # the same for each vessel, where several take turns
    blamed: list[str] = []  # the vessels that the standing alarm was raised for

    def observe(
        self, reading: Reading, subject: str, alarm: AlarmHandle, normal_until: float | None, turns: Turns
    ) -> None:
        """Take one reading. `subject` is what goes unwatched, in words."""
        result = reading.result
        if result.sound and self.recent == _NO_SUSPECTS and not (self.by_vessel or alarm.stands):
            return
        mark = 0 if result.sound else max(reading.time, 1)
        self.recent = recent = [*self.recent, mark][-RECENT:]
        vessel, vessels = turns.vessel, turns.vessels
        self.by_vessel = {name: marks for name, marks in self.by_vessel.items() if name in vessels and any(marks)}
        self.blamed = [name for name in self.blamed if name in self.by_vessel and alarm.stands]
        is_news = not alarm.stands
        if vessel and (mark or vessel in self.by_vessel):
            of_vessel = self.by_vessel[vessel] = [*self.by_vessel.get(vessel, []), mark][-RECENT:]
            is_covered = alarm.stands and (vessel in self.blamed or not self.blamed)  # with no blame, it covers all
            if mark and _suspects_in(of_vessel) >= SUSPECT_TO_RAISE and not is_covered:
                self.blamed.append(vessel)
                recent, subject, is_news = of_vessel, f"{subject} of {' and '.join(self.blamed)}", True
        times = [time for time in recent if time]
        if not result.sound and len(times) >= SUSPECT_TO_RAISE and is_news:
            fault = next(reason for reason in result.reasons if reason != COLLECTED)
            share = f"{len(times)} of the last {len(recent)} readings are suspect ({fault})"
            loss = "gets no usable spectra" if COLLECTED in result.reasons else "is not being monitored"
            message = f"{subject} {loss} since {readable_time(times[0])}: {share}"
            alarm.replace(reading.time, message, inquiry=reading.inquiry(times[0], normal_until))
        elif max(map(_suspects_in, [self.recent, *self.by_vessel.values()])) <= SUSPECT_TO_CLEAR:
            alarm.clear(reading.time, f"readings of {subject} are usable again")


def _suspects_in(marks: Sequence[int]) -> int:
    """Return how many of some recent readings were suspect."""
    return len(marks) - marks.count(0)


class OrderCheck(msgspec.Struct):
    """Knows how far a series has got in time. Late readings are not charted, so a run of them is an alarm."""

    latest: int = 0
    late: int = 0  # readings in a row

    def is_late(self, time: int, now: int) -> bool:
        """Return whether a reading is older than the latest.

        No reading is charted ahead of its storing, so a latest one in the future means a clock that was set back.
        """
        return time < self.latest <= now

    def observe(self, reading: Reading, subject: str, alarm: AlarmHandle, now: int) -> bool:
        """Take one reading, and return whether it is late."""
        if reading.answer.is_old:
            return True
        if not self.is_late(reading.time, now):
            self.latest, self.late = reading.time, 0
            alarm.clear(now, "readings are in order again")
            return False
        self.late += 1
        if self.late >= LATE_TO_RAISE and not alarm.stands:
            older = f"readings from {reading.answer.source} are older than its latest, of {readable_time(self.latest)}"
            alarm.raise_(now, f"{subject} is not being charted: {older}")
        return True
