"""Dates and times in their usual spellings, as moments in UTC. One without a zone is in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.cells.column import CellError, RawColumn, normalized, without_missing
from safelabel.tables.cells.numbers import is_number
from safelabel.tables.options import DateOrder

MOMENT = pa.timestamp("us")

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS, 1) for n in (3, 4, 9)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + date + _TIME, re.ASCII)
    for date in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?P<first>\d\d?)(?P<gap>[-/])(?P<next>\d\d?)(?P=gap){_YEAR}",
        # With points and a short year, only two digits each tell a date from a version number.
        rf"(?=\d\d\.\d\d\.|.*\.\d{{4}})(?P<first>\d\d?)(?P<gap>\.)(?P<next>\d\d?)\.{_YEAR}",
        rf"{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}",
        rf"{_MONTH}[- /]{_DAY},?[- /]{_YEAR}",
        rf"{_MONTH}[- ](?P<year>\d{{4}})",
    )
]
_SERIAL = re.compile(r"[1-7][0-9]{4}([.,][0-9]+)?")
"""A spreadsheet's count of days, from 1927 to 2119: a date that has lost its format."""
_SERIAL_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_ABOVE_TWELVE = "(1[3-9]|2[0-9]|3[01])"
_SHOWS: dict[DateOrder, str] = {
    "dmy": rf"^{_ABOVE_TWELVE}([/.]\d\d?[/.]\d\d|-\d\d?-(\d{{4}}|[4-9]\d))",
    "mdy": rf"^\d\d?[-/.]{_ABOVE_TWELVE}[-/.]\d\d",
}


def to_dates(cells: RawColumn, order: DateOrder | None, advice: str = "") -> pa.Array:
    """With no `order`, a cell that could be read both ways is refused."""
    if cells.are_dates:
        return cells.values.cast(MOMENT, safe=False)
    text = without_missing(cells.text)
    # Arrow reads ISO 8601 many times faster than `_parse`, if all cells have a zone or none has.
    for kind in (MOMENT, pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            return text.cast(kind).cast(MOMENT)
    return cells.parse_each(text, lambda cell: _parse(cell, order, advice), MOMENT)


def is_date(cell: str) -> bool:
    """A bare number can be a date, but only in a column that is known to hold them."""
    if is_number(cell):
        return False
    for order in ("dmy", "mdy", "ymd"):
        with suppress(CellError):
            _parse(cell, order, "")
            return True
    return False


def orders_shown(text: pa.Array) -> set[DateOrder]:
    """The orders that some cell can only be read in."""
    return {o for o, shows in _SHOWS.items() if pc.match_substring_regex(text, shows).true_count}


def _parse(cell: str, order: DateOrder | None, advice: str) -> datetime:
    plain = normalized(cell[:100]).lower()
    if _SERIAL.fullmatch(plain):
        seconds = round(float(plain.replace(",", ".")) * 86_400)
        return _SERIAL_ZERO + timedelta(seconds=seconds)
    match = next(filter(None, (spelling.fullmatch(plain) for spelling in _SPELLINGS)), None)
    if match is None:
        raise CellError(f"is not a date. {advice}".removesuffix(". "))
    parts = {name: part for name, part in match.groupdict().items() if part}
    if "first" in parts:
        parts |= _ordered(parts, order)
    try:
        return _moment(parts)
    except (ValueError, KeyError, OverflowError):
        how = f" in the order {order} (option `date_order`)" if order and "first" in parts else ""
        raise CellError(f"is not a date{how}") from None


def _ordered(parts: dict[str, str], order: DateOrder | None) -> dict[str, str]:
    first, second, last = parts["first"], parts["next"], parts["year"]
    if order is None:
        if parts["gap"] == "-" and int(second) <= 12 and int(last) <= 31:
            raise CellError(
                "may have the year first or last. Say which with the option `date_order`: "
                "ymd, dmy or mdy"
            )
        # Nobody writes the month first with points.
        if int(first) > 12 or int(first) == int(second) or parts["gap"] == ".":
            order = "dmy"
        elif int(second) > 12:
            order = "mdy"
        else:
            raise CellError(
                "may have the day or the month first. Say which with the option `date_order`: "
                "dmy or mdy"
            )
    names = {"d": "day", "m": "month", "y": "year"}
    return {names[letter]: part for letter, part in zip(order, (first, second, last), strict=True)}


def _moment(parts: dict[str, str]) -> datetime:
    year, month = int(parts["year"]), parts["month"]
    if len(parts["year"]) <= 2:
        year += 1900 if year >= 69 else 2000  # As POSIX has it.
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    month_number = int(month) if month.isdigit() else _MONTH_NUMBERS[month]
    microsecond = int(parts.get("part", "")[:6].ljust(6, "0"))
    day = int(parts.get("day", 1))
    moment = datetime(year, month_number, day, hour, minute, second, microsecond, UTC)
    zone = parts.get("zone", "+0")
    offset = timedelta(hours=int(zone), minutes=int(zone[0] + parts.get("zone_minutes", "0")))
    return moment - offset
