"""The phases that a site names, and what holds in each."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

from titerwatch.core.text.names import column_key
from titerwatch.daemon.monitoring.specification import Specification
from titerwatch.drivers.settings import Settings

QUIET_PHASES = "cleaning", "CIP", "SIP", "start-up", "idle"  # unless a monitor's `phases` say otherwise
USUAL_SETTLING_MINUTES = 30.0
MAX_SETTLING_MINUTES = 7 * 24 * 60
SettlingMinutes = Annotated[float, Field(ge=0, le=MAX_SETTLING_MINUTES)]
phase_key = lru_cache(maxsize=256)(column_key)  # `Start up` and `start-up` are one phase


def _none_if_false(limits: object) -> object:
    """Return None for `false`, which is how a config says it: a key that is `null` there counts as absent."""
    return None if limits is False else limits


class Phase(Settings):
    """An entry in a monitor's `phases`."""

    # In place of the monitor's, by analyte.
    limits: dict[str, Annotated[Specification | None, BeforeValidator(_none_if_false)]] = Field(default={})
    set_points: dict[str, FiniteFloat] = Field(default={})
    settling_minutes: SettlingMinutes | None = None
    drift: bool = True
    quiet: bool | None = None  # None leaves it to the phase's name


def _distinct(phases: dict[str, Phase]) -> dict[str, Phase]:
    """Return the phases, or refuse two whose names differ only in case or punctuation."""
    names: dict[str, str] = {}
    for name in phases:
        if names.setdefault(phase_key(name), name) != name:
            raise ValueError(f"{names[phase_key(name)]} and {name} are the same phase")
    return phases


Phases = Annotated[dict[str, Phase], AfterValidator(_distinct)]
_UNLISTED = Phase()
_QUIET_KEYS = set(map(phase_key, QUIET_PHASES))


def phase_named(phases: Mapping[str, Phase], name: str) -> Phase:
    """Return a phase's settings. One that is not listed has the defaults."""
    for listed, phase in phases.items():
        if phase_key(listed) == phase_key(name):
            return phase
    return _UNLISTED


def is_quiet(phases: Mapping[str, Phase], name: str) -> bool:
    """Return whether nothing is charted during this phase, and no reading is expected."""
    stated = phase_named(phases, name).quiet
    return phase_key(name) in _QUIET_KEYS if stated is None else stated


def is_charted_phase(phases: Mapping[str, Phase], name: str) -> bool:
    """Return whether readings are held against a level or a course during this phase."""
    return phase_named(phases, name).drift and not is_quiet(phases, name)
