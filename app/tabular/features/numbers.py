"""Number columns: missing values imputed, and heavy tails drawn in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.tabular.features.words import Words

Doubles = NDArray[np.float64]

_FENCE = 3.0
"""Tukey's "far out", in interquartile ranges. A normal column passes it at 4.7 deviations."""
_ABSURD = 10.0
"""How many times its whole range a new value must lie outside a column to be left far away."""


@dataclass(frozen=True)
class Tails:
    """Beyond a fence, distance counts by its logarithm, so that a few rows do not set the scale.

    Everything is measured in the column's own spread, so its unit does not matter.
    """

    columns: NDArray[np.intp]
    spread: Doubles
    fences: Doubles
    """(2, columns): the low and the high."""
    bounds: Doubles
    """(2, columns): beyond these, distance counts in full again."""

    @classmethod
    def fit(cls, columns: dict[int, Doubles]) -> Self:
        heavy, measures = [], []
        for position, values in columns.items():
            # Among distinct values, a column that is mostly zero, like a pixel, has no tail.
            distinct = np.unique(values)
            first, third = np.quantile(distinct, [0.25, 0.75])
            spread, margin = third - first, _ABSURD * (distinct[-1] - distinct[0])
            low, high = first - _FENCE * spread, third + _FENCE * spread
            if spread > 0 and (distinct[0] < low or distinct[-1] > high):
                heavy.append(position)
                measures.append([spread, low, high, distinct[0] - margin, distinct[-1] + margin])
        table = np.array(measures).reshape(-1, 5).T
        return cls(np.array(heavy, np.intp), table[0], table[1:3], table[3:])

    def draw_in(self, values: Doubles) -> None:
        heavy = values[:, self.columns]
        fenced = np.minimum(np.maximum(heavy, self.fences[0]), self.fences[1])
        if (fenced == heavy).all():
            return
        bounded = np.minimum(np.maximum(heavy, self.bounds[0]), self.bounds[1])
        beyond = np.where(fenced == heavy, 0, bounded - fenced)
        drawn_in = np.copysign(self.spread * np.log1p(np.abs(beyond) / self.spread), beyond)
        values[:, self.columns] = fenced + drawn_in + (heavy - bounded)


@dataclass(frozen=True)
class Numbers:
    """All number columns together, so that one row costs a few array operations in all."""

    names: Words
    medians: Doubles
    tails: Tails
    origins: Doubles
    """Taken off columns that lie so far from zero that float32 would blur them."""

    @classmethod
    def fit(cls, samples: dict[str, Doubles], *, as_they_are: bool) -> Self:
        known = list(samples.values())
        medians = np.array([np.median(values) for values in known])
        tails = Tails.fit({} if as_they_are else dict(enumerate(known)))
        is_remote = np.abs(medians) > 1_000 * np.array([values.std() for values in known])
        origins = np.where(is_remote & (not as_they_are), medians, 0)
        return cls(Words.of(samples), medians, tails, origins)

    def encode(self, values: Doubles) -> Doubles:
        """(rows, columns), with NaN for a missing value."""
        values = np.where(np.isnan(values), self.medians, values)
        if len(self.tails.columns):
            self.tails.draw_in(values)
        return values - self.origins if self._has_origins else values

    @cached_property
    def _has_origins(self) -> bool:
        return bool(self.origins.any())
