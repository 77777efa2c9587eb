"""The final fit, with the paper's ℓ1 weights on the labels.

Fits m with shares π_m and ridges ρ_m minimise Σ_i cost_i φ(r_i) + s Σ_m π_m ρ_m |β_m|², where
r_i² = Σ_m π_m |f_m(x_i) − y_i|² and φ(r) = r − (ε/2) ln(1 + 2r/ε). Least squares with the weights
μ_i = 1 / (2r_i + ε) lowers that at every step, and all fits share one weight for each label.
"""

from dataclasses import dataclass

import numpy as np

from app.learning.auto.basis import Basis
from app.learning.auto.candidates import Candidate
from app.learning.auto.labeled import Labeled
from app.learning.auto.ridge import RIDGES, normal_matrix
from app.learning.contract import Convergence, Floats
from app.learning.distances import squared_norms

_MAX_ITERATIONS = 20
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Solution:
    fits: dict[Candidate, tuple[Basis, Floats]]
    """Each candidate's Σ π β over its ridges."""
    weights: Floats
    """(l,) the μ of the last solve."""
    convergence: Convergence


def l1_weight(residual: Floats, epsilon: float) -> Floats:
    return 1 / (2 * residual + epsilon)


def reweight(shares: dict[Candidate, Floats], labeled: Labeled, epsilon: float) -> Solution:
    bases = {candidate: Basis.of(candidate.parts, len(labeled.points)) for candidate in shares}

    def solve(trust: Floats) -> tuple[dict[Candidate, tuple[Basis, Floats]], Floats, float]:
        weights, targets = labeled.regression(trust)
        fits, squares, penalty = {}, np.zeros(len(trust)), 0.0
        for candidate, basis in bases.items():
            used = shares[candidate] > 0
            share, ridges = shares[candidate][used], RIDGES[used]
            normal = normal_matrix(basis.features, weights)
            right = basis.features.T @ (weights[:, None] * targets)
            identity = np.eye(len(normal))
            betas = np.array([np.linalg.solve(normal + rho * identity, right) for rho in ridges])
            outputs = (basis.features @ betas)[:, labeled.copy_of]
            squares += share @ squared_norms(outputs - labeled.codes)
            penalty += (share * ridges) @ (betas**2).sum(axis=(1, 2))
            fits[candidate] = (basis, np.tensordot(share, betas, 1))
        return fits, np.sqrt(squares), penalty

    _, residuals, _ = solve(np.ones(len(labeled.labels)))
    # s: the ridges were chosen under weights of 1, so they shrink with the mean weight.
    scale = float(l1_weight(residuals, epsilon).mean())
    objective: list[float] = []
    converged = False
    while not converged and len(objective) < _MAX_ITERATIONS:
        mu = l1_weight(residuals, epsilon)
        fits, residuals, penalty = solve(mu / scale)
        losses = residuals - epsilon / 2 * np.log1p(2 * residuals / epsilon)
        objective.append(float(labeled.costs @ losses + scale * penalty))
        converged = len(objective) > 1 and objective[-1] >= (1 - _TOLERANCE) * objective[-2]
    stopped = Convergence(tuple(objective), "converged" if converged else "iteration_limit")
    return Solution(fits, mu, stopped)
