"""Wang, Chen and Zhou's classification by class membership: each unlabeled row is part each class.

min ‖f‖² + λ₁ Σ_l ‖f − y‖² + λ₂ Σ_u Σ_k v_jk² ‖f_j − c_k‖², over f and memberships v that sum to 1
for each row, where c_k is the code of class k.
"""

from dataclasses import replace

import numpy as np
from pydantic import Field

from safelabel.arrays import Floats
from safelabel.learning.contract import Convergence
from safelabel.learning.paper.coding import encode
from safelabel.learning.paper.kernel_fit import KernelFit
from safelabel.learning.paper.least_squares import fit_lssvm
from safelabel.learning.paper.methods import lssvm
from safelabel.learning.paper.problem import Problem
from safelabel.learning.paper.refitting import Refitting

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-4
"""It has converged when an iteration lowers the objective by less than this share."""


class SsccmParams(lssvm.LssvmParams):
    lambda2: float = Field(
        0.1, ge=1e-9, le=1e9, description="λ₂, the cost of an unlabeled row's loss."
    )


def solve(problem: Problem, params: SsccmParams, tether: float = 0) -> KernelFit:
    """Alternate memberships and f, from LS-SVM's g. `tether` weighs a term Σ_u ‖f − g‖²."""
    fit = problem.over_all_rows(fit_lssvm(problem.labeled_gram, problem.targets, params.lambda1))
    outputs = supervised = problem.on_unlabeled(fit)
    n_classes = max(2, problem.targets.shape[1])
    codes = encode(np.arange(n_classes), n_classes)
    objective: list[float] = []
    for iteration in range(_MAX_ITERATIONS):
        problem.report(iteration / _MAX_ITERATIONS)
        pulls = params.lambda2 * _memberships(outputs, codes) ** 2
        # A row's pulls toward several points are one pull toward their mean, plus a constant.
        costs = pulls.sum(axis=1) + tether
        means = (pulls @ codes + tether * supervised) / costs[:, None]
        constant = (pulls @ codes**2 + tether * supervised**2 - costs[:, None] * means**2).sum()
        targets = problem.per_row(problem.targets, means)
        fit = fit_lssvm(problem.gram, targets, problem.per_row(params.lambda1, costs))
        outputs = problem.on_unlabeled(fit)
        objective.append(fit.convergence.objective[0] + float(constant))
        if iteration and objective[-2] - objective[-1] <= _TOLERANCE * abs(objective[-1]):
            return replace(fit, convergence=Convergence(tuple(objective), "converged"))
    return replace(fit, convergence=Convergence(tuple(objective), "iteration_limit"))


def _memberships(outputs: Floats, codes: Floats) -> Floats:
    """(u, c) v_jk, in proportion to 1 / ‖f_j − c_k‖²."""
    closeness = 1 / (((outputs[:, None] - codes) ** 2).sum(axis=2) + 1e-100)
    memberships: Floats = closeness / closeness.sum(axis=1, keepdims=True)
    return memberships


METHOD = Refitting(lssvm.twin, solve).as_method(
    name="ssccm",
    summary="LS-SVM that gives unlabeled rows a share in each class. It has no safeguard.",
    params=SsccmParams,
    twin="lssvm",
)
