"""Dates and times as instruments write them."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import filterfalse, groupby, pairwise, takewhile
from typing import NamedTuple

from dateutil import parser

from titerwatch.drivers.settings import ReadSettings

_DAY_AND_MONTH = re.compile(
    r"(?<![\d:./-])(?P<first>\d{1,2})(?P<mark>[./-])(?P<second>\d{1,2})\2(?P<year>\d{2,4})(?!\d)"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<zone>Z|[-+]\d\d:\d\d)?")
_USUAL = re.compile(
    r"(?P<first>\d\d?)[./](?P<second>\d\d?)[./](?P<year>\d{4}) "
    r"(?P<clock>\d\d:\d\d:\d\d(?:\.\d+)?)(?: (?P<zone>[-+]\d\d?))?"
)
_NAMED_OFFSET = re.compile(r"(?:(?<!\s)\s+)?\(?(?:UTC|GMT)\s*([-+][\d:]+)\)?")
_BRACKETED_OFFSET = re.compile(r"\(([-+]\d\d:\d\d)\)")
# Hours east of UTC, for the abbreviations that have one meaning.
_ZONES = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "EDT": -4, "MDT": -6, "PDT": -7}
_SPREADSHEET_DAYS = re.compile(r"[2-7]\d{4}[.,]\d+")
_SPREADSHEET_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001
_FILLERS = datetime(2000, 1, 1), datetime(2001, 2, 2, 1)  # noqa: DTZ001
_CLOCK_CHANGE = "the clocks changed during that hour"
_MOST_TELLING = 5  # a proof of the date order and two steps back, after which an hour is beyond settling
_MONTHS = 12
_LONGEST_TIME = 100  # in letters


class Moment(NamedTuple):
    """A time in UTC, or else a note on why the file's own cannot be used, with the text that it was read from."""

    time: datetime | None = None
    note: str | None = None
    text: str = ""

    def after(self, seconds: float) -> Moment:
        """Return the moment that many seconds later. One with no time stays as it is."""
        if self.time is None:
            return self
        return Moment(self.time + timedelta(seconds=seconds), self.note, self.text)


def read_time(text: str, settings: ReadSettings, fold: int | None = None) -> Moment:
    """Return the time that a text states. One that is ambiguous or incomplete is never guessed, but gets a note.

    In the hour that a clock change repeats, `fold` is 0 for its first run and 1 for its second.
    """
    text = text.strip()
    if moment := _fully_stated(text):
        return moment
    moment = _read(_respelled(text), settings, fold)
    return Moment(moment.time, moment.note, text)


def _fully_stated(text: str) -> Moment | None:
    """Return a time that is in ISO's form with its zone, as long exports have it, and so leaves nothing open."""
    iso = _ISO.fullmatch(text)
    try:
        return Moment(datetime.fromisoformat(text).astimezone(UTC), None, text) if iso and iso["zone"] else None
    except ValueError, OverflowError:
        return None


def read_times(texts: Sequence[str], settings: ReadSettings) -> list[Moment]:
    """Return the times of a column, which can settle what one cannot: the date order, and a change of the clocks."""
    stated = list(filter(None, takewhile(bool, map(_fully_stated, texts))))
    if len(stated) == len(texts):
        return stated
    settings = _with_date_order(settings, filterfalse(_ISO.fullmatch, texts))
    moments = [read_time(text, settings) for text in texts]
    times = [moment.time for moment in moments if moment.time]
    oldest_first = range(len(texts))
    if times and times[-1] < times[0]:
        oldest_first = oldest_first[::-1]
    for is_repeated_hour, run in groupby(oldest_first, lambda row: _is_in_repeated_hour(moments[row])):
        if not is_repeated_hour:
            continue
        rows = list(run)
        steps = _steps_back([texts[row] for row in rows], settings)
        if len(steps) == 1:
            for number, row in enumerate(rows):
                moments[row] = read_time(texts[row], settings, fold=int(number >= steps[0]))
    return moments


def telling_times(texts: Sequence[str], settings: ReadSettings) -> list[str]:
    """Return the few of a column's times that `read_times` needs to settle later ones as it would with them all."""
    proof = next((text for text in filterfalse(_ISO.fullmatch, texts) if _date_order_in([text])), None)
    telling = [proof] if proof else []
    settings = _with_date_order(settings, telling)
    repeated_hour = list(takewhile(lambda text: _is_in_repeated_hour(read_time(text, settings)), reversed(texts)))
    repeated_hour.reverse()
    for step in _steps_back(repeated_hour, settings):
        telling += repeated_hour[step - 1 : step + 1]
    return telling[:_MOST_TELLING] + repeated_hour[-1:]


