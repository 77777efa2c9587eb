"""Encoding a few plain JSON rows without a trip through Arrow for each column.

It takes only rows about which there is nothing to guess or refuse, and gives None for all others,
which then go the general way. The result is the same either way, and `benchmarks.tables.one_row`
shows what it saves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jiter
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from safelabel.errors import InvalidInputError
from safelabel.features.cells import Cells, Doubles, Encoded, as_days
from safelabel.features.pipeline import Pipeline
from safelabel.tables.cells.column import trim
from safelabel.tables.cells.dates import MOMENT
from safelabel.tables.cells.numbers import LARGEST
from safelabel.tables.formats.header import is_unnamed
from safelabel.tables.limits import Limits
from safelabel.tables.names import name_key, require_names
from safelabel.tables.spellings import Spelling

MOST_BYTES = 2**16

Row = Mapping[str, Any]

_NUMBERS = {float, int, type(None)}
_PLAIN_TYPES = {"number", "category", "date", "text", "vector"}
"""Those that `_PlainCells` reads just as a `ValueReader` does."""


class _NotPlainError(Exception):
    pass


def parse(body: bytes, limits: Limits) -> list[Row] | None:
    """The rows of a small `{"rows": [...]}`."""
    if len(body) > min(MOST_BYTES, limits.max_cell_length):
        return None
    try:
        document = jiter.from_json(body, cache_mode="keys", catch_duplicate_keys=True)
    except ValueError:
        return None
    rows = document.get("rows") if type(document) is dict and len(document) == 1 else None
    return rows if type(rows) is list and set(map(type, rows)) == {dict} else None


def encode(
    pipeline: Pipeline, rows: Sequence[Row], id_column: str, limits: Limits
) -> tuple[list[str | None], Encoded, Cells] | None:
    """The rows' ids, features and cells."""
    if not pipeline.types <= _PLAIN_TYPES:
        return None
    if not rows or any(row.keys() != rows[0].keys() for row in rows[1:]):
        return None
    try:
        limits.check_shape(len(rows), len(rows[0]))
        spelt, others = _match_names(tuple(rows[0]), pipeline.names, id_column)
        cells = _PlainCells(rows, spelt, limits, pipeline.notation.spellings)
        for name in others:
            cells.require_scalars(name)
        no_ids: list[str | None] = [None] * len(rows)
        ids = cells.strings(id_column) if id_column in spelt else no_ids
        return ids, pipeline.encode_cells(cells), cells
    except (_NotPlainError, InvalidInputError, OverflowError, UnicodeError, pa.ArrowInvalid):
        return None


@dataclass(frozen=True)
class _PlainCells:
    rows: Sequence[Row]
    spelt: Mapping[str, str]
    """How the rows spell each name that the model knows."""
    limits: Limits
    spellings: Mapping[str, Spelling]

    def __len__(self) -> int:
        return len(self.rows)

    def numbers(self, names: tuple[str, ...]) -> Doubles:
        keys = list(map(self.spelt.__getitem__, names))
        return _numbers([list(map(row.__getitem__, keys)) for row in self.rows])

    def strings(self, name: str) -> list[str | None]:
        cells = [self._text(row[self.spelt[name]]) for row in self.rows]
        if name in self.spellings and self.spellings[name].changes(set(filter(None, cells))):
            raise _NotPlainError
        return cells

    def days(self, name: str) -> Doubles:
        return as_days(pa.array(self.strings(name), pa.string()).cast(MOMENT))

    def vectors(self, name: str, missing: NDArray[np.float32]) -> NDArray[np.float32]:
        cells, width = [row[self.spelt[name]] for row in self.rows], len(missing)
        if not all(type(cell) is list and len(cell) == width for cell in cells):
            raise _NotPlainError
        numbers, limits = _numbers(cells), self.limits
        if np.isnan(numbers).any() or width > limits.max_columns or limits.max_json_depth < 2:
            raise _NotPlainError
        return numbers.astype(np.float32)

    def require_scalars(self, key: str) -> None:
        for row in self.rows:
            if type(row[key]) is not float:
                self._text(row[key])

    def _text(self, cell: Any) -> str | None:
        if (
            type(cell) is str
            and len(cell) <= self.limits.max_cell_length
            and b"\0" not in cell.encode()
        ):
            return trim(cell) or None
        if type(cell) in (int, bool):
            return str(cell).lower()
        if cell is None:
            return None
        raise _NotPlainError


@lru_cache(maxsize=64)
def _match_names(
    given: tuple[str, ...], needed: tuple[str, ...], id_column: str
) -> tuple[dict[str, str], set[str]]:
    """How the given names spell the needed ones and any id, and the given names left over."""
    require_names(given)
    by_key = {name_key(name): name for name in given}
    if any(map(is_unnamed, given)) or not by_key.keys() >= set(map(name_key, needed)):
        raise _NotPlainError
    spelt = {
        name: by_key[name_key(name)] for name in (*needed, id_column) if name_key(name) in by_key
    }
    return spelt, set(given) - set(spelt.values())


def _numbers(rows: list[list[Any]]) -> Doubles:
    if not all(_NUMBERS.issuperset(map(type, row)) for row in rows):
        raise _NotPlainError
    numbers = np.array(rows, np.float64)
    if (np.abs(numbers) > LARGEST).any():
        raise _NotPlainError
    return numbers
