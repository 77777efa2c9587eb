"""Weighted ridge regression, min Σ w |f − t|² + ρ|f|², which every least-squares fit solves.

Over features Φ the coefficients are (ΦᵀWΦ + ρ)⁻¹ ΦᵀW t, and over a kernel K they are
(K + ρ/w)⁻¹ t. Either way the system is a symmetric matrix with a ridge on its diagonal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import get_lapack_funcs

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.numerics.distances import squared_norms


@dataclass(frozen=True)
class RidgeSystem:
    """matrix + diag(ridge), in the matrix's own precision."""

    root: Floats
    """Its lower Cholesky factor."""

    @classmethod
    def factor(cls, matrix: Floats, ridge: Floats | float) -> Self:
        """It overwrites `matrix`. The ridge must outweigh the rounding in that."""
        matrix[np.diag_indices_from(matrix)] += ridge
        return cls(cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False))

    def solve(self, right: Floats) -> Floats:
        right = right.astype(self.root.dtype, copy=False)
        return np.asarray(cho_solve((self.root, True), right, check_finite=False), np.float64)

    def left_out_errors(self, alpha: Floats, groups: Sequence[Ints]) -> Floats:
        """Of a kernel fit's first rows, whose coefficients are given, with each group left out."""
        return _left_out_errors(self.inverse_root(), alpha, groups)

    def inverse_root(self) -> Floats:
        return np.asarray(get_lapack_funcs("trtri", [self.root])(self.root, lower=True)[0])


@dataclass(frozen=True)
class Elimination:
    """A matrix [[A, Bᵀ], [B, C]] without its tail C, whose ridge is settled.

    Each ridge on the head A then costs only the cube of the head.
    """

    complement: Floats
    """Schur's: A − BᵀC⁻¹B."""
    carried: Floats
    """C⁻¹B."""
    inverse: Floats
    """C⁻¹."""

    @classmethod
    def of(cls, matrix: Floats, tail_ridge: Floats) -> Self:
        n_head = len(matrix) - len(tail_ridge)
        root = RidgeSystem.factor(matrix[n_head:, n_head:].copy(), tail_ridge).inverse_root()
        half = root @ matrix[n_head:, :n_head]
        return cls(matrix[:n_head, :n_head] - half.T @ half, root.T @ half, root.T @ root)

    def system(self, head_ridge: Floats) -> "BlockSystem":
        return BlockSystem(RidgeSystem.factor(self.complement.copy(), head_ridge), self)


@dataclass(frozen=True)
class BlockSystem:
    """As a `RidgeSystem`, where only rows of the head come in groups."""

    head: RidgeSystem
    tail: Elimination

    def solve(self, right: Floats) -> Floats:
        carried = self.tail.carried
        upper, lower = np.split(right.astype(carried.dtype), [carried.shape[1]])
        solved = self.head.solve(upper - carried.T @ lower)
        return np.vstack([solved, self.tail.inverse @ lower - carried @ solved.astype(lower.dtype)])

    def left_out_errors(self, alpha: Floats, groups: Sequence[Ints]) -> Floats:
        root = self.head.inverse_root()
        upper, lower = np.split(alpha, [len(root)])
        tail = slice(len(lower))
        diagonal = self.tail.inverse.diagonal()[tail] + squared_norms(
            self.tail.carried[tail] @ root.T
        )
        return np.vstack([_left_out_errors(root, upper, groups), lower / diagonal[:, None]])


def _left_out_errors(inverse_root: Floats, alpha: Floats, groups: Sequence[Ints]) -> Floats:
    """For a row or group G they are ((K + ρ/w)⁻¹_GG)⁻¹ α_G."""
    errors: Floats = alpha / squared_norms(inverse_root.T[: len(alpha)])[:, None]
    for group in groups:
        columns = inverse_root[:, group].astype(np.float64)
        errors[group] = np.linalg.solve(columns.T @ columns, alpha[group])
    return errors


