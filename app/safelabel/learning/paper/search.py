"""The paper's cross-validation of γ_A, γ_I and λ.

Settings with one ratio γ_I / γ_A share an eigendecomposition, and every fold and λ is a column of
the same matrix products.
"""

from dataclasses import dataclass
from functools import partial
from itertools import groupby, product

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.contract import Progress, stage
from safelabel.learning.numerics.threads import Report, in_reporting_threads
from safelabel.learning.paper.choice import SEARCH_SHARE, Choice, Setting
from safelabel.learning.paper.fold_problems import FoldProblems, FoldSolver, fold_targets
from safelabel.learning.paper.influence import GraphSystem, LinearInfluence
from safelabel.learning.paper.kernels import Expansion
from safelabel.learning.paper.landmarks.search import cross_validate_on_landmarks
from safelabel.learning.paper.manifold import Manifold
from safelabel.learning.paper.memory import MAX_THREADS
from safelabel.learning.paper.params import (
    GAMMAS,
    LAMBDAS,
    MAX_ROWS,
    TWIN_RIDGE,
    GraphParams,
    given_or,
)
from safelabel.learning.paper.reweighting import Solution
from safelabel.learning.paper.selection import best_setting, nested_classes
from safelabel.learning.paper.smoother import FoldSmoother
from safelabel.learning.paper.twin import Twin
from safelabel.learning.paper.weighted import WeightedSystem


@dataclass(frozen=True)
class ExactChoice(Choice):
    manifold: Manifold
    neighbors: int

    @property
    def system(self) -> WeightedSystem:
        penalty = self.manifold.penalty(self.setting.gamma_a, self.setting.gamma_i)
        return WeightedSystem(self.manifold.basis, penalty)

    def express(self, solution: Solution) -> tuple[Expansion, LinearInfluence]:
        twin, (gamma_a, gamma_i, _) = self.twin, self.setting
        alpha = self.manifold.to_alpha @ solution.coefficients
        graph = GraphSystem(solution.pull, gamma_a, gamma_i, self.neighbors, twin.training.labeled)
        function = Expansion(twin.function.kernel, twin.features, alpha)
        return function, LinearInfluence(twin.targets, TWIN_RIDGE, graph)


def cross_validate(
    twin: Twin, params: GraphParams, lambda_: float | None, solve: FoldSolver, progress: Progress
) -> Choice:
    """Try each setting that `params` and `lambda_` leave open."""
    if len(twin.features) > MAX_ROWS:
        return cross_validate_on_landmarks(twin, params, lambda_, solve, progress)
    progress("building the kernel and graph", 0)
    memo, labeled, folds = twin.training.memo, twin.training.labeled, twin.folds
    manifold = memo(Manifold.build, twin.function.kernel, twin.features, params.neighbors)
    targets, tethered, trusted = fold_targets(twin, twin.fold_outputs(), labeled, folds.hidden)
    grid = product(given_or(params.gamma_a, GAMMAS), given_or(params.gamma_i, GAMMAS))
    gammas, lambdas = sorted(grid, key=_ratio), given_or(lambda_, LAMBDAS)

    def hold_out(alike: list[tuple[float, float]], report: Report) -> Floats:
        spectrum, vectors = memo(Manifold.deformed_kernel, manifold, _ratio(alike[0]))
        outputs: list[Floats] = []
        for gamma_a, _ in alike:
            report((len(outputs) + 1) / (len(alike) + 1))
            smoother = partial(FoldSmoother, spectrum, vectors, gamma_a, labeled, folds.hidden)
            solved = solve(FoldProblems(smoother, lambdas, targets, tethered, trusted))
            outputs.append(folds.own(solved[..., labeled].swapaxes(-1, -2)))
        return np.concatenate(outputs, dtype=np.float64)

    groups = [list(alike) for _, alike in groupby(gammas, _ratio)]
    searching = stage(progress, "cross-validating", 0, SEARCH_SHARE)
    held_out = np.concatenate(in_reporting_threads(hold_out, groups, searching, MAX_THREADS))
    settings = [Setting(*pair, cost) for pair in gammas for cost in lambdas]
    best = best_setting(held_out, twin.targets)
    nested = nested_classes(held_out, twin.targets, folds)
    progress("fitting", SEARCH_SHARE)
    return ExactChoice(twin, settings[best], held_out[best], nested, manifold, params.neighbors)


def _ratio(gammas: tuple[float, float]) -> float:
    """γ_I / γ_A, rounded so that equal ratios compare equal."""
    return float(f"{gammas[1] / gammas[0]:.12g}")
