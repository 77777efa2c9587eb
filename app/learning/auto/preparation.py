"""Scaling the training rows, and choosing those that shape the kernels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.learning.auto.kernels import LANDMARKS
from app.learning.auto.labeled import Labeled
from app.learning.auto.model import ROWS_AT_ONCE, rounded
from app.learning.contract import Floats, Scaling, TrainingSet
from app.learning.familiarity import Familiarity
from app.learning.scaling import Scaler

SAMPLE = 20_000


@dataclass(frozen=True)
class Prepared:
    scaler: Scaler
    familiarity: Familiarity
    labeled: Labeled
    sample: Floats
    """Scaled rows in random order: all of them, or SAMPLE that include the landmarks."""

    @classmethod
    def of(cls, training: TrainingSet, scaling: Scaling, seed: int) -> Self:
        rng, features = np.random.default_rng(seed), training.features
        scaler = Scaler.fit(training, scaling)
        if scaling == "none":
            # One shift and one unit for all columns change no kernel, and suit single precision.
            unit = float(features.max()) - float(features.min()) or 1.0
            centre = features.mean(axis=0, dtype=np.float64)
            scaler = replace(scaler, centre=centre, unit=unit * scaler.unit)
        rescaled = np.empty(features.shape, dtype=np.float32)
        for start in range(0, len(features), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            rescaled[rows] = rounded(scaler.rescale(features[rows]))

        labeled_rows = rounded(scaler.limit(rescaled[training.labeled]))
        labeled = Labeled.merge(labeled_rows, training.labels, rng)
        priority = rng.random(len(features))
        priority[training.labeled[np.unique(labeled.copy_of, return_index=True)[1][:LANDMARKS]]] = 0
        chosen = rng.permutation(np.argsort(priority, kind="stable")[:SAMPLE])
        sample = rounded(scaler.limit(rescaled[chosen])).astype(np.float64)
        return cls(scaler, Familiarity.fit(rescaled, training.labels), labeled, sample)
