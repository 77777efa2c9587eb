"""Training a method whose held-out outputs have no shortcut: it is solved again for every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Generic, TypeVar

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.method import Fit, Method, Progress, TrainingSet
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.paper.baseline import KernelBaseline, Trials
from safelabel.learning.paper.kernels import Expansion, KernelFit, NearestCorrection
from safelabel.learning.paper.model import Classifier, KernelModel, as_used, semi_supervised_fit
from safelabel.learning.paper.params import MAX_ROWS, MAX_THREADS, KernelParams, kernel_over_rows
from safelabel.learning.tasks.task import Task
from safelabel.threads import Report, in_reporting_threads, no_report

P = TypeVar("P", bound=KernelParams)


@dataclass(frozen=True)
class Problem:
    features: Floats
    gram: Floats
    labeled: Ints
    task: Task
    targets: Floats
    """(l, outputs), or (l,) signs in a problem of one class against the rest."""
    seed: int
    memo: Memo
    """Shared by the folds, which have the same rows."""
    report: Report = no_report

    @cached_property
    def unlabeled(self) -> Ints:
        return np.delete(np.arange(len(self.gram)), self.labeled)

    @property
    def labeled_gram(self) -> Floats:
        gram: Floats = self.gram[np.ix_(self.labeled, self.labeled)]
        return gram

    def per_row(self, labeled: Floats | float, unlabeled: Floats | float) -> Floats:
        values = np.empty((len(self.gram), *np.shape(labeled)[1:]))
        values[self.labeled], values[self.unlabeled] = labeled, unlabeled
        return values

    def over_all_rows(self, supervised: KernelFit) -> KernelFit:
        return replace(supervised, alpha=self.per_row(supervised.alpha, 0))

    def on_unlabeled(self, fit: KernelFit) -> Floats:
        return fit.outputs(self.gram)[self.unlabeled]


@dataclass(frozen=True)
class Refitting(Generic[P]):
    """A held-out row stays in the problem as an unlabeled one."""

    fit_baseline: Callable[[TrainingSet, P, int], KernelBaseline]
    solve: Callable[[Problem, P], KernelFit]
    settings: Callable[[P], Sequence[P]] | None = None
    """Those to choose among, if there is a choice."""

    def as_method(self, name: str, summary: str, params: type[P], baseline: str) -> Method[P]:
        return Method(
            name=name,
            summary=summary,
            params=params,
            fit=self._fit,
            shortcut=None if self.settings else self._scores,
            baseline=baseline,
            max_rows=MAX_ROWS,
            memory=kernel_over_rows,
        )

    def _fit(self, training: TrainingSet, params: P, seed: int, progress: Progress) -> Fit:
        progress("building the kernel", 0)
        baseline = self.fit_baseline(training, params, seed)
        problem, settings = pose(baseline), self.settings(params) if self.settings else [params]

        def solve_without(task: tuple[P, Bools], report: Report) -> KernelFit:
            setting, fold = task
            labeled, targets = problem.labeled[~fold], problem.targets[~fold]
            part = replace(problem, labeled=labeled, targets=targets, report=report)
            return self.solve(part, setting)

        # The fits on all labels join the folds' fits, so that no core waits for the choice.
        left_out = [np.zeros_like(baseline.folds.hidden[0]), *baseline.folds.hidden]
        tasks = list(product(settings, left_out))
        fits = in_reporting_threads(solve_without, tasks, partial(progress, "fitting"), MAX_THREADS)
        outputs = np.stack([fit.outputs(problem.gram) for fit in fits])
        by_setting = outputs.reshape(len(settings), len(left_out), *outputs.shape[1:])
        held_out = baseline.folds.own(by_setting[:, 1:, problem.labeled])
        one_class = baseline.predicts_one_class(baseline.answers(by_setting[:, 0]), held_out)
        trials = Trials(baseline, held_out, one_class)
        best = trials.ranked()[0]
        fit = fits[best * len(left_out)]
        return semi_supervised_fit(
            baseline,
            KernelModel.of(baseline, _classifier(baseline, fit, held_out[best])),
            as_used(settings[best], width=baseline.width),
            held_out[best],
            trials.nested_answers(),
            fit.convergence,
        )

    def _scores(
        self, training: TrainingSet, params: P, seed: int, progress: Progress
    ) -> tuple[Floats, Floats]:
        baseline = self.fit_baseline(training, params, seed)
        problem = replace(pose(baseline), report=partial(progress, "fitting"))
        outputs = self.solve(problem, params).outputs(problem.gram)
        return baseline.scores(outputs), baseline.scores(baseline.function(baseline.features))


def pose(baseline: KernelBaseline) -> Problem:
    gram = baseline.function.kernel(baseline.features, baseline.features)
    # Room for one more such matrix, or for the sparse graphs of a small table.
    memo = Memo(gram.nbytes + 2**20)
    return Problem(
        baseline.features,
        gram,
        baseline.training.labeled,
        baseline.training.task,
        baseline.targets,
        baseline.seed,
        memo,
    )


def _classifier(baseline: KernelBaseline, fit: KernelFit, held_out: Floats) -> Classifier:
    labeled, unlabeled = baseline.training.labeled, baseline.training.unlabeled
    support = np.concatenate([labeled, unlabeled[fit.alpha[unlabeled].any(axis=1)]])
    function = Expansion(
        baseline.function.kernel, baseline.features[support], fit.alpha[support], fit.intercept
    )
    classifier = Classifier.calibrated(function, held_out, baseline)
    if fit.corrections is None:
        return classifier
    return replace(classifier, correction=NearestCorrection(baseline.features, fit.corrections))
