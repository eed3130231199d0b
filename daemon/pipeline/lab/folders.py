"""The loop's side of the lab's folders: it keeps their files in the ledger, and raises the alarm `lab`."""

import logging
import queue
from collections.abc import Callable, Collection
from functools import partial
from pathlib import PurePath

from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.commands.lab.wanted import wanted_by
from titerwatch.daemon.commands.requests import Lab, Reply
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.pipeline.arrivals.losses import Losses
from titerwatch.daemon.pipeline.lab.intake import LabIntake
from titerwatch.daemon.pipeline.recording.judging import Monitoring
from titerwatch.daemon.pipeline.threads import ThreadPlan
from titerwatch.daemon.times import now
from titerwatch.daemon.worker.messages import Outcome
from titerwatch.drivers.sources.source import Arrival

log = logging.getLogger(__name__)
_ALL = -1  # as SQLite's limit on a number of rows


class LabFolders:
    """The config's lab folders. Only the loop's thread may call this."""

    def __init__(self, config: Config, journal: Journal, monitoring: Monitoring, losses: Losses) -> None:
        self._config, self._journal, self._monitoring = config, journal, monitoring
        self._accounts = {subject: _Account(subject, journal, losses) for subject in config.lab.subjects}

    def threads(self, submit: Submit) -> list[ThreadPlan]:
        """Return two threads for each folder: one that watches it, and one that imports its files."""
        config, files, plans = self._config, self._journal.files, []
        for subject, folder in config.lab.subjects.items():
            name = config.meant_monitor(folder.monitor)
            first = config.monitors_called(name)[0]
            wanted = wanted_by(config, config.monitors[first], self._monitoring.facts[first].units, folder.samples)
            intake = LabIntake(folder, name, wanted, partial(_submit_as, subject, submit), self._accounts[subject])
            faulty = [file.name for file in files.problems([subject], _ALL).latest]
            plans += [
                ThreadPlan(subject, partial(intake.source.run, intake, files.taken(subject)), intake.source.stop),
                ThreadPlan(f"{subject} import", partial(intake.run, faulty), intake.stop),
            ]
        return plans

    def update(self) -> None:
        """Store what the folders' threads have found out since the last call, and bring the alarms up to date."""
        for subject, account in self._accounts.items():
            if account.has_news:
                with self._monitoring.transaction():
                    problem = account.catch_up()
                    self._monitoring.alarms.reflect(AlarmKey("lab", subject), now(), problem, "all its files are used")


class _Account:
    """One folder's `Listener`. What its threads tell it waits until the loop calls `catch_up`."""

    def __init__(self, subject: str, journal: Journal, losses: Losses) -> None:
        self._subject, self._files, self._losses = subject, journal.files, losses
        self._news = queue.SimpleQueue[Callable[[], object]]()
        self._problem: str | None = ""  # until the first scan has reported

    @property
    def has_news(self) -> bool:
        """Whether there is anything to catch up with."""
        return not self._news.empty()

    def note_file(self, arrival: Arrival, outcome: Outcome) -> None:
        """Have what became of a file entered in the ledger."""
        self._news.put(partial(self._enter, arrival, outcome))

    def note_gone(self, names: Collection[str]) -> None:
        """Have files that no longer exist taken out of the ledger."""
        self._news.put(partial(self._files.drop, self._subject, names))

    def note_problem(self, problem: str | None) -> None:
        """Remember why the folder cannot be watched, or with None that it can."""
        if problem != self._problem:
            self._problem = problem
            self._news.put(lambda: None)

    def note_loss(self, count: int, cause: str) -> None:
        """Have a version of a file counted as lost."""
        self._news.put(partial(self._losses.add, self._subject, count, cause))

    def catch_up(self) -> str | None:
        """Store the news, and return what keeps the folder's values from arriving, if anything does."""
        for _ in range(self._news.qsize()):
            self._news.get()()
        total, faulty = self._files.problems([self._subject], _ALL)
        if self._problem or not faulty:
            return self._problem or None
        # Chosen by name, since the alarm is raised anew when its words change, and a file is tried again and again.
        file = max(faulty, key=lambda file: file.name)
        cause = file.cause if file.cause.startswith(PurePath(file.name).name) else f"{file.name}: {file.cause}"
        return f"{total} file(s) cannot be used in full; {cause}"

    def _enter(self, arrival: Arrival, outcome: Outcome) -> None:
        """Enter a file in the ledger, and log a fault that is new."""
        if self._files.note(self._subject, arrival, outcome, now()):
            log.warning("%s: %r: %s", self._subject, arrival.name, outcome.cause)


def _submit_as(user: str, submit: Submit, command: Lab) -> Reply:
    """Have the loop carry out a command in a folder's name, and return the reply."""
    return submit(command, user)
