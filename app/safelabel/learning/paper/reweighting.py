"""The paper's Algorithm 1: an ℓ1 loss minimised by repeated weighted least squares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.contract import Convergence
from safelabel.learning.numerics.l1_loss import l1_weight, smoothed_l1

MAX_ITERATIONS = 300
TOLERANCE = 1e-6
"""It has converged when an iteration lowers the objective by less than this share."""

OnIteration = Callable[[int, Floats], None]
"""Told the number of each iteration, and the outputs that it reached."""

Solver = Callable[[Floats], tuple[Floats, Floats]]
"""From the rows' weights to coefficients and their outputs."""


class System(Protocol):
    """Functions that are linear in their coefficients, with a quadratic penalty."""

    def solve(self, weights: Floats, targets: Floats) -> Floats:
        """The coefficients that minimise Σ_i weights_i ‖f_i − t_i‖² plus the penalty."""

    def solver(self, targets: Floats) -> Solver:
        """For one set of weights after another. It may stop just short of each minimum."""

    def outputs(self, coefficients: Floats) -> Floats:
        """(n, outputs)."""

    def cost(self, coefficients: Floats) -> float:
        """The penalty."""


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    convergence: Convergence
    pull: Floats
    """The diagonal of R in the last solve."""
    weights: Floats | None = None
    """The μ of the last solve."""


def solve_l1(
    system: System,
    costs: Floats,
    targets: Floats,
    epsilon: float,
    trusted: Ints,
    on_iteration: OnIteration,
) -> Solution:
    """Minimise Σ_i costs_i ‖f_i − t_i‖ plus the penalty.

    The `trusted` rows keep the full weight 1/ε, which makes their loss a square.
    """
    solve = system.solver(targets)
    objective: list[float] = []
    next_weights: Floats = np.ones(len(costs))
    for iteration in range(MAX_ITERATIONS):
        weights = next_weights
        weights[trusted] = 1 / epsilon
        coefficients, outputs = solve(weights * costs)
        on_iteration(iteration, outputs)
        residual = np.linalg.norm(outputs - targets, axis=1)
        next_weights = l1_weight(residual, epsilon)
        losses = smoothed_l1(residual, epsilon)
        losses[trusted] = residual[trusted] ** 2 / epsilon
        objective.append(float(costs @ losses) + system.cost(coefficients))
        if iteration and objective[-2] - objective[-1] <= TOLERANCE * objective[-1]:
            convergence = Convergence(tuple(objective), "converged")
            break
    else:
        convergence = Convergence(tuple(objective), "iteration_limit")
    return Solution(coefficients, convergence, weights * costs, weights)


def solve_l2(system: System, costs: Floats, targets: Floats) -> Solution:
    """Minimise Σ_i costs_i ‖f_i − t_i‖² plus the penalty."""
    coefficients = system.solve(costs, targets)
    loss = costs @ (system.outputs(coefficients) - targets) ** 2
    objective = float(loss.sum()) + system.cost(coefficients)
    return Solution(coefficients, Convergence((objective,), "closed_form"), costs)
