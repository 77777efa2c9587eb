"""A kernel logistic regression that corrects a model's scores, so that they agree with pairs.

With scores f = γ × the base's + ΦW and probabilities p, two rows share a class with the chance
Σ_k p_k(a) p_k(b). The fit maximises the likelihood of the labels and the pairs, allowing for
mistakes in both. Each step is linear in their number.

Shapes: m rows that have a label or a pair, r features, c classes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.exact_ridge import BlockKernel, Gram
from safelabel.learning.centres import Centres
from safelabel.learning.numerics.distances import stable_product
from safelabel.learning.supervision import Pairs
from safelabel.threads import slices

_ROWS_AT_ONCE = 512
_LEAST_EIGENVALUE = 1e-5
"""Of the largest. Below that, single precision has only noise."""


@dataclass(frozen=True)
class KernelMap:
    """Kα + b, for the kernel K between rows and the centres."""

    centres: Centres
    kernel: BlockKernel
    alpha: Floats
    intercept: Floats

    @classmethod
    def features(cls, centres: Centres, kernel: BlockKernel, power: float) -> Self:
        """Φ: a constant, and the kernel's leading functions with a variance of 1 in all."""
        gram = Gram.of(kernel.between(centres.rows, centres))
        spectrum, vectors = np.linalg.eigh(gram.matrix.astype(np.float64) - 1)
        kept = np.flatnonzero(spectrum > max(_LEAST_EIGENVALUE * spectrum[-1], 1e-3))
        spectrum, vectors = (
            each[..., kept[-recipe.PAIR_FEATURES :]] for each in (spectrum, vectors)
        )
        variances = spectrum**power / (spectrum**power).sum()
        alpha, intercept = gram.uncentred(vectors * np.sqrt(len(vectors) * variances) / spectrum)
        return cls(centres, kernel, np.c_[np.zeros(len(alpha)), alpha], np.r_[0.5, intercept])

    def __call__(self, rows: Blocks) -> Floats:
        outputs = np.empty((len(rows), len(self.intercept)), np.float32)
        for part in slices(len(rows), _ROWS_AT_ONCE):
            kernel = self.kernel.between(rows[part], self.centres)
            outputs[part] = stable_product(kernel.astype(np.float64), self.alpha) + self.intercept
        return outputs

    def times(self, matrix: Floats) -> Self:
        return type(self)(self.centres, self.kernel, self.alpha @ matrix, self.intercept @ matrix)


@dataclass(frozen=True)
class PairTerm:
    """What pairs make of a model's scores."""

    base_factor: float
    correction: KernelMap

    def __call__(self, scores: Floats, rows: Blocks) -> Floats:
        return self.base_factor * scores + self.correction(rows)


class Solution(NamedTuple):
    base_factor: float
    coefficients: Floats
    """(r, c) W."""

    def scores(self, base: Floats, features: Floats) -> Floats:
        return self.base_factor * base + features @ self.coefficients.astype(np.float32)


@dataclass(frozen=True)
class PairProblem:
    base: Floats
    """(m, c). A labeled row's are held out, or the fit would trust the base too far."""
    features: Floats
    """(m, r) Φ."""
    deviation: float
    labeled: Ints
    labels: Ints
    label_weights: Floats
    """0 for one that is hidden."""
    pairs: Pairs
    pair_weights: Floats

    def solve(self) -> Solution:
        """W is found in units of its prior's deviation, and γ likewise."""
        (n_rows, width), n_classes = self.features.shape, self.base.shape[1]
        firsts, seconds = self.pairs.ends.T
        ones, places = np.ones(2 * len(firsts)), np.arange(2 * len(firsts))
        to_rows = sparse.csr_array((ones, (np.r_[firsts, seconds], places)), (n_rows, len(ones)))
        codes = np.eye(n_classes)[self.labels]
        known = label_evidence(self.labels, self.label_weights.clip(max=1), n_classes)
        signs = np.where(self.pairs.same, 1, -1) * (1 - 2 * recipe.PAIR_MISTAKES)

        def solution(point: Floats) -> Solution:
            factor = recipe.BASE_FACTOR + recipe.BASE_DEVIATION * point[0]
            return Solution(factor, self.deviation * point[1:].reshape(width, n_classes))

        def loss(point: Floats, stage: float) -> tuple[float, Floats]:
            scores = solution(point).scores(self.base, self.features)
            chances = softmax(scores[self.labeled], axis=1)
            right = (1 - recipe.LABEL_MISTAKES) * (chances * codes).sum(axis=1)
            given = right + recipe.LABEL_MISTAKES / n_classes
            misfit = -self.label_weights @ np.log(given)

            scores[self.labeled] += known
            beliefs = softmax(scores, axis=1)
            ours, theirs = beliefs[firsts], beliefs[seconds]
            together = np.einsum("pc,pc->p", ours, theirs)[:, None]
            said = 0.5 + signs * (together[:, 0] - 0.5)
            misfit -= stage * self.pair_weights @ np.log(said)

            pulls = np.tile(-stage * self.pair_weights * signs / said, 2)[:, None]
            slopes = to_rows @ (
                pulls * np.r_[ours * (theirs - together), theirs * (ours - together)]
            )
            slopes[self.labeled] += (self.label_weights * right / given)[:, None] * (
                chances - codes
            )
            gradient = np.r_[
                recipe.BASE_DEVIATION * np.vdot(slopes, self.base),
                self.deviation * (self.features.T @ slopes.astype(np.float32)).ravel(),
            ]
            return float(misfit + point @ point / 2), gradient + point

        point, options = np.zeros(1 + width * n_classes), {"maxiter": recipe.PAIR_STEPS}
        for stage in recipe.PAIR_STAGES:
            point = minimize(loss, point, (stage,), "L-BFGS-B", True, tol=1e-5, options=options).x
        return solution(point)


def label_evidence(labels: Ints, strengths: Floats, n_classes: int) -> Floats:
    """(l, c) what a label adds to the log odds of its class, for the pairs that its row is in."""
    odds = (1 - recipe.LABEL_MISTAKES) * n_classes / recipe.LABEL_MISTAKES
    return np.asarray(np.log(odds) * strengths[:, None] * np.eye(n_classes)[labels])
