"""Build a monitor's watch from the config and the journal, and store what it has come to know.

A watch has a series of readings, with its charts and alarms, for each source and analyte. The journal keeps each series
under the first name that its source had, so that it outlasts a rename.
"""

from collections.abc import Mapping, Sequence

import msgspec

from titerwatch.core.result import PROBABILITY
from titerwatch.daemon.commands.limits import basis_of, settings_in
from titerwatch.daemon.commands.set_points import plan_of
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.stores.watching import AnalyteState, SeriesKey, Span
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.book import AlarmBook, AlarmHandle
from titerwatch.daemon.monitoring.charts.limits import NO_DRIFT
from titerwatch.daemon.monitoring.drift import DriftWatch
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.monitoring.format_1 import SharedState
from titerwatch.daemon.monitoring.monitor import MonitorWatch, SourceState
from titerwatch.daemon.monitoring.rules import Rules
from titerwatch.daemon.monitoring.series import Series, SeriesState
from titerwatch.daemon.monitoring.standards import Standards
from titerwatch.daemon.pipeline.recording.course_storage import StoredCourses
from titerwatch.daemon.times import now
from titerwatch.daemon.worker.messages import NO_MODEL, ModelFacts

_KINDS_OF_A_SOURCE = (
    *("drift", "course", "slow", "specification", "warning"),
    *("class", "suspect", "late", "control", "plate"),
)


def charted_sources(monitor: Monitor, facts: ModelFacts) -> list[str]:
    """Return the sources that have series of their own.

    A pair goes with its first instrument. Where only one source feeds that, so does a spectrum that found no partner.
    """
    if len(facts.inputs) > 1:
        leading = [source for source, feeds in monitor.sources.items() if feeds == facts.inputs[0]]
        if len(leading) == 1:
            return leading
    return list(monitor.sources)


