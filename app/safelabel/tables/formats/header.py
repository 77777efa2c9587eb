"""Finding the row that names the columns, below whatever a report puts above it."""

import re
from collections.abc import Sequence
from typing import Any

from safelabel.errors import InvalidInputError
from safelabel.tables.cells.dates import is_date
from safelabel.tables.names import name_key, tidy
from safelabel.tables.source import Expected

Row = Sequence[Any]

NO_HEADER_ADVICE = "If the table has no header, send it with the option `header_row=0`."

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_PLACEHOLDER = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
"""What pandas calls a column that has no name."""


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_unnamed(name: str) -> bool:
    return not name_key(name) or bool(_PLACEHOLDER.fullmatch(name))


def column_names(row: Row) -> list[str]:
    names = ["" if cell is None else tidy(str(cell)) for cell in row]
    while names and not names[-1]:
        names.pop()
    return names


def find_header(head: Sequence[Row], expected: Expected) -> int:
    """Its position among the first rows, of which one at least is not empty."""
    filled = [sum(not is_blank(cell) for cell in row) for row in head]
    # The median, so that a row with too many cells does not make the header look like a title.
    counts = sorted(count for count in filled if count > 1) or [1]
    usual = counts[len(counts) // 2]
    first_full = next(
        position
        for position, row in enumerate(head)
        if filled[position] and filled[position] + is_blank(row[0]) >= usual
    )

    def known_names(position: int) -> int:
        return len(expected.keys.intersection(map(name_key, column_names(head[position]))))

    def merit(position: int) -> tuple[int, bool]:
        stands_apart = 0 in filled[position:first_full]
        return known_names(position), not stands_apart

    candidates = [
        position
        for position, count in enumerate(filled)
        if position == first_full
        or (position < first_full and (2 * count > usual or known_names(position) > 1))
        or (position > first_full and count and not filled[position - 1])
        or (len(head[position]) != len(head[first_full]) and known_names(position))
    ]
    return max(candidates, key=merit)


def numbered_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def check_is_header(header: Row, number: int, below: Sequence[Row]) -> list[str]:
    """A warning if a header with no known name looks like the rows below it, or a refusal."""
    names = column_names(header)
    if _is_data(names):
        raise InvalidInputError(
            f"Row {number} holds numbers where the names of the columns should be. "
            f"{NO_HEADER_ADVICE} If those are the names, say so with `header_row={number}`."
        )
    for position, name in enumerate(names):
        cells = [tidy(str(row[position])) for row in below if position < len(row)]
        is_value = _is_value(name) and not _are_counting(names)
        if name and (name in cells or (is_value and any(map(_is_value, cells)))):
            return [
                f"Row {number} was taken as the header, but {name!r:.60} looks like a value. "
                f"{NO_HEADER_ADVICE}"
            ]
    return []


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell[:100])) or is_date(cell)


def _numbers_among(names: list[str]) -> list[str]:
    return [name for name in names if _NUMBER.fullmatch(name[:100])]


def _are_counting(names: list[str]) -> bool:
    """As pandas names the columns of an array."""
    numbers = _numbers_among(names)
    counts = ([str(n) for n in range(start, start + len(numbers))] for start in (0, 1))
    return (len(numbers) > 1 or numbers == names) and numbers in counts


def _is_data(names: list[str]) -> bool:
    numbers = _numbers_among(names)
    return (
        2 * len(numbers) >= len(names)
        and numbers not in (["0"], ["1"])
        and not _are_counting(names)
    )
