"""Dates and times of day, as objects or as text. The clock is read as written, in any zone."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

from ts_gym.data import cells

DAY, MISSING = 24 * 60, -1
_FIRST_DAY = datetime(1, 1, 1)  # a Monday, and the day of a time that has none
_CLOCK = r"([01]?\d|2[0-3]):[0-5]\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[-+]\d\d:?(\d\d)?))?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-.]\d\d?[-.]\d{4}|\d\d?/\d\d?/\d\d(\d\d)?"
    r"|[0-3]\d\.[01]\d\.\d\d"  # with fewer digits, it could be a version
    rf"|([a-z]+,? )?({_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}),?[- ]\d\d(\d\d)?"
)
_MOMENT = re.compile(rf"({_DATE})((t|,? ){_CLOCK})?|{_CLOCK}", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d+),?(.*)")


def meant_as_dates(distinct: Iterable[Any]) -> bool:
    texts = [str(cell).strip() for cell in distinct if not cells.is_missing(cell)]
    return 2 * sum(bool(_MOMENT.fullmatch(text)) for text in texts) > len(texts)


def is_day_first(distinct: Iterable[Any]) -> bool | None:
    """Whether 01/02/2024 is in February, if any of the cells settles it."""
    for cell in distinct:
        if isinstance(cell, str) and (parts := _YEAR_LAST.fullmatch(cell.strip())):
            if int(parts[3]) > 12:
                return False
            if int(parts[1]) > 12 or parts[2] == ".":
                return True
    return None


def minutes(text: str, day_first: bool | None) -> int:
    """Since the year 1 began, or MISSING. A ValueError says what else the text must be."""
    if cells.is_missing(text):
        return MISSING
    moment = _parse(text.strip(), day_first)
    return (moment.toordinal() - 1) * DAY + moment.hour * 60 + moment.minute


def _parse(text: str, day_first: bool | None) -> datetime:
    if parts := _YEAR_LAST.fullmatch(text):
        first, _, second, year, clock = parts.groups()
        day_first = is_day_first([text]) if day_first is None else day_first
        if day_first is None and int(first) != int(second):
            raise ValueError("a date such as 2024-01-31, as its day and month could be swapped")
        day, month = (first, second) if day_first else (second, first)
        year = year if len(year) != 2 else str(datetime.strptime(year, "%y").year)
        text = f"{year}-{month:0>2}-{day:0>2}{clock}"
    if text[4:5] == "-":
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    from dateutil import parser

    with suppress(ValueError, OverflowError):
        if _MOMENT.fullmatch(text):
            return parser.parse(text, default=_FIRST_DAY, ignoretz=True)
    raise ValueError("a date or empty, unless the column is in categorical=")
