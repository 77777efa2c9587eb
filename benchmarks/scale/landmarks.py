"""The RLS family on landmarks, beside its exact solution on the most rows that that holds.

The rows are Fashion-MNIST's, with a tenth of the labels wrong. Both fits are given the setting
that the search on landmarks chose.
"""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
from scipy.stats import spearmanr

from benchmarks.learning.datasets import load
from benchmarks.learning.draws import percent_right
from benchmarks.scale.synthetic import spoil
from safelabel.arrays import Ints
from safelabel.features.blocks import Features
from safelabel.learning.method import TrainingSet, no_progress
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.paper.methods import rls
from safelabel.learning.paper.params import MAX_ROWS
from safelabel.learning.supervision import Supervision

LABELS = 300


def measure(name: str, training: TrainingSet, truth: Ints) -> list[str]:
    method = METHODS[name]
    with patch.object(rls, "MAX_ROWS", 0):
        approximate = method.fit(training, method.params(), 0, no_progress)
    exact = method.fit(training, method.params.model_validate(approximate.params), 0, no_progress)
    ours, theirs = (fit.prediction.probabilities.argmax(axis=1) for fit in (approximate, exact))
    baseline = exact.prediction.baseline.argmax(axis=1)
    weights = approximate.weight, exact.weight
    return [
        f"{percent_right(ours, theirs):.1f}%",
        f"{approximate.convergence.objective[-1] / exact.convergence.objective[-1] - 1:.1%}",
        "" if exact.weight is None else f"{spearmanr(*weights).statistic:.2f}",
        *(
            f"{percent_right(each[LABELS:], truth[LABELS:]):.1f}"
            for each in (ours, theirs, baseline)
        ),
    ]


def main() -> None:
    print(
        "| Method | Same class | Objective higher by | Weights' rank correlation "
        "| Accuracy | Exact | Baseline |"
    )
    print("|---" * 7 + "|")
    images = load("fashion-mnist").take(np.arange(MAX_ROWS))
    labeled, labels = np.arange(LABELS), spoil(images.truth[:LABELS])
    training = TrainingSet.of_classes(
        Features.of(images.features, images.blocks), Supervision(labeled, labels)
    )
    training = replace(training, memo=Memo(2**30))
    for name in ("l1", "rslaprls", "laprls"):
        print(f"| `{name}` |", " | ".join(measure(name, training, images.truth)), "|", flush=True)
