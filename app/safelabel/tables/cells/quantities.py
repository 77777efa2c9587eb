"""Amounts with a unit, such as `13.4 kg`, as numbers. Durations and times of day are seconds."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.errors import InvalidInputError
from safelabel.tables.cells import numbers
from safelabel.tables.cells.column import MIXED, CellError, RawColumn, normalized, without_missing
from safelabel.tables.options import DecimalMark

CLOCK, STOPWATCH = "h:mm", "m:ss"
"""Both stand for seconds. They differ in how they read 3:25."""

_DAY = 86_400
_SPELLINGS = {
    1e-9: "ns nanosecond",
    1e-6: "us μs microsecond",
    1e-3: "ms msec millisecond",
    1: "s sec second",
    60: "min m mn minute",
    3_600: "h hr hour std",
    _DAY: "d day",
    7 * _DAY: "w wk week",
    30 * _DAY: "mo mon month",
    365.25 * _DAY: "y yr year",
}
_SINGULARS = {name: size for size, names in _SPELLINGS.items() for name in names.split()}
_PLURALS = {f"{name}s": size for name, size in _SINGULARS.items() if len(name) > 1}
_SECONDS_IN = {**_SINGULARS, **_PLURALS, CLOCK: 1, STOPWATCH: 1}
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_WORD = r"(?:[^\W\d_]|[°/·])+\.?"
_UNIT_LAST = re.compile(rf"(?P<amount>.*\d) ?(?P<unit>{_WORD}(?: {_WORD})?[23]?|[\"'′″‰])")
_UNIT_FIRST = re.compile(r"(?P<unit>rs|rp|rm|kr|sek|nok|dkk|pln|brl)\.? ?(?P<amount>[-\d].*)", re.I)
_USUAL_UNITS = (
    "mg g kg t lb oz mm cm km in ft mi ml cl l m2 m3 sqft sqm ° °c °f kb mb gb tb hz khz mhz ghz "
    "v kw kwh mah hp bhp cc rpm mph km/h kmh m/s kcal bpm mmhg px kr rs zł"
)
_FEWEST_AMOUNTS = 10
"""With fewer, and a unit that is not a usual one, the cells are more likely codes such as 4WD."""
_EITHER_CLOCK = r"^(([01]?\d|2[0-4]):[0-5]\d)?$"
_SHORT_CLOCK = r"^\d{1,6}:[0-5]\d$"
_PLAIN_CLOCK = r"^\d{1,6}:[0-5]\d:[0-5]\d$"

_AMOUNT = r"\d+(?:[.,]\d+)?"
_PART = re.compile(rf"({_AMOUNT}) ?([a-zμ]+)\.?,? ?(?:and )?")
_CLOCK = re.compile(
    r"(?:(?P<days>[-+]?\d+)(?: ?d(?:ays?)?,? \+?|[. ](?=\d\d:\d\d:)))?(?P<sign>-)?"
    r"(?P<first>\d{1,6}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<part>[.,]\d+)?"
    r" ?(?:z|utc|h|uhr|(?P<zone>[-+]\d\d)(?::?(?P<zone_minutes>\d\d))?)?"
)
_HALF_DAY = re.compile(
    r"(1[0-2]|0?\d)(?:[:.]([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?([ap])\.? ?m\.?",
)
_FRENCH = re.compile(r"(\d\d?) ?h ?([0-5]\d)")
_ISO = re.compile(
    rf"p(?=.)(?:(?P<y>{_AMOUNT})y)?(?:(?P<mo>{_AMOUNT})m)?(?:(?P<w>{_AMOUNT})w)?"
    rf"(?:(?P<d>{_AMOUNT})d)?(?:t(?=.)(?:(?P<h>{_AMOUNT})h)?(?:(?P<min>{_AMOUNT})m)?"
    rf"(?:(?P<s>{_AMOUNT})s)?)?"
)


def unit_shown(counts: Mapping[str, int], *, is_declared: bool = False) -> str | None:
    """The unit of these cells, if all are quantities of one kind or plain numbers."""
    # Most columns are no quantities, which their first word shows.
    word = next((cell for cell in counts if not numbers.is_number(cell)), "")
    if not _split(word)[1] and _seconds_of(word) is None:
        return None
    with_units = {cell: count for cell, count in counts.items() if not numbers.is_number(cell)}
    if 2 * sum(with_units.values()) < sum(counts.values()) and not is_declared:
        return None
    first = _split(word)[1]
    if first and all(_split(cell)[1] == first for cell in with_units):
        # One letter after a few numbers, as in 2D and 3D, is too little to go by.
        is_usual = first in _USUAL_UNITS.split() or first in _SECONDS_IN
        is_code = len(first) == 1 and all(
            cell[-2].isdigit() and cell.isupper() for cell in with_units
        )
        is_sure = is_declared or len(with_units) >= _FEWEST_AMOUNTS or (is_usual and not is_code)
        return first if is_sure else None
    if any(_seconds_of(cell) is None for cell in with_units):
        return None
    is_code = all(re.fullmatch(r"P?\d+[A-Z]", cell) for cell in with_units)
    return None if is_code and not is_declared else _clock_or_stopwatch(list(with_units))


def _clock_or_stopwatch(cells: list[str]) -> str:
    """A player shows 59:07 and then 1:02:10. No day has an hour 59."""
    leads = {
        n_colons: max(
            (int(cell.split(":")[0]) for cell in cells if re.fullmatch(spelling, cell)), default=0
        )
        for n_colons, spelling in ((1, r"\d+:\d\d"), (2, r"[1-9]\d*:\d\d:\d\d"))
    }
    return STOPWATCH if leads[1] < 60 and (leads[1] > 24 or 0 < 3 * leads[2] < leads[1]) else CLOCK


def unit_settled(cells: RawColumn) -> str | None:
    """For a column of cells like 3:25 so far. None if these too can be hours as well as minutes."""
    text = without_missing(cells.written).drop_null().unique()
    if cells.values.type != pa.string() and cells.values.null_count < len(cells.values):
        is_all_text = cells.values.type == MIXED and not pc.count(cells.values.field(1)).as_py()
        if not is_all_text:
            return CLOCK
    text = pc.utf8_trim_whitespace(text)
    if not pc.match_substring_regex(text, _EITHER_CLOCK).false_count:
        return None
    return _clock_or_stopwatch(text.to_pylist())


def units_among(counts: Mapping[str, int]) -> Counter[str]:
    """How many of these cells have each usual unit, or are times."""
    units: Counter[str] = Counter()
    for cell, count in counts.items():
        if (unit := _split(cell)[1]) and unit in _USUAL_UNITS.split():
            units[unit] += count
        elif _seconds_of(cell) is not None:
            units[CLOCK] += count
    return units


def described(unit: str) -> str:
    if unit in (CLOCK, STOPWATCH):
        return f"times or durations in seconds, with 3:25 as {unit}"
    return f"numbers in {unit!r}"


def amounts_of(text: pa.Array) -> pa.Array:
    """Without their units, whose points and letters would hide the decimal mark."""
    return pc.replace_substring_regex(text, r"^[\pL. ]+|\s*[\pL°/].*$", "")


def to_quantities(cells: RawColumn, unit: str, mark: DecimalMark | None, advice: str) -> pa.Array:
    """As numbers of `unit`, which is also what a plain number is taken for."""
    if cells.are_numbers:
        return numbers.to_numbers(cells, mark)
    if cells.are_durations and unit in _SECONDS_IN:
        ticks = cells.values.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(pc.divide(ticks, _TICKS[cells.values.type.unit]), _SECONDS_IN[unit])
    if cells.values.type == MIXED:
        written = to_quantities(cells.with_values(cells.written), unit, mark, advice)
        amounts = pc.coalesce(cells.values.field("number"), written)
    else:
        amounts = _from_text(cells, unit, mark, advice)
    return numbers.to_numbers(cells.with_values(amounts), mark)


def _from_text(cells: RawColumn, unit: str, mark: DecimalMark | None, advice: str) -> pa.Array:
    text = without_missing(cells.text)
    # Arrow reads the commonest spellings many times faster than `_parse`.
    if unit not in (CLOCK, STOPWATCH):
        with suppress(InvalidInputError):
            bare = pc.replace_substring(text, f" {unit}", "", max_replacements=1)
            return numbers.to_numbers(cells.with_values(bare), mark)
    elif not pc.match_substring_regex(text, _PLAIN_CLOCK).false_count:
        hours, minutes, seconds = (
            pc.utf8_slice_codeunits(text, *ends).cast(pa.float64())
            for ends in ((0, -6), (-5, -3), (-2, None))
        )
        return pc.add(pc.multiply(pc.add(pc.multiply(hours, 60), minutes), 60), seconds)
    elif not pc.match_substring_regex(text, _SHORT_CLOCK).false_count:
        lead, rest = (
            pc.utf8_slice_codeunits(text, *ends).cast(pa.float64())
            for ends in ((0, -3), (-2, None))
        )
        return pc.multiply(pc.add(pc.multiply(lead, 60), rest), 60 if unit == CLOCK else 1)
    return cells.parse_each(text, lambda cell: _parse(cell, unit, mark, advice), pa.float64())


def _parse(cell: str, unit: str, mark: DecimalMark | None, advice: str) -> float:
    amount, own_unit = _split(cell)
    if own_unit == unit or numbers.is_number(cell):
        return numbers.parse(amount, mark, advice)
    seconds = _seconds_of(cell, minutes_first=unit == STOPWATCH) if unit in _SECONDS_IN else None
    if seconds is None:
        raise CellError(f"is not like the column's {described(unit)}. {advice}".removesuffix(". "))
    return seconds / _SECONDS_IN[unit]


def _split(cell: str) -> tuple[str, str | None]:
    """The amount, and the unit in one spelling."""
    plain = normalized(cell[:100])
    match = _UNIT_LAST.fullmatch(plain) or _UNIT_FIRST.fullmatch(plain)
    if not match or numbers.is_number(cell) or not numbers.is_number(match["amount"]):
        return cell, None
    unit = match["unit"].lower().replace(".", "").replace(" ", "")
    if unit in ("am", "pm"):
        return cell, None
    is_plural = len(unit) > 2 and unit[-2].isalpha()
    return match["amount"], unit.removesuffix("s") if is_plural else unit


def _seconds_of(cell: str, *, minutes_first: bool = False) -> float | None:
    """Of a duration or a time of day, or None. `minutes_first` reads 3:25 as a stopwatch does."""
    if len(cell) > 100:
        return None
    plain = normalized(cell).lower()
    if clock := _CLOCK.fullmatch(plain):
        return _clock_seconds(clock, minutes_first)
    if half_day := _HALF_DAY.fullmatch(plain):
        hours, minutes, seconds, half = half_day.groups("0")
        return (int(hours) % 12 + 12 * (half == "p")) * 3_600 + int(minutes) * 60 + float(seconds)
    if french := _FRENCH.fullmatch(plain):
        return int(french[1]) * 3_600 + int(french[2]) * 60
    sign, plain = (-1, plain[1:]) if plain.startswith("-") else (1, plain)
    if iso := _ISO.fullmatch(plain):
        parts = [(amount, name) for name, amount in iso.groupdict().items() if amount]
    else:
        parts = [] if _PART.sub("", plain) else _PART.findall(plain)
    sizes = [_SECONDS_IN.get(name, 0) for _, name in parts]
    # In falling order, or a code like 3d7h2d would pass.
    if not (sizes and all(sizes)) or sizes != sorted(set(sizes), reverse=True):
        return None
    return sign * sum(_number(amount) * _SECONDS_IN[name] for amount, name in parts)


def _clock_seconds(clock: re.Match[str], minutes_first: bool) -> float:
    seconds: float = int(clock["first"]) * 60 + int(clock["second"])
    if clock["third"] or not (minutes_first or clock["part"]):
        seconds = seconds * 60 + int(clock["third"] or 0)
    seconds += _number(clock["part"] or "0")
    if zone := clock["zone"]:
        offset = int(zone) * 3_600 + int(zone[0] + (clock["zone_minutes"] or "0")) * 60
        return (seconds - offset) % _DAY
    return int(clock["days"] or 0) * _DAY + (-seconds if clock["sign"] else seconds)


def _number(amount: str) -> float:
    return float(amount.replace(",", "."))
