"""Rows of Python values, as JSON and workbooks give them, turned into columns."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from safelabel.errors import InvalidInputError
from safelabel.tables.cells.column import MIXED, NESTED, as_tags
from safelabel.tables.formats.flat_rows import flat_rows, refuse_depth
from safelabel.tables.formats.header import is_unnamed
from safelabel.tables.limits import CHARACTERS_PER_CHUNK, Limits, rows_per_chunk
from safelabel.tables.source import Expected, Source
from safelabel.tables.spelling import name_key

_EXACT_IN_A_FLOAT = 2**53
_INDEX_SKIPPED = "Columns without a name were skipped."


def read(sized_rows: Iterable[tuple[Any, int]], source: Source) -> None:
    rows: list[Mapping[str, Any]] = []
    names: dict[str, Any] = {}
    length, width, most_rows = 0, 0, rows_per_chunk(0)
    for row, row_length in flat_rows(sized_rows, source):
        rows.append(row)
        names.update(row)
        length += row_length
        if len(names) != width:
            width, most_rows = len(names), rows_per_chunk(len(names))
        if len(rows) >= most_rows or length >= CHARACTERS_PER_CHUNK:
            _add(rows, list(names), source)
            rows, names, length = [], {}, 0
    if rows:
        _add(rows, list(names), source)


def to_array(cells: list[Any]) -> pa.Array:
    """Numbers stay numbers, so that no guess about the decimal mark can touch them."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {str}:
        return pa.array(cells, pa.string())
    if kinds == {list} and not any(cells):
        return pa.nulls(len(cells))
    if list in kinds and kinds <= {list, str} and _are_tags(cells):
        lists = [[cell] if type(cell) is str else cell for cell in cells]
        return as_tags(pa.array(lists, pa.list_(pa.string())))
    try:
        if kinds <= {int, float}:
            return pa.array(cells, pa.int64() if kinds == {int} else pa.float64())
        if kinds == {list} and all(_is_vector(cell) for cell in cells if cell):
            return pa.array(cells, pa.list_(pa.float64()))
    except (OverflowError, pa.ArrowInvalid):
        pass  # An integer that the type cannot hold exactly goes on as text.
    if dict in kinds or any(type(cell) is list and not _is_vector(cell) for cell in cells):
        shown = [None if cell is None else _text(cell) for cell in cells]
        nested = [isinstance(cell, dict | list) for cell in cells]
        return pa.StructArray.from_arrays([shown, nested], fields=list(NESTED))
    numbers = [cell if _is_exact_number(cell) else None for cell in cells]
    text = [None if cell is None or _is_exact_number(cell) else _text(cell) for cell in cells]
    parts = [pa.array(text, pa.string()), pa.array(numbers, pa.float64())]
    return pa.StructArray.from_arrays(parts, fields=list(MIXED))


def require_shallow(row: list[Any], number: int, limits: Limits) -> None:
    if _is_deeper(row, limits.max_json_depth):
        refuse_depth(number, limits)


def _without_empty_objects(
    rows: list[Mapping[str, Any]], names: list[str], source: Source
) -> list[str]:
    """Where other rows or files have an object, null stands for each of its members."""
    here = Expected((*source.expected.names, *source.names.values(), *names))
    empty = {
        name
        for name in names
        if here.members_of(name)
        and name not in source.expected
        and all(row.get(name) is None for row in rows)
    }
    given = set(map(name_key, names))
    members = (member for name in sorted(empty) for member in source.expected.members_of(name))
    absent = [member for member in members if name_key(member) not in given]
    return [name for name in dict.fromkeys(names + absent) if name not in empty]


def _add(rows: list[Mapping[str, Any]], names: list[str], source: Source) -> None:
    source.limits.check_shape(0, len(names))
    names = _without_empty_objects(rows, names, source)
    numbers = np.arange(len(rows)) + source.n_rows + 1
    spellings: dict[str, list[str]] = {}
    for name in names:
        if not is_unnamed(name):
            spellings.setdefault(name_key(name), []).append(name)
        elif _INDEX_SKIPPED not in source.warnings:
            source.warnings.append(_INDEX_SKIPPED)
    columns = []
    for alike in spellings.values():
        cells = _gather(rows, alike, source.n_rows + 1)
        if not {dict, list}.isdisjoint(map(type, cells)):
            for number, cell in zip(numbers, cells, strict=True):
                if type(cell) is list:
                    fault = f"Row {number}, column {alike[0]!r:.60}: the cell has over {{}} numbers"
                    source.limits.check("max_columns", len(cell) * _is_vector(cell[:1]), fault)
                if _is_deeper(cell, source.limits.max_json_depth - 1):
                    refuse_depth(int(number), source.limits)
        try:
            columns.append(to_array(cells))
        except UnicodeError:
            raise InvalidInputError(
                f"Column {alike[0]!r} holds half of a surrogate pair, which is not Unicode."
            ) from None
    source.add([alike[0] for alike in spellings.values()], columns, numbers)


def _gather(rows: list[Mapping[str, Any]], spellings: list[str], first_row: int) -> list[Any]:
    """A column's cells. A row that lacks the key has no value there."""
    if len(spellings) == 1:
        return [row.get(spellings[0]) for row in rows]
    cells = []
    for number, row in enumerate(rows, first_row):
        found = [row[name] for name in spellings if name in row]
        if len(found) > 1:
            raise InvalidInputError(f"Row {number}: two columns are named {spellings[0]!r:.60}.")
        cells.append(found[0] if found else None)
    return cells


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    if levels <= 0 or {dict, list}.isdisjoint(map(type, inner)):
        return levels <= 0
    return any(_is_deeper(item, levels - 1) for item in inner)


def _is_vector(cell: list[Any]) -> bool:
    return set(map(type, cell)) <= {int, float, type(None)}


def _are_tags(cells: list[Any]) -> bool:
    kinds = {type(item) for cell in cells if type(cell) is list for item in cell}
    return str in kinds and kinds <= {str, type(None)}


def _is_exact_number(cell: Any) -> bool:
    return isinstance(cell, float) or (type(cell) is int and abs(cell) <= _EXACT_IN_A_FLOAT)


def _text(cell: Any) -> str:
    if isinstance(cell, datetime):
        return cell.isoformat().removesuffix("T00:00:00")
    return json.dumps(cell) if isinstance(cell, bool | dict | list) else str(cell)
