"""One monitor's share of a batch: its results, and the settings that each was held to. Times are in microseconds."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

import msgspec

from titerwatch.core.result import Quality, Result
from titerwatch.daemon.commands.batches.history import History, Run
from titerwatch.daemon.commands.set_points import plan_of
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.stores.results import select_between
from titerwatch.daemon.monitoring.readings import replicate_key
from titerwatch.daemon.monitoring.rules import Rules
from titerwatch.daemon.monitoring.set_points import Schedule
from titerwatch.daemon.monitoring.specification import Band
from titerwatch.daemon.times import EVER

_JUDGING_KEYS = "limits", "phases", "silence_seconds", "alarm_classes", "settling_minutes"  # of a monitor


class Row(NamedTuple):
    """A result, with JSON left as text: a batch may have hundreds of thousands."""

    id: int
    time: int
    stored: int
    measurement: int
    source: str
    model: str
    role: str
    sample: str
    analyte: str
    unit: str
    value: float | None
    low: float | None
    high: float | None
    quality: Quality
    sound: bool
    label: str | None
    phase: str
    reasons: str
    instruments: str
    metadata: str
    tunnel: str | None

    @property
    def is_judged(self) -> bool:
        """Return whether it has a value, or an assay's bound, that limits apply to."""
        return bool(self.sound) and (self.value, self.low, self.high) != (None, None, None)

    def as_result(self) -> Result:
        """Return its numbers as a result, which knows how a bound is held to limits and written."""
        return Result(
            sample=self.sample,
            analyte=self.analyte,
            unit=self.unit,
            value=self.value,
            low=self.low,
            high=self.high,
            quality=self.quality,
            reasons=[],
        )

    @property
    def replicates(self) -> str | None:
        """Return what it shares with its replicates, if it is of a plate's well."""
        if '"well"' not in self.metadata:
            return None
        return replicate_key(self.sample, msgspec.json.decode(self.metadata))


def mean_of(replicates: Sequence[Row]) -> Row:
    """Return the mean of those replicates that have a value, at the quality of the least sure; or else the first."""
    measured = [row for row in replicates if row.value is not None]
    if len(measured) < 2:
        return (measured or replicates)[0]
    value, low, high = (fmean(getattr(row, key) or 0.0 for row in measured) for key in ("value", "low", "high"))
    return max(measured, key=lambda row: row.quality != "good")._replace(value=value, low=low, high=high)


class Series(NamedTuple):
    """One analyte's results from one source, in order of time. The source is empty where there is no other."""

    analyte: str
    source: str
    rows: list[Row]


class Scope:
    """What the parts of a report need to know of one monitor and one batch."""

    def __init__(self, config: Config, journal: JournalReader, history: History, batch: str, present: int) -> None:
        self.journal, self.history, self.monitor = journal, history, history.monitor
        self.life = history.batches[batch]
        self.runs = [Run(run.start, min(run.until, present)) for run in self.life.runs if run.start < present]
        self.rows = sorted(self._sample_rows(), key=attrgetter("time", "id"))
        self.series = self._series()
        self._settings = list(self._recorded_settings()) or [(0, config.monitors[self.monitor])]
        self._bands = {row.id: bands for series in self.series for row, bands in self._bands_along(series)}
        self.quiet_runs = [
            Run(start, until)
            for start, until, _, phase in history.periods.stretches()
            if start < self.life.until and self.life.start < until and self.is_quiet(phase, start)
        ]

    def settings_at(self, time: int) -> Monitor:
        """Return the monitor's settings that judged what was stored at this time."""
        return self._settings[self._version_at(time)][1]

    def specification(self, row: Row) -> Band | None:
        """Return the limits that a result was held to, if any."""
        return self._bands[row.id].get("specification")

    def warning_limits(self, row: Row) -> Band | None:
        """Return the warning limits that a result was held to, if any."""
        return self._bands[row.id].get("warning")

    def is_quiet(self, phase: str, time: int) -> bool:
        """Return whether no reading was expected in this phase, by the settings of that time."""
        return self.settings_at(time).is_quiet(phase)

    def sources(self) -> set[str]:
        """Return the names that the monitor's sources had during the batch."""
        versions = slice(self._version_at(self.life.start), self._version_at(self.life.until) + 1)
        configured = {source for _, settings in self._settings[versions] for source in settings.sources}
        return configured | {row.source for row in self.rows}

    def kept_since(self) -> int:
        """Return the time before which retention has removed results, or 0."""
        removed = self.journal.audit.removed_results()
        if not removed:
            return 0
        return self.journal.results.get(removed + 1).time if removed < self.journal.results.last_id() else EVER

    def _version_at(self, time: int) -> int:
        """Return the place of the settings that held at this time; or of the first, if it is before all."""
        return max(bisect_right(self._settings, time, key=lambda entry: entry[0]) - 1, 0)

    def _bands_along(self, series: Series) -> Iterator[tuple[Row, dict[str, Band]]]:
        """Yield each result with its bands, as the daemon had them: wider while the process settled into a phase."""
        analyte, start = series.analyte, self.life.start
        schedule = Schedule(phase=self.history.periods.at(start - 1).phase, time=start)
        if not schedule.phase:  # nothing came before that the process could be settling from
            schedule = Schedule()
        for version, rows in groupby(series.rows, key=lambda row: self._version_at(row.stored)):
            _, settings = self._settings[version]
            plan = plan_of(self.journal, self.monitor, settings, analyte)
            rules = Rules(analyte, specification=settings.limits.get(analyte), plan=plan)
            for row in rows:
                schedule.advance(plan, analyte, row.time, row.phase)
                yield row, rules.bands_on_schedule(schedule)

    def _sample_rows(self) -> Iterator[Row]:
        """Yield the batch's results of samples, under each name that the monitor has had."""
        for name in self.history.names:
            rows = self.journal.results.rows(Row._fields, select_between(name, 0, EVER, self.life.name))
            yield from (row for row in map(Row._make, rows) if row.role == "sample")

    def _series(self) -> list[Series]:
        """Return the results by analyte and source. Instruments that a model reads together count as one source."""
        names = self.journal.source_names()
        sources = [names.present(row.source, row.measurement) for row in self.rows]
        inputs = map(msgspec.json.decode, {row.instruments for row in self.rows})
        if len(set(sources)) < 2 or any(len(instruments) > 1 for instruments in inputs):
            sources = [""] * len(sources)
        rows: dict[tuple[str, str], list[Row]] = {}
        for row, source in zip(self.rows, sources, strict=True):
            rows.setdefault((row.analyte, source), []).append(row)
        return [Series(analyte, source, own) for (analyte, source), own in rows.items()]

    def _recorded_settings(self) -> Iterator[tuple[int, Monitor]]:
        """Yield the time of each config in the audit log that has the monitor, and how that had it judge results."""
        for change in self.journal.changes.of_kind("config"):
            monitors = change.detail["monitors"]
            if keys := next((monitors[name] for name in reversed(self.history.names) if name in monitors), None):
                judging = {key: keys[key] for key in _JUDGING_KEYS if key in keys}
                judging |= {"sources": list(keys["sources"]), "drift": {"target": keys["drift"]["target"]}}
                yield change.time, Monitor.model_validate(judging)
