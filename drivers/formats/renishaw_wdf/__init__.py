"""Renishaw WiRE .wdf files: single spectra, series and maps, finished or aborted."""

import math
import struct
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.files.limits import check_axis, check_count
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.formats.renishaw_wdf.properties import property_in

NAME = "Renishaw .wdf"
MAX_BLOCKS = 10_000
SATURATED_SHARE = 0.9  # WiRE flags a spectrum, not its channels, and rescales counts: doubt all near the top
_BLOCK_HEADER = struct.Struct("<4sIQ")  # its name, an id, and its size with this header
_FILE_HEADER = struct.Struct("<60xIQQ8xII40xQ8xIf")
_FIRST_BLOCK_BYTES = 496
_OVERSTATED_BYTES = 2  # by which WiRE 5 can misstate the size of a last block of properties
_COUNTS = 6  # a unit
_SATURATED = 1  # a flag
_AXIS_UNITS = {1: "cm-1", 2: "nm", 3: "nm", 4: "eV", 5: "um", 16: "pixel"}
_TIME, _FLAGS = 11, 17  # kinds of list in the block ORGN
_MAX_LISTS = 64
_FILETIME_ZERO = datetime(1601, 1, 1, tzinfo=UTC)  # times count tenths of a microsecond from here
_FILETIME_YEARS = range(116 * 10**15, 158 * 10**15)  # about 1970 to 2100
Blocks = dict[bytes, memoryview]


class _Header(NamedTuple):
    """What is used of a file's first block, in the order of `_FILE_HEADER`."""

    channels: int
    capacity: int  # in spectra; an aborted run has room for more than it holds
    spectra: int
    axis_points: int
    origin_lists: int
    started: int
    value_unit: int
    laser_wavenumber: float  # in cm-1


def recognises(document: Document) -> bool:
    """Return whether the content starts with a .wdf file's signature."""
    return document.content.startswith(b"WDF1")


def proves_finished(document: Document) -> bool:
    """Return whether WiRE has marked the run as completed or aborted."""
    return property_in(_blocks(document.content).get(b"WXDA"), "ScanCompletionStatus") in ("Completed", "Aborted")


def read(document: Document) -> list[Spectrum]:
    """Return each spectrum that was measured, with its own time."""
    blocks = _blocks(document.content)
    header = _checked_header(document.content, blocks)
    count, channels = header.spectra, header.channels
    with np.errstate(invalid="ignore"):  # damaged bytes can be a signalling NaN
        axis = np.frombuffer(blocks[b"XLST"], "<f4", channels, offset=8).astype(np.float64)
        rows = np.frombuffer(blocks[b"DATA"], "<f4", count * channels).reshape(count, channels).astype(np.float64)
    if not axis[-2:].any():
        raise NotReadyError("is not fully written: its axis ends in zeros")
    check_axis(axis)
    axis_unit = _AXIS_UNITS.get(int.from_bytes(blocks[b"XLST"][4:8], "little"))
    origins = _origins(blocks.get(b"ORGN", memoryview(b"")), header)
    times, flags = origins.get(_TIME, [header.started] * count), origins.get(_FLAGS, [0] * count)
    stem, metadata = document.stem, _metadata(blocks, header.laser_wavenumber)
    spectra, latest = [], 0
    for number, (values, time, flag) in enumerate(zip(rows, times, flags, strict=True), start=1):
        acquired = None
        if time in _FILETIME_YEARS:
            acquired = _FILETIME_ZERO + timedelta(microseconds=time // 10)
            latest = max(latest, time)
        spectrum = Spectrum(
            sample=stem if header.capacity == 1 else f"{stem}:{number}",
            axis=axis,
            values=values,
            position=str(number),
            axis_unit=axis_unit,
            value_unit="counts" if header.value_unit == _COUNTS else None,
            acquired=acquired,
            ceiling=SATURATED_SHARE * float(values.max()) if flag & _SATURATED else math.inf,
            metadata=metadata,
            note="its time runs backward: the clock was set back" if 0 < time < latest else None,
        )
        spectra.append(spectrum)
    return spectra


def _checked_header(content: bytes, blocks: Blocks) -> _Header:
    """Return the file's header, once it is sure that the blocks hold what it announces."""
    if len(blocks[b"WDF1"]) < _FIRST_BLOCK_BYTES or not {b"DATA", b"XLST"} <= blocks.keys():
        raise NotReadyError("is cut short: its spectra or its axis are missing")
    header = _Header._make(_FILE_HEADER.unpack_from(content))
    if header.spectra == 0:
        raise NotReadyError("holds no spectra yet")
    check_count(header.spectra)
    if not header.channels or header.axis_points != header.channels:
        raise UnreadableError("holds detector images or tracks, not plain spectra")
    spectrum_bytes = 4 * header.channels
    if len(blocks[b"DATA"]) < header.spectra * spectrum_bytes or len(blocks[b"XLST"]) < 8 + spectrum_bytes:
        raise UnreadableError("is damaged: its blocks are smaller than its header says")
    if header.origin_lists and b"ORGN" not in blocks:
        raise NotReadyError("is cut short: its times and flags are missing")
    return header


def _metadata(blocks: Blocks, laser_wavenumber: float) -> dict[str, str]:
    """Return the exposure, the laser's wavelength and the instrument's serial number, as far as they are stated."""
    metadata = {}
    milliseconds = property_in(blocks.get(b"WXDM"), "NamedItems", "Scan", "Exposure Time")
    if isinstance(milliseconds, float):
        metadata["exposure (s)"] = f"{milliseconds / 1000:g}"
    if laser_wavenumber > 0:
        metadata["laser (nm)"] = f"{1e7 / laser_wavenumber:.2f}"
    serial = property_in(blocks.get(b"WXIS"), "Serial Numbers", "Instrument")
    if serial and isinstance(serial, str):
        metadata["serial"] = serial
    return metadata


def _blocks(content: bytes) -> Blocks:
    """Return the first block of each name, without its header. The chain of blocks must end with the file."""
    blocks: Blocks = {}
    start = 0
    for _ in range(MAX_BLOCKS):
        if start + _BLOCK_HEADER.size > len(content):
            raise NotReadyError("is cut short in a block's header")
        name, _, size = _BLOCK_HEADER.unpack_from(content, start)
        has_properties = content.startswith(b"PSET", start + _BLOCK_HEADER.size)
        if has_properties and start + size == len(content) + _OVERSTATED_BYTES:
            size -= _OVERSTATED_BYTES
        if size < _BLOCK_HEADER.size or start + size > len(content):
            raise NotReadyError(f"is cut short or not fully written, from byte {start:,} on")
        blocks.setdefault(name, memoryview(content)[start + _BLOCK_HEADER.size : start + size])
        start += size
        if start == len(content):
            return blocks
    raise UnreadableError(f"has more than the limit of {MAX_BLOCKS:,} blocks")


def _origins(block: memoryview, header: _Header) -> dict[int, list[int]]:
    """Return, by kind, the lists that have an entry for each spectrum, such as its time.

    After a count, each list has a kind, a unit, a 16-byte label and eight bytes for each spectrum.
    """
    entries_offset = 4 + 4 + 16
    size = entries_offset + 8 * max(header.capacity, header.spectra)
    origins = {}
    for start in range(4, len(block) - size + 1, size)[:_MAX_LISTS]:
        kind = int.from_bytes(block[start : start + 4], "little") & 0x7FFFFFFF  # its top bit is a flag
        origins[kind] = np.frombuffer(block, "<u8", header.spectra, start + entries_offset).tolist()
    return origins
