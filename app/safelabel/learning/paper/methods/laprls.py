"""Laplacian RLS: min Σ_l (f − y)² + γ_A αᵀKα + γ_I fᵀLf."""

from functools import partial

from safelabel.arrays import Floats
from safelabel.learning.contract import Fit, Method, Progress, TrainingSet
from safelabel.learning.paper.fold_problems import FoldProblems
from safelabel.learning.paper.memory import grid_over_rows
from safelabel.learning.paper.params import MAX_ROWS, GraphParams
from safelabel.learning.paper.report import graph_fit
from safelabel.learning.paper.reweighting import solve_l2
from safelabel.learning.paper.search import cross_validate
from safelabel.learning.paper.twin import fit_twin

_UNTETHERED = 0.0


def fit(training: TrainingSet, params: GraphParams, seed: int, progress: Progress) -> Fit:
    twin = fit_twin(training, params, seed)
    choice = cross_validate(twin, params, _UNTETHERED, solve_folds, progress)
    return graph_fit(params, choice, solve_l2(choice.system, choice.costs(), twin.tether()))


def solve_folds(problems: FoldProblems) -> Floats:
    return problems.smoother((_UNTETHERED,))(problems.targets[None])


METHOD = Method(
    name="laprls",
    summary="RLS that is also smooth on a neighbour graph of all rows. It has no safeguard.",
    params=GraphParams,
    fit=fit,
    twin="rls",
    max_labels=MAX_ROWS,
    memory=partial(grid_over_rows, lambdas=1),
)
