"""Logistic regression from scikit-learn, on the table and on the embedding of any text."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import CandidateKind
from safelabel.learning.auto.candidates.refitted import Refitted, has_enough
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.numerics.distances import stable_product
from safelabel.learning.tasks.classification import centred_logs


@dataclass(frozen=True)
class LinearTerm:
    coefficients: Floats
    """(features, c)."""
    intercept: Floats
    least_chance: float
    slope: float

    untraced = "linear model"

    def __call__(self, rows: ScaledRows) -> Floats:
        return centred_logs(self.chances(rows), self.least_chance) / self.slope

    def chances(self, rows: ScaledRows) -> Floats:
        chances: Floats = softmax(
            stable_product(_inputs(rows), self.coefficients) + self.intercept, axis=1
        )
        return chances

    def leverage(self, rows: ScaledRows) -> None:
        return None


class Logistic:
    name = LinearTerm.untraced

    def trial(
        self, rows: ScaledRows, labels: Ints, weights: Floats
    ) -> Callable[[ScaledRows], Floats]:
        fits = [self.final(rows, labels, weights, at, 1) for at in range(len(recipe.LINEAR_COSTS))]
        return lambda rows: np.stack([fit.chances(rows) for fit in fits])

    def final(
        self, rows: ScaledRows, labels: Ints, weights: Floats, setting: int, slope: float
    ) -> LinearTerm:
        from sklearn.linear_model import LogisticRegression  # Only training needs it.

        fit = LogisticRegression(C=recipe.LINEAR_COSTS[setting], tol=1e-3, max_iter=1_000)
        fit.fit(_inputs(rows), labels, sample_weight=weights)
        rule = np.c_[fit.coef_, fit.intercept_].T
        if rule.shape[1] == 1:  # With two classes it gives the log odds of the second.
            rule = np.c_[np.zeros(len(rule)), rule]
        return LinearTerm(rule[:-1], rule[-1], recipe.LEAST_CHANCE, slope)


def _inputs(rows: ScaledRows) -> Floats:
    return rows.table if rows.embedding is None else np.hstack([rows.table, rows.embedding])


def _suits(labeled: Labeled) -> bool:
    """On text alone, only once there are more labels than the text kernel holds."""
    outgrown = labeled.rows.embedding is not None and len(labeled.points) > recipe.EXACT_POINTS
    return has_enough(labeled) and (labeled.has_table or outgrown)


LOGISTIC = CandidateKind(
    suits=_suits,
    fit=lambda labeled, _, report: Refitted.fit(Logistic(), labeled, report),
    parts={"linear_term": LinearTerm},
)
