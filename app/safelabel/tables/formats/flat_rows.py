"""JSON's rows with their objects opened up, and measured before they are made into columns."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NoReturn

from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.settings import MEGABYTE
from safelabel.tables.limits import Limits
from safelabel.tables.source import Source
from safelabel.tables.spelling import require_names

_SPARE_CELLS, _CELLS_PER_VALUE = 10_000_000, 500
"""A key that a row omits costs the file nothing, but is a cell here."""
_ROWS_AHEAD = 2_000


def flat_rows(
    sized_rows: Iterable[tuple[Any, int]], source: Source
) -> Iterator[tuple[Mapping[str, Any], int]]:
    """Each with its length in characters."""
    keys: set[str] = set()
    n_rows = n_values = 0
    for rows, lengths in _blocks(sized_rows):
        cells = chain.from_iterable(map(dict.values, rows))
        if set(map(type, rows)) != {dict} or dict in set(map(type, cells)):
            rows = [_flattened(row, number, source) for number, row in enumerate(rows, n_rows + 1)]
        keys.update(*rows)
        n_rows, n_values = n_rows + len(rows), n_values + sum(map(len, rows))
        if n_rows * len(keys) > _SPARE_CELLS + _CELLS_PER_VALUE * n_values:
            raise TooLargeError(
                f"The rows have {len(keys):,} different keys or more, and each has under 1 in "
                f"{_CELLS_PER_VALUE} of them. Send such keys as one list of strings."
            )
        yield from zip(rows, lengths, strict=True)


def _blocks(sized_rows: Iterable[tuple[Any, int]]) -> Iterator[tuple[list[Any], list[int]]]:
    rows, lengths, total = [], [], 0
    for row, length in sized_rows:
        rows.append(row)
        lengths.append(length)
        if (total := total + length) >= MEGABYTE or len(rows) >= _ROWS_AHEAD:
            yield rows, lengths
            rows, lengths, total = [], [], 0
    yield rows, lengths


def refuse_depth(row: int, limits: Limits) -> NoReturn:
    limits.refuse("max_json_depth", f"Row {row} is nested over {{}} levels deep")


def _flattened(row: Any, number: int, source: Source) -> dict[str, Any]:
    """An object `a` gives a column `a.b` for each of its members."""
    if not isinstance(row, Mapping):
        raise InvalidInputError(
            f"Row {number} is {row!r:.60}. A row is an object, "
            'such as {"age": 41, "plan": "pro"}.'
        )
    flat: dict[str, Any] = {}

    def add(members: Mapping[str, Any], prefix: str, depth: int) -> None:
        for key, cell in members.items():
            name = f"{prefix}{key}"
            if type(cell) is dict and not source.expected.is_whole(name):
                require_names([name])
                if depth >= source.limits.max_json_depth:
                    refuse_depth(number, source.limits)
                if cell:
                    add(cell, f"{name}.", depth + 1)
                    continue
                cell = None
            if name in flat:
                raise InvalidInputError(f"Row {number}: two columns are named {name!r:.60}.")
            flat[name] = cell

    add(row, "", 1)
    return flat
