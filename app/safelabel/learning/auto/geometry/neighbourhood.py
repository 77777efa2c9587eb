"""Placing any row, seen in training or not, among its nearest nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Texts
from safelabel.learning.auto import recipe
from safelabel.learning.auto.geometry.views import View
from safelabel.learning.extras import Points
from safelabel.learning.numerics.distances import squared_norms
from safelabel.learning.numerics.memo import Digested, Memo
from safelabel.learning.numerics.neighbours import InvertedFile, load_faiss
from safelabel.learning.numerics.threads import in_threads, slices

_AT_ONCE = 2_048
_CACHED_VALUES = 2**16


class Links(NamedTuple):
    nearest: Ints
    """(m, size) nodes."""
    weights: Floats

    def matrix(self, n_nodes: int) -> sparse.csr_array:
        count, size = self.nearest.shape
        entries = (self.weights.ravel(), self.nearest.ravel(), np.arange(count + 1) * size)
        return sparse.csr_array(entries, (count, n_nodes))


@dataclass(frozen=True)
class Neighbourhood(Digested):
    view: View
    nodes: Floats
    """(nodes, k) in the view, in single precision."""
    size: int
    cells: InvertedFile | None
    decay: float
    taper: float
    least_weight: float

    @classmethod
    def of(cls, rows: Floats, view: View, size: int) -> Self:
        nodes = _distinct(view(rows).astype(np.float32))
        cells = None
        if len(nodes) > recipe.EXACT_NODES:
            cells, order = InvertedFile.divide(nodes)
            nodes = nodes[order]
        falloff = recipe.LINK_DECAY, recipe.LINK_TAPER, recipe.LEAST_LINK
        return cls(view, nodes, min(size, len(nodes)), cells, *falloff)

    def links(self, features: Floats) -> Links:
        """With weights that sum to one."""
        nearest, weights = self.closeness(self.view(features))
        return Links(nearest, weights / weights.sum(axis=1, keepdims=True))

    def matrix(self, features: Floats) -> sparse.csr_array:
        """(m, nodes) the links as a sparse matrix."""
        return self.links(features).matrix(len(self.nodes))

    def closeness(self, points: Floats) -> Links:
        """For points in the view."""
        if len(points) > _AT_ONCE:
            pieces = in_threads(self.closeness, [points[s] for s in slices(len(points), _AT_ONCE)])
            return Links(*map(np.concatenate, zip(*pieces, strict=True)))
        nearest = self._search(points.astype(np.float32))
        squared = np.empty(nearest.shape)
        for rows in slices(len(points), 1 + _CACHED_VALUES // (self.size * points.shape[1])):
            offsets = self.nodes[nearest[rows]] - points[rows, None].astype(np.float64)
            squared[rows] = squared_norms(offsets)
        relative = squared / (squared.max(axis=1, keepdims=True) + 1e-30)
        taper = np.minimum(self.taper * (1 - relative) + self.least_weight, 1)
        return Links(nearest, np.exp(-self.decay * relative) * taper)

    def _search(self, points: Floats) -> Ints:
        if self._index is None:
            _, nearest = load_faiss().knn(points, self.nodes, self.size)
        else:
            _, nearest = self._index.search(points, self.size)
        return np.asarray(nearest)

    @cached_property
    def _index(self) -> Any:
        return self.cells and self.cells.index(self.nodes, self.size)


class Rows(Points):
    """Scaled rows, which are placed in a neighbourhood once however many terms share it."""

    def __init__(
        self, features: Floats, texts: Texts | None = None, memo: Memo | None = None
    ) -> None:
        super().__init__(features, texts)
        self._memo = memo or Memo()
        self._links: dict[bytes, Links] = {}

    def joined(self, other: Self) -> Self:
        texts = self.texts.joined(other.texts) if self.texts and other.texts else None
        return type(self)(np.r_[self.features, other.features], texts)

    def identities(self) -> Floats:
        """(m, k), equal for copies of a row."""
        return (
            np.hstack([self.features, self.texts.fingerprints()]) if self.texts else self.features
        )

    def links(self, into: Neighbourhood) -> Links:
        if into.digest not in self._links:
            self._links[into.digest] = self._memo(Neighbourhood.links, into, self.features)
        return self._links[into.digest]


@dataclass(frozen=True)
class NodeAverage:
    """The weighted mean of the values at a row's nearest graph nodes."""

    neighbourhood: Neighbourhood
    values: Floats
    """(nodes, outputs)."""

    def __call__(self, rows: Rows) -> Floats:
        nearest, weights = rows.links(self.neighbourhood)
        outputs: Floats = (weights[:, None] @ self.values[nearest])[:, 0]
        return outputs


def _distinct(rows: Floats) -> Floats:
    """Copies would fill each other's neighbour lists and cut themselves off."""
    rows = np.ascontiguousarray(rows)
    as_bytes = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
    return rows[np.sort(np.unique(as_bytes, return_index=True)[1])]
