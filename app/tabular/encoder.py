"""Typed columns as a feature matrix. The fitted encoder is stored with the model."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.tabular.batch import typed_values
from app.tabular.schema import Column, Schema


@dataclass(frozen=True)
class Number:
    name: str
    median: float


@dataclass(frozen=True)
class Category:
    name: str
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Encoded:
    features: NDArray[np.float64]
    warnings: dict[int, list[str]]
    """By row position, for the rows that have any."""


@dataclass(frozen=True)
class Encoder:
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]

    @classmethod
    def fit(cls, values: pa.Table, schema: Schema) -> Self:
        columns = usable_columns(values, schema)
        return cls(
            tuple(
                Number(column.name, float(np.nanmedian(values[column.name].to_numpy())))
                for column in columns
                if column.type == "number"
            ),
            tuple(
                Category(
                    column.name, tuple(sorted(values[column.name].drop_null().unique().tolist()))
                )
                for column in columns
                if column.type == "category"
            ),
        )

    @property
    def blocks(self) -> NDArray[np.intp]:
        """For each feature, the position of the column that it came from."""
        widths = [1] * len(self.numbers) + [len(column.levels) for column in self.categories]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def columns(self) -> list[Column]:
        numbers = [Column(name=column.name, type="number") for column in self.numbers]
        return numbers + [Column(name=column.name, type="category") for column in self.categories]

    def encode(self, table: pa.Table) -> Encoded:
        values = typed_values(table, self.columns)
        parts, warnings = [], defaultdict(list)
        for number in self.numbers:
            parts.append(np.nan_to_num(values[number.name].to_numpy(), nan=number.median))
        for category in self.categories:
            cells = values[category.name]
            level = pc.index_in(cells, pa.array(category.levels)).fill_null(-1).to_numpy()
            parts.append(level[:, None] == np.arange(len(category.levels)))
            for row in np.flatnonzero((level < 0) & cells.is_valid().to_numpy()).tolist():
                warnings[row].append(
                    f"Column {category.name!r}: {cells[row].as_py()!r} was not seen in training."
                )
        return Encoded(np.column_stack(parts).astype(np.float64), dict(warnings))


def usable_columns(values: pa.Table, schema: Schema) -> list[Column]:
    """Those that can tell rows apart: neither constant, nor a different word in every row."""

    def is_usable(column: Column) -> bool:
        cells = values[column.name]
        if column.type == "number":
            return bool(pc.less(*pc.min_max(cells).values()).as_py())
        return bool(1 < pc.count_distinct(cells, mode="all").as_py() < max(len(cells), 3))

    return [column for column in schema.columns if column.type != "ignore" and is_usable(column)]
