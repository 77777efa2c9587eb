"""The support vector fit, and the local search over labels that its relatives share."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from safelabel.arrays import Floats, Ints
from safelabel.learning.contract import Convergence
from safelabel.learning.paper.kernel_fit import KernelFit

_MAX_SOLVER_STEPS = 500_000
"""Without a limit, a linear kernel on large numbers can keep the solver going for days."""
_MAX_ROUNDS = 200


def separate(gram: Floats, signs: Floats, costs: Floats | float) -> KernelFit:
    """Minimise ½ αᵀKα + Σ_i costs_i max(0, 1 − signs_i f_i)."""
    alpha = np.zeros(len(signs))
    if len(np.unique(signs)) < 2:
        return KernelFit(alpha, np.sign(signs.sum()), Convergence((0.0,), "converged"))
    svm = SVC(kernel="precomputed", max_iter=_MAX_SOLVER_STEPS, random_state=0)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm.fit(gram, signs.astype(int), sample_weight=np.full(len(signs), costs))
    alpha[svm.support_] = svm.dual_coef_[0]
    # The dual has the same optimum, and is far less disturbed by the solver's tolerance.
    objective = float(alpha @ signs - alpha @ (gram @ alpha) / 2)
    convergence = Convergence((objective,), "iteration_limit" if svm.fit_status_ else "converged")
    return KernelFit(alpha, svm.intercept_[0], convergence)


def descend(
    gram: Floats, signs: Floats, costs: Floats, free: Ints, relabel: Callable[[Floats], Floats]
) -> tuple[KernelFit, Floats]:
    """Alternate an SVM with relabeling the `free` rows from its outputs, while that pays."""
    fit = separate(gram, signs, costs)
    objective = list(fit.convergence.objective)
    for _ in range(_MAX_ROUNDS):
        proposed = signs.copy()
        proposed[free] = relabel(fit.outputs(gram)[free])
        refitted = fit if np.array_equal(proposed, signs) else separate(gram, proposed, costs)
        if refitted.convergence.objective[0] >= objective[-1]:
            stopped = fit.convergence.stopped
            break
        fit, signs = refitted, proposed
        objective += fit.convergence.objective
    else:
        stopped = "iteration_limit"
    return replace(fit, convergence=Convergence(tuple(objective), stopped)), signs


def balanced_signs(scores: Floats, balance: float, slack: float = 0) -> Floats:
    """The signs that suit `scores` best, among those whose mean is within `slack` of `balance`."""
    fewest, most = np.rint(len(scores) * (1 + balance + np.array([-slack, slack])) / 2)
    positives = int(np.clip((scores > 0).sum(), fewest, most))
    signs = np.full(len(scores), -1.0)
    signs[np.argsort(-scores, kind="stable")[:positives]] = 1
    return signs


def signs_of(scores: Floats) -> Floats:
    return np.where(scores > 0, 1.0, -1.0)


def fit_svm(gram: Floats, targets: Floats, cost: float) -> KernelFit:
    return side_by_side([separate(gram, signs_of(column), cost) for column in targets.T])


def side_by_side(fits: Sequence[KernelFit]) -> KernelFit:
    """Join the fits that each tell one class from the rest, in the coding of the targets."""
    scale, shift = (1, 0) if len(fits) == 1 else (0.5, 0.5)
    corrections = [
        np.zeros_like(fit.alpha) if fit.corrections is None else fit.corrections for fit in fits
    ]
    return KernelFit(
        alpha=scale * np.column_stack([fit.alpha for fit in fits]),
        intercept=scale * np.array([fit.intercept for fit in fits]) + shift,
        convergence=_summed([fit.convergence for fit in fits]),
        corrections=scale * np.column_stack(corrections) if np.any(corrections) else None,
    )


def _summed(runs: Sequence[Convergence]) -> Convergence:
    longest = max(len(run.objective) for run in runs)
    padded = [np.pad(run.objective, (0, longest - len(run.objective)), "edge") for run in runs]
    cut_short = any(run.stopped == "iteration_limit" for run in runs)
    objective = tuple(np.sum(padded, axis=0).tolist())
    return Convergence(objective, "iteration_limit" if cut_short else "converged")
