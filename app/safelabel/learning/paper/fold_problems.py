"""The problems that cross-validation solves. A held-out row stays in them as an unlabeled one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.numerics.threads import Report, no_report
from safelabel.learning.paper.twin import Twin

_MAX_STEPS = 30
_SETTLED = 1e-3
_RELAXATION = 1.6


class Smoother(Protocol):
    """Least squares under the penalty, at a cost of 1 on a fold's labels and λ on other rows."""

    def __call__(self, targets: Floats) -> Floats:
        """The outputs. Both are (λ, folds, outputs, n)."""

    def keep(self, lambdas: Bools) -> None:
        """Drop the other values of λ."""


@dataclass(frozen=True)
class FoldProblems:
    """Some folds and values of λ at one (γ_A, γ_I). Arrays of rows end in (folds, outputs, n)."""

    smoother: Callable[[tuple[float, ...]], Smoother]
    """Gives the least-squares solver for some values of λ."""
    lambdas: tuple[float, ...]
    targets: Floats
    """t: the labels that a fold keeps, and elsewhere the supervised model fitted to those."""
    tethered: Floats
    """1 where t is the supervised model, and 0 where it is a label."""
    trusted: Bools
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
    twin: Twin, supervised: Floats, labeled: Ints, hidden: Bools
) -> tuple[Floats, Floats, Bools]:
    """`targets`, `tethered` and `trusted`, from each fold's g as (folds, n, outputs)."""
    targets = supervised.swapaxes(1, 2).astype(np.float32, order="C")
    tethered = np.ones_like(targets[:, :1])
    tethered[:, 0, labeled] = hidden
    targets[..., labeled] = np.where(hidden[:, None], targets[..., labeled], twin.targets.T)
    trusted = np.zeros_like(tethered, dtype=bool)
    if twin.training.trusted is not None:
        trusted[:, 0, labeled] = twin.training.trusted & ~hidden
    return targets, tethered, trusted
