"""The daemon's own reader, model, journal and monitoring, in this process: for tests that need no real daemon."""

import time
from contextlib import ExitStack
from functools import lru_cache
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import yaml

from support import in_process
from support.spectra import measure, two_column
from titerwatch.core.model_file import load_model
from titerwatch.daemon import state
from titerwatch.daemon.commands.models import configured_deployments, deployment_of, note_deployment
from titerwatch.daemon.config.file import load_config
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.pipeline.bundles import jobs
from titerwatch.daemon.pipeline.recorder import Recorder
from titerwatch.daemon.times import SECOND, now
from titerwatch.daemon.worker.answering import facts_of
from titerwatch.daemon.worker.collector import Collector
from titerwatch.daemon.worker.messages import Job
from titerwatch.daemon.worker.processing import Models, process, process_join
from titerwatch.drivers.sources.source import Arrival

_load = lru_cache(maxsize=8)(load_model)


class Desk(ExitStack):
    """One monitor, `line`, whose files are read, judged and stored by the time a call returns.

    `sources` is as in a monitor's config, `source` has keys for each of them, and the other keywords are the monitor's.
    With None for its model, it needs `analytes`.
    Nothing ticks, so the alarms about the service itself, and those of silence and standards, are never raised.
    """

    def __init__(self, folder, model_path, sources=("probe",), source=None, **monitor):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self._folder, self._files = folder, 0
        self._source, self._monitor = source or {}, {"model": model_path and str(model_path)} | monitor
        self.config_path = folder / "config.yaml"
        self.rng = np.random.default_rng(2)
        self.restart(sources)

    def restart(self, sources=None, **monitor):
        """Forget all that is not in the journal, and go on with these sources and keys, or the same ones."""
        self.close()
        self._monitor |= monitor
        if sources or monitor:
            self._write_config(sources or list(self.config.sources))
        self.config = load_config(self.config_path)
        self.journal = self.enter_context(Journal.open(self._folder))
        deployments, changed = configured_deployments(self.config, self.journal)
        with self.journal.transaction():
            for name in changed:
                note_deployment(self.journal, name, deployments[name], "test", step="config")
        self._load_models()
        self.recorder = Recorder(
            self.config, self.journal, {name: facts_of(model) for name, model in self._models.live.items()}
        )

    def deliver(self, *contents, source="probe", written=None):
        """Store these files as one job, and return their outcomes. `written` is in microseconds."""
        arrivals = []
        for content in contents:
            self._files += 1
            arrivals.append(_arrival(f"{self._files}.csv", content, written or now()))
        return self._store(source, arrivals)

    def drop(self, name, content, source="probe", seconds=None):
        """Store one named file, which was written now or at these seconds since 1970."""
        self._store(source, [_arrival(name, content, round(seconds * SECOND) if seconds else now())])

    def play(self, *levels, at=None, change=lambda values: values):
        """Measure each level of glucose in turn, a minute apart from `at` if that is given. Return their results."""
        for number, level in enumerate(levels):
            self._files += 1
            content = two_column(change(measure(level, self.rng, lactate=2)))
            self.drop(f"p{self._files:04}.txt", content, seconds=at and at + 60 * number)
        return self.results()[-len(levels) :]

    def close_overdue(self, seconds):
        """Answer for the spectra that would be overdue if their partners stayed away for so many more seconds."""
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + seconds)
        with patch.multiple(jobs, time=later, now=lambda: now() + seconds * SECOND):
            self.recorder.bundles.close_overdue(backlog=lambda source: 0)
        self._answer_bundles()

    def command(self, name, *words):
        """Run a command of the command line on this config, take up what it has changed, and return its output."""
        printed = in_process.output(name, self.config_path, *words)
        self.recorder.monitoring.reload()
        self._load_models()
        return printed

    def refusal(self, name, *words):
        """Run a command on this config that must refuse, and return its message."""
        return in_process.refusal(name, self.config_path, *words)

    def results(self):
        """Return every stored result, oldest first."""
        return list(self.journal.results.last())

    def events(self):
        """Return the kind, source and new state of each alarm event."""
        return [(event.kind, event.source, event.state) for event in self.journal.alarm_events()]

    def alarms(self):
        """Return the kind and new state of each alarm event."""
        return [(event.kind, event.state) for event in self.journal.alarm_events()]

    def standing(self):
        """Return the alarms that stand, by kind and source."""
        return {(alarm.kind, alarm.source): alarm for alarm in self.journal.alarms.open() if not alarm.cleared}

    def _load_models(self):
        self._models = Models({}, {}, {})
        for name, monitor in self.config.monitors.items():
            models = deployment_of(self.journal, name)
            live = _load(state.model_path(self._folder, models.live)) if models.live else Collector(monitor.analytes)
            self._models.live[name] = live
            if models.shadow:
                self._models.shadow[name] = _load(state.model_path(self._folder, models.shadow))
            if monitor.vessel:
                self._models.vessels[name] = monitor.own_vessel

    def _write_config(self, sources):
        is_by_instrument = isinstance(sources, dict)
        names = list(sources.values() if is_by_instrument else sources)
        drivers = {name: {"driver": "folder", "path": name} | self._source for name in names}
        monitors = {"line": {"sources": sources if is_by_instrument else names} | self._monitor}
        self.config_path.write_text(yaml.safe_dump({"state": ".", "sources": drivers, "monitors": monitors}))

    def _store(self, source, arrivals):
        outcomes = process(arrivals, self.config.sources[source], self._models)
        self.recorder.record(Job(source, arrivals, self.recorder.monitoring.deployments), outcomes)
        self._answer_bundles()
        return outcomes

    def _answer_bundles(self):
        while job := self.recorder.bundles.next_job():
            job.models = self.recorder.monitoring.deployments
            self.recorder.record_joined(job, process_join(job, self._models))


def _arrival(name, content, written):
    return Arrival(name, "", b"", len(content), modified_ns=1000 * written, evidence="sent", content=content)
