"""Solving a fold of the cross-validation on landmarks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.numerics.distances import squared_norms
from safelabel.learning.numerics.threads import Report, no_report
from safelabel.learning.paper.fold_problems import FoldProblems, FoldSolver, fold_targets
from safelabel.learning.paper.landmarks.products import weighted_gram
from safelabel.learning.paper.landmarks.space import LandmarkSpace
from safelabel.learning.paper.landmarks.system import LandmarkSystem
from safelabel.learning.paper.smoother import times
from safelabel.learning.paper.twin import Twin


@dataclass(frozen=True)
class Rows:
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
    def all(cls, twin: Twin, space: LandmarkSpace) -> Self:
        counts = np.ones(len(space.basis), dtype=np.float32)
        counts[twin.training.labeled] = 0
        gram = weighted_gram(space.basis, np.ones(len(counts)))
        return cls(twin.features, space.basis, counts, twin.training.labeled, gram)

    @classmethod
    def sample(cls, twin: Twin, space: LandmarkSpace, size: int, rng: np.random.Generator) -> Self:
        """A row that few others are like is likelier to be drawn, and then counts for fewer."""
        labeled, leverage = twin.training.labeled, squared_norms(space.basis).astype(np.float64)
        appeal = leverage + (leverage.mean() or 1.0)
        chances = np.minimum(size * appeal / appeal[twin.training.unlabeled].sum(), 1)
        chances[labeled] = 1
        drawn = np.flatnonzero(rng.random(len(chances)) < chances)
        basis, counts = space.basis[drawn], (1 / chances[drawn]).astype(np.float32)
        gram = weighted_gram(basis, counts)
        counts[labeled := drawn.searchsorted(labeled)] = 0
        return cls(twin.features[drawn], basis, counts, labeled, gram)


class LandmarkFold:
    def __init__(self, twin: Twin, rows: Rows, number: int) -> None:
        self.rows, self.hidden = rows, twin.folds.hidden[number]
        self.at_labels = rows.basis[rows.labeled].astype(np.float64)
        self.kept_gram = weighted_gram(self.at_labels, 1.0 - self.hidden)
        supervised = replace(twin.function, alpha=twin.refits[number].alpha)(rows.features)
        self._targets = fold_targets(twin, supervised[None], rows.labeled, self.hidden[None])

    def outputs(
        self,
        solve: FoldSolver,
        system: LandmarkSystem,
        lambdas: tuple[float, ...],
        report: Report = no_report,
    ) -> Floats:
        """(λ, l, outputs) on the labeled rows."""
        smoother = partial(_Smoother, self, system)
        solved = solve(FoldProblems(smoother, lambdas, *self._targets, report))
        return solved[:, 0][..., self.rows.labeled].swapaxes(1, 2).astype(np.float64)


class _Smoother:
    """It factors one r × r system for each λ."""

    def __init__(
        self, fold: LandmarkFold, system: LandmarkSystem, lambdas: tuple[float, ...]
    ) -> None:
        self._fold, self._lambdas = fold, np.array(lambdas)[:, None, None, None]
        tethered_gram = fold.rows.gram - fold.kept_gram
        self._inverses = [system.inverse(fold.kept_gram + cost * tethered_gram) for cost in lambdas]

    def keep(self, lambdas: Bools) -> None:
        self._lambdas = self._lambdas[lambdas]
        self._inverses = [self._inverses[place] for place in np.flatnonzero(lambdas)]

    def __call__(self, targets: Floats) -> Floats:
        fold, rows = self._fold, self._fold.rows
        # The labels' part is in double precision, as a tiny λ and γ would magnify its rounding.
        at_labels = np.where(fold.hidden, self._lambdas, 1) * targets[..., rows.labeled]
        pulled = times(at_labels, fold.at_labels)
        pulled += self._lambdas * times(targets * rows.counts, rows.basis)
        solved = [
            inverse(each.T).T for inverse, (each,) in zip(self._inverses, pulled, strict=True)
        ]
        return times(np.stack(solved, dtype=np.float32)[:, None], rows.basis.T)
