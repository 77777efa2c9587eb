"""The paper's smoothed ℓ1 loss, and the weight with which least squares minimises it."""

import numpy as np

from safelabel.arrays import Floats


def l1_weight(residual: Floats, epsilon: float) -> Floats:
    """μ = 1 / (2|e| + ε)."""
    return 1 / (2 * residual + epsilon)


def smoothed_l1(residual: Floats, epsilon: float) -> Floats:
    """The loss that reweighting by μ never raises. It tends to |e| as ε falls."""
    loss: Floats = residual - epsilon / 2 * np.log1p(2 * residual / epsilon)
    return loss
