"""A block of a plate export: some series of values, each with a cell for every well, however they are laid out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import UnreadableError
from titerwatch.drivers.plates.wells import marked_value
from titerwatch.drivers.tables.numbers import NUMBER
from titerwatch.drivers.tables.table import Table

WAVELENGTH_HEADING = re.compile(r"(?:wavel(?:\.|ength)?|wellenl(?:\.|änge))\s*(?:[(\[]nm[)\]])?|[(\[]?nm[)\]]?", re.I)
TIME_HEADING = re.compile(r"(?:avg\. )?(?:time|zeit)\s*(?:[(\[](?P<unit>ms|s|min|h|hh:mm:ss)[)\]])?", re.I)


class Key(NamedTuple):
    """A line beside the wells that says something of each series, such as its label, time or temperature."""

    heading: str
    texts: list[str]


@dataclass(frozen=True)
class Block:
    """Where a table has the cells of some wells. A series is one read, one cycle or one wavelength of a scan."""

    table: Table
    layout: Literal["grid", "wells as rows", "wells as columns"]
    span: range  # its rows, with the headings
    wells: list[str]
    keys: list[Key]  # the first has the corner's heading, and the series' labels
    rows: Integers  # of each cell, (series, wells); -1 where there is none
    columns: Integers
    above: range = range(0)  # the rows since the block before
    fault: str = ""  # why its values cannot be trusted

    @property
    def corner(self) -> str:
        """Return the heading of the series' labels."""
        return self.keys[0].heading

    @property
    def labels(self) -> list[str]:
        """Return what each series is called. That may be empty."""
        return self.keys[0].texts

    @property
    def titles(self) -> list[str]:
        """Return the lines since the block before."""
        return [self.table.line(row) for row in self.above]

    @property
    def title(self) -> str:
        """Return the line just above, unless that belongs to another block."""
        return self.table.line(self.above[-1]) if self.above else ""

    def key(self, heading: re.Pattern[str]) -> Key | None:
        """Return the first key with such a heading, if there is one."""
        return next((key for key in self.keys if heading.fullmatch(key.heading)), None)

    @property
    def is_scan_or_run(self) -> bool:
        """Return whether the series are the wavelengths of one scan or the cycles of one run, and not several reads."""
        return bool(self.key(WAVELENGTH_HEADING) or self.key(TIME_HEADING))

    def values(self, series: Sequence[int]) -> Floats:
        """Return these series, (series, wells): NaN where a well was not read, and else as `marked_value` says."""
        if self.fault:
            raise UnreadableError(self.fault)
        chosen = np.asarray(series, np.intp)
        return self.table.numbers_at(self.rows[chosen], self.columns[chosen], marked_value)

    def texts(self, series: int) -> dict[str, str]:
        """Return the text of one series by well, where it has any."""
        cells = zip(self.wells, self.rows[series].tolist(), self.columns[series].tolist(), strict=True)
        return {well: text for well, row, column in cells if row >= 0 and (text := self.table.cell(row, column))}

    def has_numbers(self, series: int) -> bool:
        """Return whether a series holds mostly values, and so is neither empty nor a layout of names."""
        texts = [text for text in self.texts(series).values() if text != "-"]
        return 2 * sum(bool(NUMBER.fullmatch(text) or marked_value(text)) for text in texts) > len(texts)
