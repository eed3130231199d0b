"""Set a monitor's drift limits by hand: from history that a person names, or from the next readings."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.samples.vessels import vessel_in
from titerwatch.daemon.commands.batches.periods import Periods
from titerwatch.daemon.commands.courses import end_courses, learn_courses
from titerwatch.daemon.commands.models import deployment_of
from titerwatch.daemon.commands.requests import Learn
from titerwatch.daemon.commands.set_points import plan_of
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.stores.watching import Span
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.charts.history import GoodReading, has_no_level, learn_from
from titerwatch.daemon.monitoring.charts.limits import Limits
from titerwatch.daemon.monitoring.set_points import at_one_level
from titerwatch.daemon.times import EVER
from titerwatch.daemon.worker.messages import NO_MODEL


class _Learned(NamedTuple):
    """What came of learning one analyte's limits, by source."""

    limits: dict[str, Limits]
    refusals: dict[str, str]  # why a source has none


def learn_limits(journal: Journal, config: Config, command: Learn, user: str) -> Iterator[str]:
    """Record a course, or new limits for each analyte, which the charts then start anew with. Yield lines about it."""
    name, model = command.monitor, deployment_of(journal, command.monitor).live
    if model == NO_MODEL:
        raise TiterwatchError(f"{name} has no model yet, and so no values to learn limits from")
    monitor = config.monitors[name]
    names_history = bool(command.start or command.end or command.batches)
    journal.changes.add(user, "learn", name, {"reason": command.reason})
    if command.is_course or monitor.drift.target == "course":
        yield from learn_courses(journal, config, command, user)
        return
    if unknown := set(command.batches) - {batch.name for batch in journal.batches.of_monitor(name)}:
        raise TiterwatchError(f"{name} has no results of the batch {min(unknown)}")
    yield from end_courses(journal, name, monitor, user)
    span = Span(command.start or 0, command.end or EVER, command.batches, phases=monitor.phases)
    periods = Periods(journal, name)
    for analyte in journal.watching.analytes(name):
        detail = {"analyte": analyte, "basis": basis_of(monitor, model)}
        if not names_history:
            journal.changes.add(user, "limits", name, detail | {"limits": None})
            yield f"{name}: {analyte} learns from its next {monitor.drift_of(analyte).baseline} good readings"
            continue
        plan = plan_of(journal, name, monitor, analyte)
        histories = {
            source: at_one_level(history, plan, analyte, lambda time: periods.at(time).phase)
            for source, history in _histories(journal, name, analyte, model, span).items()
        }
        learned, refusals = _learn_each(histories, monitor, analyte)
        for source, limits in learned.items():
            history = {"start": span.start, "end": span.end, "batches": span.batches}
            journal.changes.add(user, "limits", name, {**detail, "source": source, "limits": limits, **history})
        yield f"{name}: {analyte} has new limits"
        for source, cause in refusals.items():
            yield f"{name}: {analyte} keeps its limits for {source}, as {cause}"


def _histories(journal: Journal, monitor: str, analyte: str, model: str, span: Span) -> dict[str, list[GoodReading]]:
    """Return the good readings of each of the analyte's series, and of each named vessel in them, by their keys."""
    states = journal.watching.series_states(monitor, analyte)
    histories: dict[str, list[GoodReading]] = {source: [] for source in states}
    is_one_series = len(histories) == 1  # then it has the readings of all the sources
    for source, readings in journal.watching.good_readings(monitor, analyte, model, span).items():
        series = next(iter(histories)) if is_one_series else source
        histories[series] = sorted([*histories.get(series, []), *readings], key=attrgetter("time"))
    for source, state in states.items():
        for vessel in state.vessels:
            by_source = journal.watching.good_readings(monitor, analyte, model, span._replace(sample=vessel))
            histories[vessel_in(source, vessel)] = by_source.get(source, [])
    return histories


def _learn_each(histories: dict[str, list[GoodReading]], monitor: Monitor, analyte: str) -> _Learned:
    """Return the limits of each source that has enough history. Refuse the command if none has."""
    learned, refusals = {}, {}
    for source, history in histories.items():
        if has_no_level(history, monitor.drift, analyte):
            refusals[source] = f"{analyte} plainly rises or falls there, so it has no level; for batches, add --course"
            continue
        try:
            learned[source] = learn_from(history, monitor.drift, analyte)
        except TiterwatchError as error:
            refusals[source] = str(error)
    if not learned:
        raise TiterwatchError(next(iter(refusals.values()), "the history has no good readings"))
    return _Learned(learned, refusals)


def basis_of(monitor: Monitor, model: str) -> str:
    """Return what limits belong to: one model and one set of drift settings."""
    return f"{model} {monitor.drift.model_dump_json(exclude_defaults=True)}"


def settings_in(basis: str) -> str:
    """Return the drift settings of a basis, without its model."""
    return basis.partition(" ")[2]
