"""Dates and times as instruments write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from dateutil import parser

from titerwatch.drivers.settings import ReadSettings

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([./-])(\d{1,2})\2\d{2,4}(?!\d)")
_FILLERS = datetime(2000, 1, 1), datetime(2001, 2, 2, 1)  # noqa: DTZ001


class Moment(NamedTuple):
    """A time, or else why the file's own cannot be used."""

    time: datetime | None = None
    note: str | None = None


def read_time(text: str, settings: ReadSettings) -> Moment:
    # The parser would take UTC+01:00 the POSIX way, as an hour behind.
    if not (text := re.sub(r"\s*\(?(?:UTC|GMT)\s*([-+][\d:]+)\)?", r" \1", text).strip()):
        return Moment()
    day_first = False
    if date := _DAY_AND_MONTH.search(text):
        first, second = int(date[1]), int(date[3])
        order = settings.date_order or ("dmy" if date[2] == "." else None)  # no locale writes month.day.year
        may_start_with_year = date[2] == "-" and len(date[0].rpartition("-")[2]) == 2
        if order is None and (may_start_with_year or (first != second and max(first, second) <= 12)):
            return Moment(note=f"the date {date[0]} is ambiguous: set `date_order` (--date-order) to dmy or mdy")
        day_first = order == "dmy"
    try:
        # Whatever the text leaves out comes from the filler, and so differs between the two.
        time, other = (parser.parse(text, default=day, dayfirst=day_first, tzinfos=_offset) for day in _FILLERS)
        if time != other:
            return Moment(note=f"{text!r} is not a whole date and time")
        earlier, later = (_in_utc(time.replace(fold=fold), settings) for fold in (0, 1))
    except (ValueError, OverflowError, OSError):
        return Moment(note=f"{text[:60]!r} cannot be read as a date and time")
    if earlier != later:
        return Moment(note=f"the time {text} is ambiguous: the clocks changed during that hour")
    return Moment(earlier)


def date_order_in(texts: Iterable[str]) -> str | None:
    """The order that a column's own dates prove, by a day above 12."""
    dates = [(int(date[1]), int(date[3])) for text in texts if (date := _DAY_AND_MONTH.search(text))]
    orders = {"dmy" if first > 12 else "mdy" for first, second in dates if max(first, second) > 12}
    return orders.pop() if len(orders) == 1 else None


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError(f"{name} can mean several time zones")
    return seconds


def _in_utc(time: datetime, settings: ReadSettings) -> datetime:
    return (time if time.tzinfo else time.replace(tzinfo=settings.time_zone)).astimezone(UTC)
