"""Cross-validating γ_A, γ_I and λ on landmarks.

The graph's term always covers every row. The settings are compared with the tether's sum taken
over a sample, and the folds that are reported are then solved again with all rows.

The paper's grids suit a few thousand rows. The tether and the graph are sums over all rows, so here
λ and γ_I are set by what those sums weigh against the labels'.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.method import Progress, stage
from safelabel.learning.numerics.distances import squared_norms
from safelabel.learning.numerics.neighbours import nearest_rows
from safelabel.learning.paper.baseline import KernelBaseline, Preference, Trials
from safelabel.learning.paper.kernels import Expansion, fit_rls
from safelabel.learning.paper.landmark_space import (
    LandmarkSpace,
    LandmarkSystem,
    sum_over_rows,
    weighted_gram,
)
from safelabel.learning.paper.manifold import Solution, laplacian_of_nearest
from safelabel.learning.paper.model import LandmarkInfluence
from safelabel.learning.paper.params import (
    BASELINE_RIDGE,
    LABELED_LANDMARKS,
    MAX_COST,
    MAX_ROWS,
    MAX_THREADS,
    SEARCHED_ROWS,
    UNLABELED_LANDMARKS,
    GraphParams,
    given_or,
)
from safelabel.learning.paper.search import (
    SEARCH_SHARE,
    Choice,
    FoldProblems,
    FoldSolver,
    Setting,
    fold_answers,
    fold_targets,
    stacked_product,
)
from safelabel.threads import (
    Report,
    in_reporting_threads,
    in_threads,
    in_turn,
    no_report,
)

_RIDGES = (1e-3, 0.05, 1.0)
_GRAPH_SHARES = (0.0, 0.3, 3.0, 30.0)
"""At 1, the baseline's own roughness costs as much as missing every label by 1."""
_TETHER_SHARES = (0.01, 0.3, 3.0, 30.0)
"""At 1, all unlabeled rows together pull as hard as all labels."""


@dataclass(frozen=True)
class LandmarkChoice(Choice):
    space: LandmarkSpace

    @property
    def system(self) -> LandmarkSystem:
        return LandmarkSystem(self.space, self.setting.gamma_a, self.setting.gamma_i)

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            f"With more than {MAX_ROWS:,} rows, this method is approximated on "
            f"{len(self.space.landmarks):,} landmarks.",
        )

    def express(self, solution: Solution) -> tuple[Expansion, LandmarkInfluence]:
        """The last solve is done again in full, for each label apart."""
        baseline, space = self.baseline, self.space
        system = self.system.factor(weighted_gram(space.basis, solution.pull))
        to_alpha = space.to_alpha @ system.solve(self._pulls_of_labels(solution.pull).T)
        function = Expansion(baseline.function.kernel, space.landmarks, to_alpha @ baseline.targets)
        return function, LandmarkInfluence(baseline.targets, to_alpha)

    def _pulls_of_labels(self, pull: Floats) -> Floats:
        """(l, r) what each label adds to UᵀRt for each unit of its target."""
        baseline, basis, labeled = self.baseline, self.space.basis, self.baseline.training.labeled
        kernel, support = baseline.function.kernel, baseline.function.support
        tether = pull.copy()
        tether[labeled] = 0

        def toward_labels(rows: slice) -> Floats:
            return (kernel(support, baseline.features[rows]) * tether[rows]) @ basis[rows]

        # A label acts on its own row, and through g on the target of every unlabeled row.
        pulls: Floats = pull[labeled, None] * basis[labeled]
        if tether.any():
            toward = sum_over_rows(toward_labels, len(basis))
            pulls += fit_rls(kernel(support, support), toward, BASELINE_RIDGE).alpha
        return pulls


