"""The rows that a model keeps for its audit: all labeled ones, and a sample of the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.contract import Fit, TrainingSet

UNLABELED_KEPT = 3_000


@dataclass(frozen=True)
class KeptRows:
    """k rows, of which the first l are the labeled ones in their training order."""

    ranks: Ints
    """(k,) the key of each in the table of samples."""
    features: Floats
    """(k, d) as the model scales them."""
    margins: Floats
    """(k,) by how much the likeliest class leads the next, in probability."""
    labels: Ints
    held_out: Floats
    """(l, c) probabilities from fits that did not see the row's label."""

    @classmethod
    def of(cls, fit: Fit, training: TrainingSet, ranks: Ints, seed: int) -> Self:
        sample = np.random.default_rng(seed).permutation(training.unlabeled)[:UNLABELED_KEPT]
        rows = np.r_[training.labeled, sample]
        ordered = np.sort(fit.prediction.probabilities[rows], axis=1)
        return cls(
            ranks=ranks[rows],
            features=fit.predictor.scaled(training.features[rows]).astype(np.float32),
            margins=ordered[:, -1] - ordered[:, -2],
            labels=training.labels,
            held_out=fit.audit.held_out,
        )

    @classmethod
    def none(cls) -> Self:
        """For a model that only predicts."""
        no_rows = np.zeros((0, 0))
        return cls(np.arange(0), no_rows, np.zeros(0), np.arange(0), no_rows)

    def label_distances(self, point: Floats) -> Floats:
        """(l,) from one scaled row to each labeled row."""
        distances: Floats = np.linalg.norm(self.features[: len(self.labels)] - point, axis=1)
        return distances
