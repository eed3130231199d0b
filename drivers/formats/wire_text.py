"""WiRE's text for a series or a map: each line has a time or coordinates, a point of the axis and its value."""

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats.document import Document, check_axis, numbered

NAME = "WiRE text of a series or a map"
_PROOF_ROWS = 4


def recognises(document: Document) -> bool:
    """Three to five numbers a line, of which all but the last two stay the same at first."""
    table = document.table
    if (start := table.first_row_with(3)) is None or len(table) < start + _PROOF_ROWS:
        return False
    rows, width = slice(start, start + _PROOF_ROWS), table.numeric[start]
    if width > 5 or not (table.numeric[rows] == width).all() or not (table.filled[rows] == width).all():
        return False
    cells = [[cell for cell in table.row(row) if cell] for row in range(start, start + _PROOF_ROWS)]
    return len({tuple(row[:-2]) for row in cells}) == 1 and len({row[-2] for row in cells}) == _PROOF_ROWS


def proves_finished(document: Document) -> bool:
    return False


def read(document: Document) -> list[Spectrum]:
    table = document.table
    start = table.first_row_with(3) or 0
    numbers = table.numbers(
        np.arange(start, np.flatnonzero(table.numeric)[-1] + 1), np.flatnonzero(table.is_numeric(start))
    )
    again = np.flatnonzero(numbers[1:, -2] == numbers[0, -2])
    channels = int(again[0]) + 1 if len(again) else len(numbers)
    if len(numbers) % channels:
        raise NotReadyError(f"is cut short: its last spectrum has {len(numbers) % channels} of {channels} points")
    blocks = numbers.reshape(-1, channels, numbers.shape[1])
    check_axis(axis := blocks[0, :, -2].copy())
    if len(odd := np.flatnonzero(blocks[:, :, -2] != axis)):
        raise UnreadableError(f"line {table.line_of(start + int(odd[0]))} is not on the axis of the first spectrum")
    unit = "cm-1" if "#wave" in table.head else None
    return [
        Spectrum(
            sample,
            axis,
            block[:, -1].copy(),
            position,
            unit,
            metadata={"at": " ".join(f"{at:g}" for at in block[0, :-2])},
        )
        for (sample, position), block in zip(numbered(document, len(blocks)), blocks, strict=True)
    ]
