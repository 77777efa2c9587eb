"""Numbers as people write them, such as `1.234,5`, `12%` or `($5)`, and vectors of numbers."""

import re
import unicodedata
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.cells.column import MIXED, CellError, RawColumn, without_missing
from safelabel.tables.options import DecimalMark

LARGEST = 1e30
"""Beyond it, sums of squares overflow."""
PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
"""As programs write one. Both `re` and Arrow's RE2 read this pattern."""

# These three are for Arrow's RE2, on cells that hold a number and perhaps a sign or currency.
_EITHER = r"^[^\d.,]*[1-9]\d?\d?[.,]\d\d\d[^\d.,eE]*$"
_SHOWS = {
    ".": r"^[^.]*\.\d+([eE][-+]?\d+)?[^\d.,]*$|\d,\d+,\d",
    ",": r"^[^,]*,\d+([eE][-+]?\d+)?[^\d.,]*$|\d\.\d+\.\d",
}

_CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹₩₽₺₪฿¢]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY)"
_FORMATTED = re.compile(
    rf"(?P<sign>[-+])? ?(?:{_CURRENCY} ?)?(?P<inner_sign>[-+])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?:[eE](?P<exponent>[-+]?[0-9]{1,4}))?"
    rf" ?(?:(?P<percent>%)|{_CURRENCY})?(?P<last_sign>-)?"
)
_GROUPED = {
    mark: re.compile(
        # Groups of three, or of two before the last as in India.
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other}' ])(?:(?:\d{{3}}(?P=gap))*"
        rf"|(?:\d\d(?P=gap))+)\d{{3}})(?:[{mark}](?P<fraction>\d*))?"
    )
    for mark, other in (".,", ",.")
}
_LOOKALIKES = str.maketrans("−–’", "--'")
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)

VECTOR = pa.list_(pa.float32())
_BRACKETED = r"^[\[{][-+\d\s.,eE]*[\]}]$"


def to_numbers(cells: RawColumn, mark: DecimalMark | None, advice: str = "") -> pa.Array:
    """With no `mark`, a cell that could have either is refused."""
    if cells.are_numbers:
        # A decimal goes by way of its digits, to become the same float as in a CSV file.
        values = cells.text if pa.types.is_decimal(cells.values.type) else cells.values
        numbers = values.cast(pa.float64(), safe=False)
    elif cells.values.type == MIXED:
        text = cells.with_values(cells.written)
        numbers = pc.coalesce(cells.values.field("number"), _from_text(text, mark, advice))
    else:
        numbers = _from_text(cells, mark, advice)
    cells.refuse(pc.greater(pc.abs(numbers), LARGEST), "is infinite or too large")
    is_nan = pc.is_nan(numbers)
    return pc.if_else(is_nan, None, numbers) if is_nan.true_count else numbers


def _from_text(cells: RawColumn, mark: DecimalMark | None, advice: str) -> pa.Array:
    # Arrow reads plain numbers many times faster than `parse`, and to the same floats.
    if mark == "." and cells.values.type == pa.string():
        with suppress(pa.ArrowInvalid):
            return cells.values.cast(pa.float64())
    text = without_missing(cells.text)
    with suppress(pa.ArrowInvalid):
        if mark == ".":
            return text.cast(pa.float64())
        if mark == "," and not pc.match_substring(text, ".").true_count:
            return pc.replace_substring(text, ",", ".").cast(pa.float64())
    return cells.parse_each(text, lambda cell: parse(cell, mark, advice), pa.float64())


def parse(cell: str, mark: DecimalMark | None, advice: str) -> float:
    readings = _readings(cell)
    if not readings:
        raise CellError(f"is not a number. {advice}".removesuffix(". "))
    if mark in readings:
        return readings[mark]
    if mark:
        raise CellError(
            f"is not a number with the decimal mark {mark!r}, which the rest of the table has or "
            "the option `decimal` gave"
        )
    if len(set(readings.values())) > 1:
        raise CellError(
            f"may be {readings['.']:g} or {readings[',']:g}. Give the decimal mark with the "
            "option `decimal`"
        )
    return next(iter(readings.values()))


def is_number(cell: str) -> bool:
    return bool(_readings(cell))


