"""Gather a batch's report from the journal."""

from collections.abc import Collection
from importlib.metadata import version

from titerwatch.daemon.commands.batches.history import BatchLife, every_history, having_batch
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.report.alarms import find_alarms
from titerwatch.daemon.report.changes import BatchLog
from titerwatch.daemon.report.continuous import is_continuous
from titerwatch.daemon.report.figures import analyte_figures, models_used
from titerwatch.daemon.report.lab import BatchLab
from titerwatch.daemon.report.records import MonitorSummary, Report
from titerwatch.daemon.report.scope import Scope
from titerwatch.daemon.report.spans import find_spans, merged, seconds_in
from titerwatch.daemon.times import now


def batch_report(config: Config, journal: JournalReader, batch: str, monitors: Collection[str] = ()) -> Report:
    """Return a batch's report, for these monitors or else for all that have it. Call it within a snapshot."""
    histories = [history for history in every_history(config, journal) if not monitors or history.monitor in monitors]
    present = now()
    scopes = [Scope(config, journal, history, batch, present) for history in having_batch(histories, batch)]
    whole = BatchLife.spanning([scope.life for scope in scopes])
    report = Report(
        batch=batch,
        state=whole.state,
        start=whole.start,
        end=_end_of(whole, present),
        station=config.web.title if config.web else "",
        made=present,
        release=version("titerwatch"),
        audit=journal.audit.head(),
    )
    for scope in scopes:
        _add_monitor(report, scope)
    report.alarms.sort(key=lambda alarm: alarm.raised)
    report.changes.sort(key=lambda change: change.id)
    return report


def _add_monitor(report: Report, scope: Scope) -> None:
    """Add all that one monitor has on record about the batch."""
    findings, lab = find_spans(scope), BatchLab(scope)
    alarms, notes = find_alarms(scope, lab, findings)
    log = BatchLog(scope, lab)
    changes = log.changes()
    has_limits = _has_limits(scope)
    summary = MonitorSummary(
        monitor=scope.monitor,
        start=scope.life.start,
        end=_end_of(scope.life, report.made),
        continuous=has_limits and is_continuous(scope),
        seconds_out_of_specification=seconds_in(findings.out_of_specification),
        seconds_unwatched=seconds_in(findings.unwatched),
        has_limits=has_limits,
    )
    if scope.kept_since() > scope.life.start:
        notes.append(f"Retention may have removed early results of {scope.monitor}, and their time is not judged here.")

    report.monitors.append(summary)
    report.notes += notes
    report.alarms += alarms
    report.out_of_specification += findings.out_of_specification
    report.unwatched += findings.unwatched
    if summary.continuous:
        report.divert += merged(findings.unproven)
    report.lab += lab.values()
    report.changes += changes
    report.analytes += [analyte_figures(scope, series) for series in scope.series]
    report.models += models_used(scope)
    report.reviews += log.reviews(alarms, changes)


def _end_of(life: BatchLife, present: int) -> int:
    """Return when a batch ended, or else how far it has got."""
    return max(min(life.until, present), life.start)


def _has_limits(scope: Scope) -> bool:
    """Return whether the monitor held the batch to a specification, or watched it for an unwanted class."""
    settings = scope.settings_at(scope.life.start)
    return bool(settings.alarm_classes or (settings.limits and not scope.rows)) or any(
        map(scope.specification, scope.rows)
    )
