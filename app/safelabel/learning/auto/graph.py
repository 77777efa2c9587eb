"""Which rows are near each other: views of the features, neighbours, and heat on their graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.special import ive

from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.auto import recipe
from safelabel.learning.numerics.distances import squared_norms, stable_product
from safelabel.learning.numerics.memo import Digested, Memo
from safelabel.learning.numerics.neighbours import InvertedFile, load_faiss
from safelabel.threads import Report, in_threads, no_report, slices

_AT_ONCE = 2_048
_CACHED_VALUES = 2**16

_SERIES_TOLERANCE, _NEGLIGIBLE_FLOW = 1e-5, 1e-7
"""What single precision cannot resolve anyway."""
_COLUMNS_AT_ONCE = 32


@dataclass(frozen=True)
class View:
    matrix: Floats = field(default_factory=lambda: np.ones(1))
    """(d, k) to project on, or weights. By default the features are taken as they are."""

    def __call__(self, features: Floats) -> Floats:
        return (
            features * self.matrix
            if self.matrix.ndim == 1
            else stable_product(features, self.matrix)
        )


def relevance_view(points: Floats, targets: Floats, origins: Ints) -> View:
    """Weight each column by how much more of it the targets explain than they would by chance."""
    count = len(points)
    centred = points - points.mean(axis=0)
    axes, sizes, _ = np.linalg.svd(targets - targets.mean(axis=0), full_matrices=False)
    axes = axes[:, sizes > 1e-9 * sizes[0]]
    between = np.bincount(origins, ((axes.T @ centred) ** 2).sum(axis=0))
    total = np.bincount(origins, (centred**2).sum(axis=0))
    by_chance = total * axes.shape[1] / count
    floor = total.mean() / (2 * count) or 1.0
    relevance = np.maximum(between - by_chance, 0) + floor
    return View(np.sqrt(relevance / relevance.mean())[origins])


def principal_views(sample: Floats, seed: int) -> tuple[View, View]:
    """Two views that favour directions in which many features vary together.

    The first keeps the principal axes that stand out from noise, by the Marchenko–Pastur edge.
    The second stretches every axis by its own deviation.
    """
    centred = sample - sample.mean(axis=0)
    variances, axes = _principal_axes(centred, seed)
    aspect = centred.shape[1] / len(centred)
    edge = centred.var(axis=0).mean() * (1 + np.sqrt(aspect)) ** 2
    strong = max(2, int((variances >= edge).sum()))
    stretched = np.cumsum(variances**2)
    kept = int(np.searchsorted(stretched, recipe.KEPT_VARIANCE * stretched[-1])) + 1
    stretch = np.sqrt(variances / (variances[0] or 1.0))
    return View(axes[:, :strong].copy()), View((axes * stretch)[:, :kept].copy())


def _principal_axes(centred: Floats, seed: int) -> tuple[Floats, Floats]:
    if centred.shape[1] <= recipe.EXACT_AXES:
        squares, axes = np.linalg.eigh(centred.T @ centred)
        squares, axes = squares[::-1].clip(0), axes[:, ::-1]
    else:
        from sklearn.utils.extmath import randomized_svd  # slow to import, and seldom needed

        _, singular, rows = randomized_svd(centred, recipe.MOST_AXES, random_state=seed)
        squares, axes = singular**2, rows.T
    return squares[: recipe.MOST_AXES] / len(centred), axes[:, : recipe.MOST_AXES]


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
    inverted_file: InvertedFile | None
    decay: float
    taper: float
    least_weight: float

    @classmethod
    def of(cls, rows: Floats, view: View, size: int) -> Self:
        nodes = _distinct(view(rows).astype(np.float32))
        inverted_file = None
        if len(nodes) > recipe.EXACT_NODES:
            inverted_file, order = InvertedFile.divide(nodes, recipe.SEARCHED_CELLS)
            nodes = nodes[order]
        falloff = recipe.LINK_DECAY, recipe.LINK_TAPER, recipe.LEAST_LINK
        return cls(view, nodes, min(size, len(nodes)), inverted_file, *falloff)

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
        return self.inverted_file and self.inverted_file.index(self.nodes, self.size)


@dataclass(frozen=True, eq=False)
class ScaledRows(Blocks):
    """Scaled rows, which are placed in a neighbourhood once however many terms share it."""

    memo: Memo = field(default_factory=Memo)
    _links: dict[bytes, Links] = field(default_factory=dict, init=False)

    def links(self, into: Neighbourhood) -> Links:
        if into.digest not in self._links:
            self._links[into.digest] = self.memo(Neighbourhood.links, into, self.table)
        return self._links[into.digest]


@dataclass(frozen=True)
class NodeAverage:
    """The weighted mean of the values at a row's nearest graph nodes."""

    neighbourhood: Neighbourhood
    values: Floats
    """(nodes, outputs)."""

    def __call__(self, rows: ScaledRows) -> Floats:
        nearest, weights = rows.links(self.neighbourhood)
        outputs: Floats = (weights[:, None] @ self.values[nearest])[:, 0]
        return outputs


