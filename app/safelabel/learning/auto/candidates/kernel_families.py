"""Families of kernels, and the stored form of a fit on them.

A family's members differ in one setting and share most of their work. Its kernels are between the
labeled points and the landmarks, which are the first of those points.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.graph import Graph, NodeAverage, ScaledRows, View
from safelabel.learning.numerics.distances import squared_distances, squared_norms, stable_product
from safelabel.learning.numerics.memo import Memo
from safelabel.threads import Report, in_turn, slices

_CACHED_ROWS = 128
"""The kernel between so many rows and the centres stays in the processor's cache."""
_TOLERATED_ROUNDING = 1e-4
"""In scores, where a class is 1."""

_AT_ONCE = 2_048
_ROUNDING = 1e-6


@dataclass(frozen=True)
class GaussianSum:
    """Σ_q Σ_i exp(−rate_q |x − centre_i|²) coefficients_qi, with distances taken in a view."""

    view: View
    centres: Floats
    rates: Floats
    coefficients: Floats
    """(rates, centres, outputs). The sum is worked out in their precision."""

    def quickened(self) -> Self:
        """In single precision, unless large coefficients that cancel would magnify its rounding."""
        single = replace(self, coefficients=self.coefficients.astype(np.float32))
        rounding = np.abs(single._sum(self.centres) - self._sum(self.centres)).max()
        return single if rounding < _TOLERATED_ROUNDING else self

    def __call__(self, rows: ScaledRows) -> Floats:
        return self._sum(self.view(rows.table))

    def _sum(self, points: Floats) -> Floats:
        origin, right = self._factor
        left = np.ones((len(points), len(right)), right.dtype)
        left[:, :-2] = shifted = points - origin
        left[:, -2] = squared_norms(shifted)
        outputs = np.zeros((len(points), self.coefficients.shape[2]))
        for rows in slices(len(points), _CACHED_ROWS):
            squared = stable_product(left[rows], right)
            for rate, coefficients in zip(self.rates.tolist(), self.coefficients, strict=True):
                exponents = -rate * squared
                outputs[rows] += stable_product(np.exp(exponents, out=exponents), coefficients)
        return outputs

    @cached_property
    def _factor(self) -> tuple[Floats, Floats]:
        """An origin among the centres, and the R with which [x, |x|², 1] R is |x − centre|²."""
        origin = self.centres.mean(axis=0)
        shifted = self.centres - origin
        right = np.vstack([-2 * shifted.T, np.ones(len(shifted)), squared_norms(shifted)])
        return origin, right.astype(self.coefficients.dtype)


class Family(Protocol):
    noise: float
    """Of a unit diagonal: what its numerical error cannot reach."""

    def gram(self, member: int, count: int) -> Floats:
        """A new array: the kernel between the first `count` points and the landmarks among them."""

    def term(self, alphas: dict[int, Floats]) -> GaussianSum | NodeAverage:
        """x ↦ Σ_member k(x, landmarks) alpha, for (landmarks, outputs) alphas."""

    def describe(self, member: int) -> tuple[float, int]:
        """Its rate or time, and the power that its spectrum is raised to."""


Member = tuple[Family, int]


class Gaussians:
    """exp(−d² / 2(wδ)²) for several widths w, where δ² is the mean of d² between landmarks."""

    noise = _ROUNDING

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

    noise = _ROUNDING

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

    noise = 1e-3  # Its series is cut short, in single precision.

    def __init__(self, points: Floats, graph: Graph, times: tuple[float, ...], memo: Memo) -> None:
        self.graph, self.times, self._memo = graph, times, memo
        links = graph.neighbourhood.links(points)
        links = links._replace(weights=links.weights.astype(np.float32))
        self._links, self._targets = np.hstack(links), links.matrix(len(graph.neighbourhood.nodes))
        self.sources = self._targets[: recipe.LANDMARKS]
        self.grams = np.empty((len(times), len(points), 0), np.float32)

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
        return self.grams[member, :count, :count].astype(np.float64)

    def term(self, alphas: dict[int, Floats]) -> NodeAverage:
        heats = [self.graph.diffuse(self.sources.T @ a, self.times[m]) for m, a in alphas.items()]
        return NodeAverage(self.graph.neighbourhood, np.sum(heats, axis=0))

    def describe(self, member: int) -> tuple[float, int]:
        return float(self.times[member]), 1


