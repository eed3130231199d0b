"""JCAMP-DX spectra, plain or compressed (McDonald and Wilks 1988), alone or in linked blocks."""

import math
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

import fastnumbers
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import unit_in, value_unit_in
from titerwatch.drivers.files.limits import MAX_CHANNELS, MAX_SPECTRA, check_axis, check_count
from titerwatch.drivers.files.positions import series_labels
from titerwatch.drivers.files.text import text_of
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.times import Moment, read_time

NAME = "JCAMP-DX"
MAX_VALUES = 30_000_000  # in one file; a repeat count could otherwise make gigabytes of a few bytes
MAX_DEPTH = 100  # of blocks in blocks; linked ones need two
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:\$\$[^\r\n]*+\s*+)*+##\s*(?:TITLE|JCAMP)", re.I)
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]\d+)?|\?")
_COMPRESSED = re.compile(r"[@A-DF-Za-df-s%]|[Ee](?![-+])")
_TOKEN = re.compile(r"([^\d\s,.]?)([\d.]*)")
_LINE, _WORD = re.compile(r"[^\r\n]+"), re.compile(r"[^\s,;]+")
_COMMENT = re.compile(r"\$\$[^\r\n]*")
_LABEL_MARK = re.compile(r"[\r\n][ \t]*##")
_IGNORED_IN_LABEL = re.compile(r"[\s/_-]")
_COMMA_IN_NUMBER = re.compile(r"(?<=\d),(?=\d)")
_PAIR_WITH_COMMAS = re.compile(r"\s*+-?\d++,\d++, -?\d++,\d")
_STAGE = re.compile(r"(?:dark|reference|background)(?: spectrum)?", re.I)
_VALUE, _DIFFERENCE, _REPEAT = range(3)
# A letter stands for a number's sign and first digit, and says how the number is meant.
_LETTERS = {"": (_VALUE, ""), "+": (_VALUE, ""), "-": (_VALUE, "-"), "?": (_VALUE, "nan")} | {
    letter: (kind, f"{sign}{digit}")
    for kind, sign, letters in (
        (_VALUE, "", "@ABCDEFGHI"),
        (_VALUE, "-", " abcdefghi"),
        (_DIFFERENCE, "", "%JKLMNOPQR"),
        (_DIFFERENCE, "-", " jklmnopqr"),
        (_REPEAT, "", " STUVWXYZs"),
    )
    for digit, letter in enumerate(letters)
}
Block = dict[str, str]  # the text after each label


def recognises(document: Document) -> bool:
    """Return whether the content starts, after any comments, with the label TITLE or JCAMP-DX."""
    return bool(_START.match(document.content[:4096]))


def proves_finished(document: Document) -> bool:
    """Return True, since `read` refuses a file whose blocks are not all closed."""
    return True


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each block that has XYDATA or XYPOINTS."""
    with_data = (block for block in _blocks(text_of(document.content)) if block.keys() & {"XYDATA", "XYPOINTS"})
    blocks = list(islice(with_data, MAX_SPECTRA + 1))
    check_count(len(blocks))
    if not blocks:
        raise UnreadableError("is JCAMP-DX with no XYDATA or XYPOINTS; peak tables and NTUPLES are not read")
    if sum(max(0, _number(block, "NPOINTS", 0)) for block in blocks) > MAX_VALUES:
        raise UnreadableError(f"has more than the limit of {MAX_VALUES:,} values")
    blocks = [block for block in blocks if not _is_dark_or_reference(block)] or blocks
    spectra = []
    for label, block in zip(series_labels(document.stem, len(blocks)), blocks, strict=True):
        axis, values = _axis_and_values(block)
        check_axis(axis)
        moment = _moment(block, document)
        spectrum = Spectrum(
            label.sample,
            axis,
            values,
            position=label.position,
            axis_unit=unit_in(block.get("XUNITS", "").replace("MICROMETERS", "um")),
            value_unit=value_unit_in(block.get("YUNITS", "")),
            metadata={"title": block.get("TITLE", "")},
            acquired=moment.time,
            note=moment.note,
            time_text=moment.text,
        )
        spectra.append(spectrum)
    return spectra


def _blocks(text: str) -> Iterator[Block]:
    """Yield each block as its END closes it. Labels are in upper case, with no spaces or dashes."""
    unclosed: list[Block] = []
    text = "\n" + _COMMENT.sub("", text)
    marks = chain((mark.span() for mark in _LABEL_MARK.finditer(text)), [(len(text), len(text))])
    for (_, start), (stop, _) in pairwise(marks):
        label, equals_sign, value = text[start:stop].partition("=")
        label = _IGNORED_IN_LABEL.sub("", label).upper()
        if label == "TITLE" or not unclosed:
            unclosed.append({})
        if len(unclosed) > MAX_DEPTH:
            raise UnreadableError(f"has blocks nested deeper than the limit of {MAX_DEPTH}")
        unclosed[-1][label] = value.strip()
        if label == "END" and equals_sign:
            yield unclosed.pop()
    if any("TITLE" in block for block in unclosed):
        raise NotReadyError("is cut short: it has no closing ##END=")


def _number(block: Block, label: str, default: float = math.nan) -> float:
    """Return the number after a label. A block that has none is refused, unless there is a default."""
    number = fastnumbers.try_float(block.get(label, "").replace(",", "."), on_fail=default, inf=default, nan=default)
    if math.isnan(number):
        raise UnreadableError(f"has no number for ##{label}")
    return number


def _is_dark_or_reference(block: Block) -> bool:
    """Return whether a block says that it is only a stage of another, as Ocean's SpectraSuite links them."""
    descriptions = block.get("SAMPLEDESCRIPTION", ""), block.get("TITLE", "").rpartition(":")[2]
    return any(_STAGE.fullmatch(description.strip()) for description in descriptions)


