"""From a plate's spectra to its wells: what each holds, and its one signal."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import fastnumbers
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.assay.settings import Assay, named
from titerwatch.core.concentration.dilution import read_factor
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import NAMED_BY, cell, headings_for, name_and_unit
from titerwatch.core.text.roles import Role
from titerwatch.core.text.units import unit_key

CONCENTRATION, CONCENTRATION_UNIT = "concentration", "concentration unit"  # the columns of a well that has a known one
NEAREST_NM = 2.5  # how far a scan's channel may lie from the wavelength that is asked for
LARGEST_SIGNAL = 1e30  # software writes larger numbers for an overflow
_CONTROL = re.compile(r"control|ctrl|qc|^[pn]c\b", re.I)
_LISTED = 8  # names or wavelengths in a message


class PlateError(TiterwatchError):
    """A plate that cannot be read as its map and the assay's settings stand."""


class Well(NamedTuple):
    """One well, or one cuvette."""

    member: int  # the index of its first spectrum among the plate's
    place: str  # such as `B03`; empty if it is on no plate
    sample: str
    role: Role
    signal: float  # less that at the reference wavelength; infinite for `Over`, and NaN for `Invalid`
    dilution: float
    known: float | None  # the concentration of a standard or a control, before it was diluted


def wells_of(spectra: Sequence[Spectrum], assay: Assay) -> list[Well]:
    """Return the wells that hold something. A well can have several spectra, each of other wavelengths."""
    indexes: dict[object, list[int]] = {}
    for index, spectrum in enumerate(spectra):
        if spectrum.role != "empty":
            indexes.setdefault(cell(spectrum.metadata, "well") or index, []).append(index)
    if not indexes:
        raise PlateError("the plate map names none of its wells")
    return [_well(of_well[0], [spectra[index] for index in of_well], assay) for of_well in indexes.values()]


def names_of(spectra: Sequence[Spectrum]) -> list[Well]:
    """Return the wells of a plate that cannot be read, with only their names and roles."""
    return [
        Well(
            index, cell(spectrum.metadata, "well"), _name(spectrum), role_on_plate(spectrum), math.nan, 1.0, known=None
        )
        for index, spectrum in enumerate(spectra)
    ]


def by_sample(wells: Iterable[Well]) -> list[list[Well]]:
    """Return the wells of each sample and each control, in the order of their first wells. Case does not count."""
    groups: dict[tuple[str, Role], list[Well]] = {}
    for well in wells:
        if well.role in ("sample", "control"):
            name = " ".join(unicodedata.normalize("NFC", well.sample).casefold().split())
            groups.setdefault((name, well.role), []).append(well)
    return list(groups.values())


def by_dilution(wells: Iterable[Well]) -> dict[float, list[Well]]:
    """Return the wells at each dilution, the strongest first."""
    groups: dict[float, list[Well]] = {}
    for well in sorted(wells, key=lambda well: well.dilution):
        groups.setdefault(well.dilution, []).append(well)
    return groups


def listed(wells: Sequence[Well]) -> str:
    """Return the first few wells' names, for a message."""
    names = ", ".join(well.place or well.sample for well in wells[:_LISTED])
    return names if len(wells) <= _LISTED else f"{names} and {len(wells) - _LISTED} more"


def unit_of(spectra: Iterable[Spectrum], assay: Assay) -> str:
    """Return the one unit that the settings and the wells' known concentrations have, which may be none."""
    stated = [assay.stated_unit]
    for metadata in (spectrum.metadata for spectrum in spectra if cell(spectrum.metadata, CONCENTRATION)):
        in_heading = name_and_unit(headings_for(CONCENTRATION, metadata)[0])[1]
        stated.append(cell(metadata, CONCENTRATION_UNIT) or in_heading or "")
    units = {unit_key(unit): unit for unit in reversed(stated) if unit}  # of two spellings, the first stays
    if len(units) > 1:
        raise PlateError(f"its concentrations are in both {' and '.join(sorted(units.values()))}; use one unit")
    return next(iter(units.values()), "")


def role_on_plate(spectrum: Spectrum) -> Role:
    """Return a well's role. One with a concentration and no stated role is a standard, or by its name a control."""
    is_stated = spectrum.role != "sample" or cell(spectrum.metadata, "role", "sample type", "type")
    if is_stated or not cell(spectrum.metadata, CONCENTRATION):
        return spectrum.role
    return "control" if NAMED_BY in spectrum.metadata and _CONTROL.search(spectrum.sample) else "standard"


