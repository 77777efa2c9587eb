"""The support vector machine (`svm`), and its transductive form (`tsvm`)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field
from sklearn import config_context
from sklearn.svm import SVC

from safelabel.arrays import Floats, Ints
from safelabel.learning.method import Fit, Method, Progress, TrainingSet
from safelabel.learning.numerics.reweighting import Convergence
from safelabel.learning.paper.baseline import KernelBaseline, fit_baseline
from safelabel.learning.paper.kernels import KernelFit
from safelabel.learning.paper.model import supervised_fit
from safelabel.learning.paper.params import MAX_ROWS, KernelParams, kernel_over_labels
from safelabel.learning.paper.refitting import Problem, Refitting
from safelabel.threads import in_turn

_MAX_SOLVER_STEPS = 500_000
"""Without a limit, a linear kernel on large numbers can keep the solver going for days."""
_MAX_RELABELINGS = 200

_FIRST_COST = 1e-5
_GROWTH = 1.5


def fit_binary_svm(gram: Floats, signs: Floats, costs: Floats | float) -> KernelFit:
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


def local_search(
    gram: Floats, signs: Floats, costs: Floats, free: Ints, relabel: Callable[[Floats], Floats]
) -> tuple[KernelFit, Floats]:
    """Alternate an SVM with relabeling the `free` rows from its outputs, while that pays."""
    fit = fit_binary_svm(gram, signs, costs)
    objective = list(fit.convergence.objective)
    for _ in range(_MAX_RELABELINGS):
        proposed = signs.copy()
        proposed[free] = relabel(fit.outputs(gram)[free])
        refitted = fit if np.array_equal(proposed, signs) else fit_binary_svm(gram, proposed, costs)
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
    return side_by_side([fit_binary_svm(gram, signs_of(column), cost) for column in targets.T])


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


def supervised_svm(problem: Problem, cost: float) -> KernelFit:
    return problem.over_all_rows(fit_binary_svm(problem.labeled_gram, problem.targets, cost))


def one_against_rest(
    problem: Problem, solve: Callable[[Problem], KernelFit], cost: float
) -> KernelFit:
    """`solve` sees both signs and unlabeled rows. Without them, the SVM is all there is."""
    fits = []
    for signs, report in in_turn(list(signs_of(problem.targets.T)), problem.report):
        part = replace(problem, targets=signs, report=report)
        solvable = len(np.unique(signs)) == 2 and len(problem.unlabeled)
        fits.append(solve(part) if solvable else supervised_svm(part, cost))
    return side_by_side(fits)


class SvmParams(KernelParams):
    c1: float = Field(100, ge=1e-9, le=1e6, description="C₁, the cost of a labeled row's loss.")


def svm_baseline(training: TrainingSet, params: SvmParams, seed: int) -> KernelBaseline:
    return fit_baseline(training, params, seed, partial(fit_svm, cost=params.c1))


def _train_svm(training: TrainingSet, params: SvmParams, seed: int, progress: Progress) -> Fit:
    """The support vector fit: min ½‖f‖² + C₁ Σ_l max(0, 1 − yf), one class against the rest."""
    progress("fitting", 0)
    return supervised_fit(svm_baseline(training, params, seed), params)


SVM = Method(
    name="svm",
    summary="A support vector fit on the labeled rows alone.",
    params=SvmParams,
    fit=_train_svm,
    baseline="svm",
    max_labels=MAX_ROWS,
    memory=kernel_over_labels,
)


class TsvmParams(SvmParams):
    c2: float = Field(0.1, ge=1e-9, le=1e6, description="C₂, the cost of an unlabeled row's loss.")


def solve_tsvm(problem: Problem, params: TsvmParams) -> KernelFit:
    """Joachims's transductive SVM: the widest margin over the unlabeled rows too.

    min ½‖f‖² + C₁ Σ_l max(0, 1 − yf) + C₂ Σ_u max(0, 1 − ŷf), over f and over labels ŷ that have
    the same share of positives as the given ones.
    """
    return one_against_rest(problem, partial(anneal, c1=params.c1, c2=params.c2), params.c1)


def anneal(problem: Problem, c1: float, c2: float) -> KernelFit:
    """Raise the unlabeled rows' cost step by step, so that they move the boundary gently."""
    # Labeling the top share afresh swaps every wrongly ordered pair at once.
    relabel = partial(balanced_signs, balance=problem.targets.mean())
    signs = problem.per_row(
        problem.targets, relabel(problem.on_unlabeled(supervised_svm(problem, c1)))
    )
    levels = [*np.exp(np.arange(np.log(_FIRST_COST), np.log(c2), np.log(_GROWTH))), c2]
    for done, level in enumerate(levels):
        problem.report(done / len(levels))
        costs = problem.per_row(c1, level)
        fit, signs = local_search(problem.gram, signs, costs, problem.unlabeled, relabel)
    return fit


TSVM = Refitting(svm_baseline, solve_tsvm).as_method(
    name="tsvm",
    summary="An SVM whose boundary also avoids the unlabeled rows. It has no safeguard.",
    params=TsvmParams,
    baseline="svm",
)
