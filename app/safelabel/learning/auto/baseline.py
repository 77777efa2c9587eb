"""The baseline: the candidates that the labeled rows allow, mixed and fitted under ℓ1 weights."""

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates import kernel_average
from safelabel.learning.auto.candidates.kernel_average import KernelAverage
from safelabel.learning.auto.candidates.linear import Logistic
from safelabel.learning.auto.candidates.refitted import Learner, Refitted
from safelabel.learning.auto.candidates.text import TextKernel
from safelabel.learning.auto.candidates.trees import Boosting, Forest
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.auto.mixing import Mix, Teacher, reweight
from safelabel.learning.auto.model import Baseline, Mixture
from safelabel.learning.auto.preparation import from_labeled_rows
from safelabel.learning.method import TrainingSet
from safelabel.learning.numerics.threads import Report, in_turn, part_of
from safelabel.learning.scaling import Scaling


class BaselineFit:
    """Once fitted, it is a candidate in its turn, which no later weights can change."""

    name = "twin"

    def __init__(
        self,
        training: TrainingSet,
        scaling: Scaling,
        epsilon: float,
        seed: int,
        report: Report,
    ) -> None:
        scales, labeled = from_labeled_rows(training, scaling, seed)
        self.labeled, has_table = labeled, bool(np.ptp(labeled.points, axis=0).any())
        self.text = TextKernel(labeled, part_of(report, 0, 0.2)) if labeled.rows.has_text else None
        self.kernels = None
        if has_table or not self.text:
            kernels, is_large = (
                kernel_average.kernels_from_labels(labeled),
                len(labeled.points) > recipe.EXHAUSTIVE,
            )
            self.kernels = KernelAverage(
                "kernels", kernels, labeled, part_of(report, 0.2, 0.4), quick=is_large
            )
        learners = in_turn(_learners(labeled, has_table, seed), part_of(report, 0.4, 0.8))
        self._candidates: list[Teacher] = [
            *(each for each in (self.text, self.kernels) if each),
            *(Refitted(learner, labeled, part) for learner, part in learners),
        ]
        # The first is a kernel, and keeps a share so that every prediction has labels to show.
        is_favoured = bool(self.text) or len(labeled.points) < recipe.KERNELS_FAVOURED_BELOW
        favour = recipe.KERNEL_FAVOUR * is_favoured
        self.mix = Mix.of(self._candidates, labeled, favour, recipe.SURE_SHARE)
        self.held_out = self.mix.held_out
        self.solution = reweight(self.mix, labeled, epsilon, part_of(report, 0.8, 1))
        mixture = Mixture(tuple(self.solution.terms.values()), tuple(self.mix.factors.values()))
        calibration, self.held_out_probabilities = labeled.calibrate(
            self.held_out, training.supervision, self.solution.mu
        )
        self.model = Baseline(scales, mixture, calibration)

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        factors = self.mix.factors
        parts = [
            factors[each] * each.without_each_fold(rows)
            for each in self._candidates
            if each in factors
        ]
        scores: Floats = np.sum(parts, axis=0)
        return scores

    def weigh(self, trust: Floats) -> tuple[Floats, float]:
        return self.solution.residuals**2, 0.0

    def term(self) -> None:
        return None


def _learners(labeled: Labeled, has_table: bool, seed: int) -> list[Learner]:
    (count, width), n_classes = labeled.points.shape, labeled.codes.shape[1]
    if count < recipe.FEWEST_TO_REFIT:
        return []
    learners: list[Learner] = []
    if has_table or (labeled.rows.embedding is not None and count > recipe.EXACT_POINTS):
        learners.append(Logistic())
    if has_table and n_classes <= recipe.MOST_TREE_CLASSES:
        learners.append(Forest(seed))
        learners += [Boosting(seed)] * (count * width * n_classes <= recipe.MOST_BOOSTED_VALUES)
    return learners
