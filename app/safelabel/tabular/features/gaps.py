"""Whether a cell is empty, as a feature beside its column's others or in place of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from safelabel.tabular.features.protocol import Cells, ColumnEncoder, Encoded
from safelabel.tabular.features.table_cells import TableCells
from safelabel.tabular.schema import Column, ColumnType


@dataclass(frozen=True)
class Gap:
    name: str
    type: ColumnType
    values: ColumnEncoder | None
    """None where the values themselves tell nothing."""
    size: float
    """Twice the values' spread, since a column's features are scaled together."""

    @classmethod
    def fit(cls, column: Column, values: ColumnEncoder, sample: pa.ChunkedArray) -> Self:
        features = values.encode(TableCells(pa.table({column.name: sample}))).features
        spread = float(np.sqrt(features.var(axis=0).sum()))
        return cls(column.name, column.type, values, 2 * spread or 1.0)

    @property
    def widths(self) -> list[tuple[Column, int]]:
        width = self.values.widths[0][1] if self.values else 0
        return [(Column(name=self.name, type=self.type), width + 1)]

    def encode(self, cells: Cells) -> Encoded:
        gaps = self.size * self._are_empty(cells)[:, None]
        if not self.values:
            return Encoded(gaps)
        return Encoded(np.hstack([self.values.encode(cells).features, gaps]))

    def _are_empty(self, cells: Cells) -> np.ndarray:
        if self.type == "number":
            return np.isnan(cells.numbers((self.name,))[:, 0])
        if self.type == "date":
            return np.isnan(cells.days(self.name))
        return np.array([cell is None for cell in cells.strings(self.name)])
