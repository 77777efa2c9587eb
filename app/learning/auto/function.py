"""The trained function: a sum of terms that can each be evaluated on any row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.learning.auto.graph import Neighbourhood
from app.learning.auto.views import View
from app.learning.contract import Floats
from app.learning.distances import squared_distances, squared_norms


@dataclass(frozen=True)
class GaussianSum:
    """Σ_q Σ_i exp(−rate_q |x − centre_i|²) coefficients_qi, with distances taken in a view."""

    view: View
    centres: Floats
    rates: Floats
    coefficients: Floats
    """(rates, centres, outputs)."""

    @cached_property
    def _norms(self) -> Floats:
        return squared_norms(self.centres)

    def __call__(self, features: Floats) -> Floats:
        squared = squared_distances(self.view(features), self.centres, self._norms)
        outputs = np.zeros((len(features), self.coefficients.shape[2]))
        for rate, coefficients in zip(self.rates, self.coefficients, strict=True):
            outputs += np.exp(-rate * squared) @ coefficients
        return outputs


@dataclass(frozen=True)
class NodeAverage:
    """The weighted mean of the values at a row's nearest graph nodes."""

    neighbourhood: Neighbourhood
    values: Floats
    """(nodes, outputs)."""

    def __call__(self, features: Floats) -> Floats:
        nearest, weights = self.neighbourhood.links(features)
        outputs: Floats = (weights[:, None] @ self.values[nearest])[:, 0]
        return outputs


@dataclass(frozen=True)
class Function:
    intercept: Floats
    gaussians: tuple[GaussianSum, ...]
    averages: tuple[NodeAverage, ...]

    def __call__(self, features: Floats) -> Floats:
        outputs = np.zeros((len(features), 1)) + self.intercept
        for gaussian in self.gaussians:
            outputs += gaussian(features)
        for average in self.averages:
            outputs += average(features)
        return outputs
