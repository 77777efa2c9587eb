"""The paper's cross-validation of γ_A, γ_I and λ.

A held-out row stays in the problem as an unlabeled one. Settings with one ratio γ_I / γ_A share an
eigendecomposition, and every fold and λ is a column of the same matrix products.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, product
from typing import NamedTuple, Protocol

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.method import Fit, Progress, stage
from safelabel.learning.paper.baseline import KernelBaseline, Preference, Trials
from safelabel.learning.paper.kernels import Expansion
from safelabel.learning.paper.manifold import Manifold, Solution, System, WeightedSystem
from safelabel.learning.paper.model import (
    Classifier,
    GraphSystem,
    Influence,
    KernelModel,
    LinearInfluence,
    as_used,
    semi_supervised_fit,
)
from safelabel.learning.paper.params import (
    BASELINE_RIDGE,
    GAMMAS,
    LAMBDAS,
    MAX_THREADS,
    GraphParams,
    given_or,
)
from safelabel.threads import Report, in_reporting_threads, no_report

SEARCH_SHARE = 0.8
"""Roughly how much of a fit's time the search takes."""

_MAX_STEPS = 30
_SETTLED = 1e-3
_RELAXATION = 1.6


class Setting(NamedTuple):
    gamma_a: float
    gamma_i: float
    lambda_: float


@dataclass(frozen=True)
class Choice(ABC):
    baseline: KernelBaseline
    setting: Setting
    held_out: Floats
    """(l, outputs) at this setting."""
    nested: Ints
    """(l,) held-out answers, with each fold left out of the choice as well."""
    runner_up: Callable[[], "Choice"] | None
    """Gives the next best, if there is one."""

    @property
    @abstractmethod
    def system(self) -> System:
        """With this setting's penalty."""

    @abstractmethod
    def express(self, solution: Solution) -> tuple[Expansion, Influence]:
        """A solution of that system as a function of any row, and how the labels led to it."""

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    def costs(self) -> Floats:
        """r: 1 on labeled rows and λ on the others."""
        costs = np.full(len(self.baseline.features), self.setting.lambda_)
        costs[self.baseline.training.labeled] = 1
        return costs


def graph_fit(params: GraphParams, choice: Choice, solve: Callable[[Choice], Solution]) -> Fit:
    """The fit to all labels. It may predict one class where its folds did not, and gives way."""
    baseline, task = choice.baseline, choice.baseline.training.task
    best = fit = _fit_of(params, choice, solve(choice))
    while baseline.predicts_one_class(
        task.strata(task.answer(fit.prediction.probabilities)), choice.held_out
    ):
        if choice.runner_up is None:
            return best
        choice = choice.runner_up()
        fit = _fit_of(params, choice, solve(choice))
    return fit


def _fit_of(params: GraphParams, choice: Choice, solution: Solution) -> Fit:
    baseline, (function, influence) = choice.baseline, choice.express(solution)
    model = KernelModel.of(
        baseline, Classifier.calibrated(function, choice.held_out, baseline), influence
    )
    used = as_used(params, width=baseline.width, **choice.setting._asdict())
    fit = semi_supervised_fit(
        baseline, model, used, choice.held_out, choice.nested, solution.convergence
    )
    return replace(fit, weight=solution.weights, notes=fit.notes + choice.notes)


class FoldSmoother(Protocol):
    """Least squares under the penalty, at a cost of 1 on a fold's labels and λ on other rows."""

    def __call__(self, targets: Floats) -> Floats:
        """The outputs. Both are (λ, folds, outputs, n)."""

    def keep(self, lambdas: Bools) -> None:
        """Drop the other values of λ."""


