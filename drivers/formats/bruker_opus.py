"""Bruker OPUS files, through the library brukeropus. Of a file's stages, the final one is read."""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.files.limits import check_axis
from titerwatch.drivers.files.positions import series_labels
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.times import read_time

NAME = "Bruker OPUS"
MAX_BLOCKS = 1000
_ENTRY_BYTES = 12  # in the directory of blocks
_AXIS_UNITS = {"WN": "cm-1", "MI": "um", "PNT": "pixel"}
_VALUE_UNITS = {4: "absorbance", 5: "transmittance", 12: "reflectance", 16: "absorbance"}  # by stage
_NO_SPECTRA = 2, 3, 7, 8, 22  # the stages of interferograms, phases, traces and a library's matches
_SINGLE_CHANNEL = 1  # a stage
_REFERENCE = 2  # in the second part of a block's type
_METADATA = {"srn": "serial", "snm": "title"}


class _Stage(NamedTuple):
    """One stage of a measurement, such as its absorbance."""

    axis: Floats
    rows: Floats  # (spectra, channels)
    value_unit: str | None
    parameters: dict[str, Any]  # under OPUS's three-letter names


def recognises(document: Document) -> bool:
    """Return whether the content starts with an OPUS file's signature."""
    return document.content.startswith(b"\n\n\xfe\xfe")


def proves_finished(document: Document) -> bool:
    """Return False: OPUS adds each stage to the file as it computes it."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return the spectrum of the final stage, or each of a series."""
    try:
        with np.errstate(all="ignore"):
            axis, rows, value_unit, parameters = _final_stage(document.content)
    except UnreadableError, ImportError:
        raise
    except Exception as error:  # the library fails in many ways on a damaged file
        raise NotReadyError(f"is cut short or damaged ({type(error).__name__}: {error})") from error
    check_axis(axis)
    if not rows[-1, -8:].any() and rows[-1].min() < parameters.get("mny", -math.inf):  # the stated minimum
        raise NotReadyError("is not fully written: it ends in zeros")
    day_first = document.settings.model_copy(update={"date_order": "dmy"})
    moment = read_time(f"{parameters.get('dat', '')} {parameters.get('tim', '')}", day_first)
    metadata = {name: str(parameters[key]) for key, name in _METADATA.items() if parameters.get(key)}
    return [
        Spectrum(
            label.sample,
            axis,
            values,
            position=label.position,
            axis_unit=_AXIS_UNITS.get(parameters.get("dxu", "")),
            value_unit=value_unit,
            metadata=metadata,
            acquired=moment.time,
            note=moment.note,
            time_text=moment.text,
        )
        for label, values in zip(series_labels(document.stem, len(rows)), rows, strict=True)
    ]


def _final_stage(content: bytes) -> _Stage:
    """Return the latest result; or else the sample's single-channel spectrum, or else the reference's."""
    from brukeropus.file.block import pair_data_and_status_blocks
    from brukeropus.file.data import Data, DataSeries

    blocks = _blocks(content)
    pairs = [
        (data, status) for data, status in pair_data_and_status_blocks(blocks) if _stage_of(data) not in _NO_SPECTRA
    ]
    if not pairs:
        raise NotReadyError("holds no spectrum yet")
    data, status = min(pairs, key=lambda pair: _rawness(pair[0]))  # of equals, the library lists the latest first
    parameters = {key: value for block in blocks if block.is_sm_param() for key, value in block.data.items()}
    parameters |= status.data
    points = parameters["npt"]
    if not 0 < points <= data.size // 4:
        raise UnreadableError("is damaged: its spectrum is smaller than its header says")
    reader = DataSeries if data.is_data_series() else Data
    spectra = reader(data, status, key="", vel=0)
    return _Stage(
        axis=np.asarray(spectra.x, float),
        rows=np.asarray(spectra.y, float).reshape(-1, points),
        value_unit=_VALUE_UNITS.get(_stage_of(data)),
        parameters=parameters,
    )


def _stage_of(block: Any) -> int:
    """Return the code of what a block of data holds, such as 4 for absorbance."""
    return int(block.type[3] % 32)


def _rawness(block: Any) -> tuple[bool, bool, bool, bool]:
    """Return a key that sorts results before single-channel spectra, and a sample's before a reference's.

    Among results, derivatives and those of several channels come last.
    """
    is_derivative, has_several_channels = block.type[4] > 0, block.type[3] != _stage_of(block)
    return _stage_of(block) == _SINGLE_CHANNEL, block.type[1] == _REFERENCE, is_derivative, has_several_channels


def _blocks(content: bytes) -> list[Any]:
    """Return the parsed blocks of data and of parameters. Each is checked first: the library trusts their sizes."""
    from brukeropus.file.block import FileBlock
    from brukeropus.file.parse import parse_directory, parse_header

    _, directory, capacity, count = parse_header(content)
    if count > MAX_BLOCKS:
        raise UnreadableError(f"says that it has {count:,} blocks, and the limit is {MAX_BLOCKS:,}")
    entries = parse_directory(content[directory : directory + _ENTRY_BYTES * min(capacity, MAX_BLOCKS)])
    if len(entries) < count or any(size < 0 or start + size > len(content) for _, size, start in entries):
        raise NotReadyError("is cut short: its directory lists blocks that it does not have")
    if sum(size for _, size, _ in entries) > 2 * len(content):
        raise UnreadableError("is damaged: its blocks overlap")
    blocks = []
    for block_type, size, start in entries:
        block = FileBlock(filebytes=content, block_type=block_type, size=size, start=start)
        if block.is_sm_param() or block.is_data_status():
            _check_parameters(content[start : start + size])
        elif not block.is_data() and not block.is_data_series():
            continue
        block.parse()
        if not block.parse_error:
            blocks.append(block)
    return blocks


def _check_parameters(block: bytes) -> None:
    """Raise NotReadyError unless each parameter of a list has a name, and a size that leads on to the next."""
    offset = 0
    while offset < len(block) and block[offset : offset + 3] != b"END":
        [words] = struct.unpack_from("<h", block, offset + 6)
        if words < 0 or not block[offset]:
            raise NotReadyError("is damaged or not fully written, in a list of parameters")
        offset += 8 + 2 * words
