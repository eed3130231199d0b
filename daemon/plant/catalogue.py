"""Every variable that a control system can get from us, by its path: MONITOR/NAME or MONITOR/ANALYTE/NAME."""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from operator import attrgetter
from typing import Literal, NamedTuple

from titerwatch.daemon.commands.set_points import NO_LEVEL, has_level
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.messages import suggestion
from titerwatch.daemon.config.plant import Input
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.worker.messages import ModelFacts

type Scalar = bool | int | float | str
type DataType = Literal["Boolean", "UInt32", "Int64", "Float", "Double", "String"]  # as OPC UA names them


class Role(Enum):
    """A variable's part in the handshake."""

    VALUE = auto()  # says something about the process, and so has its result's status
    QUALITY = auto()  # says whether the values may be used
    PULSE = auto()  # only its change counts, so it may wrap round in a narrow tag
    DETAIL = auto()


class Variable(NamedTuple):
    """One kind of variable."""

    type: DataType
    description: str
    role: Role = Role.DETAIL
    of_result: Callable[[StoredResult], Scalar | None] | None = None  # where a result alone decides it
    unit: str | None = None  # of a number that has one; empty for the analyte's own


class Entry(NamedTuple):
    """One variable of the daemon, of a monitor or of an analyte."""

    monitor: str  # or empty
    analyte: str  # or empty
    name: str
    variable: Variable

    @property
    def path(self) -> str:
        """The node's id on our server, and its key under `plant.write`."""
        return "/".join(filter(None, [self.monitor, self.analyte, self.name]))


def _of_tunnel(field: str) -> Callable[[StoredResult], float | None]:
    """Return what gives one number of a result's place in its batch's tunnel, or None where it has none."""
    return lambda result: getattr(result.tunnel, field) if result.tunnel else None


_DOUBLES = {
    "Value": Variable("Double", "The latest sample's value", Role.VALUE, attrgetter("value"), unit=""),
    "Low": Variable("Double", "The lower end of its 95% interval", Role.VALUE, attrgetter("low"), unit=""),
    "High": Variable("Double", "The upper end of its 95% interval", Role.VALUE, attrgetter("high"), unit=""),
    "Smoothed": Variable("Double", "The average of the latest readings", Role.VALUE, attrgetter("smoothed"), unit=""),
}
OF_ANALYTE = {
    **_DOUBLES,
    **{f"{name}Float": variable._replace(type="Float") for name, variable in _DOUBLES.items()},
    "HoursAhead": Variable("Float", "How far the batch is ahead", Role.VALUE, _of_tunnel("hours_ahead"), unit="h"),
    "Forecast": Variable("Float", "The forecast for the batch's end", Role.VALUE, _of_tunnel("forecast"), unit=""),
    "Label": Variable("String", "The class that was called", Role.VALUE, attrgetter("label")),
    "T2": Variable("Float", "Hotelling's T², as a fraction of its limit", of_result=attrgetter("t2")),
    "Q": Variable("Float", "The Q residual, as a fraction of its limit", of_result=attrgetter("q")),
    "Unit": Variable("String", "The value's unit", of_result=attrgetter("unit")),
    "Sample": Variable("String", "The sample's name", of_result=attrgetter("sample")),
    "Reasons": Variable("String", "Why it is not good", of_result=lambda result: "; ".join(result.reasons)),
    "Age": Variable("Float", "The time since the sample was measured", unit="s"),
    "LabValues": Variable("Int64", "How many lab values stand"),
    "Quality": Variable("String", "good, uncertain, bad or stale", Role.QUALITY),
    "QualityCode": Variable("UInt32", "192 while the value is good and current", Role.QUALITY),
    "Counter": Variable("UInt32", "Goes up with each new result, after all else is set", Role.PULSE),
}
OF_MONITOR = {
    "Alarm": Variable("Boolean", "Whether an alarm stands on the monitor or its sources"),
    "AlarmWord": Variable("UInt32", "The priorities of standing alarms: 1 low, 2 medium, 4 high, added up"),
    "Batch": Variable("String", "The present batch"),
    "BatchNumber": Variable("UInt32", "The present batch, if its name is a number; otherwise 0"),
    "Phase": Variable("String", "The present phase"),
    "Watchdog": Variable("UInt32", "Changes each second while readings are being judged", Role.PULSE),
}
_SPECTRA = Variable("Int64", "How many spectra are stored")
_HEARTBEAT = Variable("Int64", "The daemon's clock, in seconds since 1970", Role.PULSE)


def catalogue(config: Config, models: Mapping[str, ModelFacts]) -> dict[str, Entry]:
    """Return each variable that these monitors have, by its path."""
    entries = [Entry("", "", "Heartbeat", _HEARTBEAT)]
    for monitor, model in models.items():
        entries += [Entry(monitor, "", name, variable) for name, variable in OF_MONITOR.items()]
        if config.monitors[monitor].collects:
            entries.append(Entry(monitor, "", "Spectra", _SPECTRA))
        for analyte in model.units:
            entries += [Entry(monitor, analyte, name, variable) for name, variable in OF_ANALYTE.items()]
    return {entry.path: entry for entry in entries}


def path_mistakes(config: Config, models: Mapping[str, ModelFacts]) -> Iterator[str]:
    """Yield a mistake for each key of `plant.read` and `plant.write` that names something which is not there."""
    if config.plant is None:
        return
    for path in config.plant.read:
        monitor, _, analyte = Input.at(path)
        if monitor not in config.monitors:
            yield f"plant.read.{path}: there is no monitor {monitor}; {suggestion(monitor, config.monitors)}"
        elif analyte and analyte not in (analytes := models[monitor].units):
            yield f"plant.read.{path}: {monitor} has no analyte {analyte}; {suggestion(analyte, analytes)}"
        elif analyte and not has_level(config.monitors[monitor]):
            yield f"plant.read.{path}: {monitor} {NO_LEVEL}"
    entries = catalogue(config, models)
    for path in config.plant.write:
        if path not in entries:
            yield f"plant.write.{path}: there is no such node; {suggestion(path, entries)}"
