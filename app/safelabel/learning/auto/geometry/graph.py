"""A sparse neighbour graph, and heat spreading over it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.special import ive

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.geometry.neighbourhood import Neighbourhood
from safelabel.learning.auto.geometry.views import View
from safelabel.learning.numerics.memo import Digested
from safelabel.learning.numerics.threads import Report, in_threads, no_report, slices

_SERIES_TOLERANCE, _NEGLIGIBLE_FLOW = 1e-5, 1e-7
"""What single precision cannot resolve anyway."""
_COLUMNS_AT_ONCE = 64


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
        start, everywhere = self._frame.T @ sources, np.arange(len(sources))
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

    def _spread(self, start: Floats, times: Sequence[float], read: Ints) -> list[Floats]:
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
