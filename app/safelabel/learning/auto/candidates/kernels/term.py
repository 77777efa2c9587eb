"""The stored form of kernel fits: their scores, and what each label adds to them.

At its final weights W a ridge fit is linear in the labels: f(x) = φ(x)ᵀ (ΦᵀWΦ + ρ)⁻¹ ΦᵀW y.
The factor on y_i is that label's pull on x.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto.candidates.kernels.families import gaussian, raise_spectrum
from safelabel.learning.auto.candidates.kernels.gaussian_sum import GaussianSum
from safelabel.learning.auto.geometry.graph import Graph
from safelabel.learning.auto.geometry.neighbourhood import NodeAverage, Rows

_AT_ONCE = 2_048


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
    intercept: Floats
    gaussians: tuple[GaussianSum, ...]
    averages: tuple[NodeAverage, ...]
    # The rest serves only `pulls`.
    points: Floats
    copy_of: Ints
    weights: Floats
    """(l,) the diagonal of W."""
    smoothers: tuple[Smoother, ...]
    self_loop: float

    untraced = None

    def __call__(self, rows: Rows) -> Floats:
        scores = np.zeros((len(rows.features), 1)) + self.intercept
        for gaussian_sum in self.gaussians:
            scores += gaussian_sum(rows)
        for average in self.averages:
            scores += average(rows)
        return scores

    def pulls(self, rows: Rows) -> Floats:
        features = rows.features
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
        pulls: Floats = ties[self.copy_of].T * self.weights
        return pulls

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
