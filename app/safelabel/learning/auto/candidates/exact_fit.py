"""An exact ridge fit on one likeness, as the text candidate and the student both make."""

from dataclasses import dataclass

import numpy as np

from safelabel.arrays import Bools, Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.exact_ridge import Gram, Ridge, RidgeTerm
from safelabel.learning.auto.candidates.likeness import Likeness
from safelabel.learning.auto.geometry.neighbourhood import Rows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.auto.likelihood import held_out_squares, prior_scores
from safelabel.learning.centres import Centres
from safelabel.learning.folds import Fold
from safelabel.learning.holdout import Holdout
from safelabel.learning.numerics.distances import squared_norms
from safelabel.learning.numerics.threads import slices

_ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class PseudoLabels:
    """For the unlabeled centres."""

    targets: Floats
    mu: Floats
    weights: Floats
    """In proportion to μ and to the number of copies."""


class ExactFit:
    """Its centres are the first labeled points, and then any unlabeled rows."""

    def __init__(
        self,
        labeled: Labeled,
        centres: Centres,
        likeness: Likeness,
        distances: dict[str, Floats],
        ridge: float,
    ) -> None:
        self.labeled, self.centres, self.likeness, self.ridge = labeled, centres, likeness, ridge
        self.gram = Gram(likeness(distances))
        self.n_points = min(len(labeled.points), recipe.EXACT_POINTS)
        groups = labeled.point_holdout.among(slice(self.n_points)).groups
        unlabeled = groups.max() + 1 + np.arange(len(centres.table) - self.n_points)
        self.holdout = Holdout(np.r_[groups, unlabeled])

    def solve(
        self,
        trust: Floats | float = 1.0,
        hidden: Bools | None = None,
        pseudo: PseudoLabels | None = None,
    ) -> Ridge:
        """Under (l,) weights, and without the `hidden` points."""
        weights, targets = self.labeled.regression(trust)
        if hidden is not None:
            weights, targets = weights * ~hidden, targets * ~hidden[:, None]
        weights, targets = weights[: self.n_points], targets[: self.n_points]
        if pseudo:
            weights, targets = np.r_[weights, pseudo.weights], np.r_[targets, pseudo.targets]
        return Ridge(self.gram, weights, self.ridge, targets)

    def misfit(self, solved: Ridge, held_out: Floats) -> tuple[Floats, float]:
        """The labels' squared residuals, and the rest of the objective."""
        labeled, residuals = self.labeled, solved.residuals
        outputs, at_centre = solved.targets - residuals, labeled.copy_of < self.n_points
        squares = held_out_squares(held_out, labeled)
        squares[at_centre] = squared_norms(
            outputs[labeled.copy_of[at_centre]] - labeled.codes[at_centre]
        )
        unlabeled = solved.weights[self.n_points :] @ squared_norms(residuals[self.n_points :])
        return squares, float(self.ridge * (solved.alpha * outputs).sum() + unlabeled)

    def term(self, solved: Ridge, gain: float, trust: Floats) -> RidgeTerm:
        offset = prior_scores(self.labeled)
        # On the kernel as it is, the centring becomes coefficients that sum to zero.
        alpha = solved.alpha - solved.alpha.mean(axis=0)
        intercept = solved.alpha.sum(axis=0) - self.gram.mean_row @ alpha - solved.mean
        has_unlabeled = len(alpha) > self.n_points
        held_out = solved.held_out(self.holdout) if has_unlabeled else alpha
        return RidgeTerm(
            centres=self.centres,
            likeness=self.likeness,
            alpha=np.ascontiguousarray(gain * alpha, np.float32),
            intercept=gain * intercept + offset,
            unlabeled_scores=(gain * held_out[self.n_points :] + offset).astype(np.float32),
            copy_within=recipe.COPY_WITHIN,
            gain=gain,
            ridge=self.ridge,
            weights=solved.weights,
            copy_of=self.labeled.copy_of,
            label_weights=self.labeled.costs * trust,
        )

    def scores(self, solved: Ridge, kernel: Floats) -> Floats:
        """For other rows, from their centred kernel."""
        scores: Floats = kernel @ solved.alpha.astype(np.float32) - solved.mean
        return scores

    def kernel(self, rows: Rows) -> Floats:
        return self.gram.centred(self.likeness.between(rows, self.centres))

    def held_out(self) -> Floats:
        """(p, c) scores without pseudo-labels."""
        labeled = self.labeled
        scores = np.zeros((len(labeled.points), labeled.codes.shape[1]))
        if labeled.holdout.timeline or len(scores) > self.n_points:
            for fold in labeled.folds:
                scores[fold.scored] = self.score_fold(fold)
            return scores
        return self.solve().held_out(self.holdout)

    def score_fold(self, fold: Fold, pseudo: PseudoLabels | None = None) -> Floats:
        """Where every point is a centre and there is no time, only its own group is left out."""
        centres, beyond = np.split(
            rows := np.flatnonzero(fold.scored), [(rows < self.n_points).sum()]
        )
        whole_fold = self.labeled.holdout.timeline or len(beyond)
        solved = self.solve(hidden=fold.hidden if whole_fold else None, pseudo=pseudo)
        pieces = (self.labeled.rows[beyond[part]] for part in slices(len(beyond), _ROWS_AT_ONCE))
        return np.concatenate(
            [
                solved.held_out(self.holdout, centres),
                *(self.scores(solved, self.kernel(piece)) for piece in pieces),
            ]
        )
