"""Learners from libraries. They have no closed form, so each fold is a fit of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints, Labels
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import Refit, Term
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import BestSetting, Labeled
from safelabel.learning.tasks.classification import centred_logs
from safelabel.learning.tasks.task import Task
from safelabel.threads import Report, in_threads

_WEIGHT_STEPS = 256


Scorer = Callable[[ScaledRows], Floats]
"""Gives (settings, m, c) scores."""


class Learner(Protocol):
    @property
    def name(self) -> str: ...

    def trial(
        self, rows: ScaledRows, labels: Labels, weights: Floats, task: Task, scale: float
    ) -> Scorer:
        """A quick fit at each of its settings."""

    def final(
        self,
        rows: ScaledRows,
        labels: Labels,
        weights: Floats,
        setting: int,
        task: Task,
        scale: float,
    ) -> Term: ...


class Classifier(ABC):
    """A `Learner` whose scores are the logarithms of its probabilities, over the scale."""

    @abstractmethod
    def chances(
        self, rows: ScaledRows, labels: Ints, weights: Floats
    ) -> Callable[[ScaledRows], Floats]:
        """A function that gives (settings, m, classes) probabilities. Every class has a label."""

    def trial(
        self, rows: ScaledRows, labels: Ints, weights: Floats, task: Task, scale: float
    ) -> Scorer:
        classes, labels = np.unique(labels, return_inverse=True)
        predict = self.chances(rows, labels, weights) if len(classes) > 1 else None

        def scores(rows: ScaledRows) -> Floats:
            known = predict(rows) if predict else np.ones((1, len(rows), 1))
            chances = np.zeros((*known.shape[:2], task.width))
            chances[:, :, classes] = known
            return centred_logs(chances, recipe.LEAST_CHANCE) / scale

        return scores


@dataclass(frozen=True, eq=False)
class Refitted:
    learner: Learner
    labeled: Labeled
    without_fold: list[Scorer]
    setting: int
    held_out: Floats

    @classmethod
    def fit(cls, learner: Learner, labeled: Labeled, report: Report) -> Self:
        scorers = in_threads(
            partial(_without, learner, labeled), list(labeled.folds.hidden), report
        )
        folds = zip(scorers, labeled.folds.scored, strict=True)
        parts = [(scored, scorer(labeled.rows[scored])) for scorer, scored in folds]
        n_settings = max(len(part) for _, part in parts)
        held_out = np.zeros((n_settings, len(labeled.points), labeled.codes.shape[1]))
        for scored, part in parts:
            held_out[:, scored] = part
        choice = BestSetting.among(list(held_out), labeled)
        return cls(learner, labeled, scorers, choice.best, choice.held_out)

    @property
    def name(self) -> str:
        return self.learner.name

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        each = in_threads(lambda scorer: scorer(rows), self.without_fold)
        return np.stack([scores[self.setting % len(scores)] for scores in each])

    def refit(self, weights: Floats) -> Refit:
        """Trees can fit any label, so only its held-out residual says how well it fits the rest."""
        return Refit(
            self.labeled.held_out_squares(self.held_out), 0.0, partial(self._term, weights)
        )

    def _term(self, weights: Floats) -> Term:
        labeled = self.labeled
        # Rounded, or a weight's last digit could settle a tie between splits, and so change trees.
        rounded = np.rint(labeled.costs * weights * _WEIGHT_STEPS).clip(1) / _WEIGHT_STEPS
        rows = labeled.rows[labeled.copy_of]
        return self.learner.final(
            rows, labeled.labels, rounded, self.setting, labeled.task, labeled.scale
        )


def has_enough(labeled: Labeled) -> bool:
    return len(labeled.points) >= recipe.FEWEST_TO_REFIT


def has_classes(labeled: Labeled) -> bool:
    """If not, its codes are fitted by regression."""
    return labeled.task.name == "classification"


def _without(learner: Learner, labeled: Labeled, hidden: Bools) -> Scorer:
    seen = ~hidden[labeled.copy_of]
    rows, labels, weights = (
        labeled.rows[labeled.copy_of[seen]],
        labeled.labels[seen],
        labeled.costs[seen],
    )
    return learner.trial(rows, labels, weights, labeled.task, labeled.scale)