@dataclass(frozen=True)
class FoldProblems:
    """Some folds and values of λ at one (γ_A, γ_I). Arrays of rows end in (folds, outputs, n)."""

    smoother: Callable[[tuple[float, ...]], FoldSmoother]
    """Gives the least-squares solver for some values of λ."""
    lambdas: tuple[float, ...]
    targets: Floats
    """t: the labels that a fold keeps, and elsewhere the supervised model fitted to those."""
    tethered: Floats
    """1 where t is the supervised model, and 0 where it is a label."""
    confirmed: Bools
    """Where t is a label that a reviewer has confirmed."""
    report: Report = no_report

    def minimise(self, shrink: Callable[[Floats], Floats]) -> Floats:
        """Minimise Σ_i r_i loss(f_i − t_i) plus the penalty, by over-relaxed ADMM.

        `shrink(v)` is the e that minimises loss(e) + ‖e − v‖². The first step is the fit at μ = 1.
        """
        smooth = self.smoother(self.lambdas)
        residual = np.zeros((len(self.lambdas), *self.targets.shape), dtype=np.float32)
        dual, outputs = np.zeros_like(residual), np.empty_like(residual)
        moving = np.arange(len(self.lambdas))
        for done in range(_MAX_STEPS):
            self.report(done / _MAX_STEPS)
            outputs[moving] = smooth(self.targets + residual - dual)
            step = outputs[moving] - self.targets - residual
            dual += residual + _RELAXATION * step
            previous, residual = residual, shrink(dual)
            dual -= residual
            change = np.maximum(np.abs(step), np.abs(residual - previous)).max(axis=(1, 2, 3))
            unsettled = change >= _SETTLED
            if not unsettled.any():
                break
            if not unsettled.all():
                moving, residual, dual = moving[unsettled], residual[unsettled], dual[unsettled]
                smooth.keep(unsettled)
        return outputs


FoldSolver = Callable[[FoldProblems], Floats]
"""A method's own part in the search. It gives (λ, folds, outputs, n)."""


def fold_targets(
    baseline: KernelBaseline, supervised: Floats, labeled: Ints, hidden: Bools
) -> tuple[Floats, Floats, Bools]:
    """`targets`, `tethered` and `confirmed`, from each fold's g as (folds, n, outputs)."""
    targets = supervised.swapaxes(1, 2).astype(np.float32, order="C")
    tethered = np.ones_like(targets[:, :1])
    tethered[:, 0, labeled] = hidden
    targets[..., labeled] = np.where(hidden[:, None], targets[..., labeled], baseline.targets.T)
    confirmed = np.zeros_like(tethered, dtype=bool)
    confirmed[:, 0, labeled] = baseline.training.supervision.is_confirmed & ~hidden
    return targets, tethered, confirmed


def fold_answers(baseline: KernelBaseline, solved: Floats) -> Ints:
    """(λ, folds, n) from a `FoldSolver`'s outputs. They are kept for every setting, so small."""
    task = baseline.training.task
    strata = task.strata(baseline.answers(solved.swapaxes(-1, -2)))
    return strata.astype(np.min_scalar_type(len(task.kinds)))


@dataclass(frozen=True)
class ExactChoice(Choice):
    manifold: Manifold
    neighbors: int

    @property
    def system(self) -> WeightedSystem:
        penalty = self.manifold.penalty(self.setting.gamma_a, self.setting.gamma_i)
        return WeightedSystem(self.manifold.basis, penalty)

    def express(self, solution: Solution) -> tuple[Expansion, LinearInfluence]:
        baseline, (gamma_a, gamma_i, _) = self.baseline, self.setting
        alpha = self.manifold.to_alpha @ solution.coefficients
        graph = GraphSystem(
            solution.pull, gamma_a, gamma_i, self.neighbors, baseline.training.labeled
        )
        function = Expansion(baseline.function.kernel, baseline.features, alpha)
        return function, LinearInfluence(baseline.targets, BASELINE_RIDGE, graph)


