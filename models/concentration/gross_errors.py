"""Which of one analyte's lab values are gross errors, given what the spectra say, and what may have caused each."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.core.concentration.manifest import Interval, level_of
from titerwatch.models.concentration.intervals import fit_interval
from titerwatch.models.concentration.quick_blend import Estimates

# A miss is the distance between a lab value and its estimate, in half-widths of the 95% interval: two sigmas or more.
ORDINARY_MISS = 1.0
DOUBTFUL_MISS = 1.5  # from which a value is too doubtful to judge the others by
SWAP_MISS = 1.8  # from which two values that fit each other's spectra are errors: their misses' root mean square
SLIP_MISS = 2.3  # from which a value is an error if moving its decimal point makes it fit
LONE_MISS = 4.0  # from which it is one though nothing explains it
HARMLESS = 4.0  # times the RMSE: a lone miss that is smaller spoils no fit, however precise its own level may be
LAB_SCATTER = 0.05  # of a value: a lone miss that is smaller is no blunder, however precise a few others may seem
MENDED_SHARE = 0.55  # of a value's distance from its estimate, which may remain once it is corrected
MOST_GROWTH = 0.4  # of the level: a half-width that grew faster would be following the gross errors themselves
PLACES = (-3, -2, -1, 1, 2, 3)  # by which a decimal point may have slipped; three is a mark for thousands


def with_point_moved[Value: (float, Floats)](value: Value, places: int, log10: bool) -> Value:
    """Return a value, or its logarithm, as it is with its decimal point moved so many places to the right."""
    return value + places if log10 else value * 10.0**places


class Evidence(NamedTuple):
    """One analyte's lab values beside what the spectra say; in logarithms if the model is fitted so."""

    y: Floats
    replicates: Integers  # the same number for the rows that share a lab value
    estimates: Estimates
    is_trusted: Mask  # the rows that the estimates were fitted on
    most_distance: Floats  # how much of each row's distance from its estimate may count against it


class LabValue(NamedTuple):
    """One value of the evidence, with the medians over its rows."""

    rows: Integers
    value: float
    estimate: float
    linear_estimate: float
    disagreement: float
    most_distance: float


class GrossError(NamedTuple):
    """A lab value that cannot be right, with an explanation if there is one."""

    lab: LabValue
    swapped_with: LabValue | None = None
    places: int = 0  # the power of ten that would make it fit

    def repaired(self, log10: bool) -> float | None:
        """Return the value that the explanation implies, or None if there is no explanation."""
        if self.swapped_with:
            return self.swapped_with.value
        return with_point_moved(self.lab.value, self.places, log10) if self.places else None


