"""The supervised model that each of the paper's methods starts from, and choosing by its folds.

It is the tether g of the safe methods, and what every method is judged against.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.holdout import Folds, Holdout
from safelabel.learning.method import TrainingSet
from safelabel.learning.novelty import Novelty, draw_background
from safelabel.learning.numerics.reweighting import Convergence
from safelabel.learning.paper.kernels import (
    Expansion,
    Kernel,
    KernelFit,
    SupervisedSolver,
    fit_rls,
    mean_distance,
)
from safelabel.learning.paper.params import BASELINE_RIDGE, WIDTHS, KernelParams, given_or
from safelabel.learning.scaling import Scaler

_FEW_LABELS = 10
"""Up to here the paper leaves one label out at a time, and does not search the width."""

_RLS = partial(fit_rls, ridge=BASELINE_RIDGE)


@dataclass(frozen=True)
class KernelBaseline:
    """The supervised model, with the scaled rows, kernel and folds that it settled on."""

    training: TrainingSet
    seed: int
    scaler: Scaler
    features: Floats
    """(n, d), scaled."""
    targets: Floats
    """(l, outputs)."""
    holdout: Holdout
    folds: Folds
    width: float | None
    function: Expansion
    convergence: Convergence
    refits: tuple[KernelFit, ...]
    """The model when each fold is held out."""
    held_out: Floats
    """(l, outputs)."""

    @cached_property
    def novelty(self) -> tuple[Novelty, Floats]:
        """With that of each labeled row, held out."""
        rows, training = Blocks.of(self.features), self.training
        background = draw_background(training.unlabeled, has_text=False, seed=0)
        among = rows[background] if len(background) else None
        strata = training.task.strata(training.labels)
        return Novelty.fit(rows[training.labeled], strata, self.holdout, among)

    def tether(self) -> Floats:
        """(n, outputs) targets t: the label where there is one, and otherwise g."""
        targets = self.function(self.features)
        targets[self.training.labeled] = self.targets
        return targets

    def fold_outputs(self) -> Floats:
        """(folds, n, outputs): g on every row, when each fold is held out."""
        gram = self.function.kernel(self.features, self.function.support)
        return np.stack([refit.outputs(gram) for refit in self.refits])

    def scores(self, outputs: Floats) -> Floats:
        return self.training.task.expand(outputs)

    def answers(self, outputs: Floats) -> Ints:
        return self.training.task.answer(self.scores(outputs))

    def best_setting(self, held_out: Floats, seen: Bools | slice = slice(None)) -> int:
        """The most accurate on the labels `seen`, from (settings, l, outputs).

        Few labels leave many ties, which squared error settles.
        """
        held_out = held_out[:, seen]
        mistakes = (self.answers(held_out) != self.training.labels[seen]).sum(axis=1)
        squared_error = ((held_out - self.targets[seen]) ** 2).sum(axis=(1, 2))
        return int(np.lexsort((squared_error, mistakes))[0])

    def nested_settings(self, held_out: Floats) -> list[int]:
        """For each fold, the setting that the other folds choose."""
        return [self.best_setting(held_out, ~hidden) for hidden in self.folds.hidden]

    def nested_answers(self, held_out: Floats) -> Ints:
        """Each fold's, with the setting that the other folds choose.

        The best of hundreds of settings looks better than it is on the rows that chose it.
        """
        return self.answers(self.folds.own(held_out[self.nested_settings(held_out)]))


def fit_baseline(
    training: TrainingSet, params: KernelParams, seed: int, learner: SupervisedSolver = _RLS
) -> KernelBaseline:
    scaler = Scaler.fit(training.features.blocks, params.scaling, training.labeled)
    features = scaler.apply(training.table)
    support = features[training.labeled]
    targets = training.task.compact_codes(training.labels)
    few = len(targets) <= _FEW_LABELS
    holdout = training.supervision.holdout(support)
    folds = holdout.stratified_folds(
        training.task.strata(training.labels), _FEW_LABELS if few else 5, seed
    )

    def baseline_for(kernel: Kernel, width: float | None) -> KernelBaseline:
        gram = kernel(support, support)
        whole = learner(gram, targets)
        refits = tuple(_refit(learner, gram, targets, ~hidden) for hidden in folds.hidden)
        return KernelBaseline(
            training=training,
            seed=seed,
            scaler=scaler,
            features=features,
            targets=targets,
            holdout=holdout,
            folds=folds,
            width=width,
            function=Expansion(kernel, support, whole.alpha, whole.intercept),
            convergence=whole.convergence,
            refits=refits,
            held_out=folds.own(np.stack([refit.outputs(gram) for refit in refits])),
        )

    if params.kernel == "linear":
        return baseline_for(Kernel(None), None)
    distance = training.memo(mean_distance, features, seed)
    widths = given_or(params.width, (1.0,) if few else WIDTHS)
    baselines = [baseline_for(Kernel(width * distance), width) for width in widths]
    held_out = np.stack([baseline.held_out for baseline in baselines])
    return baselines[baselines[0].best_setting(held_out)]


def _refit(learner: SupervisedSolver, gram: Floats, targets: Floats, kept: Bools) -> KernelFit:
    fit = learner(gram[np.ix_(kept, kept)], targets[kept])
    alpha = np.zeros_like(targets)
    alpha[kept] = fit.alpha
    return replace(fit, alpha=alpha)
