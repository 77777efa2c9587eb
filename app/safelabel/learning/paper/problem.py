"""One semi-supervised problem, as the methods that are refitted for each fold see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.contract import Convergence
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.threads import Report, in_turn, no_report
from safelabel.learning.paper.kernel_fit import KernelFit
from safelabel.learning.paper.margin import separate, side_by_side, signs_of


@dataclass(frozen=True)
class Problem:
    features: Floats
    gram: Floats
    labeled: Ints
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

    def svm(self, cost: float) -> KernelFit:
        return self.over_all_rows(separate(self.labeled_gram, self.targets, cost))

    def on_unlabeled(self, fit: KernelFit) -> Floats:
        return fit.outputs(self.gram)[self.unlabeled]

    def overrule(self, svm: KernelFit, signs: Floats, convergence: Convergence) -> KernelFit:
        """The SVM, moved to its margin on each unlabeled row where `signs` disagrees with it."""
        outputs = self.on_unlabeled(svm)
        corrections = np.where(signs == signs_of(outputs), 0, signs - outputs)
        return replace(svm, corrections=self.per_row(0, corrections), convergence=convergence)

    def one_against_rest(self, solve: Callable[["Problem"], KernelFit], cost: float) -> KernelFit:
        """`solve` sees both signs and unlabeled rows. Without them, the SVM is all there is."""
        fits = []
        for signs, report in in_turn(list(signs_of(self.targets.T)), self.report):
            part = replace(self, targets=signs, report=report)
            solvable = len(np.unique(signs)) == 2 and len(self.unlabeled)
            fits.append(solve(part) if solvable else part.svm(cost))
        return side_by_side(fits)
