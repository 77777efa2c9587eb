"""Durations and times of day in their usual spellings, as seconds."""

import re
import unicodedata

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
SECONDS_IN = {name: size for size, names in _SPELLINGS.items() for name in names.split()}
SECONDS_IN |= {f"{name}s": size for name, size in SECONDS_IN.items() if len(name) > 1}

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


def seconds_of(cell: str, *, minutes_first: bool = False) -> float | None:
    """None if it is neither. `minutes_first` reads 3:25 as a stopwatch shows it."""
    if len(cell) > 100:
        return None
    plain = " ".join(unicodedata.normalize("NFKC", cell).lower().split())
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
    sizes = [SECONDS_IN.get(name, 0) for _, name in parts]
    # In falling order, or a code like 3d7h2d would pass.
    if not (sizes and all(sizes)) or sizes != sorted(set(sizes), reverse=True):
        return None
    return sign * sum(_number(amount) * SECONDS_IN[name] for amount, name in parts)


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