def cross_validate_on_landmarks(
    baseline: KernelBaseline,
    params: GraphParams,
    lambda_: float | None,
    solve: FoldSolver,
    prefer: Preference,
    progress: Progress,
) -> LandmarkChoice:
    rng, features = np.random.default_rng(baseline.seed), baseline.features
    params.require_suited_to(len(features))
    linking = stage(progress, "building the graph", 0, 0.05)
    graph = laplacian_of_nearest(nearest_rows(features, params.neighbors, linking))
    landmarks = features[_draw_landmarks(baseline, rng)]
    building = stage(progress, "building the kernel", 0.05, 0.25)
    space = LandmarkSpace.build(baseline.function.kernel, features, landmarks, graph, building)

    searching = stage(progress, "cross-validating", 0.25, 0.55)
    gammas, lambdas = _gamma_grid(baseline, params, graph), _lambda_grid(baseline, lambda_)
    sample = LossRows.sample(baseline, space, SEARCHED_ROWS, rng)
    held_out, answers = _try_all(baseline, space, sample, solve, gammas, lambdas, searching)
    trials = Trials.of_folds(baseline, held_out, answers, sample.labeled, prefer)
    settings = [Setting(*pair, cost) for pair in gammas for cost in lambdas]
    ranked = [settings[place] for place in trials.ranked()]
    nested = [settings[place] for place in trials.nested_settings()]

    checking = stage(progress, "holding labels out", 0.55, SEARCH_SHARE)
    plans = [[ranked[0]] * len(nested), nested]
    at_best, at_nested = _on_all_rows(baseline, space, solve, plans, checking)
    progress("fitting", SEARCH_SHARE)

    def choice(place: int, held_out: Floats) -> LandmarkChoice:
        runner_up = partial(later_choice, place + 1) if place + 1 < len(ranked) else None
        answers = baseline.answers(at_nested)
        return LandmarkChoice(baseline, ranked[place], held_out, answers, runner_up, space)

    def later_choice(place: int) -> LandmarkChoice:
        again = stage(progress, "holding labels out", SEARCH_SHARE, SEARCH_SHARE)
        plan = [ranked[place]] * len(nested)
        return choice(place, _on_all_rows(baseline, space, solve, [plan], again)[0])

    return choice(0, at_best)


def _draw_landmarks(baseline: KernelBaseline, rng: np.random.Generator) -> Ints:
    """With every labeled row among them, f can be the baseline."""
    labeled = rng.permutation(baseline.training.labeled)[:LABELED_LANDMARKS]
    return np.concatenate(
        [labeled, rng.permutation(baseline.training.unlabeled)[:UNLABELED_LANDMARKS]]
    )


@dataclass(frozen=True)
class LossRows:
    """The k rows whose losses a fit adds up: the labeled ones, and all or some of the others."""

    features: Floats
    basis: Floats
    """(k, r)."""
    counts: Floats
    """(k,) how many unlabeled rows each stands for, which is 0 for a labeled one."""
    labeled: Ints
    gram: Floats
    """(r, r) UᵀU over all the rows that these stand for."""

    @classmethod
    def all(cls, baseline: KernelBaseline, space: LandmarkSpace) -> Self:
        counts = np.ones(len(space.basis), dtype=np.float32)
        counts[baseline.training.labeled] = 0
        gram = weighted_gram(space.basis, np.ones(len(counts)))
        return cls(baseline.features, space.basis, counts, baseline.training.labeled, gram)

    @classmethod
    def sample(
        cls, baseline: KernelBaseline, space: LandmarkSpace, size: int, rng: np.random.Generator
    ) -> Self:
        """A row that few others are like is likelier to be drawn, and then counts for fewer."""
        labeled, leverage = baseline.training.labeled, squared_norms(space.basis).astype(np.float64)
        appeal = leverage + (leverage.mean() or 1.0)
        chances = np.minimum(size * appeal / appeal[baseline.training.unlabeled].sum(), 1)
        chances[labeled] = 1
        drawn = np.flatnonzero(rng.random(len(chances)) < chances)
        basis, counts = space.basis[drawn], (1 / chances[drawn]).astype(np.float32)
        gram = weighted_gram(basis, counts)
        counts[labeled := drawn.searchsorted(labeled)] = 0
        return cls(baseline.features[drawn], basis, counts, labeled, gram)


def _try_all(
    baseline: KernelBaseline,
    space: LandmarkSpace,
    rows: LossRows,
    solve: FoldSolver,
    gammas: list[tuple[float, float]],
    lambdas: tuple[float, ...],
    report: Report,
) -> tuple[Floats, Ints]:
    """(settings, l, outputs) held out, and (settings, folds, k) answers on `rows`."""

    def at(fold: LandmarkFold, pair: tuple[float, float]) -> tuple[Floats, Ints]:
        solved = fold.solve(solve, LandmarkSystem(space, *pair), lambdas)
        return fold.on_labels(solved), fold_answers(baseline, solved)

    held_out, answers = np.zeros((len(gammas) * len(lambdas), *baseline.targets.shape)), []
    for number, report_fold in in_turn(range(len(baseline.folds)), report):
        fold, scored = LandmarkFold(baseline, rows, number), baseline.folds.scored[number]
        tried = in_threads(partial(at, fold), gammas, report_fold, MAX_THREADS)
        outputs, its_answers = map(np.concatenate, zip(*tried, strict=True))
        held_out[:, scored] = outputs[:, scored]
        answers.append(its_answers)
    return held_out, np.concatenate(answers, axis=1)


