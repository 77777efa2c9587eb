"""A category column as an indicator a level, or with very many levels as short random codes."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from safelabel.features.cells import Cells, Encoded
from safelabel.tables.names import category_key
from safelabel.tables.schema import Column

_MOST_LEVELS = 50_000
_NO_VALUE = ""
"""The level of an empty cell, which may say as much as any other."""


@dataclass(frozen=True)
class Category:
    name: str
    levels: tuple[str, ...]
    """The commonest first."""
    n_exact: int
    """That many levels have a feature to themselves."""
    signs: NDArray[np.int8]
    """For each other level, a random code. Two such codes are nearly at right angles."""

    @classmethod
    def fit(cls, name: str, cells: pa.ChunkedArray, most_features: int, seed: int) -> Self:
        counts = count_levels(cells)
        levels = sorted(counts, key=lambda level: (-counts[level], level))[:_MOST_LEVELS]
        n_exact = len(levels) if len(levels) <= most_features else most_features // 2
        n_coded = len(levels) - n_exact
        shape = (n_coded, most_features - n_exact if n_coded else 0)
        signs = np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), shape)
        return cls(name, tuple(levels), n_exact, signs)

    @property
    def widths(self) -> list[tuple[Column, int]]:
        return [(Column(name=self.name, type="category"), self.n_exact + self.signs.shape[1])]

    def encode(self, cells: Cells) -> Encoded:
        given = cells.strings(self.name)
        found = {cell: self._position(category_key(cell or _NO_VALUE)) for cell in set(given)}
        levels = np.array([found[cell] for cell in given])
        features = np.zeros((len(given), self.n_exact + self.signs.shape[1]), np.float32)
        features[:, : self.n_exact] = levels[:, None] == np.arange(self.n_exact)
        if self.signs.size:
            coded = levels >= self.n_exact
            codes = self.signs[levels[coded] - self.n_exact] / np.sqrt(self.signs.shape[1])
            features[coded, self.n_exact :] = codes
        warnings = {
            row: [
                f"Column {self.name!r}: {given[row]!r:.60} is not a category that the model knows."
            ]
            for row in np.flatnonzero(levels < 0).tolist()
            if given[row]
        }
        return Encoded(features, warnings)

    def _position(self, level: str) -> int:
        if (position := self._positions.get(level)) is not None:
            return position
        return self._in_single_precision.get(_as_float(level), -1)

    @cached_property
    def _in_single_precision(self) -> dict[float | None, int]:
        """An FP32 tensor holds the code 250.01 as 250.00999450683594."""
        codes = {at: code for at, each in enumerate(self.levels) if (code := _as_float(each))}
        rounded = {at: float(np.float32(code)) for at, code in codes.items()}
        counts = Counter(rounded.values())
        return {near: at for at, near in rounded.items() if counts[near] == 1 and near != codes[at]}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}


def _as_float(level: str) -> float | None:
    return float(level) if re.fullmatch(r"-?[0-9]{1,30}(\.[0-9]+)?", level) else None


def count_levels(cells: pa.ChunkedArray) -> Counter[str]:
    tally = pc.value_counts(cells)
    counts: Counter[str] = Counter()
    for cell, count in zip(tally.field(0).to_pylist(), tally.field(1).to_pylist(), strict=True):
        counts[category_key(cell or _NO_VALUE)] += count
    return counts