@dataclass(frozen=True)
class NormalEquations:
    matrix: Floats
    """ΦᵀWΦ."""
    right: Floats
    """ΦᵀW t."""

    @classmethod
    def of(cls, features: Floats, weights: Floats, targets: Floats) -> Self:
        return cls(normal_matrix(features, weights), features.T @ (weights[:, None] * targets))

    def solve(self, ridge: Floats | float) -> Floats:
        return RidgeSystem.factor(self.matrix.copy(), ridge).solve(self.right)


def normal_matrix(features: Floats, weights: Floats) -> Floats:
    """ΦᵀWΦ, in double precision."""
    weighted = features * np.sqrt(weights, dtype=np.float64)[:, None]
    return np.asarray(weighted.T @ weighted)


@dataclass(frozen=True)
class RidgePath:
    """The fits at several ridges from one decomposition, with held-out errors in closed form.

    With the hat matrix H and M = I − H, the residuals are r = Mt.
    """

    rotated: Floats
    """(p, k) the features, turned so that ΦᵀWΦ is diagonal."""
    weights: Floats
    targets: Floats
    ridges: Floats
    """Ascending."""
    inverses: Floats
    """(ridges, k) the diagonal of (ΦᵀWΦ + ρ)⁻¹."""
    residuals: Floats
    """(ridges, p, c)."""
    diagonal: Floats
    """(ridges, p) that of M."""

    @classmethod
    def fit(cls, features: Floats, weights: Floats, targets: Floats, ridges: Floats) -> Self:
        spectrum, rotation = np.linalg.eigh(normal_matrix(features, weights))
        rotated = features @ rotation
        inverses = 1 / (spectrum.clip(0) + ridges[:, None])
        projected = rotated.T @ (weights[:, None] * targets)
        residuals = targets - rotated @ (inverses[:, :, None] * projected)
        diagonal = 1 - weights * (inverses @ (rotated**2).T)
        return cls(rotated, weights, targets, ridges, inverses, residuals, diagonal)

    def held_out_errors(self, blocks: Sequence[tuple[Ints, Ints]], wanted: Bools) -> Floats:
        """(ridges, wanted points, c) target minus prediction with each G hidden: M_GG⁻¹ r_G.

        A block is some points to score and the G to hide for them. Any other point hides itself.
        """
        errors: Floats = self.residuals / self.diagonal[:, :, None]
        for scored, hidden in (block for block in blocks if wanted[block[0]].any()):
            if len(hidden) > self.rotated.shape[1]:
                errors[:, scored] = self._refitted_errors(scored, hidden)
                continue
            rotated = self.rotated[hidden]
            hat = (rotated * self.inverses[:, None]) @ rotated.T * self.weights[hidden]
            block = np.linalg.solve(np.eye(len(hidden)) - hat, self.residuals[:, hidden])
            errors[:, scored] = block[:, hidden.searchsorted(scored)]
        return errors[:, wanted]

    def losses_without_each(self, trust: Floats) -> Floats:
        """(ridges, p) the squared held-out errors without point i, summed under the (p,) `trust`.

        Point j's error with i also left out is (r_j − M_ji r_i / M_ii) / (M_jj − M_ji M_ij / M_ii).
        """
        losses = []
        for inverse, residuals, diagonal in zip(
            self.inverses, self.residuals, self.diagonal, strict=True
        ):
            errors = residuals / diagonal[:, None]
            hat = (self.rotated * inverse) @ self.rotated.T * self.weights  # H_ji = −M_ji
            numerators = (
                squared_norms(residuals)[:, None]
                + 2 * hat * (residuals @ errors.T)
                + hat**2 * squared_norms(errors)
            )
            denominators = diagonal[:, None] - hat * hat.T / diagonal
            np.fill_diagonal(denominators, np.inf)
            losses.append(trust @ (numerators / denominators**2))
        return np.array(losses)

    def _refitted_errors(self, scored: Ints, hidden: Ints) -> Floats:
        """For a group of more rows than features, solving again is the smaller system."""
        weights = self.weights.copy()
        weights[hidden] = 0
        equations = NormalEquations.of(self.rotated, weights, self.targets)
        betas = np.array([equations.solve(ridge) for ridge in self.ridges])
        errors: Floats = self.targets[scored] - self.rotated[scored] @ betas
        return errors
