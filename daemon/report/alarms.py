"""The alarms that belong to a batch.

An alarm is committed together with the readings that raise it, so the audit chain says which those were, whatever
their times. It follows them when a batch is corrected or renamed.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from titerwatch.daemon.commands.lab.bias import BIAS_WINDOW
from titerwatch.daemon.journal.records import Alarm
from titerwatch.daemon.journal.stores.batches import CommittedResult
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.report.lab import BatchLab
from titerwatch.daemon.report.records import ReportedAlarm
from titerwatch.daemon.report.scope import Scope
from titerwatch.daemon.report.spans import Findings
from titerwatch.daemon.times import EVER

_OF_A_SOURCE = "source", "unreadable", "gap", "standard"  # kinds whose subject is a source, and not a monitor
_OF_THE_STATION = "disk", "link", "tag"  # kinds that concern every monitor
_OF_THE_PRODUCT = "specification", "class"
_OF_A_LAPSE = "silence", "source", "unreadable", "suspect", "plate"


class OwnAlarms(NamedTuple):
    """A batch's alarms, and a note for each of another batch's that casts doubt on it."""

    alarms: list[ReportedAlarm]
    notes: list[str]


def find_alarms(scope: Scope, lab: BatchLab, findings: Findings) -> OwnAlarms:
    """Return the alarms that the batch raised or kept standing, in the order in which they were raised."""
    found = OwnAlarms([], [])
    for event in _candidates(scope):
        alarm = scope.journal.alarms.get(event.id)
        is_own = _has_raised(scope, lab, event)
        if is_own or _has_kept_up(scope, findings, alarm):
            fields = msgspec.structs.asdict(alarm)
            found.alarms.append(ReportedAlarm(**fields, monitor=scope.monitor, inherited=not is_own))
        elif alarm.kind == "bias" and _has_results_during(scope, alarm):
            found.notes.append(
                f"During this batch, the lab values of others showed that {scope.monitor}'s model is off: "
                f"{alarm.message} (alarm {alarm.id})."
            )
    return found


def _candidates(scope: Scope) -> Iterator[AlarmEvent]:
    """Yield the event that raised each alarm on the monitor or its sources that could be of the batch."""
    journal, sources = scope.journal, scope.sources()
    last_commit = journal.audit.commit_of("results", max((row.id for row in scope.rows), default=0))
    last_of_results = last_commit.link.last("alarm_events") if last_commit else 0
    for event in journal.alarms.raised_unless_cleared_before(scope.life.start):
        is_in_reach = event.time < scope.life.until or event.id <= last_of_results or event.kind == "bias"
        is_of_its_source = event.kind in _OF_A_SOURCE and event.subject in sources
        if is_in_reach and (is_of_its_source or event.kind in _OF_THE_STATION or event.subject in scope.history.names):
            yield event


def _has_raised(scope: Scope, lab: BatchLab, event: AlarmEvent) -> bool:
    """Return whether the batch's results or lab values raised an alarm; or, if nothing did, whether it ran then."""
    journal = scope.journal
    commit = journal.audit.commit_of("alarm_events", event.id)
    if commit and event.kind == "bias":
        standing = journal.lab.standing_as_of(event.subject, event.analyte, commit.link.last("lab"))
        compared = [row for row in standing if not row.doubt and row.least_difference is not None][-BIAS_WINDOW:]
        return any(row.id in lab.ids for row in compared if row.model == compared[-1].model)
    if commit and (results := journal.batches.committed(event.subject, commit.added("results"))):
        return any(result.batch == scope.life.name for result in _behind(event, results))
    return scope.life.covers(event.time)


def _behind(event: AlarmEvent, results: Sequence[CommittedResult]) -> list[CommittedResult]:
    """Return those of a commit's results that an alarm is about: one, or some wells of a plate."""
    results = [result for result in results if result.analyte == event.analyte] or list(results)
    # An event is moved on in time where it would come before the alarm's last, so its value is the surer sign.
    same_value = [result for result in results if event.value is not None and result.value == event.value]
    times = [result.time for result in same_value or results]
    time = max((time for time in times if time <= event.time), default=min(times))
    together = [result for result in results if result.time == time]
    if event.kind in _OF_THE_PRODUCT and (named := [result for result in together if _is_named(result, event)]):
        return named
    return [result for result in together if result in same_value] or together


def _is_named(result: CommittedResult, event: AlarmEvent) -> bool:
    """Return whether an alarm's message lists the result's sample among those that fail."""
    return bool(re.search(rf"(sample|so are|,) {re.escape(result.sample)}($|[,;)]| is called)", event.message))


def _has_kept_up(scope: Scope, findings: Findings, alarm: Alarm) -> bool:
    """Return whether an alarm that the batch did not raise stood for a fault of this batch too."""
    if alarm.kind == "standard":
        return _has_results_during(scope, alarm)
    if alarm.kind in _OF_THE_PRODUCT:
        # An excursion that begins as the alarm ends has an alarm of its own.
        spans = [span for span in findings.out_of_specification if alarm.analyte in span.analytes]
        return any(alarm.raised <= span.start < (alarm.cleared or EVER) for span in spans)
    if alarm.kind in _OF_A_LAPSE:
        return any(span.overlaps(alarm.raised, alarm.cleared or EVER) for span in findings.unwatched)
    return False


def _has_results_during(scope: Scope, alarm: Alarm) -> bool:
    """Return whether the batch has a result from while the alarm stood."""
    return any(alarm.raised <= row.time < (alarm.cleared or EVER) for row in scope.rows)
