"""The names of a microplate's rows and wells, and what a reader writes for a well in place of a number."""

import math
import re
from string import ascii_uppercase

ROWS_OF_COLUMNS = {3: 2, 4: 3, 6: 4, 8: 6, 12: 8, 24: 16, 48: 32}  # for each standard plate, from 6 to 1536 wells
# A well that was read, but has no value. NaN cannot say so until the spectra are made: it marks one that was not read.
INVALID = -math.inf
_WELL = re.compile(r"([A-Z]|A[A-F]|[a-z])\s?0*([1-9]\d?):?")
_INVALID_WORD = re.compile(
    r"invalid|error|missed|masked|under|#low|nan|n/?a|n\.a\.|#n/a|noc?alc|\?+|\*+|\*[-\d.,e]+\*|< ?-?[\d.,]+", re.I
)
_SATURATED_WORD = re.compile(r"over(?:flow)?|ovrflw|range\?|path\?|#sat|sat(?:urated)?|> ?[\d.,]+", re.I)


def well_in(text: str) -> str | None:
    """Return the well that a text such as `a1` or `A 01:` names, spelled as `A01`; or None if it names none."""
    match = _WELL.fullmatch(text)
    return f"{match[1].upper()}{int(match[2]):02}" if match else None


def row_name(number: int) -> str:
    """Return the name of a plate's row, counted from zero: A to Z, and then AA, AB and so on."""
    rounds, letter = divmod(number, len(ascii_uppercase))
    return "A" * rounds + ascii_uppercase[letter]


def marked_value(word: str) -> float | None:
    """Return infinity for a word such as `Over`, INVALID for one such as `Invalid`, and otherwise None.

    Gen5 puts a value that its user has masked between stars, which makes it invalid too.
    """
    if _SATURATED_WORD.fullmatch(word):
        return math.inf
    return INVALID if _INVALID_WORD.fullmatch(word) else None
