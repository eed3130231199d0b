"""Which vessel's monitor a lab value is for. It is never guessed."""

from collections.abc import Sequence
from typing import NamedTuple

from titerwatch.core.samples.vessels import Vessel
from titerwatch.core.text.names import sample_key
from titerwatch.daemon.commands.lab.grab_samples import sampling_times
from titerwatch.daemon.commands.requests import Lab, LabRow
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader

_SAY_WHICH = "give it a column `vessel`, or mark it with `titerwatch sampled --monitor`"


class Routes(NamedTuple):
    """A command's rows by the monitor that they go to, and a line for each of the others."""

    rows: dict[str, list[LabRow]]
    elsewhere: list[str]  # of vessels that the command is not for
    unknown: list[str]  # whose vessel cannot be told


def routes_of(config: Config, journal: JournalReader, command: Lab) -> Routes:
    """Return where each row goes. One that says nothing of its vessel goes only where a person has sent it."""
    targets = config.monitors_called(command.monitor)
    if config.monitors[targets[0]].vessel is None:
        return Routes({targets[0]: command.rows}, [], [])
    by_vessel = {sample_key(config.monitors[name].vessel or ""): name for name in targets}
    evidence = _Evidence(config, journal)
    routes = Routes({name: [] for name in targets}, [], [])
    for row in command.rows:
        vessels = evidence.vessels_of(row)
        if not vessels and len(targets) == 1 and not command.is_unattended:
            routes.rows[targets[0]].append(row)
        elif not vessels:
            routes.unknown.append(f"{row.place}: left out, as it does not say which vessel it is of; {_SAY_WHICH}")
        elif len(vessels) > 1:
            routes.unknown.append(f"{row.place}: left out, as it could be of {' or '.join(vessels)}")
        elif monitor := by_vessel.get(sample_key(vessels[0])):
            routes.rows[monitor].append(row)
        elif evidence.named_in(row.sample) and not evidence.is_known(vessels[0]):
            named = evidence.named_in(row.sample)[0]
            routes.unknown.append(f"{row.place}: left out, as it could be of {vessels[0]} or {named}")
        else:
            routes.elsewhere.append(f"{row.place}: left out, as it is of {vessels[0]}")
    return routes


def monitors_of_sample(config: Config, monitors: Sequence[str], sample: str) -> list[str]:
    """Return those of the monitors that a sample can be for: less the other vessels', if its name has one's."""
    vessels = {name: vessel for name in monitors if (vessel := config.monitors[name].own_vessel)}
    named = [name for name, vessel in vessels.items() if vessel.is_named_in(sample)]
    return [name for name in monitors if not named or name in named or name not in vessels]


class _Evidence:
    """What the config's vessels are called, and which samples have been marked for each."""

    def __init__(self, config: Config, journal: JournalReader) -> None:
        self._marked: dict[str, set[str]] = {}  # the keys of samples, by vessel
        for name, monitor in config.monitors.items():
            if monitor.vessel:
                self._marked.setdefault(monitor.vessel, set()).update(sampling_times(journal, name))

    def vessels_of(self, row: LabRow) -> list[str]:
        """Return each vessel that a row's column or mark states; or else each that its sample's name has."""
        marked = [vessel for vessel, samples in self._marked.items() if sample_key(row.sample) in samples]
        if len(marked) > 1:  # a mark for several says nothing
            marked = []
        # A column that names none of the vessels may describe one, as `3 L bioreactor` does.
        if not row.vessel or (marked and not self.is_known(row.vessel)):
            return marked or self.named_in(row.sample)
        return [row.vessel, *(vessel for vessel in marked if sample_key(vessel) != sample_key(row.vessel))]

    def named_in(self, sample: str) -> list[str]:
        """Return the vessels whose names are in a sample's."""
        return [vessel for vessel in self._marked if Vessel(vessel).is_named_in(sample)]

    def is_known(self, vessel: str) -> bool:
        """Return whether the config has a vessel of this name."""
        return sample_key(vessel) in map(sample_key, self._marked)
