"""Finds the character that separates a table's cells."""

import re
from collections import Counter

from titerwatch.drivers.tables.numbers import NUMBER

_DELIMITERS = "\t;|, "  # the first wins a tie
_VOTING_LINES, _VOTING_LETTERS = 6, 600  # at most, from each of the two places
_VOTING_WORDS = 6  # at the end of a line
_TOP_LETTERS = 16_384
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")
_SPACED_NUMBERS = re.compile(r"\d +[-+.\d]")


def delimiter_of(text: str) -> str:
    """Return a table's delimiter. A space stands for any run of blanks.

    Lines from the middle and the end vote, each with its number of digits, so that data outvotes titles. If they
    disagree, as where a long protocol follows the data, the top votes too.
    """
    end = len(text.rstrip(",;\t\r\n "))
    votes = Counter[str]()
    for stop in (end // 2, end):
        votes += _votes(text[max(0, stop - _VOTING_LETTERS) : stop].splitlines()[-_VOTING_LINES:])
    if sum(votes[delimiter] > 0 for delimiter in _DELIMITERS) != 1 or votes[""] > votes.total() / 2:
        votes += _votes(text[:_TOP_LETTERS].splitlines())
    return max(_DELIMITERS, key=lambda delimiter: votes[delimiter])


def _votes(lines: list[str]) -> Counter[str]:
    """Return the votes of these lines for each delimiter, and under an empty text those for none."""
    votes = Counter[str]()
    for line in lines:
        votes[_vote_of(line)] += 1 + len(line) - len(line.translate(_WITHOUT_DIGITS))
    return votes


def _vote_of(line: str) -> str:
    """Return the delimiter that one line seems to have, or an empty text."""
    commas = line.count(",")
    for delimiter in "\t;|":
        if (count := line.count(delimiter)) > 0 and 2 * count >= commas:  # a decimal comma comes once a cell
            return delimiter
    if _is_spaced_numbers(line) and (not commas or _has_decimal_commas(line)):
        return " "
    return "," if commas else ""


def _is_spaced_numbers(line: str) -> bool:
    """Return whether spaces part numbers in a line, and not just a date from a time or the words of a title."""
    words = line.split()[-_VOTING_WORDS:]
    numbers = sum(bool(NUMBER.fullmatch(word)) and word.count(".") < 2 for word in words)
    return numbers >= max(2, len(words) / 2) and bool(_SPACED_NUMBERS.search(line))


def _has_decimal_commas(line: str) -> bool:
    """Return whether each word after a line's first is a number with at most one comma."""
    return all(word.count(",") < 2 and NUMBER.fullmatch(word) for word in line.split()[1:])
