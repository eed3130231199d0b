"""A plate reader's reads, and the spectra that they make: one for each well and cycle."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.files.limits import MAX_WELL_READS, check_axis, check_count
from titerwatch.drivers.files.positions import distinct_positions
from titerwatch.drivers.plates.wells import INVALID
from titerwatch.drivers.tables.times import Moment

NO_WELLS = "has a header, but no wells"
_MAX_RUN_SECONDS = 1e8
_MAX_FILTERS = 8  # more channels than this are a scan
_DURATION = re.compile(r"(?:(\d+)\s*h)?\s*+(?:(\d+)\s*min)?\s*+(?:(\d+(?:[.,]\d+)?)\s*s)?")
# A day's number as Python or SoftMax Pro writes it, or as a workbook shows one: as a date near its day zero.
_CLOCK = re.compile(
    r"(?:(?P<days>\d{1,4})(?: days?, |\.(?=\d+:))|(?P<date>1899-12-3[01]|1900-01-[012]\d)T)?"
    r"(?:(?P<hours>\d{1,6}):)?(?P<minutes>\d{1,6}):(?P<seconds>\d\d(?:[.,]\d+)?)"
)
_WORKBOOK_DAY_ZERO = date(1899, 12, 31)


class Read(NamedTuple):
    """The values of some wells at one time."""

    wells: Sequence[str]
    wavelengths: Sequence[float] | Floats  # in nm; NaN for a channel that has none, as in fluorescence through filters
    values: Floats  # (wells, channels); NaN where a well was not read, and INVALID where its read has failed
    seconds: float = 0.0  # into a kinetic run
    contents: Sequence[str] | None = None  # what the reader's layout says of each well, such as `Blank B`


class Plate(NamedTuple):
    """The reads of one plate, and what holds for them all."""

    reads: Sequence[Read]
    value_unit: str | None
    moment: Moment  # when its run started
    metadata: Mapping[str, str]
    ceiling: float = math.inf  # values from here up are saturated


class _Axis(NamedTuple):
    """A read's axis, and the order that its channels have on it."""

    points: Floats
    order: Integers | slice
    unit: str


def seconds_in(text: str) -> float:
    """Return the seconds of a time into a run, such as `1 h 15 min` or `1:15:00`."""
    if clock := _CLOCK.fullmatch(text.strip()):
        days = int(clock["days"] or 0)
        if clock["date"] and not clock["date"].endswith("00"):
            days = max(0, (date.fromisoformat(clock["date"]) - _WORKBOOK_DAY_ZERO).days)
        whole_minutes = 60 * (24 * days + int(clock["hours"] or 0)) + int(clock["minutes"])
        return round(60 * whole_minutes + float(clock["seconds"].replace(",", ".")), 2)
    duration = _DURATION.fullmatch(text.strip())
    if not duration or not duration.lastindex:
        raise UnreadableError(f"the cycle time {text[:40]!r} cannot be read")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in duration.groups(default="0"))
    return 3600 * hours + 60 * minutes + seconds


def joined_channels(reads: Sequence[Read]) -> list[Read]:
    """Return one read for all those that share a time, as where each wavelength has a grid of its own."""
    cycles: dict[float, list[Read]] = {}
    for read in reads:
        cycles.setdefault(read.seconds, []).append(read)
    joined = []
    for seconds, cycle in cycles.items():
        first = cycle[0]
        if any(read.wells != first.wells for read in cycle) or len(cycle) < len(cycles[reads[0].seconds]):
            raise NotReadyError("is cut short: its channels do not all cover the same wells")
        wavelengths = np.concatenate([read.wavelengths for read in cycle])
        values = np.hstack([read.values for read in cycle])
        joined.append(Read(first.wells, wavelengths, values, seconds, first.contents))
    return joined


def spectra_of(stem: str, plates: Sequence[Plate]) -> list[Spectrum]:
    """Return a spectrum for each well that was measured, in each cycle, named as in `stem:A01` and `stem:A01#2`."""
    check_count(sum(len(read.wells) for plate in plates for read in plate.reads), MAX_WELL_READS)
    reads = [(plate, read, _measured_rows(read)) for plate in plates for read in plate.reads]
    positions = iter(distinct_positions(read.wells[row] for _, read, rows in reads for row in rows))
    spectra = []
    for plate, read, rows in reads:
        if not 0 <= read.seconds < _MAX_RUN_SECONDS:
            raise UnreadableError(f"has a cycle at {read.seconds:g} s")
        axis = _axis_of(np.asarray(read.wavelengths, dtype=float).tobytes())
        values = np.ascontiguousarray(np.where(read.values == INVALID, np.nan, read.values)[:, axis.order])
        moment, read_metadata = plate.moment.after(read.seconds), dict(plate.metadata)
        if len(plate.reads) > 1:
            read_metadata["seconds"] = f"{read.seconds:g}"
        for row in rows:
            position, metadata = next(positions), read_metadata | {"well": read.wells[row]}
            if read.contents:
                metadata["content"] = read.contents[row]
            spectrum = Spectrum(
                f"{stem}:{position}",
                axis.points,
                values[row],
                position=position,
                axis_unit=axis.unit,
                value_unit=plate.value_unit,
                ceiling=plate.ceiling,
                metadata=metadata,
                acquired=moment.time,
                note=moment.note,
                time_text=moment.text,
            )
            spectra.append(spectrum)
    if not spectra:
        raise NotReadyError(NO_WELLS)
    return spectra


def _measured_rows(read: Read) -> list[int]:
    """Return the index of each well that was read in some channel."""
    rows: list[int] = np.flatnonzero(~np.isnan(read.values).all(axis=1)).tolist()
    return rows


@lru_cache(maxsize=1)  # a kinetic run has one axis for all its cycles
def _axis_of(packed_wavelengths: bytes) -> _Axis:
    """Return the axis of these float64 wavelengths.

    A few filters can be read in any order, and are sorted. Without distinct wavelengths, the channels are numbered.
    """
    wavelengths = np.frombuffer(packed_wavelengths)
    are_filters = len(wavelengths) <= _MAX_FILTERS
    distinct = len(set(wavelengths.tolist()))
    if np.isnan(wavelengths).all() or (distinct <= _MAX_FILTERS and distinct < len(wavelengths)):
        return _Axis(np.arange(1.0, len(wavelengths) + 1), order=slice(None), unit="channel")
    order = np.argsort(wavelengths) if are_filters else slice(None)
    check_axis(wavelengths[order])
    return _Axis(wavelengths[order].copy(), order, unit="nm")
