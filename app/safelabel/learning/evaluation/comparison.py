"""Methods against their baselines and against each other, on the same held-out labels.

Shapes: l labels, of which s are held out and scored.
"""

import time
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from safelabel.arrays import Floats, Ints
from safelabel.errors import InvalidInputError
from safelabel.learning.holdout import CONFIDENCE, Folds, Holdout, gain_interval
from safelabel.learning.method import Method, P, Progress, TrainingSet, require_finite
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.tasks.task import Task
from safelabel.schemas.common import DuelOutcome

TOO_FEW_LABELS = (
    "A comparison holds labels out, so it needs two classes that each have labels on at least "
    "two different rows."
)


@dataclass(frozen=True)
class HeldOutAnswers:
    """What a method and its baseline said of each scored row, without having seen its label."""

    predicted: Ints
    baseline_predicted: Ints
    seconds: float
    """The mean time of one fit."""


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class PairedGain:
    rival_accuracy: float
    gain: float
    gain_interval: tuple[float, float]

    @property
    def outcome(self) -> DuelOutcome:
        low, high = self.gain_interval
        return "win" if low > 0 else "loss" if high < 0 else "tie"


@dataclass(frozen=True)
class SharedFolds:
    folds: Folds
    """Every fold leaves a label of every class."""
    labels: Ints
    """(s,)."""
    holdout: Holdout
    """Of the scored labels."""
    task: Task

    @classmethod
    def draw(cls, training: TrainingSet, n_folds: int, seed: int) -> Self:
        labels = training.labels
        holdout = training.supervision.holdout(training.table[training.labeled], n_recent=n_folds)
        drawn = holdout.stratified_folds(training.task.strata(labels), n_folds, seed)
        scored, hidden = drawn.scored & holdout.judges, drawn.hidden.copy()
        for fold in hidden:
            # No method can predict a class that it has not seen, so its last labels stay in.
            last_of_class = ~np.isin(labels, labels[~fold])
            fold &= ~np.isin(holdout.groups, holdout.groups[last_of_class])
        scored &= hidden
        rows, used = np.flatnonzero(scored.any(axis=0)), scored.any(axis=1)
        if len(np.unique(labels[rows])) < 2:
            raise InvalidInputError(TOO_FEW_LABELS)
        return cls(
            Folds(scored[used], hidden[used]), labels[rows], holdout.among(rows), training.task
        )

    def try_method(
        self, method: Method[P], params: P, training: TrainingSet, seed: int, progress: Progress
    ) -> HeldOutAnswers:
        """Fit once for each fold, whose rows stay in without their labels."""
        classes = np.zeros((2, len(training.labels)), dtype=np.intp)
        seconds = []
        for number, (scored, hidden) in enumerate(self.folds):
            # Work that one fit left for the next would flatter the time of the second.
            blind = replace(training.without_labels(hidden), memo=Memo())
            started = time.perf_counter()
            scores = method.scores(blind, params, seed, self._within(number, progress))
            seconds.append(time.perf_counter() - started)
            held_out = np.stack([each[training.labeled[scored]] for each in scores])
            require_finite(held_out)
            classes[:, scored] = [self.task.answer(each) for each in held_out]
        predicted, baseline_predicted = classes[:, self.folds.scored.any(axis=0)]
        return HeldOutAnswers(predicted, baseline_predicted, float(np.mean(seconds)))

    def accuracy(self, answers: HeldOutAnswers) -> Estimate:
        return self._share_right(answers, np.ones(len(self.labels)))

    def balanced_accuracy(self, answers: HeldOutAnswers) -> Estimate:
        return self._share_right(answers, 1 / self._class_sizes())

    def against_baseline(self, answers: HeldOutAnswers) -> PairedGain:
        """By the rule that gives a trained model its verdict."""
        safety = self.task.judge(
            answers.predicted, answers.baseline_predicted, self.labels, self.holdout
        )
        gain = safety.model.accuracy - safety.baseline.accuracy
        return PairedGain(safety.baseline.accuracy, gain, safety.gain_interval)

    def against(self, answers: HeldOutAnswers, rival: HeldOutAnswers) -> PairedGain:
        ours, theirs = answers.predicted == self.labels, rival.predicted == self.labels
        interval = gain_interval(ours, theirs, self.holdout)
        return PairedGain(float(theirs.mean()), float(ours.mean() - theirs.mean()), interval)

    def _share_right(self, answers: HeldOutAnswers, weights: Floats) -> Estimate:
        """With Wilson's interval, for as many independent rows as these are worth."""
        right = answers.predicted == self.labels
        share, weights = float(np.average(right, weights=weights)), weights / weights.sum()
        of_class = np.bincount(self.labels, right)[self.labels] / self._class_sizes()
        count = 1 / (self.holdout.totals(weights) ** 2).sum()
        # They are worth fewer when the errors gather in a rare class, or in a stretch of time.
        for clusters in self.holdout.clusters():
            if variance := (np.bincount(clusters, weights * (right - of_class)) ** 2).sum():
                count = min(count, share * (1 - share) / variance)
        pull = ndtri((1 + CONFIDENCE) / 2) ** 2 / count
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = (share + pull / 2 + np.array([-margin, margin])) / (1 + pull)
        # Rounding must not put an end past a share of 0 or 1.
        return Estimate(share, (float(np.clip(low, 0, share)), float(np.clip(high, share, 1))))

    def _class_sizes(self) -> Ints:
        """(s,) how many scored labels each row's class has."""
        return np.bincount(self.labels)[self.labels]

    def _within(self, fold: int, progress: Progress) -> Progress:
        total = len(self.folds)
        progress(stage := f"fold {fold + 1} of {total}", fold / total)
        return lambda _, done: progress(stage, (fold + done) / total)
