"""Recognise the sources and monitors that a new config has only renamed, and let them go on where they were."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from titerwatch.daemon.commands.batches.marking import carry_batch
from titerwatch.daemon.commands.models import deployment_of, note_deployment
from titerwatch.daemon.journal.alarm_book import open_book
from titerwatch.daemon.journal.records import Change
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.book import PriorityOf
from titerwatch.daemon.times import now
from titerwatch.drivers.settings import ReadSettings

log = logging.getLogger(__name__)
type Keys = Mapping[str, Any]  # a config, or one of its sources or monitors, as the audit log has it
_KINDS_OF_OTHERS = (
    "source",
    "unreadable",
    "gap",
    "vessel",
    "standard",
    "output",
    "refused",
)  # whose name a monitor may share
PLACE_KEYS = "path", "port", "address", "config"  # of a folder, a serial instrument, a stream and a camera


class _PossibleRename(NamedTuple):
    """An old name and a new one that have the same place. Of two of these, the greater is the likelier."""

    equal_keys: int
    recency: int
    old: str
    new: str


def follow_renames(journal: Journal, user: str, priority_of: PriorityOf) -> None:
    """Record each rename between the last two configs. Call it in the transaction that records the later one."""
    *earlier, latest = journal.changes.of_kind("config")
    before, config = earlier[-1].detail, latest.detail
    added = _without(config["sources"], before["sources"])
    staying = _without(config["sources"], added)
    known = _known_sources([*earlier, *journal.changes.of_kind("rename")])
    new_source_names = _matches(_without(known, staying), added, _source_place)
    for old, new in new_source_names.items():
        journal.rename_source(old, new, user)
        log.info("the source %s goes on as %s", old, new)

    def monitor_place(monitor: Keys) -> object:
        """Return what makes a monitor the same one: its sources, by today's names, its vessel and its model's file."""
        sources = {new_source_names.get(name, name) for name in monitor["sources"]}
        model = os.path.normpath(monitor["model"]) if monitor["model"] else monitor["analytes"]
        return sources, monitor.get("vessel"), model

    gone, added = _without(before["monitors"], config["monitors"]), _without(config["monitors"], before["monitors"])
    for old, new in _matches(gone, added, monitor_place).items():
        journal.rename_monitor(old, new, user)
        carry_batch(journal, old, new, user)
        _carry_models(journal, old, new, user)
        journal.watching.hand_on(old, new, _carry_limits(journal, old, new, user))
        _carry_alarms(journal, old, new, priority_of)
        log.info("the monitor %s goes on as %s", old, new)


def _without(named: Mapping[str, Keys], others: Mapping[str, Keys]) -> dict[str, Keys]:
    """Return the sources or monitors whose names are not among the others."""
    return {name: keys for name, keys in named.items() if name not in others}


def _known_sources(changes: Iterable[Change]) -> dict[str, Keys]:
    """Return the last keys of each source that was ever configured, under its last name; the latest come last."""
    known: dict[str, Keys] = {}
    for change in sorted(changes, key=lambda change: change.id):
        if change.kind == "rename":
            del known[change.detail["from"]]
        else:
            known = _without(known, change.detail["sources"]) | change.detail["sources"]
    return known


def _source_place(source: Keys) -> object:
    """Return what makes a source the same one: its driver, and where that reads.

    For a plug-in with none of the usual keys, the place is all the keys that are its own.
    """
    for key in PLACE_KEYS:
        place = source.get(key)
        if isinstance(place, str):
            return source["driver"], os.path.normpath(place), source.get("host")
    return {key: value for key, value in source.items() if key not in ReadSettings.model_fields}


def _matches(gone: Mapping[str, Keys], added: Mapping[str, Keys], place_of: Callable[[Keys], object]) -> dict[str, str]:
    """Return the new name for each old one that has a successor in its place.

    Where several share a place, as two patterns may share a folder, those that are most alike are paired first.
    """
    candidates = [
        _PossibleRename(sum(added[new].get(key) == value for key, value in gone[old].items()), recency, old, new)
        for recency, old in enumerate(gone)
        for new in added
        if (old == new or old not in added) and place_of(gone[old]) == place_of(added[new])
    ]
    successors: dict[str, str] = {}
    for candidate in sorted(candidates, reverse=True):
        if candidate.old not in successors and candidate.new not in successors.values():
            successors[candidate.old] = candidate.new
    # A source that was left out for a while may be back under its own name, which is no rename.
    return {old: new for old, new in successors.items() if old != new}


def _carry_models(journal: Journal, old: str, new: str, user: str) -> None:
    """Let a promotion or a shadow stand, as it would have under the old name: until the model's file changes."""
    configured = [journal.changes.last("model", name, step="config") for name in (old, new)]
    if len({change.detail["live"] if change else None for change in configured}) > 1:
        return
    running, fresh = deployment_of(journal, old), deployment_of(journal, new)
    if running != fresh:
        step = "shadow" if running.live == fresh.live else "promote"
        note_deployment(journal, new, running, user, step=step, reason=f"it was named {old}")


def _carry_limits(journal: Journal, old: str, new: str, user: str) -> dict[int, int]:
    """Let the drift limits stand, since limits that are learned anew would take in a drift that is under way.

    Return the id of each new entry in the audit log, by that of the entry which it copies.
    """
    latest = {}
    for change in journal.changes.of_kind("limits", old):
        latest[tuple(change.detail.get(key) for key in ("analyte", "source", "basis"))] = change
    changes = sorted(latest.values(), key=lambda change: change.id)
    return {change.id: journal.changes.add(user, "limits", new, change.detail) for change in changes}


def _carry_alarms(journal: Journal, old: str, new: str, priority_of: PriorityOf) -> None:
    """Let the alarms that stand on the old name stand on the new one, since their causes have not gone."""
    with open_book(journal, priority_of) as book:
        for key in sorted(key for key in book.active if key.subject == old and key.kind not in _KINDS_OF_OTHERS):
            message = book.standing(key) or ""
            book.make_way(key, now())
            book.raise_(key._replace(subject=new), now(), message)
