"""Cross-validating γ_A, γ_I and λ on landmarks.

The graph's term always covers every row. The settings are compared with the tether's sum taken
over a sample, and the folds that are reported are then solved again with all rows.
"""

from functools import partial

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.contract import Progress, stage
from safelabel.learning.numerics.threads import Report, in_reporting_threads, in_threads, in_turn
from safelabel.learning.paper.choice import SEARCH_SHARE, Setting
from safelabel.learning.paper.coding import decode
from safelabel.learning.paper.fold_problems import FoldSolver
from safelabel.learning.paper.landmarks import grid
from safelabel.learning.paper.landmarks.choice import LandmarkChoice
from safelabel.learning.paper.landmarks.folds import LandmarkFold, Rows
from safelabel.learning.paper.landmarks.neighbours import nearest_rows
from safelabel.learning.paper.landmarks.space import LandmarkSpace
from safelabel.learning.paper.landmarks.system import LandmarkSystem
from safelabel.learning.paper.manifold import laplacian_of_nearest
from safelabel.learning.paper.memory import MAX_THREADS
from safelabel.learning.paper.params import (
    LABELED_LANDMARKS,
    SEARCHED_ROWS,
    UNLABELED_LANDMARKS,
    GraphParams,
)
from safelabel.learning.paper.selection import best_setting, nested_settings
from safelabel.learning.paper.twin import Twin


def cross_validate_on_landmarks(
    twin: Twin, params: GraphParams, lambda_: float | None, solve: FoldSolver, progress: Progress
) -> LandmarkChoice:
    rng, features = np.random.default_rng(twin.seed), twin.features
    params.require_suited_to(len(features))
    linking = stage(progress, "building the graph", 0, 0.05)
    graph = laplacian_of_nearest(nearest_rows(features, params.neighbors, linking))
    landmarks = features[_draw_landmarks(twin, rng)]
    building = stage(progress, "building the kernel", 0.05, 0.25)
    space = LandmarkSpace.build(twin.function.kernel, features, landmarks, graph, building)

    searching = stage(progress, "cross-validating", 0.25, 0.55)
    gammas, lambdas = grid.gammas(twin, params, graph), grid.lambdas(twin, lambda_)
    sample = Rows.sample(twin, space, SEARCHED_ROWS, rng)
    held_out = _try_all(twin, space, sample, solve, gammas, lambdas, searching)
    settings = [Setting(*pair, cost) for pair in gammas for cost in lambdas]
    best = settings[best_setting(held_out, twin.targets)]
    nested = [settings[place] for place in nested_settings(held_out, twin.targets, twin.folds)]

    checking = stage(progress, "holding labels out", 0.55, SEARCH_SHARE)
    at_best, at_nested = _on_all_rows(twin, space, solve, [[best] * len(nested), nested], checking)
    progress("fitting", SEARCH_SHARE)
    return LandmarkChoice(twin, best, at_best, decode(at_nested), space)


def _draw_landmarks(twin: Twin, rng: np.random.Generator) -> Ints:
    """With every labeled row among them, f can be the twin."""
    labeled = rng.permutation(twin.training.labeled)[:LABELED_LANDMARKS]
    return np.concatenate([labeled, rng.permutation(twin.training.unlabeled)[:UNLABELED_LANDMARKS]])


def _try_all(
    twin: Twin,
    space: LandmarkSpace,
    rows: Rows,
    solve: FoldSolver,
    gammas: list[tuple[float, float]],
    lambdas: tuple[float, ...],
    report: Report,
) -> Floats:
    """(settings, l, outputs) held out."""

    def at(fold: LandmarkFold, pair: tuple[float, float]) -> Floats:
        return fold.outputs(solve, LandmarkSystem(space, *pair), lambdas)

    held_out = np.zeros((len(gammas) * len(lambdas), *twin.targets.shape))
    for number, report_fold in in_turn(range(len(twin.folds)), report):
        fold, scored = LandmarkFold(twin, rows, number), twin.folds.scored[number]
        outputs = in_threads(partial(at, fold), gammas, report_fold, MAX_THREADS)
        held_out[:, scored] = np.concatenate(outputs)[:, scored]
    return held_out


def _on_all_rows(
    twin: Twin, space: LandmarkSpace, solve: FoldSolver, plans: list[list[Setting]], report: Report
) -> Floats:
    """(plans, l, outputs) held out. A plan has a setting for each fold."""
    rows = Rows.all(twin, space)

    def at(task: tuple[int, Setting], report: Report) -> Floats:
        number, (gamma_a, gamma_i, lambda_) = task
        fold, system = LandmarkFold(twin, rows, number), LandmarkSystem(space, gamma_a, gamma_i)
        outputs: Floats = fold.outputs(solve, system, (lambda_,), report)[0]
        return outputs

    tasks = sorted({task for plan in plans for task in enumerate(plan)})
    solved = dict(zip(tasks, in_reporting_threads(at, tasks, report, MAX_THREADS), strict=True))
    return twin.folds.own(np.array([[solved[task] for task in enumerate(plan)] for plan in plans]))
