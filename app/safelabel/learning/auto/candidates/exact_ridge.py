"""Kernel ridge regression with a coefficient for every row, and its stored form."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.lapack import strtri

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto.candidates.likeness import Likeness
from safelabel.learning.auto.geometry.neighbourhood import Rows
from safelabel.learning.centres import Centres
from safelabel.learning.holdout import Holdout
from safelabel.learning.numerics.distances import times
from safelabel.learning.numerics.threads import slices

_ROWS_AT_ONCE, _TEXTS_AT_ONCE = 48, 512
"""Few rows keep their kernel in the processor's cache, but each piece of text has a fixed cost."""
_NO_WEIGHT = 1e-9


class Gram:
    """A kernel between the centres: centred, plus 1 for an intercept."""

    def __init__(self, kernel: Floats) -> None:
        self.mean_row = kernel.mean(axis=0, dtype=np.float64)
        self.matrix = self.centred(kernel)

    def centred(self, kernel: Floats) -> Floats:
        """For any rows against the centres. It overwrites `kernel`."""
        kernel -= self.mean_row.astype(np.float32)
        kernel -= kernel.mean(axis=1, keepdims=True) - 1
        return kernel


class Ridge:
    """min Σ w |f − t|² + ρ|f|², whose coefficients are α = (K + ρ/w)⁻¹ t.

    It scores by f less the mean target. A sharp kernel's f is that mean and a tiny rest, so the
    commonest class would win everywhere.
    """

    def __init__(self, gram: Gram, weights: Floats, ridge: float, targets: Floats) -> None:
        # Below this, single precision could make the system indefinite.
        least = 4 * len(weights) * np.finfo(np.float32).eps
        self.diagonal = np.maximum(ridge / np.maximum(weights, _NO_WEIGHT), least)
        system = gram.matrix.copy()
        system[np.diag_indices_from(system)] += self.diagonal
        self._root = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
        self.weights, self.targets, self.alpha = weights, targets, self.solve(targets)
        self.mean = weights @ targets / (weights.sum() + _NO_WEIGHT)

    def solve(self, right: Floats) -> Floats:
        solved = cho_solve((self._root, True), right.astype(np.float32), check_finite=False)
        return np.asarray(solved, np.float64)

    @property
    def residuals(self) -> Floats:
        return self.diagonal[:, None] * self.alpha

    def held_out(self, holdout: Holdout, among: Ints | None = None) -> Floats:
        """Scores of the centres, or of some whole groups, with each group G left out.

        Its errors are ((K + ρ/w)⁻¹_GG)⁻¹ α_G.
        """
        if among is None:
            among, inverse_root = np.arange(len(self.alpha)), strtri(self._root, lower=True)[0]
        else:
            units = (np.arange(len(self.alpha))[:, None] == among).astype(np.float32)
            inverse_root = solve_triangular(self._root, units, lower=True, check_finite=False)
        alpha = self.alpha[among]
        errors = alpha / np.einsum("ij,ij->j", inverse_root, inverse_root)[:, None]
        for group in holdout.among(among).shared:
            columns = inverse_root[:, group].astype(np.float64)
            errors[group] = np.linalg.solve(columns.T @ columns, alpha[group])
        weights = self.weights[:, None]
        means = holdout.outside(weights * self.targets) / (holdout.outside(weights) + _NO_WEIGHT)
        scores: Floats = (self.targets - means)[among] - errors
        return scores


@dataclass(frozen=True)
class RidgeTerm:
    """Its centres are labeled points, and then any unlabeled rows."""

    centres: Centres
    likeness: Likeness
    alpha: Floats
    intercept: Floats
    unlabeled_scores: Floats
    """What each unlabeled centre scores without its own pseudo-label. A copy of it gets these."""
    copy_within: float
    # The rest serves only `pulls`.
    gain: float
    ridge: float
    weights: Floats
    """Of the centres."""
    copy_of: Ints
    label_weights: Floats

    def __call__(self, rows: Rows) -> Floats:
        count = len(rows.features)
        at_once = _TEXTS_AT_ONCE if rows.texts else _ROWS_AT_ONCE
        if count > at_once:
            return np.concatenate([self(rows[part]) for part in slices(count, at_once)])
        kernel = self.likeness.between(rows, self.centres)
        scores: Floats = times(kernel, self.alpha) + self.intercept
        if n_unlabeled := len(self.unlabeled_scores):
            nearest = kernel[:, -n_unlabeled:].argmax(axis=1)
            closest = kernel[np.arange(count), nearest - n_unlabeled]
            is_copy = closest > (1 - self.copy_within) * sum(self.likeness.scales)
            scores[is_copy] = self.unlabeled_scores[nearest[is_copy]]
        return scores

    @property
    def untraced(self) -> str | None:
        return "pseudo-labels" if len(self.unlabeled_scores) else None

    def pulls(self, rows: Rows) -> Floats:
        gram, ridge = self._system()
        kernel = gram.centred(self.likeness.between(rows, self.centres))
        per_weight = ridge.solve(kernel.T).T / self.weights - 1 / self.weights.sum()
        # Labels beyond the centres had no part.
        is_centre = self.copy_of < len(self.weights) - len(self.unlabeled_scores)
        pulls: Floats = per_weight[:, self.copy_of * is_centre] * is_centre
        return self.gain * self.label_weights * pulls

    def _system(self) -> tuple[Gram, Ridge]:
        """Solved again when asked for, since keeping it would cost the square of the centres."""
        gram = Gram(self.likeness.between(self.centres.points, self.centres))
        return gram, Ridge(gram, self.weights, self.ridge, np.zeros((len(self.weights), 1)))
