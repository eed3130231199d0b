"""The entries of the audit log that bear on a batch, in words, and its reviews."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any

import msgspec

from titerwatch.daemon.commands.batches.periods import Period, declarations_of
from titerwatch.daemon.commands.batches.reviews import ReviewDetail
from titerwatch.daemon.journal.records import Change
from titerwatch.daemon.report.change_words import MODEL_STEPS, in_words, period_in_words
from titerwatch.daemon.report.lab import BatchLab
from titerwatch.daemon.report.records import ReportedAlarm, ReportedChange, ReportedReview
from titerwatch.daemon.report.scope import Scope
from titerwatch.daemon.report.spans import counted
from titerwatch.daemon.times import readable_time

_LISTED_OTHERWISE = "batch", "review", "lab", "limits"  # kinds of entry; the limits by the `learn` that set them


class BatchLog:
    """The batch's share of the audit log."""

    def __init__(self, scope: Scope, lab: BatchLab) -> None:
        self._scope, self._lab = scope, lab
        self._entries = [change for change in scope.journal.changes.all() if change.monitor in scope.history.names]
        self._naming = list(self._entries_naming_batch())

    def changes(self) -> list[ReportedChange]:
        """Return the changes in the order in which they were made."""
        declarations = (self._declaration(change) for change in self._naming if change.kind == "batch")
        changes = [*declarations, *self._lab_imports(), *self._config_changes(), *self._other_changes()]
        return sorted(changes, key=attrgetter("id"))

    def reviews(self, alarms: Sequence[ReportedAlarm], changes: Sequence[ReportedChange]) -> Iterator[ReportedReview]:
        """Yield the reviews, oldest first, each with what the record has gained since."""
        for change in reversed(self._naming):
            if change.kind == "review":
                review = msgspec.convert(change.detail, ReviewDetail)
                is_newer = {
                    "results": any(row.id > review.last_result for row in self._scope.rows),
                    "alarms": any(alarm.id > review.last_alarm_event for alarm in alarms),
                    "lab values": any(row > review.last_lab for row in self._lab.entries()),
                    "changes": any(other.id > change.id for other in changes),
                }
                yield ReportedReview(
                    monitor=self._scope.monitor,
                    time=change.time,
                    reviewer=review.reviewer,
                    user=change.user,
                    comment=review.comment,
                    audit=review.head,
                    added_since=[kind for kind in is_newer if is_newer[kind]],
                )

    def _entries_naming_batch(self) -> Iterator[Change]:
        """Yield the declarations and reviews of the batch, the latest first, under whichever name it had then."""
        scope, names = self._scope, {self._scope.life.name}
        entries = declarations_of(scope.journal, scope.monitor, scope.history.former_names)
        entries += [change for change in self._entries if change.kind == "review"]
        for change in sorted(entries, key=attrgetter("id"), reverse=True):
            detail = change.detail
            if detail.get("action") == "rename":
                if detail["batch"] in names:
                    names.add(detail["replaces"])
                    yield change
                else:
                    names.discard(detail["replaces"])  # until then, that was another batch's name
            elif detail.get("action") != "carry":
                is_of_its_phases = detail["batch"] is None and scope.life.covers(detail["start"])
                if is_of_its_phases or names & {detail["batch"], detail.get("replaces"), *detail.get("results_of", ())}:
                    yield change

    def _declaration(self, change: Change) -> ReportedChange:
        """Return a start, end, rename or correction of a batch, or a change of phase."""
        what, marked = period_in_words(Period.of(change)), change.detail["results"]
        if marked:
            what += f"; {counted(marked, 'result')} marked again"
        return self._reported(change, what, is_routine=not (marked or change.detail["reason"]))

    def _lab_imports(self) -> Iterator[ReportedChange]:
        """Yield each import that brought or corrected one of the batch's lab values, however much later."""
        entries = self._lab.entries()
        for change in self._entries:
            if change.kind == "lab" and (commit := self._scope.journal.audit.commit_of("changes", change.id)):
                own = [entries[row] for row in commit.added("lab") if row in entries]
                if own:
                    imported = f"imports {counted(len(own), 'lab value')} from {change.detail['file']}"
                    yield self._reported(change, "; ".join([imported, *filter(None, own)]), is_routine=not any(own))

    def _config_changes(self) -> Iterator[ReportedChange]:
        """Yield each config that was taken up during the batch and differs for the monitor or its sources."""
        for before, change in pairwise(self._scope.journal.changes.of_kind("config")):
            if self._scope.life.covers(change.time):
                old, new = self._settings_in(before), self._settings_in(change)
                if old and (keys := [key for key in old | new if old.get(key) != new.get(key)]):
                    yield self._reported(change, f"the config changes {', '.join(keys)}")

    def _settings_in(self, config: Change) -> dict[str, Any]:
        """Return the keys of the monitor and its sources that a config sets, with the release that ran it."""
        monitors, sources = config.detail["monitors"], config.detail["sources"]
        name = next((name for name in reversed(self._scope.history.names) if name in monitors), None)
        if name is None:
            return {}
        of_sources = {
            f"{key} of {source}": value
            for source in monitors[name]["sources"]
            for key, value in sources[source].items()
        }
        return _flattened(monitors[name] | of_sources | {"release": config.detail.get("release")})

    def _other_changes(self) -> Iterator[ReportedChange]:
        """Yield the grab samples that were drawn during the batch, and all else that was done to its monitor then."""
        life = self._scope.life
        for change in self._entries:
            detail = change.detail
            if change.kind == "sampled":
                if life.covers(detail["drawn"]):
                    what = f"sample {detail['sample']} is drawn at {readable_time(detail['drawn'])}"
                    yield self._reported(change, what, is_routine=not detail["reason"])
            elif change.kind not in _LISTED_OTHERWISE and self._is_during_batch(change):
                yield self._reported(change, in_words(change), is_routine=not self._bears_on_results(change))

    def _is_during_batch(self, change: Change) -> bool:
        """Return whether a change holds from a time in the batch, or swapped the model between its results."""
        if self._scope.life.covers(change.detail.get("time", change.time)):
            return True
        rows = self._scope.rows
        if change.kind != "model" or len({row.model for row in rows}) < 2:
            return False
        return min(row.stored for row in rows) < change.time < max(row.stored for row in rows)

    def _bears_on_results(self, change: Change) -> bool:
        """Return whether a change alters how results are made or judged, which trying a candidate does not."""
        if change.kind != "model":
            return change.kind != "update"
        is_first = change is next(entry for entry in self._entries if entry.kind == "model")
        return change.detail["step"] in MODEL_STEPS and not is_first

    def _reported(self, change: Change, what: str, is_routine: bool = False) -> ReportedChange:
        """Return an entry as the report has it."""
        reason = change.detail.get("reason") or ""
        return ReportedChange(
            change.id, self._scope.monitor, change.time, change.user, change.kind, what, reason, is_routine
        )


def _flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings by their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
