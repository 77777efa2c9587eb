"""A kernel as explicit features, and ridge regression with held-out errors in closed form."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.kernels.families import Member
from safelabel.learning.holdout import Holdout
from safelabel.learning.numerics.distances import squared_norms

_LEAST_EIGENVALUE = 1e-6
_NEGLIGIBLE = 1e-2
"""Of the smallest ridge."""


@dataclass(frozen=True)
class Basis:
    """Nyström features Φ, with ΦΦᵀ = centred K + 1. That is exact when all points are landmarks."""

    features: Floats
    """(p, r + 1). The last is the constant."""
    scales: tuple[float, ...]
    """What each part of the kernel is multiplied by."""
    mean_row: Floats
    """(landmarks,) of the kernel."""
    whitening: Floats
    """(landmarks, r)."""

    @classmethod
    def of(cls, parts: tuple[Member, ...], n_points: int) -> Self:
        count = min(n_points, recipe.LANDMARKS)
        kernel, scales = np.zeros((n_points, count)), []
        for family, member in parts:
            gram = family.gram(member, n_points)
            diagonal = float(gram.diagonal().mean())
            spread = diagonal - float(gram[:count].mean())
            # A kernel that is constant but for rounding must not have that rounding magnified.
            scales.append(1 / (len(parts) * spread) if spread > 1e-3 * abs(diagonal) else 0.0)
            kernel += np.multiply(gram, scales[-1], out=gram)
        del gram
        mean_row = kernel[:count].mean(axis=0)
        kernel -= mean_row
        centred = kernel[:count] - kernel[:count].mean(axis=1, keepdims=True)
        spectrum, vectors = np.linalg.eigh((centred + centred.T) / 2)
        # A negative eigenvalue is numerical error, and shows how large that error is.
        kept = spectrum > max(_LEAST_EIGENVALUE, -4 * spectrum[0])
        whitening = vectors[:, kept] / np.sqrt(spectrum[kept])
        whitening -= whitening.mean(axis=0)
        features = np.ones((n_points, whitening.shape[1] + 1))
        np.matmul(kernel, whitening, out=features[:, :-1])
        return cls(features, tuple(scales), mean_row, whitening)

    def expansion(self, beta: Floats) -> tuple[Floats, Floats]:
        """The α over landmarks and the intercept b with Kα + b = Φβ."""
        alpha = self.whitening @ beta[:-1]
        return alpha, beta[-1] - self.mean_row @ alpha


class RidgePath:
    """min Σ w |Φβ − y|² + ρ|β|² for every ρ of the recipe, from one decomposition.

    With the hat matrix H and M = I − H, the residuals are r = My.
    """

    def __init__(self, features: Floats, weights: Floats, targets: Floats) -> None:
        normal = normal_matrix(features, weights)
        spectrum, self.rotated = normal.diagonal(), features
        # Equally weighted landmarks, the usual case, have orthogonal features already.
        if np.abs(normal - np.diag(spectrum)).max() > _NEGLIGIBLE * recipe.RIDGES[0] / len(normal):
            spectrum, rotation = np.linalg.eigh(normal)
            self.rotated = features @ rotation
        self.weights, self.targets = weights, targets
        self.inverses = 1 / (spectrum.clip(0) + recipe.RIDGES[:, None])
        projected = self.rotated.T @ (weights[:, None] * targets)
        self.residuals = targets - self.rotated @ (self.inverses[:, :, None] * projected)
        self.diagonal = 1 - weights * (self.inverses @ (self.rotated**2).T)

    def held_out_errors(self, holdout: Holdout, wanted: Bools) -> Floats:
        """(ridges, wanted points, c) target minus prediction with each G hidden: M_GG⁻¹ r_G."""
        errors: Floats = self.residuals / self.diagonal[:, :, None]
        for scored, hidden in (block for block in holdout.blocks if wanted[block[0]].any()):
            if len(hidden) > self.rotated.shape[1]:
                errors[:, scored] = self._refitted_errors(scored, hidden)
                continue
            rotated = self.rotated[hidden]
            hat = (rotated * self.inverses[:, None]) @ rotated.T * self.weights[hidden]
            block = np.linalg.solve(np.eye(len(hidden)) - hat, self.residuals[:, hidden])
            errors[:, scored] = block[:, hidden.searchsorted(scored)]
        return errors[:, wanted]

    def _refitted_errors(self, scored: Ints, hidden: Ints) -> Floats:
        """For a group of more rows than features, solving again is the smaller system."""
        weights = self.weights.copy()
        weights[hidden] = 0
        normal, right = (
            normal_matrix(self.rotated, weights),
            (self.rotated.T * weights) @ self.targets,
        )
        betas = [
            np.linalg.solve(normal + rho * np.eye(len(normal)), right) for rho in recipe.RIDGES
        ]
        errors: Floats = self.targets[scored] - self.rotated[scored] @ np.array(betas)
        return errors

    def losses_without_each(self) -> Floats:
        """(ridges, p) the summed squared held-out error that there would be without point i.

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
            losses.append((numerators / denominators**2).sum(axis=0))
        return np.array(losses)


def normal_matrix(features: Floats, weights: Floats) -> Floats:
    """ΦᵀWΦ."""
    weighted = features * np.sqrt(weights)[:, None]
    return weighted.T @ weighted
