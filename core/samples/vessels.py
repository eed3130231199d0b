"""Which vessel a measurement is of, where one probe serves several."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from titerwatch.core.text.names import cell, sample_key
from titerwatch.core.text.roles import role_of

VESSEL_COLUMNS = "vessel", "vessel id", "reactor", "bioreactor"


class Vessel(NamedTuple):
    """A vessel's name, and the column that states it if that is none of the usual ones."""

    name: str
    column: str | None = None

    def has(self, sample: str, metadata: Mapping[str, str]) -> bool:
        """Return whether a measurement is of this vessel: by its column, or else by the sample's name.

        A blank, standard or control that states no vessel serves them all.
        """
        if stated := cell(metadata, *([self.column] if self.column else VESSEL_COLUMNS)).strip():
            return sample_key(stated) == sample_key(self.name)
        return role_of(sample, metadata) != "sample" or (not self.column and self.is_named_in(sample))

    def is_named_in(self, text: str) -> bool:
        """Return whether the name is a whole word of the text, as `R1` is of `r1_0007` and not of `R12`.

        A bare number must be all of the text, since it could otherwise be a count or a date.
        """
        if self.name.isdecimal():
            return sample_key(text) == sample_key(self.name)
        return bool(re.search(rf"(?<![^\W_]){re.escape(self.name)}(?![^\W_])", text, re.IGNORECASE))


def vessel_in(source: str, vessel: str) -> str:
    """Return what a vessel of a source is called, in alarms and in the journal. No source's name has a slash."""
    return f"{source}/{vessel}" if source else vessel