def cross_validate_exactly(
    baseline: KernelBaseline,
    params: GraphParams,
    lambda_: float | None,
    solve: FoldSolver,
    prefer: Preference,
    progress: Progress,
) -> ExactChoice:
    progress("building the kernel and graph", 0)
    memo, labeled, folds = baseline.training.memo, baseline.training.labeled, baseline.folds
    manifold = memo(Manifold.build, baseline.function.kernel, baseline.features, params.neighbors)
    targets, tethered, confirmed = fold_targets(
        baseline, baseline.fold_outputs(), labeled, folds.hidden
    )
    grid = product(given_or(params.gamma_a, GAMMAS), given_or(params.gamma_i, GAMMAS))
    gammas, lambdas = sorted(grid, key=_ratio), given_or(lambda_, LAMBDAS)

    def hold_out(alike: list[tuple[float, float]], report: Report) -> list[tuple[Floats, Ints]]:
        spectrum, vectors = memo(Manifold.deformed_kernel, manifold, _ratio(alike[0]))
        tried: list[tuple[Floats, Ints]] = []
        for gamma_a, _ in alike:
            report((len(tried) + 1) / (len(alike) + 1))
            smoother = partial(ExactSmoother, spectrum, vectors, gamma_a, labeled, folds.hidden)
            solved = solve(FoldProblems(smoother, lambdas, targets, tethered, confirmed))
            held_out = folds.own(solved[..., labeled].swapaxes(-1, -2))
            tried.append((held_out.astype(np.float64), fold_answers(baseline, solved)))
        return tried

    groups = [list(alike) for _, alike in groupby(gammas, _ratio)]
    searching = stage(progress, "cross-validating", 0, SEARCH_SHARE)
    tried = chain.from_iterable(in_reporting_threads(hold_out, groups, searching, MAX_THREADS))
    held_out, answers = map(np.concatenate, zip(*tried, strict=True))
    trials = Trials.of_folds(baseline, held_out, answers, labeled, prefer)
    settings = [Setting(*pair, cost) for pair in gammas for cost in lambdas]
    nested = trials.nested_answers()

    def first_of(ranked: Ints) -> ExactChoice:
        best, runner_up = ranked[0], partial(first_of, ranked[1:]) if len(ranked) > 1 else None
        return ExactChoice(
            baseline, settings[best], held_out[best], nested, runner_up, manifold, params.neighbors
        )

    progress("fitting", SEARCH_SHARE)
    return first_of(trials.ranked())


def _ratio(gammas: tuple[float, float]) -> float:
    """γ_I / γ_A, rounded so that equal ratios compare equal."""
    return float(f"{gammas[1] / gammas[0]:.12g}")


class ExactSmoother:
    """Maps targets v to the f that minimises Σ_i r_i ‖f_i − v_i‖² + γ_A ‖f‖² in a kernel's norm.

    r is 1 on the labels that a fold keeps, and λ on every other row. A weight of λ on all rows
    is diagonal in the kernel's eigenvectors; the kept labels are a small correction to that.
    Arrays of rows are (λ, folds, outputs, n).
    """

    def __init__(
        self,
        spectrum: Floats,
        vectors: Floats,
        gamma_a: float,
        labeled: Ints,
        folds: Bools,
        lambdas: tuple[float, ...],
    ) -> None:
        self._labeled = labeled
        # The vectors are orthonormal, so single precision is enough for the two large products.
        self._vectors = vectors.astype(np.float32)
        self._at_labels = vectors[labeled]
        costs = np.array(lambdas)[:, None]
        variance = spectrum / (gamma_a + costs * spectrum)
        self._variance = variance[:, None, None, :]
        self._shrinkage = (costs * variance)[:, None, None, :]
        self._gains = np.stack(
            [self._gain(row, 1 - cost, folds) for row, cost in zip(variance, lambdas, strict=True)]
        )

    def keep(self, lambdas: Bools) -> None:
        """Drop the other values of λ."""
        self._variance = self._variance[lambdas]
        self._shrinkage = self._shrinkage[lambdas]
        self._gains = self._gains[lambdas]

    def __call__(self, targets: Floats) -> Floats:
        coefficients = self._shrinkage * stacked_product(targets, self._vectors)
        missed = targets[..., self._labeled] - stacked_product(coefficients, self._at_labels.T)
        coefficients += self._variance * stacked_product(missed @ self._gains, self._at_labels)
        return stacked_product(coefficients.astype(np.float32), self._vectors.T)

    def _gain(self, variance: Floats, extra_weight: float, folds: Bools) -> Floats:
        """(folds, l, l) by Woodbury's identity, zero in the rows and columns held out."""
        factor = self._at_labels * np.sqrt(variance)
        inverse = np.linalg.inv(extra_weight * (factor @ factor.T) + np.eye(len(factor)))
        removed = [
            inverse[:, fold] @ np.linalg.solve(inverse[np.ix_(fold, fold)], inverse[fold])
            for fold in folds
        ]
        kept = ~folds[:, :, None] & ~folds[:, None, :]
        gain: Floats = extra_weight * (inverse - np.stack(removed)) * kept
        return gain


def stacked_product(stacked: Floats, matrix: Floats) -> Floats:
    """One large product, where `@` would make many small ones."""
    product = stacked.reshape(np.prod(stacked.shape[:-1]), -1) @ matrix
    return product.reshape(*stacked.shape[:-1], -1)
