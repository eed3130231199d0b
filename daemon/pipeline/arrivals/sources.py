"""The loop's side of the sources: it queues what they offer, and tells them what became of it."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.result import Result
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.pipeline.arrivals.frame_sets import FrameSets
from titerwatch.daemon.pipeline.arrivals.losses import Losses
from titerwatch.daemon.pipeline.arrivals.queues import Queues
from titerwatch.daemon.pipeline.mailbox import Mailbox
from titerwatch.daemon.pipeline.threads import ThreadPlan
from titerwatch.daemon.worker.messages import OUT_OF_REACH, Job, Outcome
from titerwatch.drivers.sources.source import Arrival, Receipt


class OverdueFrame(NamedTuple):
    """A camera frame whose set is still incomplete, and what is missing."""

    source: str
    frame: Arrival
    cause: str


class Sources:
    """The config's sources, and their arrivals that have no result yet. Only the loop's thread may call this."""

    def __init__(self, config: Config, journal: Journal, mailbox: Mailbox) -> None:
        self._config, self._journal, self._mailbox = config, journal, mailbox
        self._drivers = {name: settings.open() for name, settings in config.sources.items()}
        self._frame_sets = {
            name: FrameSets(getattr(settings, "set_seconds", 0)) for name, settings in config.sources.items()
        }
        self._gone: list[tuple[str, str]] = []  # the source and name of each file that no longer exists
        self.queues = Queues(config.sources)
        self.losses = Losses([*config.sources, *config.monitors, *config.lab.subjects])
        self.problems: dict[str, str | None] = {}  # of each source that has reported; None if it works

    def threads(self) -> list[ThreadPlan]:
        """Return a thread for each source, which goes on from the files that the journal has already taken."""
        plans = []
        for name, driver in self._drivers.items():
            spool = self._config.state / "spool" / self._journal.source_names().first(name)
            intake = _Intake(name, spool, self._first_watched_ns(name), self._mailbox, self)
            plans.append(ThreadPlan(name, partial(driver.run, intake, self._journal.files.taken(name)), driver.stop))
        return plans

    def admit(self, source: str, arrival: Arrival) -> None:
        """Queue an arrival for a worker. A camera frame is held until its set is complete."""
        if ready := self._frame_sets[source].add(arrival):
            self.queues.add(source, ready)

    def finish(self, job: Job, outcomes: list[Outcome]) -> None:
        """Free the source of an answered job for its next one, and leave the job with an arrival for each outcome.

        If the folder is out of reach, all that waited is added to both, so that the source offers it again in order.
        """
        self.queues.finish(job, outcomes)
        if outcomes[-1].is_out_of_reach:
            behind = self.queues.hand_back(job.source)
            job.arrivals += behind
            outcomes += [OUT_OF_REACH] * len(behind)

    def give_receipts(self, job: Job, outcomes: Sequence[Outcome], results: Sequence[list[list[Result]]]) -> None:
        """Tell the source what became of each of a job's arrivals, once that is committed."""
        for arrival, outcome, arrival_results in zip(job.arrivals, outcomes, results, strict=True):
            if outcome.loss:
                self.losses.add(job.source, outcome.loss.count, f"{arrival.name}: {outcome.loss.cause}")
            receipt = Receipt(
                final=outcome.settles(arrival),
                cause=outcome.cause,
                results=arrival_results,
                is_out_of_reach=outcome.is_out_of_reach,
                bookmark=outcome.bookmark,
                has_more=outcome.rest == "more",
            )
            for file in arrival.files:
                self._drivers[job.source].done(file, receipt)
                if receipt.final:
                    self._frame_sets[job.source].discard(file)

    def overdue_frames(self) -> Iterator[OverdueFrame]:
        """Yield, once, each frame that has waited too long for the rest of its set."""
        for source, frame_sets in self._frame_sets.items():
            for frame, cause in frame_sets.overdue():
                if self._journal.files.has_taken(source, frame.name, frame.stamp):
                    frame_sets.discard(frame)
                else:
                    yield OverdueFrame(source, frame, cause)

    def count_waiting(self, source: str) -> int:
        """Return how many of the source's arrivals are queued, with a worker, or held for their set."""
        return self.queues.length(source) + len(self._frame_sets[source])

    @property
    def have_all_reported(self) -> bool:
        """Whether each source has said that it works, or why it does not."""
        return len(self.problems) == len(self._drivers)

    def note_problem(self, source: str, problem: str | None) -> None:
        """Remember why a source cannot work or, with None, that it works."""
        self.problems[source] = problem

    def note_gone(self, source: str, names: Sequence[str]) -> None:
        """Remember that these files no longer exist, until `forget_gone` is called."""
        self._gone += [(source, name) for name in names]

    def forget_gone(self) -> None:
        """Take the files that no longer exist out of the journal's ledger. Call within a transaction."""
        self._journal.files.forget(self._gone)
        self._gone.clear()

    def _first_watched_ns(self, name: str) -> int:
        """Return the time of the first config on record that has this source, by its name or by its folder."""
        path = self._config.sources[name].model_dump(mode="json", include={"path"}).get("path")
        for change in self._journal.changes.of_kind("config"):
            sources = change.detail["sources"]
            if name in sources or (path and any(source.get("path") == path for source in sources.values())):
                return change.time * 1000
        return time.time_ns()


@dataclass
class _Intake:
    """The `Intake` that one source's thread is given. It passes each call on to the loop, and so never blocks."""

    name: str
    spool: Path
    first_watched_ns: int
    _mailbox: Mailbox
    _sources: Sources

    def offer(self, arrival: Arrival) -> None:
        """Hand over a file or a message to be measured."""
        self._mailbox.post(partial(self._sources.admit, self.name, arrival))

    def report(self, problem: str | None) -> None:
        """Say why the source cannot work, or that it works again."""
        self._mailbox.post(partial(self._sources.note_problem, self.name, problem))

    def lose(self, count: int, cause: str) -> None:
        """Say that measurements were made, but will never be offered."""
        self._mailbox.post(partial(self._sources.losses.add, self.name, count, cause))

    def forget(self, names: Collection[str]) -> None:
        """Say that these taken names no longer exist."""
        self._mailbox.post(partial(self._sources.note_gone, self.name, list(names)))
