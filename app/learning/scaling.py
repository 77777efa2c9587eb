"""Putting features on one scale before distances are taken."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.learning.contract import Floats, Scaling, TrainingSet


@dataclass(frozen=True)
class Scaler:
    centre: Floats
    unit: Floats

    @classmethod
    def fit(cls, training: TrainingSet, scaling: Scaling) -> Self:
        features = training.features
        if scaling == "none":
            return cls(np.zeros(features.shape[1]), np.ones(features.shape[1]))
        variance = features.var(axis=0, dtype=np.float64)
        variance[np.ptp(features, axis=0) == 0] = 0
        if scaling == "auto":
            # A block counts as one column however wide it is, and keeps its inner geometry.
            variance = np.bincount(training.blocks, weights=variance)[training.blocks]
        unit = np.sqrt(np.where(variance > 0, variance, 1))
        return cls(features.mean(axis=0, dtype=np.float64), unit)

    def apply(self, features: Floats) -> Floats:
        return (features - self.centre) / self.unit