def _on_all_rows(
    baseline: KernelBaseline,
    space: LandmarkSpace,
    solve: FoldSolver,
    plans: list[list[Setting]],
    report: Report,
) -> Floats:
    """(plans, l, outputs) held out. A plan has a setting for each fold."""
    rows = LossRows.all(baseline, space)

    def at(task: tuple[int, Setting], report: Report) -> Floats:
        number, (gamma_a, gamma_i, lambda_) = task
        fold, system = LandmarkFold(baseline, rows, number), LandmarkSystem(space, gamma_a, gamma_i)
        outputs: Floats = fold.on_labels(fold.solve(solve, system, (lambda_,), report))[0]
        return outputs

    tasks = sorted({task for plan in plans for task in enumerate(plan)})
    solved = dict(zip(tasks, in_reporting_threads(at, tasks, report, MAX_THREADS), strict=True))
    return baseline.folds.own(
        np.array([[solved[task] for task in enumerate(plan)] for plan in plans])
    )


def _gamma_grid(
    baseline: KernelBaseline, params: GraphParams, laplacian: csr_matrix
) -> list[tuple[float, float]]:
    """Pairs of γ_A and γ_I."""
    outputs = baseline.function(baseline.features)
    roughness = float(np.vdot(outputs, laplacian @ outputs))
    # Where all of a row's neighbours are its copies, the graph has nothing to say.
    unit = len(baseline.targets) / roughness if roughness > 1e-12 * np.vdot(outputs, outputs) else 0
    smoothing = given_or(params.gamma_i, _scaled(_GRAPH_SHARES, unit))
    return list(product(given_or(params.gamma_a, _RIDGES), smoothing))


def _lambda_grid(baseline: KernelBaseline, given: float | None) -> tuple[float, ...]:
    unit = len(baseline.targets) / len(baseline.training.unlabeled)
    return given_or(given, _scaled(_TETHER_SHARES, unit))


def _scaled(shares: tuple[float, ...], unit: float) -> tuple[float, ...]:
    """Round values, which a user can give back as parameters."""
    return tuple(sorted({min(float(f"{share * unit:.2g}"), MAX_COST) for share in shares}))


class LandmarkFold:
    def __init__(self, baseline: KernelBaseline, rows: LossRows, number: int) -> None:
        self.rows, self.hidden = rows, baseline.folds.hidden[number]
        self.at_labels = rows.basis[rows.labeled].astype(np.float64)
        self.kept_gram = weighted_gram(self.at_labels, 1.0 - self.hidden)
        supervised = replace(baseline.function, alpha=baseline.refits[number].alpha)(rows.features)
        self._targets = fold_targets(baseline, supervised[None], rows.labeled, self.hidden[None])

    def solve(
        self,
        solve: FoldSolver,
        system: LandmarkSystem,
        lambdas: tuple[float, ...],
        report: Report = no_report,
    ) -> Floats:
        """(λ, 1, outputs, k)."""
        smoother = partial(_LandmarkSmoother, self, system)
        return solve(FoldProblems(smoother, lambdas, *self._targets, report))

    def on_labels(self, solved: Floats) -> Floats:
        """(λ, l, outputs)."""
        return solved[:, 0][..., self.rows.labeled].swapaxes(1, 2).astype(np.float64)


class _LandmarkSmoother:
    """It factors one r × r system for each λ."""

    def __init__(
        self, fold: LandmarkFold, system: LandmarkSystem, lambdas: tuple[float, ...]
    ) -> None:
        self._fold, self._lambdas = fold, np.array(lambdas)[:, None, None, None]
        tethered_gram = fold.rows.gram - fold.kept_gram
        self._systems = [system.factor(fold.kept_gram + cost * tethered_gram) for cost in lambdas]

    def keep(self, lambdas: Bools) -> None:
        self._lambdas = self._lambdas[lambdas]
        self._systems = [self._systems[place] for place in np.flatnonzero(lambdas)]

    def __call__(self, targets: Floats) -> Floats:
        fold, rows = self._fold, self._fold.rows
        # The labels' part is in double precision, as a tiny λ and γ would magnify its rounding.
        at_labels = np.where(fold.hidden, self._lambdas, 1) * targets[..., rows.labeled]
        pulled = stacked_product(at_labels, fold.at_labels)
        pulled += self._lambdas * stacked_product(targets * rows.counts, rows.basis)
        solved = [
            system.solve(each.T).T for system, (each,) in zip(self._systems, pulled, strict=True)
        ]
        return stacked_product(np.stack(solved, dtype=np.float32)[:, None], rows.basis.T)
