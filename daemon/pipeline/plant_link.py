"""The link to the control system, as the loop sees it: a thread, what that reads, and the alarms about it."""

import time
from collections.abc import Mapping
from functools import partial

from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.plant import Input
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.pipeline.mailbox import Mailbox
from titerwatch.daemon.pipeline.threads import ThreadPlan
from titerwatch.daemon.plant.link.events import EventTags
from titerwatch.daemon.plant.link.reports import LINK_ALARM, TAG_ALARM, TagReading
from titerwatch.daemon.plant.link.set_points import SetPointTags
from titerwatch.daemon.plant.link.variables import VariableLog
from titerwatch.daemon.times import now
from titerwatch.daemon.worker.messages import ModelFacts

MOST_NAMED = 5  # tags, in the alarm's message


class PlantLink:
    """Serves a config that has `plant`. All its methods are for the loop."""

    def __init__(
        self, config: Config, journal: Journal, models: Mapping[str, ModelFacts], mailbox: Mailbox, carry_out: Submit
    ) -> None:
        from titerwatch.daemon.plant.link.client import PlantClient  # its library is an extra

        assert config.plant
        self._plant, self._journal, self._mailbox = config.plant, journal, mailbox
        self._client = PlantClient(config, models, lambda readings: mailbox.post(partial(self._take, readings)))
        self._events = EventTags(self._plant, journal, carry_out)
        self._set_points = SetPointTags(self._plant, journal, carry_out)
        variables = [path for path in self._plant.read if Input.at(path).is_variable]
        self._variables = VariableLog(journal.variables, variables)
        self._failing_since: dict[str, float] = {}  # by path, or "" for the link; on the monotonic clock
        self._unstored: dict[str, TagReading] = {}  # by path: the latest reading that came while the disk was full
        self._is_disk_full = False

    def thread(self) -> ThreadPlan:
        """Return the thread that talks to the control system."""
        return ThreadPlan("plant", self._client.run, self._client.stop)

    @property
    def has_tried(self) -> bool:
        """Whether the tags have been read once, or a first session has failed."""
        return self._client.state is not None

    def tick(self, alarms: AlarmBook, is_disk_full: bool) -> None:
        """Store what is due, and bring the alarms up to date. Call often, within the monitoring's transaction."""
        self._is_disk_full = is_disk_full
        if not is_disk_full:
            self._store(list(self._unstored.values()))
            self._unstored = {}
            self._variables.repeat_steady()
            if self._set_points.due:  # a command cannot run within this transaction
                self._mailbox.post(partial(self._set_points.take, []))
        if (state := self._client.state) is None:
            return
        refusals = self._events.problems | self._set_points.problems
        problems = {"": state.problem} if state.problem else state.tag_problems | refusals
        moment = time.monotonic()
        self._failing_since = {path: self._failing_since.get(path, moment) for path in problems}
        lasting = [path for path in problems if moment - self._failing_since[path] > self._plant.alarm_after_seconds]
        if state.problem:
            if lasting:
                alarms.raise_(LINK_ALARM, now(), f"no link to the control system at {state.problem}")
            return
        alarms.clear(LINK_ALARM, now(), "the link is up again")
        if lasting or not problems:
            message = _listed({path: problems[path] for path in lasting})
            alarms.reflect(TAG_ALARM, now(), message, "every tag works again")

    def _take(self, readings: list[TagReading]) -> None:
        """Store the variables that the thread has read, and act on the other tags."""
        if self._is_disk_full:
            self._unstored |= {reading.path: reading for reading in readings}
        elif any(map(self._variables.is_news, readings)):
            with self._journal.transaction():
                self._store(readings)
        self._events.take(readings)
        self._set_points.take(readings)

    def _store(self, readings: list[TagReading]) -> None:
        """Store the readings that change a variable."""
        for reading in filter(self._variables.is_news, readings):
            self._variables.add(reading)


def _listed(problems: Mapping[str, str]) -> str | None:
    """Return the first few of the tags' problems as one message, or None if there are none."""
    named = [f"{path}: {problems[path]}" for path in sorted(problems)[:MOST_NAMED]]
    if len(problems) > MOST_NAMED:
        named.append(f"and {len(problems) - MOST_NAMED} more")
    return "; ".join(named) or None
