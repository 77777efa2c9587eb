"""The paper's idea: unlabeled rows enter the fit, each with a target and an ℓ1 weight.

    min Σ_labeled μ_i |f_i − y_i|² + λ Σ_unlabeled μ_j |f_j − t_j|² + ρ|f|²,  μ = 1 / (2r + ε)

A teacher gives the first targets. Each round then takes them from the teacher and from the fit's
own scores with the row left out, so that no row confirms itself. The residual r_j is how far
those probabilities are from the class that they name. Pseudo-labels carry the labels that they
came from, so the rounds are run again without each fold, whose held-out scores come from that run.
"""

from functools import cached_property

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.exact_ridge import (
    BlockKernel,
    ExactFit,
    PseudoLabels,
    RidgeTerm,
)
from safelabel.learning.auto.candidates.text import TextKernel
from safelabel.learning.auto.labeled import Labeled, best_gain
from safelabel.learning.auto.preparation import Unlabeled
from safelabel.learning.centres import Centres
from safelabel.learning.numerics.reweighting import l1_weight
from safelabel.learning.numerics.threads import Report, in_turn


class Student:
    name = "pseudo-labels"

    def __init__(
        self,
        labeled: Labeled,
        unlabeled: Unlabeled,
        teacher: Floats,
        text: TextKernel | None,
        epsilon: float,
        report: Report,
    ) -> None:
        """`teacher` has (folds, m, c) scores of the distinct unlabeled rows, without each fold."""
        self._labeled, self._copies, self._epsilon = (
            labeled,
            np.bincount(unlabeled.copy_of),
            epsilon,
        )
        self._rounds, self._own_part = (
            recipe.SELF_TEACHING_ON_TEXT if text else recipe.SELF_TEACHING
        )
        shares = text.by_name() if text else {"table": 1.0}
        sharpness = text.setting.sharpness if text else recipe.TABLE_SHARPNESS
        centres = Centres.of(
            Blocks.stack([labeled.rows[: recipe.EXACT_POINTS], unlabeled.distinct])
        )
        distances = centres.mutual_distances(shares)
        self._fit = fit = ExactFit(
            labeled,
            centres,
            BlockKernel.of(shares, sharpness, distances),
            distances,
            recipe.STUDENT_RIDGE,
        )
        del distances
        raw = np.zeros((len(labeled.points), labeled.codes.shape[1]))
        for (fold, taught), part in in_turn(list(zip(labeled.folds, teacher, strict=True)), report):
            raw[fold.scored] = fit.score_fold(fold, self._pseudo_label(taught, fold.hidden))
            part(1)
        offset = labeled.held_out_prior_scores()
        self._gain = best_gain(raw, labeled, offset)
        self.held_out = self._gain * raw + offset
        seen = (~labeled.folds.hidden).sum(axis=1)
        self._teacher = teacher[seen >= recipe.FULL_TEACHER * seen.max()].mean(axis=0)

    @cached_property
    def pseudo_labels(self) -> PseudoLabels:
        return self._pseudo_label(self._teacher, hidden=np.zeros(len(self._labeled.points), bool))

    def weigh(self, trust: Floats) -> tuple[Floats, float]:
        self._trust, self._solved = trust, self._fit.solve(trust, pseudo=self.pseudo_labels)
        return self._fit.misfit(self._solved, self.held_out)

    def term(self) -> RidgeTerm:
        return self._fit.term(self._solved, self._gain, self._trust)

    def _pseudo_label(self, taught: Floats, hidden: Bools) -> PseudoLabels:
        labeled, fit = self._labeled, self._fit
        seen, centres = ~hidden[labeled.copy_of], labeled.head(fit.n_points)
        offset, labels = labeled.prior_scores(seen), labeled.labels[seen]
        counted = 1.0 * ~hidden[centres.copy_of]
        pseudo = self._from_scores(taught, labels)
        for _ in range(self._rounds):
            raw = fit.solve(hidden=hidden, pseudo=pseudo).held_out(fit.holdout)
            own = (
                best_gain(raw[: fit.n_points], centres, offset, counted) * raw[fit.n_points :]
                + offset
            )
            pseudo = self._from_scores(taught + self._own_part * (own - taught), labels)
        return pseudo

    def _from_scores(self, scores: Floats, labels: Ints) -> PseudoLabels:
        task, scale = self._labeled.task, self._labeled.scale
        targets, residuals = task.pseudo_labels(scores, self._copies, labels, scale)
        mu = l1_weight(residuals, self._epsilon)
        relative = mu / np.average(mu, weights=self._copies)
        return PseudoLabels(targets, mu, recipe.UNLABELED_WEIGHT * self._copies * relative)
