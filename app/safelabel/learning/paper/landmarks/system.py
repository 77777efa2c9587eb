"""w = (UᵀRU + penalty)⁻¹ UᵀRt on landmarks, in which every row has its own entry of R."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from safelabel.arrays import Floats
from safelabel.learning.paper.landmarks.products import weighted_gram
from safelabel.learning.paper.landmarks.space import RESOLUTION, LandmarkSpace
from safelabel.learning.paper.reweighting import Solver

_DRIFT = 0.2
"""The share by which a row's weight may move before UᵀRU is told."""


@dataclass(frozen=True)
class LandmarkSystem:
    space: LandmarkSpace
    gamma_a: float
    gamma_i: float

    def solve(self, weights: Floats, targets: Floats) -> Floats:
        inverse = self.inverse(weighted_gram(self.space.basis, weights))
        return inverse(self.space.project(weights[:, None] * targets))

    def solver(self, targets: Floats) -> Solver:
        return _Descent(self, targets)

    def outputs(self, coefficients: Floats) -> Floats:
        return self.space.outputs(coefficients)

    def cost(self, coefficients: Floats) -> float:
        return float(np.vdot(coefficients, self.penalty @ coefficients))

    @cached_property
    def penalty(self) -> Floats:
        return np.diag(self.gamma_a * self.space.norms) + self.gamma_i * self.space.roughness

    def inverse(self, gram: Floats) -> Callable[[Floats], Floats]:
        """Multiplication by (gram + penalty)⁻¹."""
        system = gram + self.penalty
        # Rounding must not outweigh a tiny ridge and make the system indefinite.
        floor = RESOLUTION * (gram.max() + self.gamma_i * self.space.roughness.max())
        system[np.diag_indices_from(system)] += (floor - self.gamma_a * self.space.norms).clip(0)
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        return partial(cho_solve, factor, check_finite=False)


class _Descent:
    """Newton's step for each set of weights, from where the last one ended.

    The gradient is exact. UᵀRU costs far more, so only the rows whose weights have drifted are
    renewed in it. A step then misses the minimum by at most `_DRIFT` of the way, and never climbs.
    """

    def __init__(self, system: LandmarkSystem, targets: Floats) -> None:
        self._system, self._targets = system, targets
        self._gram, self._in_gram = np.zeros_like(system.penalty), np.zeros(len(targets))
        self._coefficients: Floats = np.zeros((len(self._gram), targets.shape[1]))
        self._outputs: Floats = np.zeros_like(targets)

    def __call__(self, weights: Floats) -> tuple[Floats, Floats]:
        system, space = self._system, self._system.space
        drift = weights - self._in_gram
        drift[np.abs(drift) <= _DRIFT * self._in_gram] = 0
        self._gram += weighted_gram(space.basis, drift) - weighted_gram(space.basis, -drift)
        self._in_gram += drift
        pulled = space.project(weights[:, None] * (self._targets - self._outputs))
        step = system.inverse(self._gram)(pulled - system.penalty @ self._coefficients)
        self._coefficients = self._coefficients + step
        self._outputs = space.outputs(self._coefficients)
        return self._coefficients, self._outputs
