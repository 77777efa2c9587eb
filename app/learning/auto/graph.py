"""A sparse neighbour graph, and heat spreading over it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ive

from app.learning.auto.views import View
from app.learning.contract import Floats, Ints
from app.learning.distances import squared_norms

_DECAY = 3.0
_TAPER = 200.0
_LEAST_WEIGHT = 1e-6
_SELF_LOOP = 0.01
_SERIES_TOLERANCE = 1e-5
_AT_ONCE = 2_000
_COLUMNS_AT_ONCE = 32


@dataclass(frozen=True)
class Neighbourhood:
    """Places any row, seen in training or not, among its nearest nodes."""

    view: View
    nodes: Floats
    """(nodes, k) in the view, in single precision."""
    size: int

    def links(self, features: Floats) -> tuple[Ints, Floats]:
        """(m, size) nearest nodes, and weights that sum to one."""
        nearest, weights = self.closeness(self.view(features))
        return nearest, weights / weights.sum(axis=1, keepdims=True)

    def matrix(self, features: Floats) -> sparse.csr_array:
        """(m, nodes) the links as a sparse matrix."""
        return _as_matrix(*self.links(features), len(self.nodes))

    def closeness(self, points: Floats) -> tuple[Ints, Floats]:
        import faiss  # slow to import, and a model that fell back never needs it

        _, nearest = faiss.knn(points.astype(np.float32), self.nodes, self.size)
        squared = np.empty(nearest.shape)
        for start in range(0, len(points), _AT_ONCE):
            rows = slice(start, start + _AT_ONCE)
            squared[rows] = squared_norms(self.nodes[nearest[rows]] - points[rows, None])
        relative = squared / (squared.max(axis=1, keepdims=True) + 1e-30)
        # The farthest gets next to no weight, so it hardly matters how a tie for it is broken.
        taper = np.minimum(_TAPER * (1 - relative) + _LEAST_WEIGHT, 1)
        return nearest, np.exp(-_DECAY * relative) * taper


@dataclass(frozen=True)
class Graph:
    neighbourhood: Neighbourhood
    edges: sparse.csr_array
    """W: symmetric, and never negative."""

    @classmethod
    def build(cls, rows: Floats, view: View, neighbours: int) -> Self:
        nodes = _distinct(view(rows).astype(np.float32))
        # Two more: the node itself, and the farthest, which only sets the scale.
        return cls.over(Neighbourhood(view, nodes, min(neighbours + 2, len(nodes))))

    @classmethod
    def over(cls, neighbourhood: Neighbourhood) -> Self:
        nodes = neighbourhood.nodes
        nearest, weights = neighbourhood.closeness(nodes.astype(np.float64))
        weights[nearest == np.arange(len(nodes))[:, None]] = 0
        directed = _as_matrix(nearest, weights, len(nodes))
        edges = directed + directed.T
        loop = _SELF_LOOP * edges.sum() / len(nodes) or 1.0
        return cls(neighbourhood, (edges + loop * sparse.eye_array(len(nodes))).tocsr())

    def diffuse(self, sources: sparse.csr_array, times: Sequence[float]) -> Floats:
        """(times, nodes, m): D^-½ exp(−tL) D^-½ sourcesᵀ, for the normalised Laplacian L.

        A Chebyshev series in I − L needs about √t products where plain steps need t, and all
        times share them.
        """
        scale = sparse.diags_array(self.edges.sum(axis=1) ** -0.5)
        doubled = (2 * scale @ self.edges @ scale).tocsr().astype(np.float32)
        series = [_heat_series(time) for time in times]
        start = (scale @ sources.T).tocsc().astype(np.float32)
        heat = np.empty((len(times), *start.shape), dtype=np.float32)
        for first in range(0, start.shape[1], _COLUMNS_AT_ONCE):
            columns = slice(first, first + _COLUMNS_AT_ONCE)
            heat[:, :, columns] = _sum_series(doubled, start[:, columns].toarray("C"), series)
        heat *= scale.diagonal()[:, None]
        return heat


def _heat_series(time: float) -> Floats:
    """The Chebyshev coefficients of exp(t (x − 1)) on [−1, 1]."""
    coefficients = 2 * ive(np.arange(int(time) + 20), time)
    coefficients[0] /= 2
    return np.asarray(coefficients[coefficients > _SERIES_TOLERANCE], dtype=np.float32)


def _sum_series(doubled: sparse.csr_array, start: Floats, series: list[Floats]) -> list[Floats]:
    sums = [coefficients[0] * start for coefficients in series]
    previous, current = start, doubled @ start / 2
    for degree in range(1, max(map(len, series))):
        for total, coefficients in zip(sums, series, strict=True):
            if degree < len(coefficients):
                total += coefficients[degree] * current
        following = doubled @ current
        following -= previous
        previous, current = current, following
    return sums


def _as_matrix(nearest: Ints, weights: Floats, n_nodes: int) -> sparse.csr_array:
    starts = np.arange(len(nearest) + 1) * nearest.shape[1]
    return sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (len(nearest), n_nodes))


def _distinct(rows: Floats) -> Floats:
    """Copies would fill each other's neighbour lists and cut themselves off."""
    rows = np.ascontiguousarray(rows)
    as_bytes = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
    return rows[np.sort(np.unique(as_bytes, return_index=True)[1])]
