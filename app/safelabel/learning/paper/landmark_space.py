"""The RLS family on more rows than its exact solution holds.

The functions are f = Σ_j α_j k(·, z_j) of m landmark rows z. Every row keeps its own weight in R,
and w = (UᵀRU + penalty)⁻¹ UᵀRt.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.linalg import eigh
from scipy.sparse import csr_matrix, triu

from safelabel.arrays import Floats
from safelabel.learning.numerics.ridge import RidgeSystem, normal_matrix
from safelabel.learning.paper.kernels import Kernel, principal_roots
from safelabel.learning.paper.manifold import Solver
from safelabel.learning.paper.params import MAX_THREADS
from safelabel.threads import (
    Report,
    in_reporting_threads,
    in_threads,
    no_report,
    part_of,
    slices,
)

RESOLUTION = 1e-13
"""Of a symmetric matrix's largest entry. What is smaller is lost to rounding."""

_DRIFT = 0.2
"""The share by which a row's weight may move before UᵀRU is told."""

_ROWS_AT_ONCE = 1_024
_SHARES = 4
"""Each has a sum of its own. Their number is fixed, so threads do not change the rounding."""


@dataclass(frozen=True)
class LandmarkSpace:
    """With f = Uw on all n rows, the penalty is γ_A Σ_k norms_k w_k² + γ_I wᵀ roughness w."""

    landmarks: Floats
    """(m, d)."""
    basis: Floats
    """U, (n, r). Its columns are orthonormal, which is why single precision is enough."""
    norms: Floats
    """(r,) squared, in the kernel's norm. The columns are orthogonal in that too."""
    roughness: Floats
    """(r, r) UᵀLU."""
    to_alpha: Floats
    """(m, r), such that α = to_alpha · w."""

    @classmethod
    def build(
        cls,
        kernel: Kernel,
        features: Floats,
        landmarks: Floats,
        laplacian: csr_matrix,
        report: Report = no_report,
    ) -> Self:
        root, vectors = principal_roots(kernel(landmarks, landmarks))
        to_unit_norm, n_rows = vectors / root, len(features)

        def overlap(rows: slice) -> Floats:
            values = kernel(features[rows], landmarks) @ to_unit_norm
            return values.T @ values

        spread, rotation = eigh(sum_over_rows(overlap, n_rows, part_of(report, 0, 0.4)))
        spread = np.maximum(spread, RESOLUTION * spread[-1] or 1.0)
        to_alpha = to_unit_norm @ (rotation / np.sqrt(spread))
        basis = fill_rows(
            np.empty((n_rows, len(spread)), dtype=np.float32),
            lambda rows: kernel(features[rows], landmarks) @ to_alpha,
            part_of(report, 0.4, 0.7),
        )
        roughness = _roughness(basis, laplacian, part_of(report, 0.7, 1))
        return cls(landmarks, basis, 1 / spread, roughness, to_alpha)

    def outputs(self, coefficients: Floats) -> Floats:
        """Uw."""
        outputs = np.empty((len(self.basis), coefficients.shape[1]))
        return fill_rows(outputs, lambda rows: self.basis[rows] @ coefficients)

    def project(self, values: Floats) -> Floats:
        """Uᵀ · values."""
        return sum_over_rows(lambda rows: values[rows].T @ self.basis[rows], len(values)).T


def _roughness(basis: Floats, laplacian: csr_matrix, report: Report) -> Floats:
    """Edge by edge, as LU would lose the small differences between close rows to rounding."""
    starts, ends = triu(laplacian, 1).nonzero()

    def along(edges: slice) -> Floats:
        steps = basis[starts[edges]] - basis[ends[edges]]
        gram: Floats = steps.T @ steps
        return gram

    # Nor must rounding make any function's roughness negative.
    spectrum, vectors = eigh(sum_over_rows(along, len(starts), report))
    factor = vectors * np.sqrt(spectrum.clip(min=0))
    roughness: Floats = factor @ factor.T
    return roughness


