"""Number and vector columns as features: gaps are filled, and numbers' heavy tails drawn in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from safelabel.features.cells import Cells, Doubles, Encoded, matrices
from safelabel.tables.schema import Column

_FENCE = 3.0
"""Tukey's "far out", in interquartile ranges. A normal column passes it at 4.7 deviations."""
_ABSURD = 10.0
"""How many times its whole range a new value must lie outside a column to be left far away."""


@dataclass(frozen=True)
class Tails:
    """Beyond a fence, distance counts by its logarithm, so that a few rows do not set the scale.

    Everything is measured in the column's own spread, so its unit does not matter.
    """

    spreads: Doubles
    fences: Doubles
    """(2, columns): the low and the high. Infinite for a column that has no tail."""
    bounds: Doubles
    """(2, columns): beyond these, distance counts in full again."""

    @classmethod
    def fit(cls, columns: list[Doubles], *, as_they_are: bool) -> Self:
        # Among distinct values, a column that is mostly zero, like a pixel, has no tail.
        quartiles = [np.quantile(np.unique(values), [0, 0.25, 0.75, 1]) for values in columns]
        least, first, third, most = np.array(quartiles).reshape(-1, 4).T
        spreads, outwards = third - first, np.array([[-1], [1]])
        fences = np.array([first, third]) + outwards * _FENCE * spreads
        bounds = np.array([least, most]) + outwards * _ABSURD * (most - least)
        has_tail = (spreads > 0) & ((least < fences[0]) | (most > fences[1])) & (not as_they_are)
        return cls(spreads, np.where(has_tail, fences, outwards * np.inf), bounds)

    def draw_in(self, values: Doubles) -> None:
        rows, columns = ((values < self.fences[0]) | (values > self.fences[1])).nonzero()
        if len(rows) == 0:
            return
        far, spreads = values[rows, columns], self.spreads[columns]
        side = (far > self.fences[1, columns]).astype(np.intp)
        fence, outwards = self.fences[side, columns], 2 * side - 1
        distance = np.abs(far - fence)
        within = np.minimum(distance, np.abs(self.bounds[side, columns] - fence))
        drawn_in = spreads * np.log1p(within / spreads) + (distance - within)
        values[rows, columns] = fence + outwards * drawn_in


@dataclass(frozen=True)
class Numbers:
    """All number columns together, so that one row costs a few array operations in all."""

    names: tuple[str, ...]
    medians: Doubles
    tails: Tails
    origins: Doubles
    """Taken off columns that lie so far from zero that float32 would blur them."""

    @classmethod
    def fit(cls, samples: dict[str, Doubles], *, as_they_are: bool) -> Self:
        known = list(samples.values())
        medians = np.array([np.median(values) for values in known])
        tails = Tails.fit(known, as_they_are=as_they_are)
        is_remote = np.abs(medians) > 1_000 * np.array([values.std() for values in known])
        origins = np.where(is_remote & (not as_they_are), medians, 0)
        return cls(tuple(samples), medians, tails, origins)

    @property
    def widths(self) -> list[tuple[Column, int]]:
        return [(Column(name=name, type="number"), 1) for name in self.names]

    def encode(self, cells: Cells) -> Encoded:
        values = cells.numbers(self.names)
        values = np.where(np.isnan(values), self.medians, values)
        self.tails.draw_in(values)
        return Encoded(values - self.origins if self._has_origins else values)

    @cached_property
    def _has_origins(self) -> bool:
        return bool(self.origins.any())


@dataclass(frozen=True)
class Vector:
    name: str
    mean: NDArray[np.float32]

    @classmethod
    def fit(cls, name: str, cells: pa.ChunkedArray) -> Self:
        total = sum(part.sum(axis=0, dtype=np.float64) for part in matrices(cells))
        return cls(name, np.asarray(total / (len(cells) - cells.null_count), np.float32))

    @property
    def widths(self) -> list[tuple[Column, int]]:
        return [(Column(name=self.name, type="vector"), len(self.mean))]

    def encode(self, cells: Cells) -> Encoded:
        return Encoded(cells.vectors(self.name, missing=self.mean))