def _readings(cell: str) -> dict[DecimalMark | None, float]:
    """The cell's value under each decimal mark that makes it a number."""
    if len(cell) > 400:
        return {}
    if not cell.isascii():
        # NFKC would turn 5² into 52.
        if any(unicodedata.category(character) == "No" for character in cell):
            return {}
        cell = unicodedata.normalize("NFKC", cell).translate(_LOOKALIKES)
    if _INFINITE.fullmatch(cell):
        return {".": float("inf"), ",": float("inf")}
    bracketed = cell[:1] == "(" and cell[-1:] == ")"
    if not (formatted := _FORMATTED.fullmatch(cell[1:-1] if bracketed else cell)):
        return {}
    signs = formatted.group("sign", "inner_sign", "last_sign")
    sign = "-" * bracketed + "".join(filter(None, signs))
    if len(sign) > 1:
        return {}
    exponent = int(formatted["exponent"] or 0) - 2 * bool(formatted["percent"])
    readings: dict[DecimalMark | None, float] = {}
    for mark in (".", ","):
        if parts := _GROUPED[mark].fullmatch(formatted["digits"]):
            whole = parts["whole"].replace(parts["gap"] or " ", "")
            readings[mark] = float(f"{sign}0{whole}.{parts['fraction'] or 0}e{exponent}")
    return readings


def marks_shown(text: pa.Array) -> set[DecimalMark]:
    """The decimal marks that some cell can only be read with."""
    marked = _marked(text)
    plain = marked.filter(pc.invert(pc.match_substring_regex(marked, _EITHER)))
    marks: tuple[DecimalMark, ...] = (".", ",")
    return {mark for mark in marks if pc.match_substring_regex(plain, _SHOWS[mark]).true_count}


def marks_in_doubt(text: pa.Array) -> set[str]:
    """The marks in cells like 1,234, where they may be decimal or divide thousands."""
    marked = _marked(text)
    either = marked.filter(pc.match_substring_regex(marked, _EITHER))
    return {mark for mark in ".," if pc.match_substring(either, mark).true_count}


def _marked(text: pa.Array) -> pa.Array:
    # A look at the raw bytes spares a table of integers the regular expression.
    characters = bytes(text.buffers()[2] or b"")
    has_marks = b"." in characters or b"," in characters
    return text.filter(pc.match_substring_regex(text, "[.,]")) if has_marks else text[:0]


def to_vectors(cells: RawColumn, length: int | None) -> pa.Array:
    """All have `length` numbers, or if that is None as many as the first. An empty one is null."""
    vectors = cells.values if cells.are_vectors else _vectors_from_text(cells)
    vectors = pc.if_else(pc.equal(pc.list_value_length(vectors), 0), None, vectors)
    length = length or first_length(vectors)
    wrong = pc.not_equal(pc.list_value_length(vectors), length or 0)
    cells.refuse(wrong, f"does not have {length} numbers, as the column's other vectors do")
    sizes = pc.abs(vectors.flatten().cast(pa.float64(), safe=False))
    sound = pc.less_equal(sizes, LARGEST).fill_null(False)
    _refuse_any(cells, vectors, pc.invert(sound), "has a missing or infinite number")
    return vectors.cast(VECTOR, safe=False)


def first_length(vectors: pa.Array) -> int | None:
    lengths = pc.list_value_length(vectors).drop_null()
    return int(lengths[0].as_py()) if len(lengths) else None


def is_vector(cell: str) -> bool:
    return bool(re.match(_BRACKETED, cell))


def _vectors_from_text(cells: RawColumn) -> pa.Array:
    """From cells like `[0.1, 0.2]`, `[0.1 0.2]` or `{0.1,0.2}`."""
    text = without_missing(cells.text)
    cells.refuse(pc.invert(pc.match_substring_regex(text, _BRACKETED)), "is not a list of numbers")
    spaced = pc.replace_substring(pc.ascii_trim(text, "[]{}"), ",", " ")
    inner = pc.ascii_trim_whitespace(spaced)
    words = pc.ascii_split_whitespace(pc.if_else(pc.equal(inner, ""), None, inner))
    try:
        return words.cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid:
        odd = pc.invert(pc.match_substring_regex(words.flatten(), f"^{PLAIN_NUMBER}$"))
        _refuse_any(cells, words, odd, "is not a whole list of numbers")
        raise


def _refuse_any(cells: RawColumn, lists: pa.Array, faulty_items: pa.Array, fault: str) -> None:
    if (item := pc.index(faulty_items, True).as_py()) >= 0:
        cells.refuse_at(pc.list_parent_indices(lists)[item].as_py(), fault)
