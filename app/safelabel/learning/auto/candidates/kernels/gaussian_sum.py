"""A fitted sum of Gaussian kernels, arranged for scoring many rows quickly."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto.geometry.neighbourhood import Rows
from safelabel.learning.auto.geometry.views import View
from safelabel.learning.numerics.distances import squared_norms, times
from safelabel.learning.numerics.threads import slices

_CACHED_ROWS = 128
"""The kernel between so many rows and the centres stays in the processor's cache."""
_TOLERATED_ROUNDING = 1e-4
"""In scores, where a class is 1."""


@dataclass(frozen=True)
class GaussianSum:
    """Σ_q Σ_i exp(−rate_q |x − centre_i|²) coefficients_qi, with distances taken in a view."""

    view: View
    centres: Floats
    rates: Floats
    coefficients: Floats
    """(rates, centres, outputs). The sum is worked out in their precision."""

    def quickened(self) -> Self:
        """In single precision, unless large coefficients that cancel would magnify its rounding."""
        single = replace(self, coefficients=self.coefficients.astype(np.float32))
        rounding = np.abs(single._sum(self.centres) - self._sum(self.centres)).max()
        return single if rounding < _TOLERATED_ROUNDING else self

    def __call__(self, rows: Rows) -> Floats:
        return self._sum(self.view(rows.features))

    def _sum(self, points: Floats) -> Floats:
        origin, right = self._factor
        left = np.ones((len(points), len(right)), right.dtype)
        left[:, :-2] = shifted = points - origin
        left[:, -2] = squared_norms(shifted)
        outputs = np.zeros((len(points), self.coefficients.shape[2]))
        for rows in slices(len(points), _CACHED_ROWS):
            squared = times(left[rows], right)
            for rate, coefficients in zip(self.rates.tolist(), self.coefficients, strict=True):
                exponents = -rate * squared
                outputs[rows] += times(np.exp(exponents, out=exponents), coefficients)
        return outputs

    @cached_property
    def _factor(self) -> tuple[Floats, Floats]:
        """An origin among the centres, and the R with which [x, |x|², 1] R is |x − centre|²."""
        origin = self.centres.mean(axis=0)
        shifted = self.centres - origin
        right = np.vstack([-2 * shifted.T, np.ones(len(shifted)), squared_norms(shifted)])
        return origin, right.astype(self.coefficients.dtype)
