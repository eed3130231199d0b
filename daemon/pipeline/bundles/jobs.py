"""Make the loop's second kind of job: a `Join`, which takes bundles of stored spectra from the journal to a worker."""

import time
from collections.abc import Callable, Mapping

import msgspec

from titerwatch.core.result import Result
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.text.roles import Role, role_of, shared_role
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.records import Held
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.pipeline.bundles.queue import BundleQueue
from titerwatch.daemon.pipeline.bundles.rules import Pairs, Rule, Singles, Specimens
from titerwatch.daemon.times import now
from titerwatch.daemon.worker.messages import Join, Joined, ModelFacts, StoredSpectrum
from titerwatch.drivers.sources.folder import FolderSettings

FIRST_SCANS_SECONDS = 2.0
STRANDED = "it was waiting for other spectra when the monitor stopped reading its source"


class BundleJobs:
    """Keeps a queue for each monitor whose spectra wait for others, and makes jobs of what is ready in them."""

    def __init__(self, config: Config, journal: Journal, facts: Mapping[str, ModelFacts]) -> None:
        """`facts` says what each monitor's model reads and gives."""
        self._config, self._journal, self._facts = config, journal, facts
        self._queues: dict[str, BundleQueue] = {}  # by monitor
        for name, monitor in config.monitors.items():
            # What an earlier model left waiting is answered too, even by a model that bundles nothing.
            waiting = [held for held in journal.gathered.waiting(name) if self._can_answer(name, held)]
            if waiting or facts[name].gathers:
                self._queues[name] = BundleQueue(self._rule(name), waiting, monitor.controls)
        # After a stop, a partner may already lie in its folder: it gets the time to be found.
        folders = [source for source in config.sources.values() if isinstance(source, FolderSettings)]
        settling = max((folder.quiet_seconds + 2 * folder.scan_seconds for folder in folders), default=0)
        self._patient_until = time.monotonic() + settling + FIRST_SCANS_SECONDS

    def list_as_waiting(self, held: Held) -> bool:
        """List a new spectrum in the journal for each monitor that bundles it, and return whether any does."""
        monitors = self._monitors_that_bundle(held)
        for monitor in monitors:
            self._journal.gathered.hold(monitor, held.measurement)
        return bool(monitors)

    def add(self, held: Held) -> None:
        """Put a listed spectrum in its monitors' queues, once it is committed."""
        for monitor in self._monitors_that_bundle(held):
            self._queues[monitor].add(held)

    def close_overdue(self, backlog: Callable[[str], int]) -> None:
        """Make ready the bundles that have waited long enough for their missing spectra.

        `backlog` counts a source's unread files. Any of those may be what is missing, so its monitors go on waiting.
        """
        for monitor, queue in self._queues.items():
            has_backlog = any(backlog(source) for source in self._config.monitors[monitor].sources)
            if time.monotonic() > self._patient_until and not has_backlog:
                queue.settle(now())

    def next_job(self) -> Join | None:
        """Return a job of one monitor's bundles with their raw data, or None if none are ready."""
        for monitor, queue in self._queues.items():
            queue.settle()
            if bundles := queue.take():
                return Join(monitor, [bundle.of(self._spectrum) for bundle in bundles])
        return None

    def finish(self, job: Join) -> list[Bundle[Held]]:
        """Free the job's monitor for its next one, and return the job's bundles as the journal lists them."""
        return self._queues[job.monitor].finish()

    def retry(self, job: Join) -> bool:
        """Put a lost job back. Return False if it has had all its attempts."""
        return self._queues[job.monitor].retry()

    def failed(self, job: Join, cause: str) -> Joined:
        """Return an answer of `bad` results, to stand in for that of a job that could not be done."""
        results = []
        for bundle in job.bundles:
            role = shared_role(role_of(spectrum.sample, spectrum.metadata) for spectrum in bundle.items)
            results.append(self.bad_results(job.monitor, bundle.name or bundle.items[0].sample, role, cause))
        return Joined(results)

    def bad_results(self, monitor: str, sample: str, role: Role, cause: str) -> list[Result]:
        """Return a `bad` result with no value for each of the monitor's analytes."""
        return [
            Result(sample=sample, analyte=analyte, unit=unit, quality="bad", reasons=[cause], role=role)
            for analyte, unit in self._facts[monitor].units.items()
        ]

    def stranded(self, monitor: str) -> list[Held]:
        """Return the waiting spectra that the monitor's present sources and model give no way to answer for."""
        return [held for held in self._journal.gathered.waiting(monitor) if not self._can_answer(monitor, held)]

    def _can_answer(self, monitor: str, held: Held) -> bool:
        """Return whether the monitor still reads this spectrum's source, with a model of spectra."""
        return bool(self._facts[monitor].inputs) and held.source in self._config.monitors[monitor].sources

    def _rule(self, monitor: str) -> Rule:
        """Return the rule that says which of the monitor's spectra belong together."""
        settings, facts = self._config.monitors[monitor], self._facts[monitor]
        if facts.specimens:
            patterns = {name: source.specimen for name, source in self._config.sources.items()}
            return Specimens(settings, facts.specimens, patterns)
        return Pairs(settings, facts.inputs) if facts.gathers else Singles(facts.inputs[0])

    def _monitors_that_bundle(self, held: Held) -> list[str]:
        """Return the monitors whose models answer for this spectrum only together with others."""
        bundling = ((name, self._config.monitors[name]) for name in self._queues if self._facts[name].gathers)
        return [
            name
            for name, monitor in bundling
            if held.source in monitor.sources and monitor.takes(held.sample, held.metadata)
        ]

    def _spectrum(self, held: Held) -> StoredSpectrum:
        """Return a waiting spectrum's data, under its source's present name."""
        stored = self._journal.measurements.spectrum(held.measurement)
        assert stored, "retention keeps the spectra that wait"
        return msgspec.structs.replace(stored, source=held.source)
