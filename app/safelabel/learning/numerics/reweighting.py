"""The paper's smoothed ℓ1 loss, and its Algorithm 1, which minimises that by least squares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from safelabel.arrays import Bools, Floats


@dataclass(frozen=True)
class Convergence:
    objective: tuple[float, ...]
    """Its value after each iteration."""
    stopped: Literal["converged", "iteration_limit", "closed_form"]


def l1_weight(residual: Floats, epsilon: float) -> Floats:
    """μ = 1 / (2|e| + ε)."""
    return 1 / (2 * residual + epsilon)


def smoothed_l1(residual: Floats, epsilon: float) -> Floats:
    """The loss that reweighting by μ never raises. It tends to |e| as ε falls."""
    loss: Floats = residual - epsilon / 2 * np.log1p(2 * residual / epsilon)
    return loss


class WeightedFit(Protocol):
    """A minimum of Σ_i costs_i μ_i r_i² plus a penalty, for some weights μ."""

    @property
    def residuals(self) -> Floats:
        """r, the distance of each row's output from its target."""

    @property
    def penalty(self) -> float: ...


F = TypeVar("F", bound=WeightedFit)


class Reweighted(NamedTuple, Generic[F]):
    fit: F
    weights: Floats
    """The μ of that fit."""
    convergence: Convergence


def minimise_l1(
    solve: Callable[[Floats], F],
    first_weights: Floats,
    *,
    costs: Floats,
    confirmed: Bools,
    epsilon: float,
    max_iterations: int,
    tolerance: float,
) -> Reweighted[F]:
    """Minimise Σ_i costs_i φ(r_i) plus the penalty, where φ is the smoothed ℓ1 loss.

    `solve` takes μ. A `confirmed` row keeps the full weight 1/ε, which makes its loss r²/ε. It has
    converged when an iteration lowers the objective by less than the share `tolerance`.
    """
    objective: list[float] = []
    weights = first_weights
    while True:
        weights = np.where(confirmed, 1 / epsilon, weights)
        fit = solve(weights)
        residuals = fit.residuals
        losses = np.where(confirmed, residuals**2 / epsilon, smoothed_l1(residuals, epsilon))
        objective.append(float(costs @ losses) + fit.penalty)
        if len(objective) > 1 and objective[-1] >= (1 - tolerance) * objective[-2]:
            return Reweighted(fit, weights, Convergence(tuple(objective), "converged"))
        if len(objective) == max_iterations:
            return Reweighted(fit, weights, Convergence(tuple(objective), "iteration_limit"))
        weights = l1_weight(residuals, epsilon)
        del fit  # It may be as large as the next.
