"""Weighted least squares for many folds and values of λ at once, as two matrix products."""

import numpy as np

from safelabel.arrays import Bools, Floats, Ints


class FoldSmoother:
    """Maps targets v to the f that minimises Σ_i r_i ‖f_i − v_i‖² + γ_A ‖f‖² in a kernel's norm.

    r is 1 on the labels that a fold keeps, and λ on every other row. A weight of λ on all rows
    is diagonal in the kernel's eigenvectors; the kept labels are a small correction to that.
    Arrays of rows are (λ, folds, outputs, n).
    """

    def __init__(
        self,
        spectrum: Floats,
        vectors: Floats,
        gamma_a: float,
        labeled: Ints,
        folds: Bools,
        lambdas: tuple[float, ...],
    ) -> None:
        self._labeled = labeled
        # The vectors are orthonormal, so single precision is enough for the two large products.
        self._vectors = vectors.astype(np.float32)
        self._at_labels = vectors[labeled]
        costs = np.array(lambdas)[:, None]
        variance = spectrum / (gamma_a + costs * spectrum)
        self._variance = variance[:, None, None, :]
        self._shrinkage = (costs * variance)[:, None, None, :]
        self._gains = np.stack(
            [self._gain(row, 1 - cost, folds) for row, cost in zip(variance, lambdas, strict=True)]
        )

    def keep(self, lambdas: Bools) -> None:
        """Drop the other values of λ."""
        self._variance = self._variance[lambdas]
        self._shrinkage = self._shrinkage[lambdas]
        self._gains = self._gains[lambdas]

    def __call__(self, targets: Floats) -> Floats:
        coefficients = self._shrinkage * times(targets, self._vectors)
        missed = targets[..., self._labeled] - times(coefficients, self._at_labels.T)
        coefficients += self._variance * times(missed @ self._gains, self._at_labels)
        return times(coefficients.astype(np.float32), self._vectors.T)

    def _gain(self, variance: Floats, extra_weight: float, folds: Bools) -> Floats:
        """(folds, l, l) by Woodbury's identity, zero in the rows and columns held out."""
        factor = self._at_labels * np.sqrt(variance)
        inverse = np.linalg.inv(extra_weight * (factor @ factor.T) + np.eye(len(factor)))
        removed = [
            inverse[:, fold] @ np.linalg.solve(inverse[np.ix_(fold, fold)], inverse[fold])
            for fold in folds
        ]
        kept = ~folds[:, :, None] & ~folds[:, None, :]
        gain: Floats = extra_weight * (inverse - np.stack(removed)) * kept
        return gain


def times(stacked: Floats, matrix: Floats) -> Floats:
    """One large product, where `@` would make many small ones."""
    product = stacked.reshape(np.prod(stacked.shape[:-1]), -1) @ matrix
    return product.reshape(*stacked.shape[:-1], -1)
