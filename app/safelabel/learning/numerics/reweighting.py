"""The paper's smoothed ℓ1 loss, and its Algorithm 1, which minimises that by least squares."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from safelabel.arrays import Floats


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
