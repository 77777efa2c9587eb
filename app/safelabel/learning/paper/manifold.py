"""The penalty γ_A αᵀKα + γ_I fᵀLf, in coordinates that make it diagonal for every γ."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.linalg import eigh
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import laplacian

from safelabel.arrays import Floats, Ints
from safelabel.learning.numerics.distances import squared_distances
from safelabel.learning.numerics.memo import Digested
from safelabel.learning.paper.kernels import Kernel, principal_roots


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
