"""α = (RK + γ_A I + γ_I LK)⁻¹ Rt as a symmetric system, for one R after another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.paper.least_squares import solve_ridged
from safelabel.learning.paper.reweighting import Solver

_WORST_CONDITION = 1e12


@dataclass(frozen=True)
class WeightedSystem:
    """f = basis · w, at a cost of Σ_k penalty_k w_k²."""

    basis: Floats
    penalty: Floats

    def solve(self, weights: Floats, targets: Floats) -> Floats:
        """The w that minimises Σ_i weights_i ‖f_i − t_i‖² plus that cost."""
        rows, rank = self.basis.shape
        if 2 * rank > rows and weights.all() and weights @ self._gram.diagonal() < _WORST_CONDITION:
            # Over the rows only the diagonal changes, which spares a large product each time.
            alpha = solve_ridged(self._gram.copy(), 1 / weights, targets)
            return self.basis.T @ alpha / self.penalty[:, None]
        root = np.sqrt(weights)[:, None]
        design = root * self.basis
        system = design.T @ design
        # Rounding in the product must not outweigh a tiny ridge and make the system indefinite.
        ridge = np.maximum(self.penalty, 1e-13 * system.diagonal())
        return solve_ridged(system, ridge, design.T @ (root * targets))

    def outputs(self, coefficients: Floats) -> Floats:
        return self.basis @ coefficients

    def solver(self, targets: Floats) -> Solver:
        def solve(weights: Floats) -> tuple[Floats, Floats]:
            coefficients = self.solve(weights, targets)
            return coefficients, self.outputs(coefficients)

        return solve

    def cost(self, coefficients: Floats) -> float:
        return float((self.penalty @ coefficients**2).sum())

    @cached_property
    def _gram(self) -> Floats:
        factor = self.basis / np.sqrt(self.penalty)
        gram: Floats = factor @ factor.T
        return gram
