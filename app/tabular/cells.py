"""Untyped cells as numbers or text."""

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InvalidInputError
from app.tabular.schema import Column, ColumnType

_MISSING = ("", "na", "n/a", "null", "?", "nan")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def infer_type(name: str, cells: pa.ChunkedArray) -> ColumnType:
    if _is_numeric(cells):
        return "number"
    share = pc.mean(pc.match_substring_regex(_present(name, cells), _NUMBER)).as_py()
    return "number" if share is None or share > 0.9 else "category"


def convert(column: Column, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return (to_number if column.type == "number" else to_text)(column.name, cells)


def to_text(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    except pa.ArrowException:
        raise InvalidInputError(f"Column {name!r} holds {cells.type}, not plain cells.") from None
    refuse(name, text, pc.match_substring(text, "\0"), "holds a NUL character")
    return pc.if_else(pc.equal(text, ""), None, text)


def to_number(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not _is_numeric(cells):
        cells = _present(name, cells)
        refuse(name, cells, pc.invert(pc.match_substring_regex(cells, _NUMBER)), "is not a number")
    numbers = cells.cast(pa.float64(), safe=False)
    refuse(name, cells, pc.greater(pc.abs(numbers), 1e30), "is infinite or too large")
    return numbers


def refuse(name: str, cells: pa.ChunkedArray, faulty: pa.ChunkedArray, fault: str) -> None:
    """Raise an error that names the first faulty cell, if there is one."""
    if (row := pc.index(faulty, True).as_py()) >= 0:
        raise InvalidInputError(
            f"Row {row + 1}, column {name!r}: {cells[row].as_py()!r:.80} {fault}."
        )


def _is_numeric(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def _present(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = to_text(name, cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(_MISSING)), None, text)
