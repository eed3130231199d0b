"""One spelling for each unit of an axis or a signal, and one way to write a reading."""

import re
from functools import lru_cache

AXIS_UNITS = frozenset({"cm-1", "nm", "um", "eV", "pixel", "channel"})
_SPELLINGS = {
    "cm-1": r"cm\s*\^?\{?[-\u2212\u207b]\s*[1¹]|1\s*/\s*cm|raman\s*shift|wavenumber|^#?wave$",
    "nm": r"\bnm\b|_nm\b|nanomet",
    "um": r"[µμ]m\b|\bum\b|micron",
    "eV": r"\bev\b",
    "pixel": r"pixel",
    "transmittance": r"transmi|%\s*tr?\b|\bt\s*[(\[]?%",
    "milli-absorbance": r"\bm(?:od|au)\b",
    "absorbance": r"\babs\b|absorb|\bod\b|optical[ _]?density",
    "fluorescence": r"fluoresc|\brfu\b",
    "luminescence": r"luminesc|\brlu\b",
    "reflectance": r"reflect|%\s*r\b|\br\s*%",
    "counts": r"\b(?:counts?|cts)\b(?!\s*/)",
}


@lru_cache(maxsize=256)
def unit_in(label: str) -> str | None:
    """Return the unit that a column heading such as `Raman shift (1/cm)` states, if any."""
    label = re.sub(r"\d[\d.]{0,20}\s{0,20}nm\b", "", label).strip()  # `at 785 nm` names a laser, not a unit
    return next((unit for unit, spelling in _SPELLINGS.items() if re.search(spelling, label, re.I)), None)


@lru_cache(maxsize=256)
def value_unit_in(label: str) -> str | None:
    """Return the signal's unit that a title states, if any, though it may name the axis's unit as well."""
    units = (
        unit for unit, spelling in _SPELLINGS.items() if unit not in AXIS_UNITS and re.search(spelling, label, re.I)
    )
    return next(units, None)


def unit_key(unit: str) -> str:
    """Return a concentration's unit in the form in which units are compared: one case, no spaces, and u for micro."""
    return re.sub(r"\s", "", unit.casefold()).replace("\u03bc", "u")


def conflict(stated: str | None, expected: str | None) -> bool:
    """Return whether two units differ. One that is not stated conflicts with none."""
    return stated is not None and expected is not None and stated != expected


def readable(value: float) -> str:
    """Return a number to four significant digits, with no exponent until it would be too long to take in."""
    rounded = float(f"{value:.4g}")
    return f"{rounded:.7g}"
