"""Least squares under the penalty γ_A αᵀKα + γ_I fᵀLf, solved exactly for one R after another.

R holds the rows' weights, and α = (RK + γ_A I + γ_I LK)⁻¹ Rt.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.linalg import eigh
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import laplacian

from safelabel.arrays import Floats, Ints
from safelabel.learning.numerics.distances import squared_distances
from safelabel.learning.numerics.memo import Digested
from safelabel.learning.numerics.reweighting import Convergence
from safelabel.learning.numerics.ridge import NormalEquations, RidgeSystem
from safelabel.learning.paper.kernels import Kernel, principal_roots

Solver = Callable[[Floats], tuple[Floats, Floats]]
"""From the rows' weights to coefficients and their outputs."""

_WORST_CONDITION = 1e12


def graph_laplacian(features: Floats, neighbors: int) -> csr_matrix:
    return laplacian_of_nearest(ranked(squared_distances(features, features))[:, :neighbors])


def ranked(distances: Floats) -> Ints:
    """(n, n − 1) each row's other rows, nearest first. It overwrites the diagonal."""
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, :-1]


def laplacian_of_nearest(nearest: Ints) -> csr_matrix:
    """L = D − W, with an edge of weight 1 where either row is among the other's nearest."""
    rows, neighbors = nearest.shape
    starts = np.arange(rows + 1) * neighbors
    edges = csr_matrix((np.ones(nearest.size), nearest.ravel(), starts), (rows, rows))
    return csr_matrix(laplacian(edges.maximum(edges.T)))


@dataclass(frozen=True)
class Manifold(Digested):
    """With f = Ψw the penalty is Σ_k (γ_A + γ_I roughness_k) w_k². K has rank r."""

    basis: Floats
    """Ψ, (n, r), such that K = ΨΨᵀ."""
    roughness: Floats
    """(r,) the diagonal of ΨᵀLΨ."""
    to_alpha: Floats
    """(n, r), such that α = to_alpha · w."""

    @classmethod
    def build(cls, kernel: Kernel, features: Floats, neighbors: int) -> Self:
        graph = graph_laplacian(features, neighbors)
        root, vectors = principal_roots(kernel(features, features))
        factor = vectors * root
        roughness, rotation = eigh(factor.T @ (graph @ factor))
        return cls(factor @ rotation, roughness.clip(min=0), (vectors / root) @ rotation)

    def penalty(self, gamma_a: float, gamma_i: float) -> Floats:
        return gamma_a + gamma_i * self.roughness

    def deformed_kernel(self, ratio: float) -> tuple[Floats, Floats]:
        """Eigenvalues and vectors of the kernel whose norm is the penalty at γ = (1, ratio)."""
        factor = self.basis / np.sqrt(self.penalty(1, ratio))
        # The product over the columns is smaller, but its vectors need one more product.
        narrow = factor.shape[1] < 0.9 * len(factor)
        spectrum, vectors = eigh(factor.T @ factor if narrow else factor @ factor.T)
        kept = spectrum > spectrum[-1] * 1e-13
        spectrum, vectors = spectrum[kept], vectors[:, kept]
        return spectrum, factor @ (vectors / np.sqrt(spectrum)) if narrow else vectors


class System(Protocol):
    """Functions that are linear in their coefficients, with a quadratic penalty."""

    def solve(self, weights: Floats, targets: Floats) -> Floats:
        """The coefficients that minimise Σ_i weights_i ‖f_i − t_i‖² plus the penalty."""

    def solver(self, targets: Floats) -> Solver:
        """For one set of weights after another. It may stop just short of each minimum."""

    def outputs(self, coefficients: Floats) -> Floats:
        """(n, outputs)."""

    def cost(self, coefficients: Floats) -> float:
        """The penalty."""


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    convergence: Convergence
    pull: Floats
    """The diagonal of R in the last solve."""
    weights: Floats | None = None
    """The μ of the last solve."""


def solve_l2(system: System, costs: Floats, targets: Floats) -> Solution:
    """Minimise Σ_i costs_i ‖f_i − t_i‖² plus the penalty."""
    coefficients = system.solve(costs, targets)
    loss = costs @ (system.outputs(coefficients) - targets) ** 2
    objective = float(loss.sum()) + system.cost(coefficients)
    return Solution(coefficients, Convergence((objective,), "closed_form"), costs)


@dataclass(frozen=True)
class WeightedSystem:
    """f = basis · w, at a cost of Σ_k penalty_k w_k²."""

    basis: Floats
    penalty: Floats

    def solve(self, weights: Floats, targets: Floats) -> Floats:
        """The w that minimises Σ_i weights_i ‖f_i − t_i‖² plus that cost."""
        rows, rank = self.basis.shape
        if 2 * rank > rows and weights.all() and weights @ self._gram.diagonal() < _WORST_CONDITION:
            # Over the rows only the diagonal changes, which spares a large product each time.
            alpha = RidgeSystem.factor(self._gram.copy(), 1 / weights).solve(targets)
            return self.basis.T @ alpha / self.penalty[:, None]
        equations = NormalEquations.of(self.basis, weights, targets)
        # Rounding in the product must not outweigh a tiny ridge and make the system indefinite.
        return equations.solve(np.maximum(self.penalty, 1e-13 * equations.matrix.diagonal()))

    def outputs(self, coefficients: Floats) -> Floats:
        return self.basis @ coefficients

    def solver(self, targets: Floats) -> Solver:
        def solve(weights: Floats) -> tuple[Floats, Floats]:
            coefficients = self.solve(weights, targets)
            return coefficients, self.outputs(coefficients)

        return solve

    def cost(self, coefficients: Floats) -> float:
        return float((self.penalty @ coefficients**2).sum())

    @cached_property
    def _gram(self) -> Floats:
        factor = self.basis / np.sqrt(self.penalty)
        gram: Floats = factor @ factor.T
        return gram
