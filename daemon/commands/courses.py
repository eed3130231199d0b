"""Learn a monitor's course from the golden batches that a person names, and find the one that is in force."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.requests import Learn
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.stores.courses import CourseEntry, Scope
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.courses.learning import check_count, learn_course
from titerwatch.daemon.monitoring.courses.wording import describe
from titerwatch.daemon.times import EVER, now


class _Golden(NamedTuple):
    """A golden batch, and the monitor that has its results."""

    monitor: str
    batch: str


def learn_courses(journal: Journal, config: Config, command: Learn, user: str) -> Iterator[str]:
    """Record a course for each source that has measured the golden batches. Yield a line about each."""
    name, monitor = command.monitor, config.monitors[command.monitor]
    if not monitor.drift.enabled:
        raise TiterwatchError(f"{name} has `drift: false` in the config, so a course would not be watched")
    golden = _golden_batches(journal, config, command)
    units = _units(journal, name, golden.values())
    sources = _sources(journal, name)
    refusals = {}
    for source in sources:
        scope = Scope(name, source if len(sources) > 1 else None, list(units), monitor.phases)
        measured = {
            label: samples
            for label, (owner, batch) in golden.items()
            if (samples := journal.courses.samples(scope._replace(monitor=owner), batch))
        }
        try:
            course = learn_course(measured, scope.analytes, monitor.drift.false_alarms)
        except TiterwatchError as error:
            refusals[source] = str(error)
            continue
        journal.changes.add(user, "limits", name, CourseEntry(source, _basis_of(monitor), now(), course, units))
        subject = f"{name}, {source}" if scope.source else name
        yield f"{subject}: the course of {', '.join(units)} is learned {describe(course)}"
    if len(refusals) == len(sources):
        raise TiterwatchError(next(iter(refusals.values())))
    for source, cause in refusals.items():
        yield f"{name}: {source} gets no new course, as {cause}"


def end_courses(journal: Journal, name: str, monitor: Monitor, user: str) -> Iterator[str]:
    """End the monitor's courses, so that its analytes are held to levels again. Yield a line about each."""
    for source in _sources(journal, name):
        if (entry := journal.courses.entry(name, source, _basis_of(monitor))) and entry.course:
            journal.changes.add(user, "limits", name, CourseEntry(source, entry.basis, now()))
            yield f"{name}: {source} no longer follows a course"


def course_in_force(
    journal: JournalReader, name: str, monitor: Monitor, source: str, units: Mapping[str, str]
) -> CourseEntry | None:
    """Return the entry of a source's course, if it has one that fits the settings and the live model's `units`."""
    entry = journal.courses.entry(name, source, _basis_of(monitor))
    return entry if entry and entry.course and entry.units.items() <= units.items() else None


def _basis_of(monitor: Monitor) -> str:
    """Return what a course belongs to: one set of drift settings, whether or not they ask for a course by name."""
    target = {"target"} if monitor.drift.target == "course" else set()
    return monitor.drift.model_dump_json(exclude_defaults=True, exclude=target)


def _sources(journal: Journal, name: str) -> list[str]:
    """Return the first names of the sources that have series of their own."""
    states = (journal.watching.series_states(name, analyte) for analyte in journal.watching.analytes(name))
    return sorted({source for by_source in states for source in by_source})


def _golden_batches(journal: Journal, config: Config, command: Learn) -> dict[str, _Golden]:
    """Return by label the batches that the command names or, if it names none, all; but only those within its span.

    A vessel that has not run a named batch takes it from the other vessels of its monitor.
    """
    if not (command.batches or command.start or command.end):
        raise TiterwatchError("a course is learned from good batches: name them with --batch")
    name, start, end = command.monitor, command.start or 0, command.end or EVER
    vessels = config.monitors_called(name.removesuffix(f".{config.monitors[name].vessel}"))
    spans = {owner: journal.batches.of_monitor(owner) for owner in (name, *vessels)}
    if unknown := set(command.batches) - {batch.name for batches in spans.values() for batch in batches}:
        raise TiterwatchError(f"{name} has no results of the batch {min(unknown)}")
    own = {batch.name for batch in spans[name]}
    golden = {}
    for owner, batches in spans.items():
        wanted = set(command.batches or own) if owner == name else set(command.batches) - own
        for batch in reversed(batches):
            if batch.name in wanted and start <= batch.start <= batch.end <= end:
                golden[batch.name if owner == name else f"{batch.name} of {owner}"] = _Golden(owner, batch.name)
    check_count(len(golden), len(journal.watching.analytes(name)))
    return golden


def _units(journal: Journal, name: str, batches: Collection[_Golden]) -> dict[str, str]:
    """Return the unit of each watched analyte that the batches have sound values of."""
    units = journal.courses.units(journal.watching.analytes(name), batches)
    if not units:
        raise TiterwatchError("these batches have no sound values of any analyte that is watched now")
    for analyte, names in units.items():
        if len(names) > 1:
            raise TiterwatchError(f"these batches have {analyte} in both {min(names)} and {max(names)}")
    return {analyte: min(names) for analyte, names in units.items()}
