"""The loop's second kind of work: gathered spectra from the journal to a worker, and their results back."""

import time
from collections.abc import Callable, Mapping

from titerwatch.core.pairing import Bundle
from titerwatch.core.result import Result
from titerwatch.daemon.config import Config
from titerwatch.daemon.gathering import Gatherer, Pairs, Rule, Specimens
from titerwatch.daemon.journal.records import Held, StoredSpectrum, now
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.messages import Join, ModelFacts
from titerwatch.drivers.sources.folder import FolderSettings

FIRST_SCANS_SECONDS = 2.0


class Joins:
    def __init__(self, config: Config, journal: Journal, models: Mapping[str, ModelFacts]) -> None:
        self._config, self._journal, self._models = config, journal, models
        self._gatherers = {
            name: Gatherer(self._rule(name), journal.held(name, monitor.sources))
            for name, monitor in config.monitors.items()
            if models[name].gathers
        }
        # After a stop, a partner may already lie in its folder: it gets the time to be found.
        folders = [one for one in config.sources.values() if isinstance(one, FolderSettings)]
        settling = max((one.quiet_seconds + 2 * one.scan_seconds for one in folders), default=0)
        self._patient_until = time.monotonic() + settling + FIRST_SCANS_SECONDS

    def _rule(self, name: str) -> Rule:
        monitor, model = self._config.monitors[name], self._models[name]
        if model.specimens is None:
            return Pairs(monitor, model.inputs)
        return Specimens(monitor, model.specimens, {name: one.specimen for name, one in self._config.sources.items()})

    def hold(self, one: Held) -> None:
        """Call within the transaction that stores the measurement."""
        for name, gatherer in self._gatherers.items():
            if one.source in self._config.monitors[name].sources:
                self._journal.hold(name, one.measurement)
                gatherer.add(one)

    def close_overdue(self, backlog: Callable[[str], int]) -> None:
        """Not while files wait to be read, since one of them may be what is missing."""
        for name, gatherer in self._gatherers.items():
            if time.monotonic() > self._patient_until and not any(map(backlog, self._config.monitors[name].sources)):
                gatherer.settle(now())

    def next_job(self) -> Join | None:
        for name, gatherer in self._gatherers.items():
            gatherer.settle()
            if bundles := gatherer.take():
                return Join(name, [bundle.of(self._spectrum) for bundle in bundles])
        return None

    def _spectrum(self, one: Held) -> StoredSpectrum:
        stored = self._journal.spectrum(one.measurement)
        assert stored
        return stored

    def finish(self, job: Join) -> list[Bundle[Held]]:
        return self._gatherers[job.monitor].finish()

    def retry(self, job: Join) -> bool:
        return self._gatherers[job.monitor].retry()

    def failures(self, job: Join, cause: str) -> list[list[Result]]:
        """Results for a job that no worker could do."""
        units = self._models[job.monitor].units.items()
        return [
            [
                Result(sample=one.name or one.items[0].sample, analyte=name, unit=unit, quality="bad", reasons=[cause])
                for name, unit in units
            ]
            for one in job.bundles
        ]
