"""Times in the spellings of programs, spreadsheets and people. One with no zone is UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from dateutil import parser

_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SPREADSHEET_DAYS = range(20_000, 80_000)
_NUMBER = re.compile(r"\d{1,19}(?:[.,]\d+)?")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2\d\d")


class Times:
    """Reads one file's times. A date such as 25/12/2026 settles how its 01/02/2026 is meant."""

    def __init__(self, texts: Iterable[str]) -> None:
        dates = [date for text in texts if (date := _YEAR_LAST.match(text))]
        day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
        month_first = any(int(date[3]) > 12 for date in dates)
        self._day_first = None if day_first == month_first else day_first

    def read(self, text: str) -> datetime:
        """Raises ValueError, with a reason for the user."""
        date = _YEAR_LAST.match(text)
        if date and self._day_first is None:
            first, second = int(date[1]), int(date[3])
            if first != second and max(first, second) <= 12:
                raise ValueError(f"{text[:40]!r} may be day or month first. Write YYYY-MM-DD")
        try:
            moment = _parse(text, day_first=bool(date and self._day_first))
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, ArithmeticError, OSError):
            raise ValueError(f"{text[:40]!r} is no time. Write 2026-12-25T09:30:00Z") from None


def _parse(text: str, *, day_first: bool) -> datetime:
    if _NUMBER.fullmatch(text) and len(text) not in (8, 14):  # Those are 20261225 and its time.
        return _from_number(float(text.replace(",", ".")))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if len(text) > 100:
        raise ValueError(text)
    # dateutil reads `GMT+2` the POSIX way, as two hours west, which no person means.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", " ", text).partition(" (")[0]
    # It also fills in what is missing from a default, so two defaults tell whether anything was.
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
    )
    if first != second:
        raise ValueError(text)
    return first


def _from_number(number: float) -> datetime:
    if int(number) in _SPREADSHEET_DAYS:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    if number < 1e8:
        raise ValueError(number)
    while number > 1e11:  # Milliseconds, microseconds or nanoseconds.
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _zone(name: str | None, offset_s: int | None) -> timezone:
    if name and offset_s is None:  # `CST` and `IST` each stand for several zones.
        raise ValueError(name)
    return timezone(timedelta(seconds=offset_s or 0))
