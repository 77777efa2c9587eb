"""Telling rows that lie far from everything a model was trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.learning.contract import Bools, Floats

_MARGIN = 2.0


@dataclass(frozen=True)
class Familiarity:
    """A ball around the training rows, twice as wide as it need be to hold them."""

    centre: Floats
    radius: float

    @classmethod
    def fit(cls, features: Floats) -> Self:
        centre = features.mean(axis=0)
        return cls(centre, _MARGIN * float(np.linalg.norm(features - centre, axis=1).max()))

    def is_far(self, features: Floats) -> Bools:
        far: Bools = np.linalg.norm(features - self.centre, axis=1) > self.radius
        return far
