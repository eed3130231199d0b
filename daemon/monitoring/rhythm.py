"""Learn how often a source delivers readings, so that its silence can be told from its usual pauses."""

from heapq import nlargest
from itertools import pairwise
from statistics import median

import msgspec

GAPS_TO_ALARM, LEAST_PATIENCE = 5, 60.0  # usual gaps; seconds
REMEMBERED_GAPS, LEAST_GAPS = 60, 8
SHORTEST_GAP = 0.1  # seconds; what comes closer together is one delivery, as when files are copied in
ALIKE, REGULAR_SHARE = 2 / 3, 0.8  # gaps of this share of the usual one must fill that share of the time
BURSTS, PAUSE_AFTER_BURST = 3, 4.0  # so many runs in a row, each followed by a pause of so many times its length
REGULAR_BURSTS = 5  # in a row, which must be evenly spaced for the next to be due
EVEN = 0.25  # of the usual cycle, by which even ones may differ from it
PLATE_RUN_SECONDS = 86400.0  # people load plates at a steady pace too, but they go home


class Rhythm(msgspec.Struct):
    """The recent gaps between one source's deliveries, in seconds."""

    acquired: int = 0  # of the latest delivery, in microseconds
    written: int = 0
    gaps: list[float] = []
    run: float = 0.0  # since the last pause
    bursts: list[float] = []  # the lengths of the latest runs, while each was short beside the pause after it
    is_of_plates: bool = False
    burst_starts: list[int] = []  # when the latest runs began, in microseconds
    surely_after: int = 0  # the earliest that the latest delivery can have been acquired

    def note(self, acquired: int, written: int, is_plate: bool = False) -> None:
        """Take a file or a message with new readings: when the last was acquired, and when it was written.

        The larger of the two gaps counts, so that neither a backlog nor an hourly export looks like a quick rhythm.
        """
        gap = max(acquired - self.acquired, written - self.written) / 1e6
        if 0 <= gap < SHORTEST_GAP:
            return
        if self.acquired and gap > 0:
            if self.gaps and gap > _patience_for(max(_usual(self.gaps), _usual(self.gaps[-LEAST_GAPS:]))):
                was_burst = gap > PAUSE_AFTER_BURST * self.run
                self.bursts = [*self.bursts, self.run][-BURSTS:] if was_burst else []
                self.burst_starts = [*self.burst_starts, acquired][-REGULAR_BURSTS:] if was_burst else []
                self.run = 0.0
            else:
                self.run += gap
            self.gaps = [*self.gaps, round(gap, 3)][-REMEMBERED_GAPS:]
        self.acquired, self.written, self.is_of_plates = acquired, written, is_plate

    def patience(self) -> float | None:
        """Return the seconds of silence that are too many; or None, if readings do not come regularly."""
        gap = self.usual_gap()
        return None if gap is None else _patience_for(gap)

    def longest_gap(self) -> float | None:
        """Return the longest recent gap but for one outage, which needs no regular pace; or None, with no gap yet."""
        return min(nlargest(2, self.gaps), default=None)

    def usual_gap(self) -> float | None:
        """Return the seconds within which the next delivery usually comes; or None, if they do not come regularly."""
        is_in_bursts = len(self.bursts) == BURSTS and self.run <= 2 * max(self.bursts)
        if len(self.gaps) < LEAST_GAPS or (self.is_of_plates and self.run < PLATE_RUN_SECONDS):
            return None
        if is_in_bursts:
            cycles = [(later - start) / 1e6 for start, later in pairwise(self.burst_starts)]
            is_due = len(self.burst_starts) == REGULAR_BURSTS and _even_share(cycles) == 1
            return max(cycles) if is_due else None
        if _are_regular(self.gaps):
            return _usual(self.gaps)
        cycles = _cycles(self.gaps)
        if len(cycles) >= LEAST_GAPS and _even_share(cycles) >= REGULAR_SHARE:
            return _usual(cycles)
        latest = self.gaps[-LEAST_GAPS:]  # these suffice where the pace has just changed
        return _usual(latest) if _are_regular(latest) else None


def _usual(gaps: list[float]) -> float:
    """Return the longest gap but for the odd outage. With readings in threes, it is the one between the threes."""
    return sorted(gaps)[(len(gaps) - 1) * 85 // 100]


def _are_regular(gaps: list[float]) -> bool:
    """Return whether enough gaps are like the usual one, and fill most of the time."""
    usual = _usual(gaps)
    capped = [min(gap, usual) for gap in gaps]
    alike = [gap for gap in capped if gap >= ALIKE * usual]
    return len(alike) >= LEAST_GAPS and sum(alike) >= REGULAR_SHARE * sum(capped)


def _cycles(gaps: list[float]) -> list[float]:
    """Return the times from the end of one long gap to the end of the next, as where replicates come in quick runs."""
    long_gap, cycles, cycle = ALIKE * _usual(gaps), [], 0.0
    for gap in gaps:
        cycle += gap
        if gap >= long_gap:
            cycles.append(cycle)
            cycle = 0.0
    return cycles


def _even_share(cycles: list[float]) -> float:
    """Return the share of the cycles that are about as long as the median one."""
    usual = median(cycles)
    return sum(abs(cycle - usual) <= EVEN * usual for cycle in cycles) / len(cycles)


def _patience_for(gap: float) -> float:
    """Return the seconds of silence that are too many, at this usual gap."""
    return max(GAPS_TO_ALARM * gap, LEAST_PATIENCE)