def extend_diffusions(members: Sequence[Member], report: Report) -> None:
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


@dataclass(frozen=True)
class KernelPart:
    """One kernel, described by the sum that holds its centres or nodes."""

    sum: int
    """Counted over the Gaussian sums and then the node averages."""
    scale: float
    setting: float
    """A Gaussian's rate, or the time of a diffusion."""
    exponent: int


@dataclass(frozen=True)
class Smoother:
    parts: tuple[KernelPart, ...]
    factor: Floats
    """R, (landmarks + 1, r): x and z are tied by [k(x), 1] R Rᵀ [k(z), 1]ᵀ, with k centred."""


@dataclass(frozen=True)
class KernelTerm:
    """At its final weights W a ridge fit is linear in the labels: f(x) = φ(x)ᵀ (ΦᵀWΦ + ρ)⁻¹ ΦᵀW y.

    The factor on y_i is that label's leverage on x.
    """

    intercept: Floats
    gaussians: tuple[GaussianSum, ...]
    averages: tuple[NodeAverage, ...]
    # The rest serves only `leverage`.
    points: Floats
    copy_of: Ints
    weights: Floats
    """(l,) the diagonal of W."""
    smoothers: tuple[Smoother, ...]
    self_loop: float

    untraced = None

    def __call__(self, rows: ScaledRows) -> Floats:
        scores = np.zeros((len(rows), 1)) + self.intercept
        for gaussian_sum in self.gaussians:
            scores += gaussian_sum(rows)
        for average in self.averages:
            scores += average(rows)
        return scores

    def leverage(self, rows: ScaledRows) -> Floats:
        features = rows.table
        ties = np.zeros((len(self.points), len(features)))
        for smoother in self.smoothers:
            count = len(smoother.factor) - 1
            # Each row less the mean of the landmarks, which is what centring the kernel amounts to.
            contrasts = np.r_[np.full((count, len(features)), -1 / count), np.eye(len(features))]
            centred = self._apply(smoother, count, features, contrasts)
            factor = smoother.factor.astype(np.float64)
            factor[:-1] -= factor[:-1].mean(axis=0)
            beta = factor @ (factor.T @ np.r_[centred, np.ones((1, len(features)))])
            outputs = self._apply(smoother, len(self.points), features[:0], beta[:-1])
            ties += outputs - outputs[:count].mean(axis=0) + beta[-1]
        leverage: Floats = ties[self.copy_of].T * self.weights
        return leverage

    def _apply(self, smoother: Smoother, count: int, rows: Floats, weights: Floats) -> Floats:
        """k(first `count` points, landmarks and rows) @ weights."""
        points, n_landmarks = self.points[:count].astype(np.float64), len(smoother.factor) - 1
        total = np.zeros((count, weights.shape[1]))
        for part in smoother.parts:
            if part.sum < len(self.gaussians):
                sources = np.r_[points[:n_landmarks], rows]
                outputs = _gaussian_sum(part, self.gaussians[part.sum], points, sources, weights)
            else:
                graph, links = self._graphs[part.sum - len(self.gaussians)]
                placed = sparse.vstack([links[:n_landmarks], graph.neighbourhood.matrix(rows)])
                outputs = links[:count] @ graph.diffuse(placed.T @ weights, part.setting)
            total += part.scale * outputs
        return total

    @cached_property
    def _graphs(self) -> list[tuple[Graph, sparse.csr_array]]:
        """Their edges are not stored. Each comes with the labeled points' links into it."""
        points = self.points.astype(np.float64)
        neighbourhoods = [average.neighbourhood for average in self.averages]
        return [(Graph.over(each, self.self_loop), each.matrix(points)) for each in neighbourhoods]


def _gaussian_sum(
    part: KernelPart, term: GaussianSum, at: Floats, sources: Floats, weights: Floats
) -> Floats:
    """The weights sum to zero, so the centring of a raised kernel's sources cancels."""
    centres, rate = term.view(sources), part.setting
    if part.exponent > 1:
        on_sample = gaussian(term.centres, centres, rate) @ weights
        centres = term.centres
        weights = raise_spectrum(gaussian(centres, centres, rate), on_sample, part.exponent)
    pieces = np.array_split(term.view(at), len(at) // _AT_ONCE + 1)
    return np.concatenate([gaussian(piece, centres, rate) @ weights for piece in pieces])