def _name(spectrum: Spectrum) -> str:
    """Return the name that a well shares with its replicates: the plate map's, or else the reader's own layout's."""
    if NAMED_BY in spectrum.metadata or "well" not in spectrum.metadata:
        return spectrum.sample
    return spectrum.metadata.get("content") or spectrum.sample


def _well(index: int, spectra: Sequence[Spectrum], assay: Assay) -> Well:
    """Return the well that these spectra are of."""
    first = spectra[0]
    place, role = cell(first.metadata, "well"), role_on_plate(first)
    label = f"the {role} {place or first.sample}"
    stated = cell(first.metadata, "dilution")
    # The source's `dilution` is that of the samples. Any other well has only its own.
    dilution = read_factor(stated) if stated else (first.dilution if role == "sample" else None) or 1.0
    if dilution is None:
        raise PlateError(f"{label} has the dilution {stated[:40]!r}; write a factor of 1 or more, as 10 or 1:10")
    known = _known(first.metadata, label) if role in ("standard", "control") else None
    if role == "standard" and known is None and assay.curve not in ("a280", "tcid50"):
        raise PlateError(f"{label} has no `concentration` in the plate map")
    return Well(index, place, _name(first), role, _signal(spectra, assay), dilution, known)


def _known(metadata: Mapping[str, str], label: str) -> float | None:
    """Return the concentration that a well is said to have, if any. `label` names the well in a refusal."""
    if not (text := cell(metadata, CONCENTRATION)):
        return None
    known: float = fastnumbers.try_float(text, on_fail=math.nan)
    if not (known == 0 or 1 / LARGEST_SIGNAL < known < LARGEST_SIGNAL):
        raise PlateError(f"{label} has the concentration {text[:40]!r}; write a number, which is 0 or more")
    return known


def _signal(spectra: Sequence[Spectrum], assay: Assay) -> float:
    """Return a well's value at the assay's wavelength, less that at its reference wavelength."""
    axis = np.concatenate([spectrum.axis for spectrum in spectra])
    values = np.concatenate([_with_overflow(spectrum) for spectrum in spectra])
    reach = NEAREST_NM if spectra[0].axis_unit != "channel" else 0.0

    def channel_at(wavelength: float) -> int:
        """Return the channel at a wavelength, or refuse if the file has none, or several."""
        distances = np.abs(axis - wavelength)
        if distances.min() > reach or np.count_nonzero(axis == axis[distances.argmin()]) > 1:
            raise PlateError(f"it has no single read at {wavelength:g} nm, but {_channels(spectra)}")
        return int(distances.argmin())

    reference = channel_at(assay.reference_wavelength) if assay.reference_wavelength else None
    others = [channel for channel in range(len(axis)) if channel != reference]
    if len(others) == 1 and not (assay.measured_at and reach):  # a file that states no wavelength contradicts none
        [measured] = others
    elif assay.measured_at:
        measured = channel_at(assay.measured_at)
    else:
        fix = f"say which to read with {named('wavelength')}, and any to subtract with {named('reference_wavelength')}"
        raise PlateError(f"it has {_channels(spectra)}; {fix}")
    if reference is None or np.isposinf(values[measured]):
        return float(values[measured])
    return float(values[measured] - values[reference]) if np.isfinite(values[reference]) else math.nan


def _with_overflow(spectrum: Spectrum) -> Floats:
    """Return a spectrum's values, infinite where they are saturated and NaN where they are no reading."""
    values = np.where(spectrum.values > -LARGEST_SIGNAL, spectrum.values, np.nan)
    return np.where(values >= min(spectrum.ceiling, LARGEST_SIGNAL), np.inf, values)


def _channels(spectra: Sequence[Spectrum]) -> str:
    """Return in words which wavelengths a well was read at."""
    points = [point for spectrum in spectra for point in spectrum.axis.tolist()]
    words = ", ".join(f"{point:g}" for point in points)
    if len(points) > _LISTED:
        words = f"{min(points):g} to {max(points):g}"
    return f"the channels {words}" if spectra[0].axis_unit == "channel" else f"reads at {words} nm"
