"""Conversion between the units of a lab's values: concentrations, activities, cell densities and pressures."""

import re
from typing import NamedTuple

from titerwatch.core.text.units import unit_key

_PREFIXES = {"k": 1e3, "": 1.0, "d": 0.1, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12}
_PREFIX = "[kdmunp]?"
_RAISED = str.maketrans("\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079\u00d7*", "0123456789xx")
_POWER = re.compile(r"\(?x?(?:10(?:\^|xx|e)?|1?e)\+?(\d\d?)\)?x?|million|mio\.?")
_MOLAR = re.compile("[m\u00b5\u03bcunp]?M")  # in which case matters: mm is a length
_MEASURED = re.compile(rf"({_PREFIX})(g|mol|osm|i?u)(?:ol)?/(?:({_PREFIX})l|(kg)(?:h2o)?)")
_COUNTED = re.compile(rf"(?:(?:viable|total)?cells?|v?c|(pfu|ffu|cfu|tcid50|vp|vg|particles))?/({_PREFIX})l")
_PLAIN = {"mmhg": ("Pa", 133.322), "kpa": ("Pa", 1e3), "mbar": ("Pa", 100.0), "%": ("%", 1.0), "cells": ("cells", 1.0)}
_MASS, _MOLES = "g/L", "mol/L"


class Unit(NamedTuple):
    """A unit as a multiple of the base unit of its kind."""

    base: str  # such as `g/L`
    size: float


def parse_unit(text: str) -> Unit | None:
    """Return what a unit such as `mmol / L` or `x10^6 cells/mL` is a multiple of, or None if it is not known."""
    if re.match("MI?U", text):  # mega, which a comparison in one case would take for milli
        return None
    key = unit_key(text).translate(_RAISED)
    if _MOLAR.fullmatch(text):
        key = f"{key}ol/l"
    if key in _PLAIN:
        return Unit(*_PLAIN[key])
    power, key = _without_power(key)
    if measured := _MEASURED.fullmatch(key):
        prefix, kind, volume, per_mass = measured.groups("")
        return Unit(f"{kind}/{per_mass or 'L'}", power * _PREFIXES[prefix] / _PREFIXES[volume])
    if counted := _COUNTED.fullmatch(key):
        return Unit(f"{counted[1] or 'cells'}/L", power / _PREFIXES[counted[2]])
    return None


def conversion_factor(old: str, new: str, old_mass: float | None, new_mass: float | None) -> float | None:
    """Return what a value in the old unit is multiplied by to be in the new, or None if there is no such number.

    The masses are the grams per mole of the analyte as the two units weigh it, where they are known.
    """
    source, target = parse_unit(old), parse_unit(new)
    if not (source and target):
        return 1.0 if unit_key(old) == unit_key(new) else None
    if old_mass and new_mass:
        source, target = _in_moles(source, old_mass), _in_moles(target, new_mass)
    return source.size / target.size if source.base == target.base else None


def takes_molar_mass(old: str, new: str) -> bool:
    """Return whether one unit weighs the analyte, and the other counts its moles."""
    return {unit.base for unit in map(parse_unit, (old, new)) if unit} == {_MASS, _MOLES}


def _without_power(key: str) -> tuple[float, str]:
    """Return the power of ten that a unit starts or ends with, and the rest of the unit."""
    if key.startswith(("100", "x100")):  # a hundred or a thousand, and no power that has lost its place
        return 1.0, key
    if found := _POWER.match(key) or re.search(rf"(?<=l)(?:{_POWER.pattern})$", key):
        return 10.0 ** int(found[1] or 6), key.replace(found[0], "", 1)
    return 1.0, key


def _in_moles(unit: Unit, grams_per_mole: float) -> Unit:
    """Return a unit of mass per volume as one of moles per volume. Any other stays as it is."""
    return Unit(_MOLES, unit.size / grams_per_mole) if unit.base == _MASS else unit
