"""Kernels, the functions that are sums of them, and fitting those by least squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.numerics.distances import squared_distances, stable_product
from safelabel.learning.numerics.reweighting import Convergence
from safelabel.learning.numerics.ridge import RidgeSystem

_ROWS_AT_ONCE = 2_000
_DISTANCE_SAMPLE = 5_000


@dataclass(frozen=True)
class Kernel:
    delta: float | None
    """The width of a Gaussian kernel. Without one the kernel is linear."""

    def __call__(self, rows: Floats, columns: Floats) -> Floats:
        if self.delta is None:
            return stable_product(rows, columns.T)
        gram: Floats = np.exp(squared_distances(rows, columns) / (-2 * self.delta**2))
        return gram


@dataclass(frozen=True)
class Expansion:
    """f(x) = Σ_i α_i k(x, x_i) + b."""

    kernel: Kernel
    support: Floats
    alpha: Floats
    intercept: Floats | None = None

    def __call__(self, features: Floats) -> Floats:
        outputs = in_chunks(
            lambda rows: stable_product(self.kernel(rows, self.support), self.alpha), features
        )
        return outputs if self.intercept is None else outputs + self.intercept


def in_chunks(function: Callable[[Floats], Floats], features: Floats) -> Floats:
    """For a function that compares each row with every training row."""
    chunks = np.array_split(features, len(features) // _ROWS_AT_ONCE + 1)
    return np.concatenate([function(chunk) for chunk in chunks])


def principal_roots(gram: Floats) -> tuple[Floats, Floats]:
    """The roots of the eigenvalues that stand out from rounding, and their vectors."""
    spectrum, vectors = np.linalg.eigh(gram)
    floor = max(spectrum[-1] * len(gram) * np.finfo(float).eps, np.finfo(float).tiny)
    kept = spectrum >= min(floor, spectrum[-1])
    return np.sqrt(np.maximum(spectrum[kept], floor)), vectors[:, kept]


def mean_distance(features: Floats, seed: int) -> float:
    """Over all pairs of different rows, or of a sample of them in a large table."""
    if len(features) > _DISTANCE_SAMPLE:
        features = np.random.default_rng(seed).choice(features, _DISTANCE_SAMPLE, replace=False)
    pairs = len(features) * (len(features) - 1)
    return float(np.sqrt(squared_distances(features, features)).sum() / pairs) or 1.0


@dataclass(frozen=True)
class NearestCorrection:
    """A row gets the correction to the supervised output that its nearest training row got."""

    rows: Floats
    corrections: Floats

    def __call__(self, features: Floats) -> Floats:
        return in_chunks(self._of_nearest, features)

    def _of_nearest(self, features: Floats) -> Floats:
        nearest = squared_distances(features, self.rows).argmin(axis=1)
        corrections: Floats = self.corrections[nearest]
        return corrections


@dataclass(frozen=True)
class KernelFit:
    """f = Kα + b. A solver for two classes leaves out the last axis of each array."""

    alpha: Floats
    """(rows, outputs)."""
    intercept: Floats
    """(outputs,)."""
    convergence: Convergence
    corrections: Floats | None = None
    """(rows, outputs) added to f by a method that only labels the rows it was given."""

    def outputs(self, gram: Floats) -> Floats:
        outputs = gram @ self.alpha + self.intercept
        return outputs if self.corrections is None else outputs + self.corrections


SupervisedSolver = Callable[[Floats, Floats], KernelFit]
"""A supervised method: takes the Gram matrix of labeled rows, and their targets."""


def fit_rls(gram: Floats, targets: Floats, ridge: float) -> KernelFit:
    """Minimise Σ_i ‖f_i − t_i‖² + ridge · αᵀKα."""
    alpha = _solve_dual(gram, ridge, targets)
    # At the optimum t − f = ridge · α, which reduces the objective to this.
    objective = ridge * float((alpha * targets).sum())
    return KernelFit(alpha, np.zeros(targets.shape[1]), Convergence((objective,), "closed_form"))


def fit_lssvm(gram: Floats, targets: Floats, costs: Floats | float) -> KernelFit:
    """Minimise αᵀKα + Σ_i costs_i ‖f_i − t_i‖², where f has a free intercept."""
    solved = _solve_dual(gram, 1 / costs, np.column_stack([np.ones(len(gram)), targets]))
    of_ones, of_targets = solved[:, :1], solved[:, 1:]
    intercept = of_targets.sum(axis=0) / (of_ones.sum() or 1)
    alpha = of_targets - of_ones * intercept
    return KernelFit(
        alpha, intercept, Convergence((float((alpha * targets).sum()),), "closed_form")
    )


def _solve_dual(gram: Floats, ridge: Floats | float, targets: Floats) -> Floats:
    # A linear kernel on large numbers has rounding noise that a small ridge would not cover.
    floor = np.trace(gram) * len(gram) * np.finfo(float).eps
    return RidgeSystem.factor(gram.copy(), np.maximum(ridge, floor)).solve(targets)
