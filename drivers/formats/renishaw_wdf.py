"""Renishaw WiRE .wdf files: single spectra, series and maps, finished or aborted."""

import math
import struct
from datetime import UTC, datetime, timedelta
from itertools import accumulate

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats.document import Document, check_axis, check_count
from titerwatch.drivers.formats.wdf_properties import property_in

NAME = "Renishaw .wdf"
MAX_BLOCKS = 10_000
SATURATED_SHARE = 0.9  # WiRE flags a spectrum, not its channels, and rescales counts: doubt all near the top
_BLOCK_HEADER = struct.Struct("<4sIQ")
_FILE_HEADER = struct.Struct("<60xIQQ8xII40xQ8xIf")
_COUNTS, _SATURATED = 6, 1  # a unit, and a flag
_AXIS_UNITS = {1: "cm-1", 2: "nm", 3: "nm", 4: "eV", 5: "um", 16: "pixel"}
_TIME, _FLAGS = 11, 17  # kinds of per-spectrum list in the block ORGN
_FILETIME_ZERO = datetime(1601, 1, 1, tzinfo=UTC)
_FILETIME_YEARS = range(116 * 10**15, 158 * 10**15)  # about 1970 to 2100


def recognises(document: Document) -> bool:
    return document.content.startswith(b"WDF1")


def proves_finished(document: Document) -> bool:
    return property_in(_blocks(document.content).get(b"WXDA"), "ScanCompletionStatus") in ("Completed", "Aborted")


def read(document: Document) -> list[Spectrum]:
    blocks = _blocks(document.content)
    if len(blocks[b"WDF1"]) < 496 or not {b"DATA", b"XLST"} <= blocks.keys():
        raise NotReadyError("is cut short: its spectra or its axis are missing")
    # An aborted run has room for more spectra than it holds.
    channels, capacity, count, points, lists, started, unit, laser = _FILE_HEADER.unpack_from(document.content)
    if count == 0:
        raise NotReadyError("holds no spectra yet")
    check_count(count)
    if not channels or points != channels:
        raise UnreadableError("holds detector images or tracks, not plain spectra")
    if len(blocks[b"DATA"]) < 4 * count * channels or len(blocks[b"XLST"]) < 8 + 4 * channels:
        raise UnreadableError("is damaged: its blocks are smaller than its header says")
    if lists and b"ORGN" not in blocks:
        raise NotReadyError("is cut short: its times and flags are missing")
    with np.errstate(invalid="ignore"):  # damaged bytes can be a signalling NaN
        axis = np.frombuffer(blocks[b"XLST"], "<f4", channels, offset=8).astype(np.float64)
        rows = np.frombuffer(blocks[b"DATA"], "<f4", count * channels).reshape(count, channels).astype(np.float64)
    if not axis[-2:].any():
        raise NotReadyError("is not fully written: its axis ends in zeros")
    check_axis(axis)
    axis_unit = _AXIS_UNITS.get(int.from_bytes(blocks[b"XLST"][4:8], "little"))
    stem, origins = document.stem, _origins(blocks.get(b"ORGN", memoryview(b"")), capacity, count)
    times, flags = origins.get(_TIME, [started] * count), origins.get(_FLAGS, [0] * count)
    latest = [0, *accumulate((time * (time in _FILETIME_YEARS) for time in times), max)]
    metadata = _acquisition(blocks, laser)
    return [
        Spectrum(
            sample=stem if capacity == 1 else f"{stem}:{number}",
            axis=axis,
            values=row,
            position=str(number),
            axis_unit=axis_unit,
            value_unit="counts" if unit == _COUNTS else None,
            acquired=_FILETIME_ZERO + timedelta(microseconds=time // 10) if time in _FILETIME_YEARS else None,
            ceiling=SATURATED_SHARE * float(row.max()) if flag & _SATURATED else math.inf,
            metadata=metadata,
            note="its time runs backward: the clock was set back" if 0 < time < latest[number - 1] else None,
        )
        for number, (row, time, flag) in enumerate(zip(rows, times, flags, strict=True), start=1)
    ]


def _acquisition(blocks: dict[bytes, memoryview], laser_wavenumber: float) -> dict[str, str]:
    milliseconds = property_in(blocks.get(b"WXDM"), "NamedItems", "Scan", "Exposure Time")
    stated = {
        "exposure (s)": isinstance(milliseconds, float) and f"{milliseconds / 1000:g}",
        "laser (nm)": laser_wavenumber > 0 and f"{1e7 / laser_wavenumber:.2f}",
        "serial": property_in(blocks.get(b"WXIS"), "Serial Numbers", "Instrument"),
    }
    return {name: value for name, value in stated.items() if value and isinstance(value, str)}


def _blocks(content: bytes) -> dict[bytes, memoryview]:
    """Return each kind's first block. The chain must end with the file: the library's own walk hangs on zeros."""
    blocks: dict[bytes, memoryview] = {}
    start = 0
    for _ in range(MAX_BLOCKS):
        if start + _BLOCK_HEADER.size > len(content):
            raise NotReadyError("is cut short in a block's header")
        name, _, size = _BLOCK_HEADER.unpack_from(content, start)
        if size < _BLOCK_HEADER.size or start + size > len(content):
            raise NotReadyError(f"is cut short or not fully written, from byte {start:,} on")
        blocks.setdefault(name, memoryview(content)[start + _BLOCK_HEADER.size : start + size])
        if (start := start + size) == len(content):
            return blocks
    raise UnreadableError(f"has more than the limit of {MAX_BLOCKS:,} blocks")


def _origins(block: memoryview, capacity: int, count: int) -> dict[int, list[int]]:
    """After a count, each list has a kind, a unit, a 16-byte label and eight bytes for each spectrum."""
    size = 24 + 8 * max(capacity, count)
    starts = range(4, len(block) - size + 1, size)[:64]
    kinds = {int.from_bytes(block[start : start + 4], "little") & 0x7FFFFFFF: start for start in starts}
    return {kind: np.frombuffer(block, "<u8", count, start + 24).tolist() for kind, start in kinds.items()}
