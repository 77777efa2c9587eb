"""Learners from libraries. They have no closed form, so each fold is a fit of its own."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Choice, Labeled
from safelabel.learning.auto.mixing import Term
from safelabel.learning.numerics.threads import Report, in_threads
from safelabel.learning.tasks.classification import centred_logs

_WEIGHT_STEPS = 256


class Learner(Protocol):
    @property
    def name(self) -> str: ...

    def trial(
        self, rows: ScaledRows, labels: Ints, weights: Floats
    ) -> Callable[[ScaledRows], Floats]:
        """A function that gives (settings, m, classes) probabilities. Every class has a label."""

    def final(
        self, rows: ScaledRows, labels: Ints, weights: Floats, setting: int, slope: float
    ) -> Term:
        """Its scores are the logarithms of its probabilities, over `slope`."""


class Refitted:
    def __init__(self, learner: Learner, labeled: Labeled, report: Report) -> None:
        self.name, self._learner, self._labeled = learner.name, learner, labeled
        self._folds = in_threads(self._without, list(labeled.folds.hidden), report)
        folds = list(zip(self._folds, labeled.folds.scored, strict=True))
        parts = [(scored, fit(labeled.rows[scored])) for fit, scored in folds]
        n_settings = max(len(part) for _, part in parts)
        held_out = np.zeros((n_settings, len(labeled.points), labeled.codes.shape[1]))
        for scored, part in parts:
            held_out[:, scored] = part
        choice = Choice.among(list(held_out), labeled)
        self._setting, self.held_out = choice.best, choice.held_out

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        each = in_threads(lambda fit: fit(rows), self._folds)
        return np.stack([scores[self._setting % len(scores)] for scores in each])

    def weigh(self, trust: Floats) -> tuple[Floats, float]:
        """Trees can fit any label, so only its held-out residual says how well it fits the rest."""
        self._trust = trust
        return self._labeled.held_out_squares(self.held_out), 0.0

    def term(self) -> Term:
        labeled = self._labeled
        # Rounded, or a weight's last digit could settle a tie between splits, and so change trees.
        weights = np.rint(labeled.costs * self._trust * _WEIGHT_STEPS).clip(1) / _WEIGHT_STEPS
        rows = labeled.rows[labeled.copy_of]
        return self._learner.final(rows, labeled.labels, weights, self._setting, labeled.scale)

    def _without(self, hidden: Bools) -> Callable[[ScaledRows], Floats]:
        labeled = self._labeled
        seen = ~hidden[labeled.copy_of]
        classes, labels = np.unique(labeled.labels[seen], return_inverse=True)
        rows, weights = labeled.rows[labeled.copy_of[seen]], labeled.costs[seen]
        fit = self._learner.trial(rows, labels, weights) if len(classes) > 1 else None

        def scores(rows: ScaledRows) -> Floats:
            known = fit(rows) if fit else np.ones((1, len(rows), 1))
            chances = np.zeros((*known.shape[:2], labeled.codes.shape[1]))
            chances[:, :, classes] = known
            return centred_logs(chances, recipe.LEAST_CHANCE) / labeled.scale

        return scores
