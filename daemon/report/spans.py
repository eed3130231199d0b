"""When a batch was out of specification or unwatched, and what a continuous line should divert for that."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

import msgspec

from titerwatch.core.result import Result
from titerwatch.daemon.commands.batches.history import Run
from titerwatch.daemon.monitoring.checks import SUSPECT_TO_RAISE
from titerwatch.daemon.monitoring.rhythm import ALIKE, GAPS_TO_ALARM, LEAST_PATIENCE, REGULAR_BURSTS, REGULAR_SHARE
from titerwatch.daemon.report.records import Span
from titerwatch.daemon.report.scope import Row, Scope, Series, mean_of
from titerwatch.daemon.times import EVER, SECOND

USUAL_GAP_QUANTILE = 0.9  # above the median, which replicates would pull towards zero
NO_READINGS = "no readings"


class Failure(NamedTuple):
    """A reading that is beyond a limit, or of an unwanted class."""

    result: Result
    breach: str
    excess: float  # how far beyond the limit it is


class Moment(NamedTuple):
    """A time at which a series was judged, and what failed then."""

    time: int
    failures: list[Failure]


class Findings(NamedTuple):
    """The spans of one monitor in which something was amiss."""

    out_of_specification: list[Span]
    unwatched: list[Span]
    unproven: list[Span]  # all the time in which the product is not known to have been within its limits


def find_spans(scope: Scope) -> Findings:
    """Return what was amiss in each of the batch's runs, as far as retention has left its results."""
    found = Findings([], [], [])
    kept_since = scope.kept_since()
    for whole_run in scope.runs:
        run = whole_run._replace(start=max(whole_run.start, kept_since))
        if run.start >= run.until:
            continue
        for series in scope.series or [Series("", "", [])]:
            rows = [row for row in series.rows if whole_run.start <= row.time < run.until]
            _Walk(scope, series._replace(rows=rows), run).add_to(found)
    return Findings(*map(_shared_by_analytes, found))


class _Walk:
    """Goes along one series through one run of the batch."""

    def __init__(self, scope: Scope, series: Series, run: Run) -> None:
        self._scope, self._series, self._run = scope, series, run

    def add_to(self, found: Findings) -> None:
        """Add this series' spans to those that were found so far."""
        for last_good, failing, next_good in self._excursions():
            why = _in_words([failure for moment in failing for failure in moment.failures])
            found.out_of_specification.append(self._span(failing[0].time, next_good, why))
            found.unproven.append(self._span(last_good, next_good, why))
        patience = self._patience()
        for start, end, unusable in self._gaps():
            is_long = end - start > patience or len({row.time for row in unusable}) >= SUSPECT_TO_RAISE
            if is_long or (start, end) == self._run:
                why = _why_unusable(unusable)
                found.unproven.append(self._span(start, end, why))
                expected = list(self._outside_quiet_phases(start, end))
                for part in expected:
                    if expected == [(start, end)] or part.until - part.start > patience:
                        found.unwatched.append(self._span(*part, why))

    def _span(self, start: int, end: int, why: str) -> Span:
        """Return a span of this series."""
        analyte, source, _ = self._series
        return Span(
            self._scope.monitor, [analyte] if analyte else [], start, end, f"{source}: {why}" if source else why
        )

    # Out of specification

    def _excursions(self) -> Iterator[tuple[int, list[Moment], int]]:
        """Yield each unbroken run of failing moments, between the times of the passing ones around it."""
        runs = [list(alike) for _, alike in groupby(self._moments(), key=lambda moment: bool(moment.failures))]
        for place, moments in enumerate(runs):
            if moments[0].failures:
                last_good = runs[place - 1][-1].time if place else self._run.start
                next_good = runs[place + 1][0].time if place + 1 < len(runs) else self._run.until
                yield last_good, moments, next_good

    def _moments(self) -> Iterator[Moment]:
        """Yield each time at which the series was judged. Replicate wells count by their mean, as for alarms."""
        for time, rows in groupby(self._series.rows, key=attrgetter("time")):
            samples: dict[object, list[Row]] = {}
            for row in rows:
                if row.is_judged or self._is_unwanted(row):
                    samples.setdefault(row.replicates or row.id, []).append(row)
            if samples:
                yield Moment(time, list(filter(None, map(self._failure, samples.values()))))

    def _failure(self, replicates: Sequence[Row]) -> Failure | None:
        """Return how one sample has failed, if it has."""
        if call := next(filter(self._is_unwanted, replicates), None):
            return Failure(call.as_result(), f"called {call.label}", excess=call.value or 0.0)
        if band := self._scope.specification(replicates[0]):
            result = mean_of(replicates).as_result()
            if breach := band.breach_by(result):
                excess = math.inf if result.value is None else max(band.low - result.value, result.value - band.high)
                return Failure(result, breach.removeprefix("and "), excess)
        return None

    def _is_unwanted(self, row: Row) -> bool:
        """Return whether a result calls its sample one of the classes that raise an alarm."""
        is_call = row.label == row.analyte and row.quality != "bad"
        return is_call and row.analyte in self._scope.settings_at(row.stored).alarm_classes

    # Unwatched

    def _gaps(self) -> Iterator[tuple[int, int, list[Row]]]:
        """Yield each span between two readings that could be judged, with those in it that could not."""
        start, unusable = self._run.start, list[Row]()
        for row in self._series.rows:
            if row.is_judged:
                if row.time > start:
                    yield start, row.time, unusable
                start, unusable = row.time, []
            else:
                unusable.append(row)
        yield start, self._run.until, unusable

    def _patience(self) -> float:
        """Return the longest gap that is no lapse: as the monitor states it, or else by the series' own pace."""
        if stated := self._scope.settings_at(self._run.start).silence_seconds:
            return stated * SECOND
        gaps = sorted(later - earlier for earlier, later in pairwise(sorted({row.time for row in self._series.rows})))
        if not gaps:
            return EVER if self._series.rows else 0
        return max(GAPS_TO_ALARM * _usual_gap(gaps), LEAST_PATIENCE * SECOND)

    def _outside_quiet_phases(self, start: int, end: int) -> Iterator[Run]:
        """Yield the parts of a span in which readings were expected."""
        for quiet in self._scope.quiet_runs:
            if quiet.start < end and start < quiet.until:
                if start < quiet.start:
                    yield Run(start, quiet.start)
                start = quiet.until
        if start < end:
            yield Run(start, end)


