"""The paper's Algorithm 1: an ℓ1 loss minimised by repeated weighted least squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.learning.contract import Convergence, Floats
from app.learning.dense.manifold import Manifold

MAX_ITERATIONS = 300
TOLERANCE = 1e-6
"""It has converged when an iteration lowers the objective by less than this share."""


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    convergence: Convergence
    weights: Floats | None = None
    """The μ of the last solve."""


def smoothed_l1(residual: Floats, epsilon: float) -> Floats:
    """The loss that μ = 1 / (2|e| + ε) never raises. It tends to |e| as ε falls."""
    loss: Floats = residual - epsilon / 2 * np.log1p(2 * residual / epsilon)
    return loss


def solve_l1(
    manifold: Manifold,
    penalty: Floats,
    costs: Floats,
    targets: Floats,
    epsilon: float,
    on_iteration: Callable[[int], None] = lambda _: None,
) -> Solution:
    """Minimise Σ_i costs_i ‖f_i − t_i‖ plus the penalty."""
    objective: list[float] = []
    next_weights = np.ones(len(costs))
    for iteration in range(MAX_ITERATIONS):
        on_iteration(iteration)
        weights = next_weights
        coefficients = manifold.solve(penalty, weights * costs, targets)
        residual = np.linalg.norm(manifold.basis @ coefficients - targets, axis=1)
        next_weights = 1 / (2 * residual + epsilon)
        loss = costs @ smoothed_l1(residual, epsilon)
        objective.append(float(loss + (penalty @ coefficients**2).sum()))
        if iteration and objective[-2] - objective[-1] <= TOLERANCE * objective[-1]:
            return Solution(coefficients, Convergence(tuple(objective), "converged"), weights)
    return Solution(coefficients, Convergence(tuple(objective), "iteration_limit"), weights)


def solve_l2(manifold: Manifold, penalty: Floats, costs: Floats, targets: Floats) -> Solution:
    """Minimise Σ_i costs_i ‖f_i − t_i‖² plus the penalty."""
    coefficients = manifold.solve(penalty, costs, targets)
    loss = costs @ (manifold.basis @ coefficients - targets) ** 2
    objective = float((loss + penalty @ coefficients**2).sum())
    return Solution(coefficients, Convergence((objective,), "closed_form"))
