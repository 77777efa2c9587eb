"""Training a method whose held-out outputs have no shortcut: it is solved again for every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Generic, TypeVar

import numpy as np

from app.learning.contract import Bools, Fit, Floats, Method, Progress, TrainingSet
from app.learning.dense.anchor import Anchor, own_fold
from app.learning.dense.coding import class_scores
from app.learning.dense.kernels import Expansion
from app.learning.dense.machine import Machine
from app.learning.dense.memory import MAX_THREADS, kernel_over_rows
from app.learning.dense.model import Classifier, KernelModel
from app.learning.dense.overruling import Overruling
from app.learning.dense.params import MAX_ROWS, KernelParams
from app.learning.dense.problem import Problem
from app.learning.dense.report import as_used, semi_supervised_fit
from app.learning.dense.selection import best_setting, nested_classes
from app.learning.memo import Memo
from app.learning.threads import Report, in_reporting_threads

P = TypeVar("P", bound=KernelParams)


@dataclass(frozen=True)
class Refitting(Generic[P]):
    """A held-out row stays in the problem as an unlabeled one."""

    twin: Callable[[TrainingSet, P, int], Anchor]
    solve: Callable[[Problem, P], Machine]
    settings: Callable[[P], Sequence[P]] | None = None
    """Those to choose among, if there is a choice."""

    def as_method(self, name: str, summary: str, params: type[P], twin: str) -> Method[P]:
        return Method(
            name=name,
            summary=summary,
            params=params,
            fit=self._fit,
            shortcut=None if self.settings else self._scores,
            predictor=KernelModel,
            twin=twin,
            max_rows=MAX_ROWS,
            memory=kernel_over_rows,
        )

    def _fit(self, training: TrainingSet, params: P, seed: int, progress: Progress) -> Fit:
        progress("building the kernel", 0)
        anchor = self.twin(training, params, seed)
        problem, settings = pose(anchor, seed), self.settings(params) if self.settings else [params]

        def solve_without(task: tuple[P, Bools], report: Report) -> Machine:
            setting, fold = task
            labeled, targets = problem.labeled[~fold], problem.targets[~fold]
            part = replace(problem, labeled=labeled, targets=targets, report=report)
            return self.solve(part, setting)

        # The fits on all labels join the folds' fits, so that no core waits for the choice.
        left_out = [np.zeros_like(anchor.folds[0]), *anchor.folds]
        tasks = list(product(settings, left_out))
        machines = in_reporting_threads(
            solve_without, tasks, partial(progress, "fitting"), MAX_THREADS
        )
        outputs = np.stack([machine.outputs(problem.gram)[problem.labeled] for machine in machines])
        by_setting = outputs.reshape(len(settings), len(left_out), *problem.targets.shape)
        held_out = own_fold(by_setting[:, 1:], anchor.folds)
        best = best_setting(held_out, anchor.targets)
        machine = machines[best * len(left_out)]
        return semi_supervised_fit(
            anchor,
            KernelModel.of(anchor, _classifier(anchor, machine, held_out[best])),
            as_used(settings[best], width=anchor.width),
            held_out[best],
            nested_classes(held_out, anchor.targets, anchor.folds),
            machine.convergence,
        )

    def _scores(
        self, training: TrainingSet, params: P, seed: int, progress: Progress
    ) -> tuple[Floats, Floats]:
        anchor = self.twin(training, params, seed)
        problem = replace(pose(anchor, seed), report=partial(progress, "fitting"))
        outputs = self.solve(problem, params).outputs(problem.gram)
        return class_scores(outputs), class_scores(anchor.function(anchor.features))


def pose(anchor: Anchor, seed: int) -> Problem:
    gram = anchor.function.kernel(anchor.features, anchor.features)
    # Room for one more such matrix, or for the sparse graphs of a small table.
    memo = Memo(gram.nbytes + 2**20)
    return Problem(anchor.features, gram, anchor.training.labeled, anchor.targets, seed, memo)


def _classifier(anchor: Anchor, machine: Machine, held_out: Floats) -> Classifier:
    labeled, unlabeled = anchor.training.labeled, anchor.training.unlabeled
    support = np.concatenate([labeled, unlabeled[machine.alpha[unlabeled].any(axis=1)]])
    function = Expansion(
        anchor.function.kernel, anchor.features[support], machine.alpha[support], machine.intercept
    )
    classifier = Classifier.calibrated(function, held_out, anchor)
    if machine.corrections is None:
        return classifier
    return replace(classifier, overruling=Overruling(anchor.features, machine.corrections))
