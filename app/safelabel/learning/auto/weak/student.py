"""A kernel ridge that learns from people's labels and from all that is believed of other rows.

Each round, a row's target is its posterior: what the sources say of it, times what the fit says
with that row left out. So no row confirms itself. The weights stay the same throughout, and one
inverse serves every round and every fold.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import spotri
from scipy.special import softmax

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.exact_ridge import (
    BlockKernel,
    Gram,
    RidgeTerm,
    ridge_diagonal,
)
from safelabel.learning.auto.weak.shares import balancing, first_slope
from safelabel.learning.centres import Centres
from safelabel.learning.numerics.ridge import RidgeSystem


class KernelSetting(NamedTuple):
    shares: dict[str, float]
    """By block."""
    sharpness: float

    @classmethod
    def of(cls, rows: Blocks, has_table: bool, has_sources: bool) -> Self:
        if not rows.has_text:
            return cls({"table": 1.0}, recipe.TABLE_SHARPNESS)
        embedding, sharpness = recipe.KERNEL_FOR_SOURCES if has_sources else recipe.KERNEL_FOR_NAMES
        table, embedding = (
            recipe.WEAK_TABLE_SHARE * has_table,
            embedding * (rows.embedding is not None),
        )
        shares = {
            "table": table,
            "embedding": (1 - table) * embedding,
            "ngrams": (1 - table) * (1 - embedding),
        }
        return cls({block: share for block, share in shares.items() if share}, sharpness)


class Beliefs(NamedTuple):
    """Of the m unlabeled centres."""

    evidence: Floats
    """(m, c) the sources' log likelihood ratios."""
    by_name: Floats | None
    """(m, c) log probabilities."""
    shares: Floats
    stands_for: Floats
    """(m,) how many rows each stands for."""


@dataclass(frozen=True)
class StudentFit:
    term: RidgeTerm
    """Its scores are log probabilities, but for a constant."""
    without_own: Floats
    """(m, c) what to add to an unlabeled centre's scores to take its own target out of them."""
    targets: Floats
    """(m, c) probabilities."""


@dataclass(frozen=True)
class WeakStudent:
    """Its centres are some labeled rows, and then m others."""

    centres: Centres
    kernel: BlockKernel
    gram: Gram
    labels: Ints
    weights: Floats
    """Of the centres."""
    places: Ints
    """(l,) of each label among the centres, or their number for one that is no centre."""

    name = "weak labels"

    @classmethod
    def pose(
        cls, rows: Blocks, setting: KernelSetting, labels: Ints, weights: Floats, chosen: Ints
    ) -> Self:
        """`rows` begin with those of the `chosen` labels."""
        centres = Centres.of(rows)
        distances = centres.mutual_distances(setting.shares)
        kernel = BlockKernel.of(*setting, distances)
        places = np.full(len(labels), len(rows))
        places[chosen] = np.arange(len(chosen))
        weights = np.r_[weights[chosen], np.full(len(rows) - len(chosen), recipe.WEAK_WEIGHT)]
        gram = Gram.of(kernel(distances, overwrite=True))
        return cls(centres, kernel, gram, labels[chosen], weights, places)

    def teach(self, beliefs: Beliefs, hidden: Bools) -> StudentFit:
        """Without the `hidden` centres."""
        evidence, by_name, shares, stands_for = beliefs
        n_labels, prior = len(self.labels), np.log(shares)
        system, weights = _Without(self.inverse, np.flatnonzero(hidden)), self.weights * ~hidden
        logs = prior if by_name is None else by_name
        confidence = (
            recipe.BESIDE_SOURCES if evidence.any() or by_name is None else recipe.BESIDE_NAMES
        )
        for _ in range(recipe.WEAK_ROUNDS):
            posterior = logs + evidence
            # Left alone, the classes that lead would take more rows with every round.
            believed = softmax(posterior + balancing(posterior, shares, stands_for), axis=1)
            targets = np.r_[np.eye(len(shares))[self.labels], believed]
            targets = (targets - weights @ targets / (weights.sum() or 1)).astype(np.float32)
            alpha = system.solve(targets)
            left_out = (targets - alpha / system.diagonal[:, None])[n_labels:]
            left_out[hidden[n_labels:]] = 0
            logs = first_slope(left_out, shares, confidence) * left_out + prior
            if by_name is not None:
                logs += recipe.NAMES_KEPT * (by_name - logs)
        gain = first_slope(left_out, shares)
        fitted = (targets - (recipe.WEAK_RIDGE / self.weights)[:, None] * alpha)[n_labels:]
        return StudentFit(self._term(alpha, gain, prior), gain * (left_out - fitted), believed)

    @cached_property
    def inverse(self) -> Floats:
        diagonal = ridge_diagonal(self.weights, recipe.WEAK_RIDGE, len(self.weights))
        root = RidgeSystem.factor(self.gram.matrix.copy(), diagonal).root
        lower = spotri(root, lower=True, overwrite_c=True)[0]
        return np.asarray(lower + np.tril(lower, -1).T)

    def _term(self, alpha: Floats, gain: float, prior: Floats) -> RidgeTerm:
        alpha, intercept = self.gram.uncentred(alpha)
        is_centre = self.places < len(self.weights)
        return RidgeTerm(
            centres=self.centres,
            block_kernel=self.kernel,
            alpha=np.ascontiguousarray(gain * alpha, np.float32),
            intercept=gain * intercept + prior,
            unlabeled_scores=np.zeros((0, len(prior)), np.float32),
            copy_within=0.0,
            gain=gain,
            ridge=recipe.WEAK_RIDGE,
            weights=self.weights,
            copy_of=self.places,
            label_weights=self.weights[self.places * is_centre],
        )


@dataclass(frozen=True)
class _Without:
    """The inverse of a system from which some rows G are taken out: M − M_G (M_GG)⁻¹ M_Gᵀ."""

    inverse: Floats
    gone: Ints

    @cached_property
    def _correction(self) -> Floats:
        """Half of it, as (M_GG)^(−1/2) M_Gᵀ."""
        rows = self.inverse[self.gone].astype(np.float64)
        return np.linalg.solve(np.linalg.cholesky(rows[:, self.gone]), rows).astype(np.float32)

    @cached_property
    def diagonal(self) -> Floats:
        """With 1 for the rows that are gone."""
        diagonal = self.inverse.diagonal() - (self._correction**2).sum(axis=0)
        diagonal[self.gone] = 1
        return np.asarray(diagonal)

    def solve(self, targets: Floats) -> Floats:
        targets = targets.copy()
        targets[self.gone] = 0
        alpha = self.inverse @ targets - self._correction.T @ (self._correction @ targets)
        alpha[self.gone] = 0
        return alpha
