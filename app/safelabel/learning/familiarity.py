"""Telling rows that lie far from everything a model was trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.numerics.distances import squared_distances, squared_norms

_BALLS, _ROWS_PER_BALL = 64, 16
"""Enough to follow the shape of a table, and few enough to cost a prediction next to nothing."""
_MARGIN = 2.0
"""New rows from the same source often lie a little beyond the farthest training row."""
_FADE_FROM = 3.0
"""In radii. Nearer than that, a row is only warned about."""
_FARTHEST = 1e15
"""Keeps squares finite."""


@dataclass(frozen=True)
class Familiarity:
    """A few balls around the training rows, twice as wide as they need be to hold them."""

    centres: Floats
    radius: float
    class_shares: Floats
    fade_from: float

    @classmethod
    def fit(cls, features: Floats, labels: Ints) -> Self:
        """Each new ball goes to the row farthest from the others, so outliers get their own."""
        norms = squared_norms(features)

        def squared_from(point: Floats) -> Floats:
            squared: Floats = squared_distances(point[None], features, norms)[0]
            return squared

        centres = [features[np.argsort(norms)[len(norms) // 2]]]
        nearest = squared_from(centres[0])
        # On a table of few distinct rows the balls would otherwise shrink to points.
        least = np.median(nearest) / 16 or nearest.max()
        for _ in range(min(_BALLS - 1, len(features) // _ROWS_PER_BALL)):
            centres.append(features[nearest.argmax()])
            nearest = np.minimum(nearest, squared_from(centres[-1]))
        radius = _MARGIN * float(np.sqrt(max(nearest.max(), least))) or 1.0
        return cls(
            np.array(centres, dtype=np.float64),
            radius,
            np.bincount(labels) / len(labels),
            _FADE_FROM,
        )

    def radii(self, features: Floats) -> Floats:
        """(m,) from the nearest ball's centre. Above 1, a row is unfamiliar."""
        bounded = np.minimum(np.maximum(features, -_FARTHEST), _FARTHEST)
        radii: Floats = np.sqrt(squared_distances(bounded, self.centres).min(axis=1)) / self.radius
        return radii

    def fade(self, probabilities: Floats, radii: Floats) -> Floats:
        """Far outside the balls, the class shares are all that is known."""
        if radii.max(initial=0) <= self.fade_from:
            return probabilities
        kept = (self.fade_from / np.maximum(radii, self.fade_from))[:, None] ** 2
        faded: Floats = kept * probabilities + (1 - kept) * self.class_shares
        return faded
