"""Typed columns as a feature matrix. The fitted encoder is stored with the model.

Features are left unscaled. `blocks` tells the learner which of them make up one column, so that
it can give each column one weight, however wide.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from safelabel.tabular.cells.quantities import CLOCK
from safelabel.tabular.features.categories import Category, count_levels
from safelabel.tabular.features.dates import MOST_DATE_FEATURES, Date
from safelabel.tabular.features.gaps import Gap
from safelabel.tabular.features.numbers import Numbers
from safelabel.tabular.features.protocol import Cells, ColumnEncoder, Encoded
from safelabel.tabular.features.table_cells import TableCells
from safelabel.tabular.features.text import Text
from safelabel.tabular.features.times import TimeOfDay, goes_round_the_clock
from safelabel.tabular.features.vectors import Vector
from safelabel.tabular.schema import Column, ColumnType, Notation
from safelabel.tabular.screening import why_values_are_useless

_ROWS_TO_FIT = 50_000
_ENOUGH_UNLABELED = 20_000
"""With so many, a column's statistics come from the unlabeled rows alone. A review of labels then
leaves those rows' features exactly as they were, and retraining can reuse its work on them."""
_VALUES_AT_ONCE = 2**21
_SINGLE_PRECISION_FROM = 2**22
"""A feature matrix of this many values is float32."""
_VALUES_PER_COLUMN = 2**25
_NARROWEST, _WIDEST = 32, 256
"""The features that a category or text column may have: the more rows, the fewer."""


@dataclass(frozen=True)
class Encoder:
    parts: tuple[ColumnEncoder, ...]
    notation_json: str
    single_precision: bool

    @classmethod
    def fit(
        cls,
        values: pa.Table,
        columns: Sequence[Column],
        notation: Notation,
        *,
        seed: int = 0,
        as_they_are: bool = False,
        is_unlabeled: pa.Array | None = None,
        gaps: frozenset[str] = frozenset(),
    ) -> Self:
        """Every one of `columns` must have a value. `gaps` names those whose empty cells tell."""
        own = {
            column.name: part
            for column in columns
            if (part := _own_encoder(column, values[column.name], notation, gaps, as_they_are))
        }

        def named(kind: ColumnType) -> list[str]:
            return [
                column.name for column in columns if column.type == kind and column.name not in own
            ]

        def sample(name: str) -> pa.ChunkedArray:
            cells = values[name].drop_null()
            if is_unlabeled is not None and len(cells) >= _ENOUGH_UNLABELED:
                unlabeled = values[name].filter(is_unlabeled).drop_null()
                cells = unlabeled if len(unlabeled) >= _ENOUGH_UNLABELED else cells
            if len(cells) <= _ROWS_TO_FIT:
                return cells
            rng = np.random.default_rng(seed)
            return cells.take(np.sort(rng.choice(len(cells), _ROWS_TO_FIT, replace=False)))

        most = _most_features(len(values))
        numbers = {name: sample(name).to_numpy() for name in named("number")}
        parts: tuple[ColumnEncoder, ...] = (
            Numbers.fit(numbers, as_they_are=as_they_are),
            *(Category.fit(name, values[name], most, seed) for name in named("category")),
            *(Date.fit(name, sample(name)) for name in named("date")),
            *(Text.fit(name, sample(name), most, seed) for name in named("text")),
            *(Vector.fit(name, values[name]) for name in named("vector")),
            *own.values(),
        )
        n_values = len(values) * sum(width for part in parts for _, width in part.widths)
        return cls(parts, notation.model_dump_json(), feature_type(n_values) is np.float32)

    @cached_property
    def columns(self) -> list[Column]:
        """In the order of their features."""
        return [column for part in self.parts for column, _ in part.widths]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def blocks(self) -> NDArray[np.intp]:
        """For each feature, the position in `columns` of the column that it came from."""
        widths = [width for part in self.parts for _, width in part.widths]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def notation(self) -> Notation:
        return Notation.model_validate_json(self.notation_json)

    def encode(
        self, values: pa.Table, progress: Callable[[float], None] = lambda _: None
    ) -> Encoded:
        """Encode typed columns, as a dataset stores them and a `ValueReader` gives them."""
        features = np.empty((len(values), len(self.blocks)), self._dtype)
        warnings: dict[int, list[str]] = {}
        step = 1 + _VALUES_AT_ONCE // len(self.blocks)
        for start in range(0, len(values), step):
            progress(start / len(values))
            encoded = self.encode_cells(TableCells(values.slice(start, step)))
            features[start : start + step] = encoded.features
            warnings |= {start + row: texts for row, texts in encoded.warnings.items()}
        return Encoded(features, warnings)

    def encode_cells(self, cells: Cells) -> Encoded:
        pieces = [part.encode(cells) for part in self.parts]
        warnings: dict[int, list[str]] = defaultdict(list)
        for piece in pieces:
            for row, texts in piece.warnings.items():
                warnings[row] += texts
        features = np.concatenate([piece.features for piece in pieces], axis=1, dtype=self._dtype)
        return Encoded(features, dict(warnings))

    @property
    def _dtype(self) -> type[np.floating[Any]]:
        return np.float32 if self.single_precision else np.float64


def _own_encoder(
    column: Column,
    cells: pa.ChunkedArray,
    notation: Notation,
    gaps: frozenset[str],
    as_they_are: bool,
) -> ColumnEncoder | None:
    """For a time of day, and for a column whose gaps are a feature."""
    name, kind = column.name, column.type
    if kind != "vector" and cells.null_count and why_values_are_useless(column, cells):
        return Gap(name, kind, None, 1.0)
    is_clock = kind == "number" and notation.units.get(name) == CLOCK and not as_they_are
    # An empty category or text is unlike any other as it is.
    if not (is_clock or (name in gaps and kind in ("number", "date"))):
        return None
    known = cells.drop_null()
    known = known[:: 1 + len(known) // _ROWS_TO_FIT]
    own: ColumnEncoder
    if kind == "date":
        own = Date.fit(name, known)
    elif is_clock and goes_round_the_clock(known.to_numpy()):
        own = TimeOfDay(name, float(np.median(known)))
    else:
        own = Numbers.fit({name: known.to_numpy()}, as_they_are=as_they_are)
    return Gap.fit(column, own, known) if name in gaps else own


def feature_type(n_values: int) -> type[np.floating[Any]]:
    return np.float32 if n_values >= _SINGLE_PRECISION_FROM else np.float64


def expected_width(column: Column, some: pa.ChunkedArray, notation: Notation, n_rows: int) -> int:
    """About how many features a column of `n_rows` will have, from `some` of its cells."""
    if column.type == "category":
        return min(len(count_levels(some)), _most_features(n_rows))
    return {
        "number": 3 if notation.units.get(column.name) == CLOCK else 1,
        "date": MOST_DATE_FEATURES,
        "text": _most_features(n_rows),
        "vector": notation.vector_lengths.get(column.name, 0),
        "ignore": 0,
    }[column.type]


def _most_features(n_rows: int) -> int:
    return min(max(_VALUES_PER_COLUMN // n_rows, _NARROWEST), _WIDEST)