@dataclass(frozen=True)
class LandmarkSystem:
    space: LandmarkSpace
    gamma_a: float
    gamma_i: float

    def solve(self, weights: Floats, targets: Floats) -> Floats:
        system = self.factor(weighted_gram(self.space.basis, weights))
        return system.solve(self.space.project(weights[:, None] * targets))

    def solver(self, targets: Floats) -> Solver:
        return _Descent(self, targets)

    def outputs(self, coefficients: Floats) -> Floats:
        return self.space.outputs(coefficients)

    def cost(self, coefficients: Floats) -> float:
        return float(np.vdot(coefficients, self.penalty @ coefficients))

    @cached_property
    def penalty(self) -> Floats:
        return np.diag(self.gamma_a * self.space.norms) + self.gamma_i * self.space.roughness

    def factor(self, gram: Floats) -> RidgeSystem:
        """Of gram + penalty."""
        # Rounding must not outweigh a tiny ridge and make the system indefinite.
        floor = RESOLUTION * (gram.max() + self.gamma_i * self.space.roughness.max())
        shortfall = (floor - self.gamma_a * self.space.norms).clip(0)
        return RidgeSystem.factor(gram + self.penalty, shortfall)


class _Descent:
    """Newton's step for each set of weights, from where the last one ended.

    The gradient is exact. UᵀRU costs far more, so only the rows whose weights have drifted are
    renewed in it. A step then misses the minimum by at most `_DRIFT` of the way, and never climbs.
    """

    def __init__(self, system: LandmarkSystem, targets: Floats) -> None:
        self._system, self._targets = system, targets
        self._gram, self._in_gram = np.zeros_like(system.penalty), np.zeros(len(targets))
        self._coefficients: Floats = np.zeros((len(self._gram), targets.shape[1]))
        self._outputs: Floats = np.zeros_like(targets)

    def __call__(self, weights: Floats) -> tuple[Floats, Floats]:
        system, space = self._system, self._system.space
        drift = weights - self._in_gram
        drift[np.abs(drift) <= _DRIFT * self._in_gram] = 0
        self._gram += weighted_gram(space.basis, drift) - weighted_gram(space.basis, -drift)
        self._in_gram += drift
        pulled = space.project(weights[:, None] * (self._targets - self._outputs))
        step = system.factor(self._gram).solve(pulled - system.penalty @ self._coefficients)
        self._coefficients = self._coefficients + step
        self._outputs = space.outputs(self._coefficients)
        return self._coefficients, self._outputs


def sum_over_rows(
    term: Callable[[slice], Floats], n_rows: int, report: Report = no_report
) -> Floats:
    """In double precision, whatever that of the terms."""

    def add_up(pieces: list[slice], report: Report) -> Floats:
        total = term(pieces[0]).astype(np.float64, copy=False)
        for done, piece in enumerate(pieces[1:], 1):
            report(done / len(pieces))
            total += term(piece)
        return total

    pieces = slices(max(n_rows, 1), _ROWS_AT_ONCE)
    shares = [pieces[start::_SHARES] for start in range(min(_SHARES, len(pieces)))]
    first, *others = in_reporting_threads(add_up, shares, report, MAX_THREADS)
    return sum(others, first)


def fill_rows(out: Floats, rows: Callable[[slice], Floats], report: Report = no_report) -> Floats:
    def fill(piece: slice) -> None:
        out[piece] = rows(piece)

    in_threads(fill, slices(len(out), _ROWS_AT_ONCE), report, MAX_THREADS)
    return out


def weighted_gram(columns: Floats, weights: Floats) -> Floats:
    """Cᵀ diag(weights) C over the rows whose weight is positive. The others cost nothing."""
    rows = np.flatnonzero(weights > 0)
    return sum_over_rows(
        lambda part: normal_matrix(columns[rows[part]], weights[rows[part]]), len(rows)
    )
