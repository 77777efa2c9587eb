"""The final fit, with the paper's ℓ1 weights on the labels.

Fits m with shares π_m and penalties Ω_m minimise Σ_i cost_i φ(r_i) + s Σ_m π_m Ω_m, where
r_i² = Σ_m π_m |f_m(x_i) − y_i|² and φ is the smoothed ℓ1 loss. Least squares with the weights
μ_i = 1 / (2r_i + ε) lowers that at every step, and all fits share one weight for each label.
A confirmed label keeps the full weight 1/ε, which makes its loss r²/ε.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidate import Candidate, Term
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.auto.mixing import Mix
from safelabel.learning.contract import Convergence
from safelabel.learning.numerics.l1_loss import l1_weight, smoothed_l1
from safelabel.learning.numerics.threads import Report, in_threads, no_report


@dataclass(frozen=True)
class Solution:
    terms: dict[Candidate, Term]
    mu: Floats
    """(l,) the weights of the last solve."""
    residuals: Floats
    scale: float
    """s. The ridges were chosen under weights of 1, so they shrink with the mean weight."""
    convergence: Convergence


def reweight(mix: Mix, labeled: Labeled, epsilon: float, report: Report = no_report) -> Solution:
    # How many solves it takes is not known, so each step covers a part of what is left.
    done = (step / (step + 3 * len(mix.shares)) for step in itertools.count(1))

    def solve(trust: Floats) -> tuple[Floats, float]:
        squares, penalty = np.zeros(len(trust)), 0.0
        for candidate, share in mix.shares.items():
            its_squares, its_penalty = candidate.weigh(trust)
            squares, penalty = squares + share * its_squares, penalty + share * its_penalty
            report(next(done))
        return np.sqrt(squares), penalty

    residuals, _ = solve(np.ones(len(labeled.labels)))
    scale = float(l1_weight(residuals, epsilon).mean())
    objective: list[float] = []
    converged = False
    while not converged and len(objective) < recipe.MAX_ITERATIONS:
        mu = l1_weight(np.where(labeled.confirmed, 0, residuals), epsilon)
        residuals, penalty = solve(mu / scale)
        losses = np.where(
            labeled.confirmed, residuals**2 / epsilon, smoothed_l1(residuals, epsilon)
        )
        objective.append(float(labeled.costs @ losses) + scale * penalty)
        converged = len(objective) > 1 and objective[-1] >= (1 - recipe.TOLERANCE) * objective[-2]
    convergence = Convergence(tuple(objective), "converged" if converged else "iteration_limit")
    fitted = in_threads(lambda candidate: candidate.term(), list(mix.shares))
    terms = {candidate: term for candidate, term in zip(mix.shares, fitted, strict=True) if term}
    return Solution(terms, mu, residuals, scale, convergence)
