"""PerkinElmer's .sp, with one spectrum: as nested blocks, or as text."""

import math
import re
import struct
from dataclasses import replace
from itertools import islice

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import unit_in, value_unit_in
from titerwatch.drivers.files.limits import check_axis, check_stated_points
from titerwatch.drivers.formats import two_column
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.columns import at_moment
from titerwatch.drivers.tables.times import Moment, read_time

NAME = "PerkinElmer .sp"
MAX_BLOCKS = 10_000
_FIRST_BLOCK = 44  # after the signature and a description
_BLOCK = struct.Struct("<HI")  # its id, and the size of what follows
_DATA_SET = 120
# The blocks in the data set. Each starts with two bytes that give its type.
_ENDS, _POINTS, _AXIS_UNIT, _VALUE_UNIT, _VALUES, _HISTORY, _TITLE = 35698, 35701, 35703, 35704, 35708, 35711, 35713
_DATE = re.compile(
    rb"\x74\x8b.{4}#u..[A-Z][a-z]{2} (?P<time>[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d \d{4})"
    rb"(?:[ -~]{0,60}?(?P<zone>\(GMT[-+]\d\d?:\d\d\)))?",
    re.S,
)
_TEXT_FORM = re.compile(rb"PE [^\r\n]{0,80}ASCII +PEDS", re.I)
_GRAPH = re.compile(r"#GR\s*?\n(?P<axis>.*)\n(?P<values>.*)\n(?:.*\n){4}\s*(?P<points>\d{1,9})\s")


def recognises(document: Document) -> bool:
    """Return whether the content starts with the signature of either form."""
    return document.content.startswith(b"PEPE2D") or bool(_TEXT_FORM.search(document.content[:1024]))


def proves_finished(document: Document) -> bool:
    """Return False: nothing shows that the values are more than the room for them."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return the one spectrum."""
    if not document.content.startswith(b"PEPE"):
        return [_from_text(document)]
    content = memoryview(document.content)
    blocks = _blocks(_blocks(content[_FIRST_BLOCK:]).get(_DATA_SET, memoryview(b"")))
    try:
        first, last = struct.unpack_from("<2d", blocks[_ENDS], 2)
        [points] = struct.unpack_from("<I", blocks[_POINTS], 2)
        stored = blocks[_VALUES][6:]
    except KeyError, struct.error:
        raise NotReadyError("is cut short or not fully written: its spectrum or its axis is missing") from None
    check_stated_points(points, len(stored) // 8)
    if not any(stored[-32:]) and document.content.endswith(bytes(32)):
        raise NotReadyError("is not fully written: it ends in zeros")
    with np.errstate(all="ignore"):
        axis = np.linspace(first, last, points)
    check_axis(axis)
    axis_unit, value_unit, title = (_text(blocks.get(key)) for key in (_AXIS_UNIT, _VALUE_UNIT, _TITLE))
    spectrum = Spectrum(
        document.stem,
        axis,
        np.frombuffer(stored, "<f8", points).astype(float),
        axis_unit=unit_in(axis_unit),
        value_unit=_value_unit(value_unit),
        metadata={"title": title} if title else {},
    )
    return [at_moment(spectrum, _created(bytes(blocks.get(_HISTORY, b"")), document))]


def _blocks(content: memoryview) -> dict[int, memoryview]:
    """Return the first block with each id, of those that follow one another in these bytes."""
    blocks: dict[int, memoryview] = {}
    start = 0
    for _ in range(MAX_BLOCKS):
        if start + _BLOCK.size > len(content):
            return blocks
        key, size = _BLOCK.unpack_from(content, start)
        start += _BLOCK.size + size
        if start > len(content) or not key:
            raise NotReadyError("is cut short or not fully written, in one of its blocks")
        blocks.setdefault(key, content[start - size : start])
    raise UnreadableError(f"has more than the limit of {MAX_BLOCKS:,} blocks")


def _text(block: memoryview | None) -> str:
    """Return the text in a block, which follows its type and its length."""
    return bytes(block[4:]).decode("cp1252", errors="replace").strip("\0 ") if block else ""


def _value_unit(text: str) -> str | None:
    """Return the values' unit, for which a bare `A` is absorbance."""
    return "absorbance" if text.strip().upper() == "A" else value_unit_in(text)


def _created(history: bytes, document: Document) -> Moment:
    """Return the oldest time in the history, which has a record for each step of processing."""
    texts = (b" ".join(date.groups(b"")).decode() for date in islice(_DATE.finditer(history), MAX_BLOCKS))
    moments = [read_time(text, document.settings) for text in texts]
    return min(moments, key=lambda moment: moment.time.timestamp() if moment.time else math.inf, default=Moment())


def _from_text(document: Document) -> Spectrum:
    """Return the spectrum of the text form: settings one a line, and two columns after `#DATA`."""
    top, mark, data = document.content.partition(b"#DATA")
    graph, columns = (
        _GRAPH.search("\n".join([*top.decode("latin-1").splitlines(), ""])),
        replace(document, content=data),
    )
    if not mark or graph is None or not two_column.recognises(columns):
        raise NotReadyError("has its settings, but no spectrum")
    [spectrum] = two_column.read(columns)
    if len(spectrum.axis) < int(graph["points"]):
        raise NotReadyError(f"is cut short: it has {len(spectrum.axis)} of {graph['points']} points")
    return replace(spectrum, axis_unit=unit_in(graph["axis"]), value_unit=_value_unit(graph["values"]))
