"""Distances to some fixed rows, in any one block of their features."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from safelabel.arrays import Floats
from safelabel.features.blocks import Blocks
from safelabel.learning.numerics.distances import squared_distances, squared_norms, stable_product
from safelabel.threads import in_threads, slices

_ROWS_AT_ONCE = 512
_COMMON = 0.04
"""Terms in over this share of the centres are multiplied as dense columns, which is quicker."""


@dataclass(frozen=True)
class Centres:
    """The rows that a kernel compares others with. A term's rarity is counted among them."""

    table: Floats
    embedding: Floats | None
    ngrams: tuple[sparse.csr_array, ...]

    @classmethod
    def of(cls, rows: Blocks) -> Self:
        return cls(rows.table.astype(np.float32), rows.embedding, rows.ngrams)

    @property
    def rows(self) -> Blocks:
        return replace(Blocks.of(self.table), ngrams=self.ngrams, embedding=self.embedding)

    def mutual_distances(self, blocks: Iterable[str]) -> dict[str, Floats]:
        count = len(self.table)
        found = {block: np.empty((count, count), np.float32) for block in blocks}

        def fill(part: slice) -> None:
            for block, distances in found.items():
                distances[part] = self.distances(self.rows[part], block)

        in_threads(fill, slices(count, _ROWS_AT_ONCE))
        return dict(found)

    def distances(self, rows: Blocks, block: str) -> Floats:
        """(m, n) squared, in single precision, in `table`, `embedding` or `ngrams`."""
        if block == "table":
            return stable_product(_with_norms(rows.table), self._table_factor)
        if block == "ngrams":
            return self._tf_idf.distances(rows.ngrams)
        assert rows.embedding is not None
        assert self.embedding is not None
        return squared_distances(rows.embedding, self.embedding)

    @cached_property
    def _table_factor(self) -> Floats:
        """The R with which [x, |x|², 1] R is |x − centre|², which spares passes over the result."""
        ones = np.ones(len(self.table), np.float32)
        return np.vstack([-2 * self.table.T, ones, squared_norms(self.table)])

    @cached_property
    def _tf_idf(self) -> "_TfIdf":
        return _TfIdf(self.ngrams)


def _with_norms(features: Floats) -> Floats:
    wider = np.ones((len(features), features.shape[1] + 2), np.float32)
    wider[:, :-2], wider[:, -2] = features, squared_norms(features)
    return wider


class _TfIdf:
    def __init__(self, counts: tuple[sparse.csr_array, ...]) -> None:
        self._weighters = [TfidfTransformer(sublinear_tf=True).fit(each) for each in counts]
        for weighter in self._weighters:
            # A term that no centre has is as rare as one that a single centre has. Otherwise
            # new rows would seem farther from the centres than the centres are from each other.
            weighter.idf_ = np.minimum(
                weighter.idf_, 1 + np.log((counts[0].shape[0] + 1) / 2), dtype=np.float32
            )
        centres = self._weighted(counts)
        frequency = np.bincount(centres.indices, minlength=centres.shape[1]) / centres.shape[0]
        self._common = np.flatnonzero(frequency > _COMMON)
        self._dense = centres[:, self._common].toarray().T
        self._sparse = centres.multiply(frequency <= _COMMON).T.tocsr().astype(np.float32)
        self._sparse.eliminate_zeros()
        self._norms = centres.power(2).sum(axis=1)

    def distances(self, counts: tuple[sparse.csr_array, ...]) -> Floats:
        rows = self._weighted(counts)
        doubled = -2 * rows
        squared: Floats = (doubled @ self._sparse).toarray()
        squared += doubled[:, self._common].toarray() @ self._dense
        squared += rows.power(2).sum(axis=1)[:, None]
        squared += self._norms
        return squared

    def _weighted(self, counts: tuple[sparse.csr_array, ...]) -> sparse.csr_array:
        parts = [each.transform(part) for each, part in zip(self._weighters, counts, strict=True)]
        return sparse.csr_array(sparse.hstack(parts, format="csr")) * np.float32(len(parts) ** -0.5)