def _has_decimal_commas(block: Block, data: str) -> bool:
    """Return whether the commas between a block's digits are decimal ones, and not the standard's separators."""
    in_labels = any("," in block.get(label, "") for label in ("FIRSTX", "LASTX", "FIRSTY", "MINY", "MAXY"))
    return "." not in data and (in_labels or bool(_PAIR_WITH_COMMAS.match(data))) and " " in data.replace("\t", " ")


def _axis_and_values(block: Block) -> tuple[Floats, Floats]:
    """Return a block's spectrum, which is laid out as (X++(Y..Y)) on an even axis, or as pairs."""
    layout, _, data = (block.get("XYDATA") or block.get("XYPOINTS", "")).partition(")")
    if _has_decimal_commas(block, data):
        data = _COMMA_IN_NUMBER.sub(".", data)
    if "++" in layout:
        count = int(_number(block, "NPOINTS"))
        if not 1 < count <= MAX_CHANNELS:
            raise UnreadableError(f"says that it has {count:,} points, and the limit is 2 to {MAX_CHANNELS:,}")
        lines = (line[0] for line in _LINE.finditer(data.lstrip(")")))
        if _COMPRESSED.search(data):
            values = _expanded(lines, count)
        else:
            after_each_x = (word for line in lines for word in islice(_PLAIN.finditer(line), 1, None))
            values = _floats(after_each_x, MAX_CHANNELS)
        axis = np.linspace(_number(block, "FIRSTX"), _number(block, "LASTX"), count)
    else:
        numbers = _floats(_WORD.finditer(data), 2 * MAX_CHANNELS)
        count = int(_number(block, "NPOINTS", (len(numbers) + 1) // 2))
        axis, values = numbers[::2] * _number(block, "XFACTOR", 1), numbers[1::2]
    if not 1 < count == len(values) == len(axis):
        raise UnreadableError(f"is damaged: it has {len(values):,} of {count:,} points")
    with np.errstate(all="ignore"):
        return axis, values * _number(block, "YFACTOR", 1)


def _check_points(count: int, most: int = MAX_CHANNELS) -> None:
    """Refuse a spectrum that has grown too long while being read: a block can hold far more than it says."""
    if count > most:
        raise UnreadableError(f"has more than the limit of {MAX_CHANNELS:,} points in a spectrum")


def _floats(words: Iterator[re.Match[str]], most: int) -> Floats:
    """Return the values of plain numbers, of which there may be no more than `most`."""
    texts = [word[0] for word in islice(words, most + 1)]
    _check_points(len(texts), most)
    return np.asarray(fastnumbers.try_array(texts, on_fail=_missing_value), dtype=np.float64)


def _missing_value(text: str) -> float:
    """Return NaN for the question mark that stands for a missing value, and refuse any other word."""
    if text != "?":
        raise UnreadableError(f"is damaged: {text[:40]!r} is not a number")
    return math.nan


def _expanded(lines: Iterator[str], count: int) -> Floats:
    """Return the values of compressed lines, which should be `count` in all.

    A line starts with its x. After one that ends in a difference, it also repeats the last y, as a check.
    """
    values: list[float] = []
    step, is_difference = 0.0, False
    try:
        for line in lines:
            tokens = (token.groups() for token in _TOKEN.finditer(line) if token[0])
            is_check = is_difference
            for letter, digits in islice(tokens, 1, None):
                kind, start = _LETTERS[letter]
                number = float(start + digits)
                if is_check:
                    if abs(number - values[-1]) > 1e-6 * abs(number) and len(values) < count:
                        raise UnreadableError(f"is damaged: the check value after point {len(values):,} is wrong")
                    is_check = is_difference = False
                    step = 0.0
                elif kind == _REPEAT:
                    # One value too many shows that the count is wrong, and any more would only fill the memory.
                    last, repeats = values[-1], min(int(number), count + 2 - len(values))
                    values += [last + step * times for times in range(1, repeats)]
                else:
                    is_difference = kind == _DIFFERENCE
                    step = number if is_difference else 0.0
                    values.append(values[-1] + number if is_difference else number)
                _check_points(len(values))
    except KeyError, ValueError, IndexError, OverflowError:
        raise UnreadableError(f"is damaged after point {len(values):,}") from None
    return np.array(values)


def _moment(block: Block, document: Document) -> Moment:
    """Return a block's time. The standard's date is YY/MM/DD, but many programs write their own country's."""
    date, clock = block.get("LONGDATE") or block.get("DATE", ""), block.get("TIME", "")
    if not document.settings.date_order and re.fullmatch(r"\d\d/\d\d/\d\d", date):
        century = 19 if int(date[:2]) >= 70 else 20
        date = f"{century}{date}"
    if ":" in date:
        return read_time(date, document.settings)
    return read_time(f"{date} {clock}", document.settings) if date and clock else Moment()