class StoredWatch:
    """A monitor's watch, tied to the journal. Create and save it within a transaction."""

    def __init__(
        self,
        journal: Journal,
        book: AlarmBook,
        standards: Standards,
        name: str,
        monitor: Monitor,
        facts: ModelFacts,
        model: str,
    ) -> None:
        """`name` is the monitor's, and `model` is the SHA-256 of its live model."""
        self._journal, self._book, self._name, self._model = journal, book, name, model
        self._basis = basis_of(monitor, model)
        self._first_names = {source: journal.source_names().first(source) for source in monitor.sources}
        remembered = journal.watching.recall("monitor", name, dict[str, SourceState])
        sources = {source: remembered.get(first, SourceState()) for source, first in self._first_names.items()}
        charted = charted_sources(monitor, facts)
        # An alarm names its source only where the monitor has several.
        named = {source: source if len(charted) > 1 else "" for source in charted}
        # Format 1 remembered no sources, and its alarms were about all of them.
        known = [source for source in charted if self._first_names[source] in remembered or not remembered]
        self._hand_over_alarms([(sources[source].named, named[source]) for source in known])
        self._courses = StoredCourses(journal, book, name, monitor, facts.units, named)
        series: dict[str, dict[str, Series]] = {source: {} for source in charted}
        for analyte, unit in facts.units.items():
            rules = Rules(
                analyte,
                drift=monitor.drift_of(analyte),
                specification=monitor.limits.get(analyte),
                is_class=unit == PROBABILITY,
                is_unwanted=analyte in monitor.alarm_classes,
                smoothing=monitor.smoothing,
                is_check=monitor.is_check(analyte),
                plan=plan_of(journal, name, monitor, analyte),
            )
            for source, loaded in self._load_series(rules, named).items():
                series[source][analyte] = loaded
                sources[source].named = named[source]
        control_alarms = {}
        controls = [] if model == NO_MODEL else monitor.controls  # with no values, every control would fail
        if monitor.controls:
            for source in charted:
                control_alarms[source] = AlarmHandle(book, AlarmKey("control", name, source=named[source]))
        plate_alarms = {
            source: AlarmHandle(book, AlarmKey("plate", name, source=named[source]))
            for source in charted
            if facts.is_assay
        }
        self.watch = MonitorWatch(
            series, sources, standards, controls, control_alarms, plate_alarms, facts.gathers, self._courses.watches
        )
        journal.watching.keep_only(name, facts.units)
        self.save()

    def store_learning(self) -> None:
        """Store the limits and the history that its series have gained."""
        for source, by_analyte in self.watch.series.items():
            for analyte, series in by_analyte.items():
                key = SeriesKey(self._name, analyte, self._first_names[source])
                while series.drift.dropped:
                    self._journal.watching.forget_baseline(key.of_vessel(series.drift.dropped.pop()))
                for vessel, watch in series.drift.named():
                    self._store_steps(key.of_vessel(vessel), watch)

    def save(self) -> None:
        """Store the watch's state."""
        self.store_learning()
        self._courses.save()
        states: dict[str, AnalyteState] = {}
        for source, by_analyte in self.watch.series.items():
            for analyte, series in by_analyte.items():
                states.setdefault(analyte, AnalyteState()).sources[self._first_names[source]] = series.state
        for analyte, state in states.items():
            self._journal.watching.save_chart(self._name, analyte, msgspec.json.encode(state).decode())
        sources = {self._first_names[source]: state for source, state in self.watch.sources.items()}
        self._journal.watching.remember("monitor", self._name, sources)

    def _load_series(self, rules: Rules, named: Mapping[str, str]) -> dict[str, Series]:
        """Return one analyte's series by source. Those of another model or other settings start anew."""
        store = self._journal.watching
        states = store.series_states(self._name, rules.analyte) or self._states_of_format_1(rules.analyte, named)
        by_source = {}
        for source, name_in_alarms in named.items():
            key = SeriesKey(self._name, rules.analyte, self._first_names[source])
            state = states.get(key.source, SeriesState())
            has_course = self._courses.follows(source, rules.analyte)
            own_rules = rules._replace(drift=NO_DRIFT) if has_course else rules
            series = by_source[source] = Series(own_rules, self._book, self._name, name_in_alarms, state)
            for vessel, watch in series.drift.named():
                self._resume(key.of_vessel(vessel), watch, state)
                if has_course:
                    watch.stand_down(now(), "a course has been learned")
            state.basis = self._basis
        return by_source

    def _resume(self, key: SeriesKey, watch: DriftWatch, state: SeriesState) -> None:
        """Give a drift watch its stored limits and history, or have it start anew if those limits are new to it."""
        change, limits = self._journal.watching.limits(key, self._basis)
        if (state.basis, watch.memory.limits_change) == (self._basis, change):
            watch.go_on_with(limits, self._journal.watching.baseline(key))
            return
        watch.memory.limits_change = change
        is_new_model = state.basis != self._basis and settings_in(state.basis) == settings_in(self._basis)
        watch.start_anew(limits, state.schedule.set_point, now(), is_same_process=is_new_model)

    def _store_steps(self, key: SeriesKey, watch: DriftWatch) -> None:
        """Store the limits and the history that a drift watch has gained."""
        store = self._journal.watching
        for step in watch.take_steps():
            if step.learned or step.drops_limits:
                detail = {"analyte": key.analyte, "source": key.source, "basis": self._basis, "limits": step.learned}
                watch.memory.limits_change = self._journal.changes.add("titerwatch", "limits", key.monitor, detail)
            if step.remembered:
                store.extend_baseline(key, [step.remembered])
            if step.forgets_history:
                store.forget_baseline(key)

    def _states_of_format_1(self, analyte: str, named: Mapping[str, str]) -> dict[str, SeriesState]:
        """Return for each source a copy of the one state that a journal of format 1 had. Take over its baseline too."""
        if (saved := self._journal.watching.chart(self._name, analyte)) is None:
            return {}
        shared = msgspec.json.decode(saved, type=SharedState)
        store, states = self._journal.watching, {}
        span = Span(after=shared.baseline_from)
        begun = store.good_readings(self._name, analyte, self._model, span) if shared.baseline else {}
        for source, name_in_alarms in named.items():
            key = SeriesKey(self._name, analyte, self._first_names[source])
            is_drifting = self._book.standing(AlarmKey("drift", self._name, analyte, name_in_alarms)) is not None
            states[key.source] = shared.of_source(key.source, is_drifting)
            store.extend_baseline(key, begun.get(key.source, []))
        return states

    def _hand_over_alarms(self, names: Sequence[tuple[str, str]]) -> None:
        """Keep alarms standing whose source goes by another name in them, as when a second probe is added.

        `names` has each source's old and new name in alarms.
        """
        book = self._book
        standing = [key for key in book.active if key.subject == self._name and key.kind in _KINDS_OF_A_SOURCE]
        old_keys: dict[AlarmKey, AlarmKey] = {}  # by new key, as are the messages
        messages: dict[AlarmKey, str] = {}
        for key in sorted(standing):
            for old, new in names:
                if key.source == old and old != new:
                    new_key = key._replace(source=new)
                    old_keys[new_key] = key
                    messages[new_key] = (book.standing(key) or "").removeprefix(f"{old}: ")
        for old_key in old_keys.values():
            book.make_way(old_key, now())
        for new_key, message in messages.items():
            AlarmHandle(book, new_key).raise_(now(), message)