def _is_in_repeated_hour(moment: Moment) -> bool:
    """Return whether a time was left open because the clocks changed in its hour."""
    return _CLOCK_CHANGE in (moment.note or "")


def _steps_back(texts: Sequence[str], settings: ReadSettings) -> list[int]:
    """Return the index of each time in a repeated hour that is earlier on the clock than the one before."""
    times = [read_time(text, settings, fold=0).time for text in texts]
    return [index for index, (before, time) in enumerate(pairwise(times), start=1) if before and time and time < before]


def _with_date_order(settings: ReadSettings, texts: Iterable[str]) -> ReadSettings:
    """Return the settings with the date order that these times prove, unless the user has given one."""
    return settings.model_copy(update={"date_order": settings.date_order or _date_order_in(texts)})


def _date_order_in(texts: Iterable[str]) -> str | None:
    """Return the order that a column's own dates prove by a day above 12: `dmy`, `mdy` or None."""
    dates = [(int(date["first"]), int(date["second"])) for text in texts if (date := _DAY_AND_MONTH.search(text))]
    orders = {"dmy" if first > _MONTHS else "mdy" for first, second in dates if max(first, second) > _MONTHS}
    return orders.pop() if len(orders) == 1 else None


def _respelled(text: str) -> str:
    """Return a time in a spelling that the parser understands rightly."""
    text = _NAMED_OFFSET.sub(r" \1", text).strip()  # it would take UTC+01:00 the POSIX way, as an hour behind
    text = _BRACKETED_OFFSET.sub(r" \1", text)
    if _SPREADSHEET_DAYS.fullmatch(text):
        since_1900 = timedelta(seconds=round(86400 * float(text.replace(",", "."))))
        return str(_SPREADSHEET_ZERO + since_1900)
    return text


def _read(text: str, settings: ReadSettings, fold: int | None) -> Moment:
    """Return the time of a respelled text, or the note on why it has none."""
    if not text:
        return Moment()
    day_first = False
    if date := _DAY_AND_MONTH.search(text):
        order = settings.date_order
        if order is None and date["mark"] == ".":  # no locale writes month.day.year
            order = "dmy"
        if order is None and _is_ambiguous(date):
            return Moment(note=f"the date {date[0]} is ambiguous: set `date_order` (--date-order) to dmy or mdy")
        day_first = order == "dmy"
    try:
        time = _parse(text, day_first)
        if time is None:
            return Moment(note=f"{text!r} is not a whole date and time")
        folds = (0, 1) if fold is None else (fold,)
        meanings = {_in_utc(time.replace(fold=possible), settings) for possible in folds}
    except ValueError, OverflowError, OSError:
        return Moment(note=f"{text[:60]!r} cannot be read as a date and time")
    if len(meanings) > 1:
        return Moment(note=f"the time {text} is ambiguous: {_CLOCK_CHANGE}")
    return Moment(meanings.pop())


def _is_ambiguous(date: re.Match[str]) -> bool:
    """Return whether a date such as 4/12/2023 or 26-03-14 can be read in two ways."""
    first, second = int(date["first"]), int(date["second"])
    may_start_with_year = date["mark"] == "-" and len(date["year"]) == 2
    return may_start_with_year or (first != second and max(first, second) <= _MONTHS)


def _parse(text: str, day_first: bool) -> datetime | None:
    """Return a text's date and time, or None if it leaves a part out. The usual spellings skip the slow parser."""
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    if usual := _USUAL.fullmatch(text):
        first, second = int(usual["first"]), int(usual["second"])
        is_day_first = first > _MONTHS or (day_first and second <= _MONTHS)
        day, month = (first, second) if is_day_first else (second, first)
        zone = f"{int(usual['zone']):+03}:00" if usual["zone"] else ""
        return datetime.fromisoformat(f"{usual['year']}-{month:02}-{day:02}T{usual['clock']}{zone}")
    # Whatever the text leaves out comes from the filler, and so differs between the two.
    time, again = (
        parser.parse(text[:_LONGEST_TIME], default=filler, dayfirst=day_first, tzinfos=_offset) for filler in _FILLERS
    )
    return time if time == again else None


def _offset(name: str | None, seconds: int | None) -> int | None:
    """Return a zone's offset for the parser, and refuse a bare abbreviation such as CST."""
    if name in _ZONES and seconds is None:
        return 3600 * _ZONES[name]
    if name and seconds is None:
        raise ValueError(f"{name} can mean several time zones")
    return seconds


def _in_utc(time: datetime, settings: ReadSettings) -> datetime:
    """Return a time in UTC. One that states no zone is in that of the settings, or else in this computer's."""
    if time.tzinfo is None:
        time = time.replace(tzinfo=settings.time_zone)
    return time.astimezone(UTC)
