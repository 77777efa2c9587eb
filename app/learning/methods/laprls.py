"""Laplacian RLS: min Σ_l (f − y)² + γ_A αᵀKα + γ_I fᵀLf."""

from functools import partial

from app.learning.contract import Fit, Floats, Method, Progress, TrainingSet
from app.learning.dense.anchor import fit_anchor
from app.learning.dense.memory import grid_over_rows
from app.learning.dense.model import KernelModel
from app.learning.dense.params import MAX_ROWS, GraphParams
from app.learning.dense.report import graph_fit
from app.learning.dense.reweighting import solve_l2
from app.learning.dense.search import FoldProblems, cross_validate

_UNTETHERED = (0.0,)


def fit(training: TrainingSet, params: GraphParams, seed: int, progress: Progress) -> Fit:
    anchor = fit_anchor(training, params, seed)
    choice = cross_validate(anchor, params, _UNTETHERED, solve_folds, progress)
    costs = choice.costs(training.labeled)
    solution = solve_l2(choice.system, costs, anchor.tether())
    return graph_fit(anchor, params, choice, solution)


def solve_folds(problems: FoldProblems) -> Floats:
    return problems.smoother(_UNTETHERED)(problems.targets[None])


METHOD = Method(
    name="laprls",
    summary="RLS that is also smooth on a neighbour graph of all rows. It has no safeguard.",
    params=GraphParams,
    fit=fit,
    predictor=KernelModel,
    twin="rls",
    max_rows=MAX_ROWS,
    memory=partial(grid_over_rows, lambdas=1),
)
