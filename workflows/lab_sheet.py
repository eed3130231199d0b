"""Read a lab's file on the sender's side of the command `lab`, where the monitor's model can be loaded."""

from collections.abc import Sequence
from pathlib import Path

from titerwatch.core.errors import UnreadableError
from titerwatch.daemon.commands.lab.sheet_rows import lab_rows
from titerwatch.daemon.commands.lab.wanted import LabSheet, wanted_by
from titerwatch.daemon.config.file import Config
from titerwatch.drivers.settings import ReadSettings
from titerwatch.workflows.deployment import live_facts


def read_for_monitor(path: Path, config: Config, name: str, samples: Sequence[str], settings: ReadSettings) -> LabSheet:
    """Return what a file has for a monitor, or for all of its vessels. `samples` has patterns for the rows to take."""
    first = config.monitors_called(name)[0]
    wanted = wanted_by(config, config.monitors[first], live_facts(config, first).units, samples)
    sheet = lab_rows(path, wanted, settings)
    if mixture := wanted.mixed_vessels(sheet.rows):
        raise UnreadableError(
            f"{path}: {mixture}, and the monitor {name} follows one; name its vessel with --sample, "
            "or give the monitor `vessels`"
        )
    return sheet
