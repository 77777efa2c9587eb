"""The estimator's group and time columns, in an array or a DataFrame."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import _safe_indexing  # Public, in spite of its name.

from safelabel.errors import InvalidInputError
from safelabel.frames import is_missing
from safelabel.learning.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class RoleColumns:
    group: int | None
    time: int | None
    width: int
    """Of the table with them."""

    @classmethod
    def find(cls, table: Any, group: str | int | None, time: str | int | None) -> Self:
        if group is None and time is None:
            return cls(None, None, 0)
        width, names = np.shape(table)[-1], list(getattr(table, "columns", []))

        def position(role: str, column: str | int | None) -> int | None:
            if column is None:
                return None
            if isinstance(column, Integral) and -width <= int(column) < width:
                return int(column) % width
            if column in names:
                return names.index(column)
            raise InvalidInputError(f"{role}: X has no column {column!r}.")

        return cls(position("group_column", group), position("time_column", time), width)

    def drop(self, table: Any) -> Any:
        if not self.width or np.shape(table)[-1] != self.width:
            return table
        return _columns(
            table, [at for at in range(self.width) if at not in (self.group, self.time)]
        )

    def read(self, table: Any, rows: Ints) -> tuple[Ints | None, Floats | None]:
        """The groups and times of these rows."""
        groups, times = (self._cells(table, rows, role) for role in ("group", "time"))
        if groups is not None:
            groups = np.unique(groups.astype(str), return_inverse=True)[1]
        if times is not None:
            if isinstance(times[0], str):
                raise InvalidInputError("time_column needs numbers or dates, and has text.")
            times = np.unique(times, return_inverse=True)[1].astype(float)
        return groups, times

    def _cells(self, table: Any, rows: Ints, role: str) -> Any:
        if (position := getattr(self, role)) is None:
            return None
        cells = np.asarray(_columns(table, position))[rows]
        if any(map(is_missing, cells)):
            raise InvalidInputError(f"{role}_column is missing in a labeled row.")
        if (cells == cells[0]).all():
            raise InvalidInputError(f"{role}_column has the same value in every labeled row.")
        return cells


def _columns(table: Any, positions: int | list[int]) -> Any:
    indexable = table if hasattr(table, "shape") else np.array(table, dtype=object)
    return _safe_indexing(indexable, positions, axis=1)
