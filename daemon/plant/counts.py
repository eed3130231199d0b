"""The counts that a control system can read. Each is kept up from what is new, at a cost that does not grow."""

import time
from typing import NamedTuple

from titerwatch.daemon.commands.lab.collected import lab_values
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult

RECOUNT_SECONDS = 60.0  # at least, between two counts of all the spectra while retention is removing some


class _Count(NamedTuple):
    """A number of rows, and the id up to which they were counted."""

    total: int = 0
    last_id: int = 0


class Counts:
    """Counts results, lab values and spectra. Call it within a snapshot of the journal."""

    def __init__(self, config: Config, journal: JournalReader) -> None:
        self._config, self._journal = config, journal
        self._results: dict[tuple[str, str], _Count] = {}  # by monitor and analyte
        self._lab_values: dict[tuple[str, str], _Count] = {}
        self._spectra: dict[str, _Count] = {}  # by source
        self._removed = journal.audit.cut().raw  # how far retention had got when all spectra were last counted
        self._next_recount = 0.0

    def results(self, latest: StoredResult) -> int:
        """Return how many samples' results the monitor has had for the analyte, up to this one."""
        key, store = (latest.monitor, latest.analyte), self._journal.results
        if key not in self._results:
            self._results[key] = _Count(self._journal.trends.total(*key), store.last_id())
        total, last_id = self._results[key]
        total += store.count_samples(*key, last_id, latest.id) - store.count_samples(*key, latest.id, last_id)
        self._results[key] = _Count(total, latest.id)
        return total

    def lab_values(self, monitor: str, analyte: str) -> int:
        """Return how many lab values stand. They are counted again only when one is added, changed or withdrawn."""
        key, last_id = (monitor, analyte), self._journal.deliveries.last_id("lab")
        if self._lab_values.setdefault(key, _Count()).last_id != last_id:
            self._lab_values[key] = _Count(len(lab_values(self._config, self._journal, monitor, analyte)), last_id)
        return self._lab_values[key].total

    def spectra(self, source: str) -> int:
        """Return how many of a source's spectra are stored."""
        removed, last_id = self._journal.audit.cut().raw, self._journal.measurements.last_id()
        if removed != self._removed and time.monotonic() > self._next_recount:
            self._spectra.clear()
            self._removed, self._next_recount = removed, time.monotonic() + RECOUNT_SECONDS
        before = self._spectra.get(source, _Count())
        new = self._journal.measurements.count_spectra(source, after=before.last_id)
        self._spectra[source] = _Count(before.total + new, last_id)
        return before.total + new
