"""Numbers in text files: which mark is the decimal one, and what words stand in for a value."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import fastnumbers
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import UnreadableError

NUMBER = re.compile(r"[-+\u2212]?(?:\d+(?:[.,'\u2019\u00a0\u202f ]\d+)*[.,]?|[.,]\d+)(?:[eE][-+]?\d+)?")
SATURATED = frozenset({"overflow", "ovrflw", "over", "range?", "#sat", "path?"})
MISSING = frozenset({"", "-", "--", "na", "n/a", "n.a.", "#n/a", "null", "none", "?????", "inj."})
_RAISED = "\u207b\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_LOWERED = str.maketrans(_RAISED, "-0123456789")
_TIMES_TEN = re.compile(rf"(?<=\d)\s*[x*\u00d7\u00b7]\s*10(?:\s*(?:\^|\*\*|e)\s*([-+]?\d+)|([{_RAISED}]+))", re.I)
_SPACED_THOUSANDS = re.compile(r"(?<=\d)['\u2019\u00a0\u202f ](?=\d{3}(?!\d))")
WordValue = Callable[[str], float | None]  # returns what a word stands for, or None if it is not known


class Notation(NamedTuple):
    """How a file writes its numbers: its decimal mark, and the mark that groups thousands, if any."""

    decimal_comma: bool = False
    thousands: str = ""

    def numbers(
        self, cells: Sequence[str], line_of: Callable[[int], int] | None = None, words: WordValue | None = None
    ) -> Floats:
        """Return the cells' values. A missing one is NaN and a saturated one infinite; any other text is refused.

        `line_of` returns the line of the cell with some index, for the refusal to name. `words` is asked
        first about a cell that is no number.
        """
        texts = cells if self == PLAIN else [self.plain(cell) for cell in cells]

        def unusual_value(text: str) -> float:
            """Return the value of a text that is no plain number, or refuse its cell as the file spells it."""
            value = words(text) if words else None
            if value is None:
                value = _value_of_word(text)
            if value is None:
                index = texts.index(text)
                place = f"line {line_of(index)}: " if line_of else ""
                raise UnreadableError(f"{place}{cells[index][:40]!r} is not a number")
            return value

        values = np.empty(len(cells))
        fastnumbers.try_array(texts, values, on_fail=unusual_value, nan=unusual_value)
        return values

    def plain(self, cell: str) -> str:
        """Return a number respelled with a decimal point and no grouping. Other text stays as it is."""
        if not NUMBER.fullmatch(cell):
            return cell
        number = _without_spaces(cell)
        if self.thousands and _is_grouped_by(self.thousands, number):
            number = number.replace(self.thousands, "")
        return number.replace(",", ".") if self.decimal_comma and number.count(",") == 1 else number


PLAIN = Notation()
DECIMAL_COMMA = Notation(decimal_comma=True)
GROUPED = {"point": Notation(thousands=","), "comma": Notation(decimal_comma=True, thousands=".")}  # by decimal mark


def notation_of(examples: Iterable[str], doubt_points: bool = False) -> Notation:
    """Return the notation that a file's numbers show, or refuse to guess what its `1,234` means.

    `1.234` is taken to have a decimal point if nothing speaks against that, unless `doubt_points` is set.
    """
    decimal_marks: set[str] = set()  # those that some number proves
    doubtful: dict[str, str] = {}  # for each mark, a number in which it may group thousands
    for number in map(_without_spaces, examples):
        for mark, other_mark, other_name in (".", ",", "comma"), (",", ".", "point"):
            if _is_grouped_by(mark, number):
                if other_mark in number or number.count(mark) > 1:
                    return GROUPED[other_name]
                doubtful[mark] = number
            elif number.count(mark) == 1 and other_mark not in number:
                decimal_marks.add(mark)
    has_commas = "," in decimal_marks or "," in doubtful
    has_only_doubts = doubt_points and doubtful and not decimal_marks
    if not has_commas and not has_only_doubts:
        return PLAIN
    if decimal_marks == {"."}:
        return GROUPED["point"]
    for mark, number in doubtful.items():
        if mark not in decimal_marks or (doubt_points and len(decimal_marks) > 1):
            fix = "set `decimal` (--decimal) to point or comma"
            raise UnreadableError(f"{number} is ambiguous: its {mark!r} may mark decimals or thousands; {fix}")
    return DECIMAL_COMMA


def with_exponent(text: str) -> str:
    """Return the text with `1.2 x 10^5` respelled as `1.2e5`."""
    return _TIMES_TEN.sub(lambda power: f"e{power[1] or power[2].translate(_LOWERED)}", text)


def _is_grouped_by(mark: str, number: str) -> bool:
    """Return whether this mark stands in a number only where one for thousands would."""
    decimal_mark = "," if mark == "." else "."
    return bool(re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{decimal_mark}]\d+)?", number))


def _without_spaces(number: str) -> str:
    """Return a number with an ordinary minus, and no spaces or apostrophes between its thousands."""
    return _SPACED_THOUSANDS.sub("", number.replace("\u2212", "-"))


def _value_of_word(cell: str) -> float | None:
    """Return the value of a cell that is no plain number, such as `overflow` or `n/a`; or None if it has none."""
    word = cell.strip().lower()
    if word in SATURATED:
        return math.inf
    if word in MISSING:
        return math.nan
    try:
        return float(_without_spaces(word))
    except ValueError:
        return None
