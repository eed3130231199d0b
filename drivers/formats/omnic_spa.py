"""Thermo OMNIC's .spa, with one spectrum, and its .spg, with a group of them."""

import struct
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.files.limits import check_axis, check_stated_points
from titerwatch.drivers.files.positions import Label, series_labels
from titerwatch.drivers.formats.document import Document

NAME = "Thermo OMNIC .spa and .spg"
_TITLE = slice(30, 286)
_DIRECTORY = struct.Struct("<294xHI4x")  # the number of records, and the time
_RECORD = struct.Struct("<BxII6x")  # its kind, its offset and its size
_HEADER = struct.Struct("<4xIB3xB3xff")  # points, the units of the axis and of the values, and the ends of the axis
_NAME_AND_TIME = struct.Struct("<256sI")
_SPECTRUM_HEADER, _VALUES, _NAME, _MAP_POINT = 2, 3, 107, 148  # kinds of record
_WITH_CONTENT = _SPECTRUM_HEADER, _VALUES, _NAME, 4, 27, 102, 103  # the others: comment, history and interferograms
_AXIS_UNITS = {1: "cm-1", 3: "nm", 4: "um", 32: "cm-1"}
_INTERFEROGRAM = 2  # in place of an axis's unit
_VALUE_UNITS = {11: "reflectance", 12: "absorbance", 16: "transmittance", 17: "absorbance", 21: "reflectance"}
_TIME_ZERO = datetime(1899, 12, 31, tzinfo=UTC)
_EARLIEST_SECONDS = 80 * 365 * 86400  # a smaller time is none


class _Record(NamedTuple):
    """An entry of the directory."""

    kind: int
    start: int
    size: int


def recognises(document: Document) -> bool:
    """Return whether the content starts with OMNIC's signature."""
    return document.content.startswith((b"Spectral Data File", b"Spectral Exte File"))


def proves_finished(document: Document) -> bool:
    """Return False: nothing shows that the values are more than the room for them."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return each spectrum. The interferograms that are kept with it are left out."""
    content = document.content
    records, seconds = _directory(content)
    headers, data, names = ([record for record in records if record.kind == kind] for kind in _WITH_CONTENT[:3])
    if not headers or len(headers) != len(data):
        raise NotReadyError("is cut short or not fully written: a spectrum or its header is missing")
    if sum(record.size for record in data) > len(content):
        raise UnreadableError("is damaged: its spectra overlap")
    titles = [(content[_TITLE], seconds)] * len(data)
    if len(names) == len(data) > 1 and all(record.size >= _NAME_AND_TIME.size for record in names):
        titles = [_NAME_AND_TIME.unpack_from(content, record.start) for record in names]
    labels = series_labels(document.stem, len(data))
    return [
        _spectrum(content, header, values, label, *title)
        for header, values, label, title in zip(headers, data, labels, titles, strict=True)
    ]


def _directory(content: bytes) -> tuple[list[_Record], int]:
    """Return the file's records, once it is sure that they are all there, and its time in seconds."""
    if content.startswith(b"Spectral Exte"):
        raise UnreadableError("is an OMNIC series or map, which is not read; split it into .spa files")
    count, seconds = _DIRECTORY.unpack_from(content.ljust(_DIRECTORY.size, b"\0"))
    listing = content[_DIRECTORY.size : _DIRECTORY.size + count * _RECORD.size]
    if len(listing) < count * _RECORD.size:
        raise NotReadyError("is cut short in its directory")
    records = [_Record(*fields) for fields in _RECORD.iter_unpack(listing)]
    if any(record.kind == _MAP_POINT for record in records):
        raise UnreadableError("is an OMNIC series or map, which is not read; split it into .spa files")
    if any(record.start + record.size > len(content) for record in records if record.kind in _WITH_CONTENT):
        raise NotReadyError("is cut short: its directory lists records that it does not have")
    return records, seconds


def _spectrum(content: bytes, header: _Record, data: _Record, label: Label, title: bytes, seconds: int) -> Spectrum:
    """Return the spectrum of a header and its values."""
    if header.size < _HEADER.size:
        raise UnreadableError("is damaged: a spectrum's header is too short")
    points, axis_code, value_code, first, last = _HEADER.unpack_from(content, header.start)
    if axis_code == _INTERFEROGRAM:
        raise UnreadableError("holds an interferogram, and no spectrum")
    if not points or not content[max(data.start, data.start + data.size - 32) :].strip(b"\0"):
        raise NotReadyError("is not fully written: it ends in zeros")
    check_stated_points(points, data.size // 4)
    with np.errstate(invalid="ignore"):  # damaged bytes can be a signalling NaN
        axis, values = np.linspace(first, last, points), np.frombuffer(content, "<f4", points, data.start).astype(float)
    check_axis(axis)
    return Spectrum(
        label.sample,
        axis,
        values,
        position=label.position,
        axis_unit=_AXIS_UNITS.get(axis_code),
        value_unit=_VALUE_UNITS.get(value_code),
        acquired=_TIME_ZERO + timedelta(seconds=seconds) if seconds > _EARLIEST_SECONDS else None,
        metadata={"title": title.partition(b"\0")[0].decode("cp1252", errors="replace")},
    )
