"""WiRE's text for a series or a map: each line has a time or coordinates, a point of the axis and its value."""

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.files.limits import check_axis
from titerwatch.drivers.files.positions import series_labels
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.headings import is_axis_heading

NAME = "WiRE text of a series or a map"
_MIN_COLUMNS, _MAX_COLUMNS = 3, 5
_AXIS, _VALUE = -2, -1  # the columns, which follow those of the time or the coordinates
_PROOF_ROWS = 4


def recognises(document: Document) -> bool:
    """Return whether each line has three to five numbers, of which all but the last two stay the same at first."""
    table = document.table
    start = table.first_row_with(_MIN_COLUMNS)
    if start is None or len(table) < start + _PROOF_ROWS:
        return False
    rows, width = slice(start, start + _PROOF_ROWS), table.numeric[start]
    if width > _MAX_COLUMNS or (table.numeric[rows] != width).any() or (table.filled[rows] != width).any():
        return False
    headings = [cell for cell in table.row(start - 1) if cell] if start else []
    if len(headings) == width and not table.numeric[start - 1] and not is_axis_heading(headings[_AXIS]):
        return False
    lines = [[cell for cell in table.row(row) if cell] for row in range(start, start + _PROOF_ROWS)]
    places, points = {tuple(line[:_AXIS]) for line in lines}, {line[_AXIS] for line in lines}
    return len(places) == 1 and len(points) == _PROOF_ROWS


def proves_finished(document: Document) -> bool:
    """Return False: another spectrum can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each time or place, which its metadata has as `at`."""
    table = document.table
    start = table.first_row_with(_MIN_COLUMNS) or 0
    numbers = table.numbers(table.rows_above_footer(start), table.numeric_columns(start))
    axis_restarts = np.flatnonzero(numbers[1:, _AXIS] == numbers[0, _AXIS])
    channels = int(axis_restarts[0]) + 1 if len(axis_restarts) else len(numbers)
    if len(numbers) % channels:
        raise NotReadyError(f"is cut short: its last spectrum has {len(numbers) % channels} of {channels} points")
    blocks = numbers.reshape(-1, channels, numbers.shape[1])  # (spectra, channels, columns)
    axis = blocks[0, :, _AXIS].copy()
    check_axis(axis)
    off_axis = np.flatnonzero(blocks[:, :, _AXIS] != axis)
    if len(off_axis):
        line = table.line_of(start + int(off_axis[0]))
        raise UnreadableError(f"line {line} is not on the axis of the first spectrum")
    axis_unit = "cm-1" if "#wave" in table.head else None
    return [
        Spectrum(
            label.sample,
            axis,
            block[:, _VALUE].copy(),
            position=label.position,
            axis_unit=axis_unit,
            metadata={"at": " ".join(f"{coordinate:g}" for coordinate in block[0, :_AXIS])},
        )
        for label, block in zip(series_labels(document.stem, len(blocks)), blocks, strict=True)
    ]
