"""Kernel ridge regression with a coefficient for every row, as text and the student fit it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import Refit
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.centres import Centres
from safelabel.learning.holdout import Fold, Holdout
from safelabel.learning.numerics.distances import squared_norms, stable_product
from safelabel.learning.numerics.ridge import BlockSystem, Elimination, RidgeSystem
from safelabel.threads import slices

_ROWS_AT_ONCE, _TEXTS_AT_ONCE = 48, 512
"""Few rows keep their kernel in the processor's cache, but each piece of text has a fixed cost."""
_ROWS_PER_KERNEL = 2_048
"""Of the labeled points beyond the centres, which a fold scores in pieces."""
_ROWS_TO_SCALE = 1_024
_NO_WEIGHT = 1e-9


@dataclass(frozen=True)
class BlockKernel:
    """Σ scale exp(−rate d²) over some of the blocks `table`, `embedding` and `ngrams`."""

    blocks: tuple[str, ...]
    rates: tuple[float, ...]
    scales: tuple[float, ...]

    @classmethod
    def of(cls, shares: dict[str, float], sharpness: float, distances: dict[str, Floats]) -> Self:
        """From the distances between the centres. Each block varies as much as its share."""
        blocks = tuple(block for block, share in shares.items() if share)
        distances = {
            name: each[:: 1 + len(each) // _ROWS_TO_SCALE] for name, each in distances.items()
        }
        # On texts of unit length, that makes the kernel exp(sharpness × cosine).
        typical = {
            block: float(distances[block].mean()) or 1.0 if block == "table" else 2.0
            for block in blocks
        }
        rates = tuple(sharpness / typical[block] for block in blocks)
        spreads = [
            1 - float(np.exp(-rate * distances[block]).mean())
            for block, rate in zip(blocks, rates, strict=True)
        ]
        # A block that is constant but for rounding must not have that rounding magnified.
        scales = (
            shares[block] / spread if spread > 1e-3 else 0.0
            for block, spread in zip(blocks, spreads, strict=True)
        )
        return cls(blocks, rates, tuple(scales))

    def __call__(self, distances: dict[str, Floats], overwrite: bool = False) -> Floats:
        parts = []
        for block, rate, scale in zip(self.blocks, self.rates, self.scales, strict=True):
            part = np.multiply(distances[block], -rate, out=distances[block] if overwrite else None)
            parts.append(np.multiply(np.exp(part, out=part), scale, out=part))
        kernel: Floats = sum(parts[1:], parts[0])
        return kernel

    def between(self, rows: Blocks, centres: Centres) -> Floats:
        # In place, since fresh memory costs more than the exponentials.
        return self(
            {block: centres.distances(rows, block) for block in self.blocks}, overwrite=True
        )


@dataclass(frozen=True)
class Gram:
    """A kernel between the centres: centred, plus 1 for an intercept."""

    matrix: Floats
    mean_row: Floats

    @classmethod
    def of(cls, kernel: Floats) -> Self:
        """It takes `kernel` over."""
        gram = cls(kernel, kernel.mean(axis=0, dtype=np.float64))
        gram.centred(kernel)
        return gram

    def centred(self, kernel: Floats) -> Floats:
        """For any rows against the centres. It overwrites `kernel`."""
        kernel -= self.mean_row.astype(np.float32)
        kernel -= kernel.mean(axis=1, keepdims=True) - 1
        return kernel

    def uncentred(self, alpha: Floats) -> tuple[Floats, Floats]:
        """For the kernel as it is: coefficients that sum to zero, and an intercept."""
        balanced = alpha - alpha.mean(axis=0)
        return balanced, alpha.sum(axis=0) - self.mean_row @ balanced


@dataclass(frozen=True)
class Ridge:
    """min Σ w |f − t|² + ρ|f|², whose coefficients are α = (K + ρ/w)⁻¹ t.

    It scores by f less the mean target. A sharp kernel's f is that mean and a tiny rest, so the
    commonest class would win everywhere.
    """

    system: RidgeSystem | BlockSystem
    diagonal: Floats
    """ρ/w."""
    weights: Floats
    targets: Floats
    alpha: Floats

    @classmethod
    def fit(
        cls,
        gram: Gram,
        weights: Floats,
        ridge: float,
        targets: Floats,
        tail: Elimination | None = None,
    ) -> Self:
        """`tail` is that of the last rows, under these same weights."""
        diagonal = ridge_diagonal(weights, ridge, len(weights))
        system = (
            tail.system(diagonal[: len(tail.complement)])
            if tail
            else RidgeSystem.factor(gram.matrix.copy(), diagonal)
        )
        return cls(system, diagonal, weights, targets, system.solve(targets))

    def with_last(self, targets: Floats) -> Self:
        """The fit when the last rows have other targets."""
        targets = np.r_[self.targets[: -len(targets)], targets]
        return replace(self, targets=targets, alpha=self.system.solve(targets))

    @property
    def mean(self) -> Floats:
        return np.asarray(self.weights @ self.targets / (self.weights.sum() + _NO_WEIGHT))

    @property
    def residuals(self) -> Floats:
        return self.diagonal[:, None] * self.alpha

    def held_out(self, holdout: Holdout, count: int | None = None) -> Floats:
        """Scores of the centres, or of the first `count`, with each group left out."""
        weights = self.weights[:, None]
        means = holdout.outside(weights * self.targets) / (holdout.outside(weights) + _NO_WEIGHT)
        errors = self.system.left_out_errors(self.alpha[:count], holdout.shared)
        return (self.targets - means)[:count] - errors


def ridge_diagonal(weights: Floats, ridge: float, n_centres: int) -> Floats:
    """ρ/w."""
    # Below this, single precision could make the system indefinite.
    least = 4 * n_centres * np.finfo(np.float32).eps
    return np.asarray(np.maximum(ridge / np.maximum(weights, _NO_WEIGHT), least))


@dataclass(frozen=True)
class RidgeTerm:
    """Its centres are labeled points, and then any unlabeled rows."""

    centres: Centres
    block_kernel: BlockKernel
    alpha: Floats
    intercept: Floats
    unlabeled_scores: Floats
    """What each unlabeled centre scores without its own pseudo-label. A copy of it gets these."""
    copy_within: float
    # The rest serves only `leverage`.
    gain: float
    ridge: float
    weights: Floats
    """Of the centres."""
    copy_of: Ints
    label_weights: Floats

    def __call__(self, rows: ScaledRows) -> Floats:
        count = len(rows)
        at_once = _TEXTS_AT_ONCE if rows.has_text else _ROWS_AT_ONCE
        if count > at_once:
            return np.concatenate([self(rows[part]) for part in slices(count, at_once)])
        kernel = self.block_kernel.between(rows, self.centres)
        scores: Floats = stable_product(kernel, self.alpha) + self.intercept
        if n_unlabeled := len(self.unlabeled_scores):
            nearest = kernel[:, -n_unlabeled:].argmax(axis=1)
            closest = kernel[np.arange(count), nearest - n_unlabeled]
            is_copy = closest > (1 - self.copy_within) * sum(self.block_kernel.scales)
            scores[is_copy] = self.unlabeled_scores[nearest[is_copy]]
        return scores

    @property
    def untraced(self) -> str | None:
        return "pseudo-labels" if len(self.unlabeled_scores) else None

    def leverage(self, rows: ScaledRows) -> Floats:
        gram, ridge = self._system()
        kernel = gram.centred(self.block_kernel.between(rows, self.centres))
        per_weight = ridge.system.solve(kernel.T).T / self.weights - 1 / self.weights.sum()
        # Labels beyond the centres had no part.
        is_centre = self.copy_of < len(self.weights) - len(self.unlabeled_scores)
        leverage: Floats = per_weight[:, self.copy_of * is_centre] * is_centre
        return self.gain * self.label_weights * leverage

    def _system(self) -> tuple[Gram, Ridge]:
        """Solved again when asked for, since keeping it would cost the square of the centres."""
        gram = Gram.of(self.block_kernel.between(self.centres.rows, self.centres))
        return gram, Ridge.fit(gram, self.weights, self.ridge, np.zeros((len(self.weights), 1)))


@dataclass(frozen=True)
class PseudoLabels:
    """For the unlabeled centres."""

    targets: Floats
    weights: Floats
    eliminated: Elimination | None = None
    """Their rows under those weights, for a series of fits that share them."""


@dataclass(frozen=True)
class ExactProblem:
    """Its centres are the first labeled points, and then any unlabeled rows."""

    labeled: Labeled
    centres: Centres
    block_kernel: BlockKernel
    gram: Gram
    ridge: float

    @property
    def n_points(self) -> int:
        return min(len(self.labeled.points), recipe.EXACT_POINTS)

    @cached_property
    def holdout(self) -> Holdout:
        groups = self.labeled.point_holdout.among(slice(self.n_points)).groups
        unlabeled = groups.max() + 1 + np.arange(len(self.centres.table) - self.n_points)
        return Holdout(np.r_[groups, unlabeled])

    def solve(
        self,
        label_weights: Floats | float = 1.0,
        hidden: Bools | None = None,
        pseudo: PseudoLabels | None = None,
    ) -> Ridge:
        """Under (l,) weights, and without the `hidden` points."""
        weights, targets = self.labeled.regression(label_weights)
        if hidden is not None:
            weights, targets = weights * ~hidden, targets * ~hidden[:, None]
        weights, targets = weights[: self.n_points], targets[: self.n_points]
        if pseudo:
            weights, targets = np.r_[weights, pseudo.weights], np.r_[targets, pseudo.targets]
        tail = pseudo.eliminated if pseudo else None
        return Ridge.fit(self.gram, weights, self.ridge, targets, tail)

    def eliminate(self, weights: Floats) -> Elimination:
        """The unlabeled centres, under these weights."""
        return Elimination.of(
            self.gram.matrix, ridge_diagonal(weights, self.ridge, len(self.gram.matrix))
        )

    def refit(
        self, weights: Floats, held_out: Floats, gain: float, pseudo: PseudoLabels | None = None
    ) -> Refit:
        """A label beyond the centres has the residual of its `held_out` scores."""
        solved = self.solve(weights, pseudo=pseudo)
        labeled, residuals = self.labeled, solved.residuals
        outputs, at_centre = solved.targets - residuals, labeled.copy_of < self.n_points
        squares = labeled.held_out_squares(held_out)
        squares[at_centre] = squared_norms(
            outputs[labeled.copy_of[at_centre]] - labeled.codes[at_centre]
        )
        unlabeled = solved.weights[self.n_points :] @ squared_norms(residuals[self.n_points :])
        penalty = float(self.ridge * (solved.alpha * outputs).sum() + unlabeled)
        return Refit(squares, penalty, partial(self._term, solved, gain, weights))

    def _term(self, solved: Ridge, gain: float, label_weights: Floats) -> RidgeTerm:
        offset = self.labeled.prior_scores()
        alpha, intercept = self.gram.uncentred(solved.alpha)
        has_unlabeled = len(alpha) > self.n_points
        held_out = solved.held_out(self.holdout) if has_unlabeled else alpha
        return RidgeTerm(
            centres=self.centres,
            block_kernel=self.block_kernel,
            alpha=np.ascontiguousarray(gain * alpha, np.float32),
            intercept=gain * (intercept - solved.mean) + offset,
            unlabeled_scores=(gain * held_out[self.n_points :] + offset).astype(np.float32),
            copy_within=recipe.COPY_WITHIN,
            gain=gain,
            ridge=self.ridge,
            weights=solved.weights,
            copy_of=self.labeled.copy_of,
            label_weights=self.labeled.costs * label_weights,
        )

    def scores(self, solved: Ridge, kernel: Floats) -> Floats:
        """For other rows, from their centred kernel."""
        scores: Floats = kernel @ solved.alpha.astype(np.float32) - solved.mean
        return scores

    def kernel(self, rows: ScaledRows) -> Floats:
        return self.gram.centred(self.block_kernel.between(rows, self.centres))

    @property
    def hides_folds(self) -> bool:
        """If not, every point is a centre and there is no time, so only its group is left out."""
        return bool(self.labeled.holdout.timeline) or len(self.labeled.points) > self.n_points

    def held_out(self) -> Floats:
        """(p, c) scores without pseudo-labels."""
        if not self.hides_folds:
            return self.solve().held_out(self.holdout)
        scores = np.zeros((len(self.labeled.points), self.labeled.codes.shape[1]))
        for fold in self.labeled.folds:
            scores[fold.scored] = self.score_fold(self.solve(hidden=fold.hidden), fold)
        return scores

    def score_fold(self, solved: Ridge, fold: Fold) -> Floats:
        """By a fit from which the fold was hidden."""
        rows = np.flatnonzero(fold.scored)
        centres, beyond = np.split(rows, [(rows < self.n_points).sum()])
        pieces = (self.labeled.rows[beyond[part]] for part in slices(len(beyond), _ROWS_PER_KERNEL))
        kernels = chain([self.gram.matrix[centres]], map(self.kernel, pieces))
        return np.concatenate([self.scores(solved, kernel) for kernel in kernels])