class Judge:
    """Holds lab values against their estimates, by how far the trusted values lie from theirs."""

    def __init__(self, evidence: Evidence, log10: bool) -> None:
        self._evidence, self._log10 = evidence, log10
        trusted = evidence.y[evidence.is_trusted]
        self._range = float(trusted.min()), float(trusted.max())
        self._rmse = float(np.sqrt(np.mean((evidence.estimates.values[evidence.is_trusted] - trusted) ** 2)))
        self._interval = _usual_interval(evidence, log10)
        self._distant = sorted(self._distant_values(), key=self._miss, reverse=True)  # the worst first
        self.doubtful = [lab for lab in self._distant if self._miss(lab) > DOUBTFUL_MISS]

    def gross_errors(self) -> list[GrossError]:
        """Return the values that are gross errors: the swaps, and then the others, the worst first."""
        pairs = sorted(self._possible_swaps(), key=lambda pair: self._case_for_swapping(*pair), reverse=True)
        errors: list[GrossError] = []
        for first, second in pairs:
            if not any(error.lab is first or error.lab is second for error in errors):
                errors += [GrossError(first, swapped_with=second), GrossError(second, swapped_with=first)]
        for lab in self.doubtful:
            if any(error.lab is lab for error in errors):
                continue
            # Of several values that could be one half of a swap, the pairing may have picked the wrong one.
            could_be_swapped = any(lab is half for pair in pairs for half in pair)
            least_miss = SLIP_MISS if could_be_swapped else LONE_MISS
            if places := self._slip(lab):
                errors.append(GrossError(lab, places=places))
            elif self._misses_alone(lab, least_miss, least_miss) and not self._is_extreme(lab):
                errors.append(GrossError(lab))
        return errors

    def _distant_values(self) -> list[LabValue]:
        """Return each value that lies outside its interval, with the rows that share in the miss.

        Rows can have one value by design, as in a dilution series, and one of them be mixed up while the rest fit.
        """
        evidence, distant = self._evidence, []
        distances = np.abs(evidence.estimates.values - evidence.y)
        for number in np.unique(evidence.replicates[distances > self._interval.constant]):
            rows = np.flatnonzero(evidence.replicates == number)
            whole, furthest = self._lab_value(rows), self._lab_value(rows[distances[rows] >= distances[rows].max() / 2])
            stands_apart = self._miss(whole) <= DOUBTFUL_MISS and self._miss(furthest) > SLIP_MISS
            lab = furthest if stands_apart else whole
            if self._miss_of(lab, lab.value) > ORDINARY_MISS:
                distant.append(lab)
        return distant

    def _lab_value(self, rows: Integers) -> LabValue:
        """Return the value that these rows share, with the median of what their spectra say."""
        evidence = self._evidence
        columns = evidence.y, *evidence.estimates, evidence.most_distance
        return LabValue(rows, *(float(np.median(column[rows])) for column in columns))

    def _miss(self, lab: LabValue) -> float:
        """Return the miss that counts against a lab value."""
        distance = lab.value - lab.estimate
        return self._miss_of(lab, lab.estimate + math.copysign(min(abs(distance), lab.most_distance), distance))

    def _miss_of(self, lab: LabValue, value: float) -> float:
        """Return how far a value would lie from this lab value's estimate, in half-widths.

        Errors can grow with the level. Since it is not known which of the two is right, the level is their mean.
        """
        return abs(value - lab.estimate) / self._half_width((value + lab.estimate) / 2)

    def _misses_alone(self, lab: LabValue, least_miss: float, disagreements: float) -> bool:
        """Return whether a value misses by this much, and by so many of the blend's disagreements about its spectra.

        The members disagree about an unusual spectrum, which is then a poor witness, unless a repair makes it fit.
        """
        scatter = math.log10(1 + LAB_SCATTER) if self._log10 else LAB_SCATTER * abs(lab.value)
        least_distance = max(disagreements * lab.disagreement, HARMLESS * self._rmse, scatter)
        return self._miss(lab) > least_miss and abs(lab.value - lab.estimate) > least_distance

    def _half_width(self, level: float) -> float:
        """Return half the width of the 95% interval at a level."""
        return _half_width_at(level, self._interval, self._log10)

    def _mends(self, *corrections: tuple[LabValue, float]) -> bool:
        """Return whether these new values take away most of the distance, and each is no gross error."""
        before = np.array([abs(lab.value - lab.estimate) for lab, _ in corrections])
        after = np.array([abs(value - lab.estimate) for lab, value in corrections])
        is_nearer = np.linalg.norm(after) <= MENDED_SHARE * np.linalg.norm(before)
        return bool(is_nearer) and all(self._miss_of(lab, value) < LONE_MISS for lab, value in corrections)

    def _possible_swaps(self) -> list[tuple[LabValue, LabValue]]:
        """Return each pair of values that miss their own spectra, and fit each other's.

        Both must be doubtful, unless one is a plain error: its other half may be a rare sample, and poorly estimated.
        """
        return [
            (first, second)
            for first, second in combinations(self._distant, 2)
            if (self._both_miss(first, second) or self._wants_a_partner(first))
            and self._mends((first, second.value), (second, first.value))
        ]

    def _both_miss(self, first: LabValue, second: LabValue) -> bool:
        """Return whether two values are both doubtful, and together miss by enough for a swap."""
        misses = self._miss(first), self._miss(second)
        return min(misses) > DOUBTFUL_MISS and math.hypot(*misses) > math.sqrt(2) * SWAP_MISS

    def _wants_a_partner(self, lab: LabValue) -> bool:
        """Return whether a value is a plain error that no slipped decimal point puts right."""
        moved = with_point_moved(lab.value, self._slip(lab), self._log10)
        return self._miss(lab) > SLIP_MISS and self._miss_of(lab, moved) > ORDINARY_MISS

    def _case_for_swapping(self, first: LabValue, second: LabValue) -> float:
        """Return how much squared miss a swap would take away. A miss that a slip also explains counts for half."""
        before = sum(self._miss(lab) ** 2 / (2 if self._slip(lab) else 1) for lab in (first, second))
        return before - self._miss_of(first, second.value) ** 2 - self._miss_of(second, first.value) ** 2

    def _slip(self, lab: LabValue) -> int:
        """Return the power of ten that mends this value best, or zero if none does or its miss is too small."""
        if not self._misses_alone(lab, SLIP_MISS, ORDINARY_MISS):
            return 0
        moved = {places: with_point_moved(lab.value, places, self._log10) for places in PLACES}
        # Near zero every further place fits about as well, so of those that fit, the fewest are likeliest.
        places = min(PLACES, key=lambda places: (max(self._miss_of(lab, moved[places]), ORDINARY_MISS), abs(places)))
        # A true extreme looks like a slip to models that level off. A linear one follows it.
        is_followed = abs(lab.value - lab.linear_estimate) < abs(moved[places] - lab.linear_estimate)
        return places if self._mends((lab, moved[places])) and not (is_followed and self._is_extreme(lab)) else 0

    def _is_extreme(self, lab: LabValue) -> bool:
        """Return whether the value lies beyond all the trusted ones, and its spectra point to that end too.

        No fit of the others can say how far beyond the range such a sample lies, so a miss proves nothing.
        """
        least, most = self._range
        lowest, highest = sorted([lab.estimate, lab.linear_estimate])
        if lab.value >= most:
            return highest > most - self._half_width(most)
        return lab.value <= least and lowest < least + self._half_width(least)


def _usual_interval(evidence: Evidence, log10: bool) -> Interval:
    """Return the 95% interval of the trusted rows' errors.

    In how it grows with the level, the other rows have a say too, as if theirs were the worst of the trusted errors.
    Otherwise a level whose ordinary errors are large, and were held aside for that, would seem precise.
    """
    estimated, is_trusted = evidence.estimates.values, evidence.is_trusted
    worst = np.abs(estimated - evidence.y)[is_trusted].max()
    errors = np.clip(estimated - evidence.y, -worst, worst)
    levels = estimated - errors / 2
    shape = fit_interval(errors, levels, evidence.replicates, log10)
    relative = (errors / [_half_width_at(level, shape, log10) for level in levels.tolist()])[is_trusted]
    size = fit_interval(relative, np.zeros_like(relative), evidence.replicates[is_trusted], log10=False).constant
    return Interval(
        size * shape.constant, size * shape.proportional if log10 else min(size * shape.proportional, MOST_GROWTH)
    )


def _half_width_at(level: float, interval: Interval, log10: bool) -> float:
    """Return half the width of an interval at this level."""
    return math.hypot(interval.constant, interval.proportional * level_of(level, log10))