def _distinct(rows: Floats) -> Floats:
    """Copies would fill each other's neighbour lists and cut themselves off."""
    rows = np.ascontiguousarray(rows)
    as_bytes = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
    return rows[np.sort(np.unique(as_bytes, return_index=True)[1])]


@dataclass(frozen=True)
class Graph(Digested):
    """Its heat kernel at time t is D^-½ exp(−tL) D^-½, for the normalised Laplacian L."""

    neighbourhood: Neighbourhood
    edges: sparse.csr_array
    """W: symmetric, and never negative."""

    @classmethod
    def build(cls, rows: Floats, view: View, neighbours: int) -> Self:
        # Two more: the node itself, and the farthest, which only sets the scale.
        return cls.over(Neighbourhood.of(rows, view, neighbours + 2), recipe.SELF_LOOP)

    @classmethod
    def over(cls, neighbourhood: Neighbourhood, self_loop: float) -> Self:
        count = len(neighbourhood.nodes)
        links = neighbourhood.closeness(neighbourhood.nodes)
        links.weights[links.nearest == np.arange(count)[:, None]] = 0
        directed = links.matrix(count)
        edges = directed + directed.T
        loop = self_loop * edges.sum() / count or 1.0
        return cls(neighbourhood, (edges + loop * sparse.eye_array(count)).tocsr())

    def diffuse(self, sources: Floats, time: float) -> Floats:
        """(nodes, m) the heat kernel applied to sources of that shape, in double precision."""
        start, everywhere = self._frame.T @ sources, slice(None)
        pieces = in_threads(
            lambda columns: self._spread(start[:, columns], [time], everywhere)[0],
            _shared_out(start.shape[1]),
        )
        heat: Floats = self._frame @ np.hstack(pieces)
        return heat

    def heat_between(
        self,
        targets: sparse.csr_array,
        sources: sparse.csr_array,
        times: Sequence[float],
        report: Report = no_report,
    ) -> Floats:
        """(times, targets, sources) the heat kernel between rows, given their links."""
        starts, readers = ((each @ self._frame).astype(np.float32) for each in (sources, targets))
        read = np.unique(readers.indices)
        readers = readers[:, read].sorted_indices()
        gram = np.empty((len(times), targets.shape[0], sources.shape[0]), dtype=np.float32)

        def fill(columns: slice) -> None:
            heats = self._spread(starts[columns].T.toarray("C"), times, read)
            gram[:, :, columns] = [readers @ heat for heat in heats]

        in_threads(fill, _shared_out(sources.shape[0]), report)
        return gram

    def _spread(self, start: Floats, times: Sequence[float], read: Ints | slice) -> list[Floats]:
        """exp(−tL) start for each time, at the nodes that are read.

        A Chebyshev series in I − L needs about √t products where plain steps need t, and all
        times share them.
        """
        series = [heat_series(time) for time in times]
        sums = [coefficients[0] * start[read] for coefficients in series]
        previous, current = start, self.step @ start / 2
        for degree in range(1, max(map(len, series))):
            reached = current[read]
            for total, coefficients in zip(sums, series, strict=True):
                if degree < len(coefficients):
                    total += coefficients[degree] * reached
            following = self.step @ current
            following -= previous
            previous, current = current, following
        return sums

    @cached_property
    def step(self) -> sparse.csr_array:
        """2 (I − L) in the frame, without the edges that are too faint for single precision."""
        step = (2 * self._frame.T @ self.edges @ self._frame).tocsr().astype(np.float32)
        step.data[step.data < _NEGLIGIBLE_FLOW] = 0
        step.eliminate_zeros()
        return step.sorted_indices()

    @cached_property
    def _frame(self) -> sparse.csr_array:
        """D^-½, with its columns in an order that keeps neighbours together in the cache."""
        order = reverse_cuthill_mckee(self.edges, symmetric_mode=True)
        return sparse.diags_array(self.edges.sum(axis=1) ** -0.5).tocsr()[:, order]


def _shared_out(columns: int) -> list[slice]:
    """Equal pieces, and an even number of them, so that no core idles through the last."""
    if columns <= _COLUMNS_AT_ONCE:
        return [slice(columns)]
    return slices(columns, ceil(columns / (2 * ceil(columns / (2 * _COLUMNS_AT_ONCE)))))


def heat_series(time: float) -> Floats:
    """The Chebyshev coefficients of exp(t (x − 1)) on [−1, 1]."""
    coefficients = 2 * ive(np.arange(int(time) + 20), time)
    coefficients[0] /= 2
    return np.asarray(coefficients[coefficients > _SERIES_TOLERANCE], dtype=np.float32)
