"""Kernel least squares, without an intercept (RLS) and with one (LS-SVM)."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from safelabel.arrays import Floats
from safelabel.learning.contract import Convergence
from safelabel.learning.paper.kernel_fit import KernelFit


def fit_rls(gram: Floats, targets: Floats, ridge: float) -> KernelFit:
    """Minimise Σ_i ‖f_i − t_i‖² + ridge · αᵀKα."""
    alpha = _solve(gram, ridge, targets)
    # At the optimum t − f = ridge · α, which reduces the objective to this.
    objective = ridge * float((alpha * targets).sum())
    return KernelFit(alpha, np.zeros(targets.shape[1]), Convergence((objective,), "closed_form"))


def fit_lssvm(gram: Floats, targets: Floats, costs: Floats | float) -> KernelFit:
    """Minimise αᵀKα + Σ_i costs_i ‖f_i − t_i‖², where f has a free intercept."""
    solved = _solve(gram, 1 / costs, np.column_stack([np.ones(len(gram)), targets]))
    of_ones, of_targets = solved[:, :1], solved[:, 1:]
    intercept = of_targets.sum(axis=0) / (of_ones.sum() or 1)
    alpha = of_targets - of_ones * intercept
    return KernelFit(
        alpha, intercept, Convergence((float((alpha * targets).sum()),), "closed_form")
    )


def _solve(gram: Floats, ridge: Floats | float, targets: Floats) -> Floats:
    # A linear kernel on large numbers has rounding noise that a small ridge would not cover.
    floor = np.trace(gram) * len(gram) * np.finfo(float).eps
    return solve_ridged(gram.copy(), np.maximum(ridge, floor), targets)


def solve_ridged(system: Floats, ridge: Floats, targets: Floats) -> Floats:
    """(system + diag(ridge))⁻¹ targets. It overwrites `system`."""
    system[np.diag_indices_from(system)] += ridge
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    solved: Floats = cho_solve(factor, targets, check_finite=False)
    return solved
