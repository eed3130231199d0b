"""A monitor's keys in the config."""

from collections.abc import Mapping
from itertools import permutations
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    StringConstraints,
    model_validator,
)

from titerwatch.core.assay.settings import Assay
from titerwatch.core.files import model_bytes
from titerwatch.core.samples.vessels import Vessel, vessel_in
from titerwatch.core.text.names import sample_key
from titerwatch.daemon.config.priorities import Priorities
from titerwatch.daemon.config.updates import UpdateSettings, update_keys
from titerwatch.daemon.monitoring.charts.limits import MIN_READINGS, DriftSettings
from titerwatch.daemon.monitoring.controls import Control
from titerwatch.daemon.monitoring.phases import USUAL_SETTLING_MINUTES, Phases, SettlingMinutes, is_quiet, phase_named
from titerwatch.daemon.monitoring.smoothing import LEAST_READINGS, MOST_READINGS
from titerwatch.daemon.monitoring.specification import Specification
from titerwatch.drivers.settings import ConfigPath, Settings, as_list

MAX_VESSELS = 96
Name = Annotated[str, StringConstraints(pattern=r"^\w([\w .-]{0,62}\w)?$")]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


def inputs_by_source(written: object) -> dict[Any, str]:
    """Return, for each source in a monitor's `sources`, which of the model's inputs it feeds.

    A mapping, as {raman: probe}, names the inputs. In a plain list, each source feeds the input of its own name.
    """
    sources_by_input = written if isinstance(written, dict) else {None: written}
    inputs = {}
    for input_name, sources in sources_by_input.items():
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, str | int):
                raise ValueError("write [SOURCE, …], or {INSTRUMENT: SOURCE, …} for a model of several instruments")
            inputs[source] = str(input_name or source).lower()
    return inputs


def _drift_keys(written: object) -> object:
    """Return a monitor's `drift` as keys, where `drift: false` is short for `drift: {enabled: false}`."""
    return {"enabled": written} if isinstance(written, bool) else written


def _assay_keys(written: object) -> object:
    """Return a monitor's `assay` as keys, where `assay: 4pl` is short for `assay: {curve: 4pl}`."""
    return {"curve": written} if isinstance(written, str) else written


def _units_by_analyte(written: object) -> object:
    """Return a monitor's `analytes` as they are written, or refuse them unless each has a unit."""
    if not isinstance(written, dict) or None in written.values():
        raise ValueError("give each with the unit of its lab values, as {glucose: g/L}")
    return written


class Monitor(Settings):
    """One model on one or more sources, and what its results are held to. With no model, it collects spectra."""

    sources: Annotated[dict[Name, str], BeforeValidator(inputs_by_source)] = Field(min_length=1)
    model: ConfigPath | None = None
    assay: Annotated[Assay | None, BeforeValidator(_assay_keys)] = None
    analytes: Annotated[dict[Word, Word], BeforeValidator(_units_by_analyte)] = Field(default={})
    limits: dict[str, Specification] = Field(default={})
    phases: Phases = Field(default={})
    settling_minutes: SettlingMinutes = USUAL_SETTLING_MINUTES
    vessels: list[Name] = Field(default=[], max_length=MAX_VESSELS)
    vessel: Name | None = None
    vessel_column: Word | None = None
    drift: Annotated[DriftSettings, BeforeValidator(_drift_keys)] = DriftSettings()
    smoothing: int | None = Field(default=None, ge=LEAST_READINGS, le=MOST_READINGS)
    silence_seconds: float | None = Field(default=None, gt=0)
    pair_seconds: float = Field(default=600.0, gt=0)
    specimen_spectra: int | None = Field(default=None, ge=1, le=10_000)
    specimen_seconds: float = Field(default=120.0, gt=0)
    alarm_classes: Annotated[list[str], BeforeValidator(as_list)] = Field(default=[])
    controls: Annotated[list[Control], BeforeValidator(as_list)] = Field(default=[])
    priorities: Priorities = Field(default={})
    bias_limits: dict[str, PositiveFloat] = Field(default={})
    prepare_update: Annotated[UpdateSettings | None, BeforeValidator(update_keys)] = None

    @model_validator(mode="after")
    def _distinct_vessels(self) -> Self:
        """Refuse vessels that a measurement's name could not tell apart."""
        if self.vessel and self.vessels:
            raise ValueError("give vessel or vessels, and not both")
        for first, second in permutations(self.vessels, 2):
            is_part = not self.vessel_column and Vessel(first).is_named_in(second)
            if is_part or sample_key(first) == sample_key(second):
                raise ValueError(f"the vessel {first} could be mistaken for {second}; rename one")
        return self

    @model_validator(mode="after")
    def _assay_alone(self) -> Self:
        """Refuse an assay beside a key that is for a trained model."""
        for key in ("model", "prepare_update") if self.assay else ():
            if getattr(self, key):
                raise ValueError(f"an assay reads each plate off its own wells, so it has no {key}; remove one of them")
        return self

    @property
    def collects(self) -> bool:
        """Whether it has neither a model nor an assay, and so only collects spectra."""
        return self.model is None and self.assay is None

    def is_check(self, analyte: str) -> bool:
        """Return whether an analyte is a parameter of its assay's curve, and so is about the reagents."""
        return self.assay is not None and analyte != self.assay.analyte

    def drift_of(self, analyte: str) -> DriftSettings:
        """Return an analyte's drift settings. A check has only one reading a plate, so its baseline is the shortest."""
        if not self.is_check(analyte):
            return self.drift
        target = self.drift.target if isinstance(self.drift.target, dict) else "learned"
        return self.drift.model_copy(update={"baseline": MIN_READINGS, "target": target})

    def model_file(self) -> bytes | None:
        """Return the content of its model's or its assay's file, or None if it collects."""
        if self.assay:
            return self.assay.model_file()
        return model_bytes(self.model) if self.model else None

    @property
    def own_vessel(self) -> Vessel | None:
        """The vessel whose measurements it takes, or None if it takes all."""
        return Vessel(self.vessel, self.vessel_column) if self.vessel else None

    def takes(self, sample: str, metadata: Mapping[str, str]) -> bool:
        """Return whether a measurement from one of its sources is this monitor's."""
        vessel = self.own_vessel
        return vessel is None or vessel.has(sample, metadata)

    def feed(self, source: str) -> str:
        """Return the name of its share of a source's readings: the source's own, or with the vessel's after it."""
        return vessel_in(source, self.vessel) if self.vessel else source

    def is_quiet(self, phase: str) -> bool:
        """Return whether nothing is charted during this phase, and no reading is expected."""
        return is_quiet(self.phases, phase)

    def specification(self, analyte: str, phase: str) -> Specification | None:
        """Return the limits that an analyte has during a phase."""
        return phase_named(self.phases, phase).limits.get(analyte, self.limits.get(analyte))


def one_for_each_vessel(monitors: dict[str, Monitor]) -> dict[str, Monitor]:
    """Return the monitors, with one such as `line.R1` for each vessel in place of any that lists `vessels`."""
    expanded = {}
    for name, monitor in monitors.items():
        if not monitor.vessels:
            expanded[name] = monitor
        for vessel in monitor.vessels:
            if (full_name := f"{name}.{vessel}") in monitors:
                raise ValueError(f"{full_name} is both a monitor and a vessel of {name}; rename one")
            expanded[full_name] = monitor.model_copy(update={"vessel": vessel, "vessels": []})
    return expanded
