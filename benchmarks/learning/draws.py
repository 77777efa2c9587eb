"""Choosing which labels to show, spoiling some, and fitting the default learner."""

import numpy as np

from benchmarks.learning.datasets import Table
from safelabel.arrays import Ints
from safelabel.features.blocks import Features
from safelabel.learning.auto import fit as auto
from safelabel.learning.method import Fit, TrainingSet, no_progress
from safelabel.learning.supervision import Supervision


def draw_rows(truth: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Rows at random, drawn again until every class is among them."""
    while True:
        rows = np.sort(rng.choice(len(truth), count, replace=False))
        if len(set(truth[rows])) == truth.max() + 1:
            return rows


def flip_a_fifth(labels: Ints, rng: np.random.Generator) -> Ints:
    return flip(labels, len(labels) // 5, rng)


def flip(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    n_classes = labels.max() + 1
    while True:
        given = labels.copy()
        wrong = rng.choice(len(labels), count, replace=False)
        given[wrong] = (given[wrong] + rng.integers(1, n_classes, len(wrong))) % n_classes
        if len(set(given)) == n_classes:
            return given


def fit_auto(table: Table, rows: Ints, given: Ints) -> Fit:
    training = TrainingSet.of_classes(
        Features.of(table.features, table.blocks), Supervision(rows, given)
    )
    return auto.fit(training, auto.AutoParams(), 0, no_progress)


def percent_right(predicted: Ints, truth: Ints) -> float:
    return 100 * float((predicted == truth).mean())
