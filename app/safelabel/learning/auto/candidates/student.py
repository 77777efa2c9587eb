"""The paper's idea: unlabeled rows enter the fit, each with a target and an ℓ1 weight.

    min Σ_labeled μ_i |f_i − y_i|² + λ Σ_unlabeled μ_j |f_j − t_j|² + ρ|f|²,  μ = 1 / (2r + ε)

A teacher gives the first targets. Each round then takes them from the teacher and from the fit's
own scores with the row left out, so that no row confirms itself. The residual r_j is how far
those probabilities are from the class that they name. Pseudo-labels carry the labels that they
came from, so the rounds are run again without each fold, whose held-out scores come from that run.

Only the final fit takes the μ_j. The rounds weigh all unlabeled rows alike, so that these are
eliminated from the equations once, and every round of every fold is a small system.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import Refit
from safelabel.learning.auto.candidates.exact_ridge import (
    BlockKernel,
    ExactProblem,
    Gram,
    PseudoLabels,
    Ridge,
)
from safelabel.learning.auto.candidates.text import TextKernel
from safelabel.learning.auto.labeled import Labeled, best_gain
from safelabel.learning.auto.preparation import Unlabeled
from safelabel.learning.centres import Centres
from safelabel.learning.holdout import Fold
from safelabel.learning.method import Size
from safelabel.learning.numerics.reweighting import l1_weight
from safelabel.learning.numerics.ridge import Elimination
from safelabel.threads import Report, in_threads


@dataclass(frozen=True)
class _SelfTraining:
    problem: ExactProblem
    copies: Ints
    """Of each distinct unlabeled row."""
    eliminated: Elimination

    def run(
        self, taught: Floats, hidden: Bools, weights: Floats | float = 1.0
    ) -> tuple[Ridge, Floats]:
        """From the teacher's (m, c) scores, without the `hidden` points, under (l,) weights.

        Gives the last round's fit, and the scores that the pseudo-labels then come from.
        """
        problem, labeled, n_points = self.problem, self.problem.labeled, self.problem.n_points
        on_text = labeled.rows.has_text
        rounds, own_part = recipe.SELF_TEACHING_ON_TEXT if on_text else recipe.SELF_TEACHING
        centres, offset = labeled.head(n_points), labeled.prior_scores(~hidden[labeled.copy_of])
        counted = 1.0 * ~hidden[centres.copy_of]
        fit, scores = self.fit(self.targets(taught, hidden), hidden, weights), taught
        for number in range(rounds):
            fit = fit.with_last(self.targets(scores, hidden)) if number else fit
            raw = fit.held_out(problem.holdout)
            own = best_gain(raw[:n_points], centres, offset, counted) * raw[n_points:] + offset
            scores = taught + own_part * (own - taught)
        return fit, scores

    def fit(
        self, targets: Floats, hidden: Bools | None = None, weights: Floats | float = 1.0
    ) -> Ridge:
        pseudo = PseudoLabels(targets, recipe.UNLABELED_WEIGHT * self.copies, self.eliminated)
        return self.problem.solve(weights, hidden, pseudo)

    def targets(self, scores: Floats, hidden: Bools) -> Floats:
        labeled = self.problem.labeled
        seen = labeled.labels[~hidden[labeled.copy_of]]
        return labeled.task.pseudo_labels(scores, self.copies, seen, labeled.scale)

    def held_out(self, teacher: Floats, report: Report) -> Floats:
        """(p, c) from the teacher's (folds, m, c) scores."""
        problem, folds = self.problem, self.problem.labeled.folds
        with_all = None if problem.hides_folds else self.fit(np.zeros_like(teacher[0]))

        def score(fold: Fold, taught: Floats) -> Floats:
            without, scores = self.run(taught, fold.hidden)
            fit = (with_all or without).with_last(self.targets(scores, fold.hidden))
            if with_all:
                return fit.held_out(problem.holdout, problem.n_points)[fold.scored]
            return problem.score_fold(fit, fold)

        pieces = list(zip(folds, teacher, strict=True))
        raw = np.zeros((len(problem.labeled.points), teacher.shape[2]))
        by_fold = in_threads(lambda piece: score(*piece), pieces, report)
        for scored, scores in zip(folds.scored, by_fold, strict=True):
            raw[scored] = scores
        return raw


@dataclass(frozen=True, eq=False)
class Student:
    unlabeled: Unlabeled
    self_training: _SelfTraining
    taught: Floats
    """(m, c) the teacher's scores for the final fit."""
    epsilon: float
    gain: float
    """The factor on its own scores."""
    held_out: Floats

    name = "pseudo-labels"

    @classmethod
    def fit(
        cls,
        labeled: Labeled,
        unlabeled: Unlabeled,
        teacher: Floats,
        text: TextKernel | None,
        epsilon: float,
        report: Report,
    ) -> Self:
        """`teacher` has (folds, m, c) scores of the distinct unlabeled rows, without each fold."""
        problem, copies = _pose(labeled, unlabeled, text), np.bincount(unlabeled.copy_of)
        eliminated = problem.eliminate(recipe.UNLABELED_WEIGHT * copies)
        self_training = _SelfTraining(problem, copies, eliminated)
        raw = self_training.held_out(teacher, report)
        offset = labeled.held_out_prior_scores()
        gain = best_gain(raw, labeled, offset)
        seen = (~labeled.folds.hidden).sum(axis=1)
        taught = teacher[seen >= recipe.FULL_TEACHER * seen.max()].mean(axis=0)
        return cls(unlabeled, self_training, taught, epsilon, gain, gain * raw + offset)

    @staticmethod
    def memory(size: Size) -> int:
        centres = min(size.rows, recipe.STUDENT_ROWS + recipe.LANDMARKS)
        return (28 if size.texts else 20) * centres**2

    def refit(self, weights: Floats) -> Refit:
        """It teaches itself again, so that a doubted label's pseudo-labels fade with it."""
        training, none_hidden = self.self_training, np.zeros(len(self.held_out), bool)
        labeled, scores = (
            training.problem.labeled,
            training.run(self.taught, none_hidden, weights)[1],
        )
        residuals = labeled.task.pseudo_residuals(scores, self.taught, labeled.scale)
        mu = l1_weight(residuals, self.epsilon)
        relative = training.copies * mu / np.average(mu, weights=training.copies)
        pseudo = PseudoLabels(
            training.targets(scores, none_hidden), recipe.UNLABELED_WEIGHT * relative
        )
        refit = training.problem.refit(weights, self.held_out, self.gain, pseudo)
        return refit._replace(pseudo_mu=mu)


def _pose(labeled: Labeled, unlabeled: Unlabeled, text: TextKernel | None) -> ExactProblem:
    """On the kernel that the text candidate chose, if there is one."""
    shares = text.by_name() if text else {"table": 1.0}
    sharpness = text.setting.sharpness if text else recipe.TABLE_SHARPNESS
    centres = Centres.of(Blocks.stack([labeled.rows[: recipe.EXACT_POINTS], unlabeled.distinct]))
    distances = centres.mutual_distances(shares)
    kernel = BlockKernel.of(shares, sharpness, distances)
    gram = Gram.of(kernel(distances, overwrite=True))
    return ExactProblem(labeled, centres, kernel, gram, recipe.STUDENT_RIDGE)
