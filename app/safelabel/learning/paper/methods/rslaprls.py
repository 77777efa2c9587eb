"""Risk-based safe LapRLS: its objective plus λ Σ_u s_j (f_j − g_j)², with g from RLS."""

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.contract import Fit, Method, Progress, TrainingSet
from safelabel.learning.paper.coding import decode
from safelabel.learning.paper.fold_problems import FoldProblems
from safelabel.learning.paper.memory import grid_over_rows
from safelabel.learning.paper.methods import laprls
from safelabel.learning.paper.params import MAX_ROWS, TetherParams
from safelabel.learning.paper.report import graph_fit
from safelabel.learning.paper.reweighting import solve_l2
from safelabel.learning.paper.search import cross_validate
from safelabel.learning.paper.twin import fit_twin

_MAX_EXPONENT = 20  # A linear kernel's outputs have no bound.


def fit(training: TrainingSet, params: TetherParams, seed: int, progress: Progress) -> Fit:
    twin = fit_twin(training, params, seed)
    choice = cross_validate(twin, params, params.lambda_, _solve_folds, progress)
    system, targets, unlabeled = choice.system, twin.tether(), training.unlabeled
    costs = choice.costs()

    labels_only = costs.copy()
    labels_only[unlabeled] = 0
    untethered = system.outputs(system.solve(labels_only, targets))
    costs[unlabeled] *= risk_degree(untethered, targets)[unlabeled]
    return graph_fit(params, choice, solve_l2(system, costs, targets))


def risk_degree(laplacian: Floats, supervised: Floats) -> Floats:
    """s_j from the outputs of LapRLS and RLS: small where LapRLS agrees and is the surer.

    This formula is our reconstruction from the paper's prose.
    """
    surer_by = np.abs(laplacian).max(axis=-1) - np.abs(supervised).max(axis=-1)
    safe = (decode(laplacian) == decode(supervised)) & (surer_by >= 0)
    gap = np.minimum(np.abs(surer_by), _MAX_EXPONENT)
    degree: Floats = np.exp(np.where(safe, -gap, gap))
    return degree


def _solve_folds(problems: FoldProblems) -> Floats:
    untethered = laprls.solve_folds(problems)[0]
    degree = risk_degree(untethered.swapaxes(1, 2), problems.targets.swapaxes(1, 2))[:, None]
    stiffness = np.where(problems.tethered, degree, 1)
    return problems.minimise(lambda residual: residual / (1 + stiffness))


METHOD = Method(
    name="rslaprls",
    summary="LapRLS with risky unlabeled rows tied to the supervised model by a fixed rule.",
    params=TetherParams,
    fit=fit,
    twin="rls",
    max_labels=MAX_ROWS,
    memory=grid_over_rows,
)
