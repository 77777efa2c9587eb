"""Li and Zhou's S4VM: find several good separators, then gain on the SVM whichever is true."""

from functools import partial

import numpy as np
from pydantic import Field
from scipy.optimize import linprog
from sklearn.cluster import KMeans

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.paper.kernel_fit import KernelFit
from safelabel.learning.paper.margin import balanced_signs, descend, signs_of
from safelabel.learning.paper.methods import svm, tsvm
from safelabel.learning.paper.problem import Problem
from safelabel.learning.paper.refitting import Refitting

_BALANCE_SLACK = 0.1
_STARTS_NEAR_THE_SVM = 0.2
_FLIPPED_IN_SUCH_A_START = 0.2


class S4vmParams(tsvm.TsvmParams):
    starts: int = Field(100, ge=1, le=1_000, description="Local searches for a separator.")
    separators: int = Field(10, ge=1, le=100, description="Unlike separators kept from those.")
    lambda_: float = Field(
        3,
        alias="lambda",
        ge=0,
        le=1e6,
        description="λ, how many rows put right it takes to pay for one that is spoiled.",
    )


def solve(problem: Problem, params: S4vmParams) -> KernelFit:
    return problem.one_against_rest(partial(_hedge, params=params), params.c1)


def _hedge(problem: Problem, params: S4vmParams) -> KernelFit:
    supervised = problem.svm(params.c1)
    outputs = problem.on_unlabeled(supervised)
    fits, labelings = zip(*_search(problem, outputs, params), strict=True)
    objectives = np.array([fit.convergence.objective[-1] for fit in fits])
    candidates = np.array(labelings)[:, problem.unlabeled]
    kept = _best_of_each_kind(candidates, objectives, params.separators, problem.seed)
    signs = signs_of(outputs)
    signs[safest_changes(candidates[kept] != signs, params.lambda_)] *= -1
    return problem.overrule(supervised, signs, fits[objectives.argmin()].convergence)


def _search(
    problem: Problem, outputs: Floats, params: S4vmParams
) -> list[tuple[KernelFit, Floats]]:
    rng = np.random.default_rng(problem.seed)
    relabel = partial(balanced_signs, balance=problem.targets.mean(), slack=_BALANCE_SLACK)
    costs = problem.per_row(params.c1, params.c2)
    found = []
    for start in range(params.starts):
        problem.report(start / params.starts)
        chance = rng.random(len(outputs))
        if start < _STARTS_NEAR_THE_SVM * params.starts:
            scores = np.where(chance < _FLIPPED_IN_SUCH_A_START, -outputs, outputs)
        else:
            scores = chance - 0.5
        signs = problem.per_row(problem.targets, relabel(scores))
        found.append(descend(problem.gram, signs, costs, problem.unlabeled, relabel))
    return found


def _best_of_each_kind(labelings: Floats, objectives: Floats, kinds: int, seed: int) -> Ints:
    kinds = min(kinds, len(np.unique(labelings, axis=0)))
    kind = KMeans(kinds, random_state=seed % 2**32).fit_predict(labelings)
    best_first = np.argsort(objectives, kind="stable")
    return best_first[np.unique(kind[best_first], return_index=True)[1]]


def safest_changes(disagrees: Bools, lambda_: float) -> Bools:
    """The rows to change for the largest gain under the least favourable separator.

    `disagrees` is (separators, u). Changing a row gains 1 if the true separator disagrees with the
    SVM there, and loses λ if not. Changing nothing gains 0, so the result is never below that.
    """
    gains = np.where(disagrees, 1, -lambda_)
    n_separators, n_rows = gains.shape
    # The variables are how far each row is changed, and last the gain that all separators allow.
    program = linprog(
        c=np.append(np.zeros(n_rows), -1),
        A_ub=np.column_stack([-gains, np.ones(n_separators)]),
        b_ub=np.zeros(n_separators),
        bounds=[(0, 1)] * n_rows + [(None, None)],
    )
    changes: Bools = program.x[:-1] > 0.5
    return changes if (gains @ changes).min() > 0 else np.zeros_like(changes)


METHOD = Refitting(svm.twin, solve).as_method(
    name="s4vm",
    summary="Departs from the SVM only where that pays under each of several good separators.",
    params=S4vmParams,
    twin="svm",
)
