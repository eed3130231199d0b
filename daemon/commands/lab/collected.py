"""What a monitor has to train a model on: its lab values and, while it has no model, its spectra."""

from titerwatch.core.text.names import sample_key
from titerwatch.daemon.commands.batches.history import former_names
from titerwatch.daemon.commands.lab.grab_samples import sampling_times
from titerwatch.daemon.commands.models import live_model
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import LabResult
from titerwatch.daemon.status_records import Collected
from titerwatch.daemon.worker.messages import NO_MODEL


def lab_values(
    config: Config, journal: JournalReader, monitor: str, analyte: str, with_bounds: bool = False
) -> list[LabResult]:
    """Return one value for each sample that has any, including those from before the monitor was renamed."""
    names = *former_names(config, journal, monitor), monitor
    stored = (lab for name in names for lab in journal.lab.standing(name, analyte) if with_bounds or not lab.bound)
    return list({(lab.time, lab.sample): lab for lab in stored}.values())


def collections(config: Config, journal: JournalReader) -> dict[str, Collected]:
    """Return what each of the config's monitors with no model has collected. A promotion ends its collecting."""
    return {
        name: _collected(config, journal, name)
        for name, monitor in config.monitors.items()
        if monitor.collects and live_model(journal, name) == NO_MODEL
    }


def _collected(config: Config, journal: JournalReader, name: str) -> Collected:
    """Return the counts of one monitor's spectra and lab values."""
    monitor = config.monitors[name]
    by_analyte = {analyte: lab_values(config, journal, name, analyte) for analyte in monitor.analytes}
    assayed = {
        sample_key(lab.sample) for values in (*by_analyte.values(), journal.lab.of_monitor(name)) for lab in values
    }
    return Collected(
        spectra=sum(map(journal.measurements.count_spectra, monitor.sources)),
        lab_values={analyte: len(values) for analyte, values in by_analyte.items()},
        awaited=len(sampling_times(journal, name).keys() - assayed),
    )
