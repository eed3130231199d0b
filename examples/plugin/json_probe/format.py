"""Reads {"probe": "P1", "shift": [400, 402], "counts": [10, 12]}."""

import msgspec
import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats.document import Document, check_axis

NAME = "JSON probe"


class Scan(msgspec.Struct):
    probe: str
    shift: list[float]
    counts: list[float]


def recognises(document: Document) -> bool:
    return document.content.startswith(b'{"probe"')


def proves_finished(document: Document) -> bool:
    return document.content.rstrip().endswith(b"}")


def read(document: Document) -> list[Spectrum]:
    try:
        scan = msgspec.json.decode(document.content, type=Scan)
    except ValueError as error:
        raise NotReadyError(f"is cut short or damaged: {error}") from error
    if not 0 < len(scan.shift) == len(scan.counts):
        raise UnreadableError(f"has {len(scan.shift)} shifts and {len(scan.counts)} counts")
    check_axis(axis := np.array(scan.shift))
    return [Spectrum(document.stem, axis, np.array(scan.counts), axis_unit="cm-1", metadata={"serial": scan.probe})]
