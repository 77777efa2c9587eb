"""Extending to new rows a method that only labels the rows it was given."""

from dataclasses import dataclass

from safelabel.arrays import Floats
from safelabel.learning.numerics.distances import squared_distances
from safelabel.learning.paper.kernels import in_chunks


@dataclass(frozen=True)
class NearestCorrection:
    """A row gets the correction to the supervised output that its nearest training row got."""

    rows: Floats
    corrections: Floats

    def __call__(self, features: Floats) -> Floats:
        return in_chunks(self._of_nearest, features)

    def _of_nearest(self, features: Floats) -> Floats:
        nearest = squared_distances(features, self.rows).argmin(axis=1)
        corrections: Floats = self.corrections[nearest]
        return corrections
