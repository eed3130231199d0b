"""Lists in which a well has several lines: one for each plate, wavelength or cycle."""

import re
from dataclasses import replace
from typing import NamedTuple

from titerwatch.drivers.plates.block import Block


class Part(NamedTuple):
    """The lines of a list that agree in some columns."""

    block: Block
    texts: dict[str, str]  # that they share, by heading in lower case


def parts_of(block: Block, heading: re.Pattern[str]) -> list[Part]:
    """Return a list's parts by the columns with such a heading. Any other block is one part."""
    if block.layout != "wells as rows" or block.is_scan_or_run or not block.labels:
        return [Part(block, {})]
    columns = {
        text.lower(): block.table.column(block.rows[0], column)
        for column, text in enumerate(block.table.row(block.span.start))
        if heading.fullmatch(text)
    }
    places: dict[tuple[str, ...], list[int]] = {}
    for place in range(len(block.wells)):
        places.setdefault(tuple(texts[place] for texts in columns.values()), []).append(place)
    return [Part(_only(block, own), dict(zip(columns, texts, strict=True))) for texts, own in places.items()]


def _only(block: Block, places: list[int]) -> Block:
    """Return a block with only the wells at these places."""
    wells = [block.wells[place] for place in places]
    return replace(block, wells=wells, rows=block.rows[:, places], columns=block.columns[:, places])
