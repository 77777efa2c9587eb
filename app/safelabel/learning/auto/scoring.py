"""Scoring every training row, a piece at a time."""

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto.labeled import class_codes
from safelabel.learning.auto.model import AutoModel
from safelabel.learning.auto.preparation import ROWS_AT_ONCE, extras_of
from safelabel.learning.contract import Prediction, TrainingSet
from safelabel.learning.numerics.threads import Report, in_threads, no_report, slices


def score_all(
    model: AutoModel, training: TrainingSet, report: Report = no_report
) -> tuple[Prediction, Floats]:
    """With each row's distance from its label or, without one, from the twin's scores."""
    count = len(training.features)
    probabilities, baseline = np.empty((2, count, model.labels.max() + 1))
    unfamiliar, (residual, novelty) = np.empty(count, dtype=bool), np.empty((2, count))

    def fill(piece: tuple[Ints, Floats | None]) -> None:
        rows, codes = piece
        scores = model.score(training.features[rows], extras_of(training, rows), training.memo)
        probabilities[rows], baseline[rows] = (
            scores.prediction.probabilities,
            scores.prediction.baseline,
        )
        unfamiliar[rows], novelty[rows] = scores.prediction.unfamiliar, scores.prediction.novelty
        targets = scores.twin if codes is None else codes
        residual[rows] = np.linalg.norm(scores.model - targets, axis=1)

    # Apart, so that the memo knows the unlabeled rows again when labels change.
    unlabeled, labeled, codes = training.unlabeled, training.labeled, class_codes(model.labels)
    pieces: list[tuple[Ints, Floats | None]] = [
        *((unlabeled[part], None) for part in slices(len(unlabeled), ROWS_AT_ONCE)),
        *((labeled[part], codes[part]) for part in slices(len(labeled), ROWS_AT_ONCE)),
    ]
    in_threads(fill, pieces, report)
    return Prediction(probabilities, baseline, unfamiliar, novelty), residual