def _in_words(failures: Sequence[Failure]) -> str:
    """Return how many readings failed, in which way, and the worst of them."""
    worst = max(failures, key=attrgetter("excess")).result
    breaches = " or ".join(dict.fromkeys(failure.breach for failure in failures))
    return f"{counted(len(failures), 'reading')} {breaches}; at worst {worst.in_words} (sample {worst.sample})"


def _usual_gap(gaps: Sequence[int]) -> int:
    """Return the usual one of some gaps in rising order: where readings come in regular bursts, that between two."""
    usual, whole = gaps[int(USUAL_GAP_QUANTILE * (len(gaps) - 1))], sum(gaps)
    pause = gaps[bisect_left(list(accumulate(gaps)), whole / 2)]  # half of the time is in gaps this long
    pauses = [gap for gap in gaps if ALIKE * pause <= gap <= pause / ALIKE]
    are_regular = len(pauses) >= REGULAR_BURSTS and sum(pauses) >= REGULAR_SHARE * whole
    return max(usual, pause) if are_regular else usual


def _why_unusable(rows: Sequence[Row]) -> str:
    """Return why a span has no reading that could be judged."""
    if not rows:
        return NO_READINGS
    reasons = (msgspec.json.decode(row.reasons) or ["no value"] for row in rows)
    [(commonest, _)] = Counter(first for first, *_ in reasons).most_common(1)
    return f"{counted(len(rows), 'reading')} could not be judged ({commonest})"


def _shared_by_analytes(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order of time, with those that differ only in their analyte made one."""
    shared: dict[tuple[int, int, str], Span] = {}
    for span in spans:
        if (first := shared.setdefault((span.start, span.end, span.why), span)) is not span:
            first.analytes.extend(span.analytes)
    return [shared[key] for key in sorted(shared)]


def merged(spans: Iterable[Span]) -> list[Span]:
    """Return the spans with those that touch or overlap made one, which has the causes of them all."""
    groups: list[list[Span]] = []
    end = -1
    for span in sorted(spans, key=attrgetter("start")):
        if span.start > end:
            groups.append([])
        groups[-1].append(span)
        end = max(end, span.end)
    return [
        Span(
            monitor=group[0].monitor,
            analytes=list(dict.fromkeys(analyte for span in group for analyte in span.analytes)),
            start=group[0].start,
            end=max(span.end for span in group),
            why=". ".join(dict.fromkeys(span.why for span in group)),
        )
        for group in groups
    ]


def seconds_in(spans: Iterable[Span]) -> float:
    """Return how long the spans last, counting no time twice."""
    return sum(span.end - span.start for span in merged(spans)) / SECOND


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as `1 reading` or `2 readings`."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
