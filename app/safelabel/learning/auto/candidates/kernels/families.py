"""Families of kernels between the labeled points and the landmarks, which are the first of them.

The members of a family differ in one setting and share most of their work.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.kernels.gaussian_sum import GaussianSum
from safelabel.learning.auto.geometry.graph import Graph
from safelabel.learning.auto.geometry.neighbourhood import NodeAverage
from safelabel.learning.auto.geometry.views import View
from safelabel.learning.numerics.distances import squared_distances
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.threads import Report, in_turn


class Family(Protocol):
    def gram(self, member: int, count: int) -> Floats:
        """A new array: the kernel between the first `count` points and the landmarks among them."""

    def term(self, alphas: dict[int, Floats]) -> GaussianSum | NodeAverage:
        """x ↦ Σ_member k(x, landmarks) alpha, for (landmarks, outputs) alphas."""

    def describe(self, member: int) -> tuple[float, int]:
        """Its rate or time, and the power that its spectrum is raised to."""


Member = tuple[Family, int]


class Gaussians:
    """exp(−d² / 2(wδ)²) for several widths w, where δ² is the mean of d² between landmarks."""

    def __init__(self, points: Floats, view: View, widths: Sequence[float]) -> None:
        self.points, self.view, self.widths = points, view, widths
        self.centres = view(points[: recipe.LANDMARKS])
        self.rates = np.array([_rate(self.centres, width) for width in widths])

    def gram(self, member: int, count: int) -> Floats:
        return gaussian(self.view(self.points[:count]), self.centres[:count], self.rates[member])

    def term(self, alphas: dict[int, Floats]) -> GaussianSum:
        coefficients = np.stack(list(alphas.values()))
        return GaussianSum(self.view, self.centres, self.rates[list(alphas)], coefficients)

    def describe(self, member: int) -> tuple[float, int]:
        return float(self.rates[member]), 1


class Powers:
    """A centred Gaussian kernel with its spectrum over a sample of all rows raised to a power.

    That favours the few functions along which the rows vary most, such as a split into clusters
    that overlap too much for a neighbour graph to find.
    """

    def __init__(self, points: Floats, sample: Floats, width: float) -> None:
        self.points, self.sample = points, sample
        self.rate = _rate(sample, width)
        self.within = gaussian(sample, sample, self.rate)
        self.centred = gaussian(sample, points[: recipe.LANDMARKS], self.rate)
        self.centred -= self.within.mean(axis=1, keepdims=True)

    def gram(self, member: int, count: int) -> Floats:
        to_sample = gaussian(self.points[:count], self.sample, self.rate)
        return to_sample @ self._raised(member, self.centred[:, :count])

    def term(self, alphas: dict[int, Floats]) -> GaussianSum:
        coefficients = np.sum([self._raised(m, self.centred @ a) for m, a in alphas.items()], 0)
        return GaussianSum(View(), self.sample, np.array([self.rate]), coefficients[None])

    def describe(self, member: int) -> tuple[float, int]:
        return self.rate, recipe.POWERS[member]

    def _raised(self, member: int, columns: Floats) -> Floats:
        return raise_spectrum(self.within, columns, recipe.POWERS[member])


class Diffusions:
    """The heat that reaches a row from a landmark over a graph, after several lengths of time.

    That is most of a large fit, so it is first spread only from the points that rank the kernels.
    """

    def __init__(
        self, points: Floats, graph: Graph, times: tuple[float, ...], memo: Memo, report: Report
    ) -> None:
        self.graph, self.times, self._memo = graph, times, memo
        links = graph.neighbourhood.links(points)
        links = links._replace(weights=links.weights.astype(np.float32))
        self._links, self._targets = np.hstack(links), links.matrix(len(graph.neighbourhood.nodes))
        self.sources = self._targets[: recipe.LANDMARKS]
        self.grams = np.empty((len(times), len(points), 0), np.float32)
        self.extend(recipe.EXHAUSTIVE, len(times), report)

    def extend(self, n_sources: int, n_times: int, report: Report) -> None:
        """To that many landmarks, for the first times only."""
        known, times = self.grams[:n_times], self.times[:n_times]
        sources = self.sources[known.shape[2] : n_sources]

        def spread() -> Floats:
            further = self.graph.heat_between(self._targets, sources, times, report)
            return np.concatenate([known, further], axis=2)

        if n_new := sources.shape[0]:
            context = (self.graph, times, n_sources)
            self.grams = self._memo.pairwise(spread, self._links, known.shape[2] + n_new, context)

    def gram(self, member: int, count: int) -> Floats:
        gram: Floats = self.grams[member, :count, :count].astype(np.float64)
        # Exact symmetry keeps the features orthogonal, which spares a decomposition.
        gram[: recipe.LANDMARKS] = (gram[: recipe.LANDMARKS] + gram[: recipe.LANDMARKS].T) / 2
        return gram

    def term(self, alphas: dict[int, Floats]) -> NodeAverage:
        heats = [self.graph.diffuse(self.sources.T @ a, self.times[m]) for m, a in alphas.items()]
        return NodeAverage(self.graph.neighbourhood, np.sum(heats, axis=0))

    def describe(self, member: int) -> tuple[float, int]:
        return float(self.times[member]), 1


def complete(members: Sequence[Member], report: Report) -> None:
    """Ready these, and no others, for all landmarks."""
    n_times: dict[Diffusions, int] = {}
    for family, member in members:
        if isinstance(family, Diffusions):
            n_times[family] = max(n_times.get(family, 0), member + 1)
    for family, part in in_turn(list(n_times), report):
        family.extend(recipe.LANDMARKS, n_times[family], part)


def _rate(points: Floats, width: float) -> float:
    mean_squared_distance = 2 * float(points.var(axis=0).sum()) or 1.0
    return 1 / (2 * width**2 * mean_squared_distance)


def gaussian(rows: Floats, centres: Floats, rate: float) -> Floats:
    exponents = squared_distances(rows, centres)
    exponents *= -rate
    gram: Floats = np.exp(exponents, out=exponents)
    return gram


def raise_spectrum(within: Floats, columns: Floats, exponent: int) -> Floats:
    """The factors of a raised kernel between the first and the last, applied to the last."""
    raised: Floats = columns - columns.mean(axis=0)
    for _ in range(exponent - 2):
        raised = within @ raised
        raised -= raised.mean(axis=0)
    return raised
