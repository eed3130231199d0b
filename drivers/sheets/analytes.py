"""The names by which labs know the common analytes of a cell culture, and their molar masses."""

from titerwatch.core.text.names import column_key

VIABLE_DENSITY, TOTAL_DENSITY = "viable cell density", "total cell density"
VIABLE_COUNTED, TOTAL_COUNTED = "viable cells counted", "total cells counted"  # in a counter's images
# `Glu` is left out: it is glutamate to an analyser, but glucose to many people.
_OTHER_NAMES = {
    "glucose": ("gluc", "glc", "D-glucose"),
    "lactate": ("lac", "lact", "L-lactate", "lactic acid"),
    "glutamine": ("gln", "L-glutamine"),
    "glutamate": ("L-glutamate", "glutamic acid"),
    "ammonia": ("ammonium", "NH3", "NH4"),
    "acetate": ("acetic acid",),
    "asparagine": ("asn",),
    "aspartate": ("aspartic acid",),
    "ethanol": ("EtOH",),
    "sodium": ("Na",),
    "potassium": ("K",),
    "calcium": ("Ca", "Ca2"),
    "bicarbonate": ("HCO3",),
    "osmolality": ("osm", "osmo"),
    "LDH": ("lactate dehydrogenase",),
    "IgG": ("human IgG", "IgG human"),
    "optical density": ("OD",),
    "viability": ("cell viability",),
    "cell diameter": ("diameter", "average diameter", "avg diameter", "mean diameter", "average cell diameter"),
    "viable cell diameter": ("viable diameter", "live cell diameter"),
    VIABLE_DENSITY: ("VCD", "viable density", "viable cell conc", "viable cell concentration", "live cell density"),
    TOTAL_DENSITY: ("TCD", "total density", "total cell conc", "total cell concentration"),
}
# Each of these names is used both for a density and for the number of cells that were counted.
_DENSITY_OR_COUNT = {
    (VIABLE_DENSITY, VIABLE_COUNTED): ("viable cells", "live cells", "viable cell count", "VCC"),
    (TOTAL_DENSITY, TOTAL_COUNTED): ("total cells", "cell count", "total cell count", "TCC"),
}
_GRAMS_PER_MOLE = {
    "acetate": 59.04,
    "aceticacid": 60.05,
    "ammonia": 17.031,
    "ammonium": 18.039,
    "nh4": 18.039,
    "asparagine": 132.12,
    "aspartate": 133.10,
    "bicarbonate": 61.017,
    "calcium": 40.078,
    "ethanol": 46.068,
    "formate": 45.017,
    "fructose": 180.156,
    "galactose": 180.156,
    "glucose": 180.156,
    "glutamate": 147.13,
    "glutamine": 146.14,
    "glycerol": 92.094,
    "iron": 55.845,
    "lactate": 90.078,
    "magnesium": 24.305,
    "methanol": 32.042,
    "nitrate": 62.004,
    "phosphate": 94.971,
    "potassium": 39.098,
    "pyruvate": 87.054,
    "sodium": 22.990,
    "sucrose": 342.30,
}
_USUAL_NAME = {column_key(name): usual for usual, others in _OTHER_NAMES.items() for name in (usual, *others)}
_EITHER = {column_key(name): pair for pair, names in _DENSITY_OR_COUNT.items() for name in names}


def meanings(name: str, unit: str = "") -> frozenset[str]:
    """Return the key of the analyte that a name stands for; or of two, where it takes a unit to tell and none does."""
    key = column_key(name)
    if key not in _EITHER:
        return frozenset({column_key(_USUAL_NAME.get(key, key))})
    density, counted = map(column_key, _EITHER[key])
    if "/" in unit:
        return frozenset({density})
    return frozenset({counted} if unit.casefold() == "cells" else {density, counted})


def spellings(name: str) -> list[str]:
    """Return a name, and each other that may stand for the same analyte."""
    others = (key for key in (*_USUAL_NAME, *_EITHER) if key != column_key(name) and meanings(key) & meanings(name))
    return [name, *others]


def molar_mass(name: str) -> float | None:
    """Return the grams per mole of what a name stands for, if known. Ammonium weighs more than ammonia."""
    key = column_key(name)
    return _GRAMS_PER_MOLE.get(key) or _GRAMS_PER_MOLE.get(_USUAL_NAME.get(key, ""))
