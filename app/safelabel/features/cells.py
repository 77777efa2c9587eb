"""What a column encoder is, and the typed cells that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from safelabel.tables.schema import Column

Doubles = NDArray[np.float64]

MICROSECONDS_PER_DAY = 86_400e6


class Cells(Protocol):
    """Some rows' typed values, by the name of their column."""

    def __len__(self) -> int: ...

    def numbers(self, names: tuple[str, ...]) -> Doubles:
        """(rows, names), with NaN for a missing value."""

    def strings(self, name: str) -> list[str | None]: ...

    def days(self, name: str) -> Doubles:
        """Since 1970, with NaN for a missing date."""

    def vectors(self, name: str, missing: NDArray[np.float32]) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class Encoded:
    features: NDArray[np.floating[Any]]
    warnings: dict[int, list[str]] = field(default_factory=dict)
    """By row position, for the rows that have any."""


class ColumnEncoder(Protocol):
    """Fitted to one column or several: a frozen dataclass, listed in `model.archive.PARTS`."""

    @property
    def widths(self) -> Sequence[tuple[Column, int]]:
        """Each column that it reads, and how many features it makes of it, in their order."""

    def encode(self, cells: Cells) -> Encoded: ...


@dataclass(frozen=True)
class TableCells:
    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    def numbers(self, names: tuple[str, ...]) -> Doubles:
        numbers = np.empty((len(self.table), len(names)), order="F")
        for position, name in enumerate(names):
            numbers[:, position] = self.table[name].to_numpy()
        return numbers

    def strings(self, name: str) -> list[str | None]:
        return list(self.table[name].to_pylist())

    def days(self, name: str) -> Doubles:
        return as_days(self.table[name])

    def vectors(self, name: str, missing: NDArray[np.float32]) -> NDArray[np.float32]:
        cells = self.table[name]
        vectors = np.tile(missing, (len(cells), 1))
        if parts := matrices(cells):
            vectors[cells.is_valid().to_numpy()] = np.vstack(parts)
        return vectors


def as_days(moments: pa.Array | pa.ChunkedArray) -> Doubles:
    microseconds = moments.cast(pa.int64()).cast(pa.float64(), safe=False)
    return np.asarray(np.asarray(microseconds) / MICROSECONDS_PER_DAY)


def matrices(vectors: pa.ChunkedArray) -> list[NDArray[np.float32]]:
    """Those that are not null, a chunk at a time."""
    return [as_matrix(part) for part in vectors.chunks if part.null_count < len(part)]


def as_matrix(vectors: pa.Array) -> NDArray[np.float32]:
    """A row for each vector that is not null. There must be one."""
    return np.asarray(vectors.flatten()).reshape(len(vectors) - vectors.null_count, -1)
