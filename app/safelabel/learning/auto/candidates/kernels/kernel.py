"""One kernel, fitted by ridge regression at each of the recipe's ridges."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.kernels.families import Family, Member
from safelabel.learning.auto.candidates.kernels.ridge import Basis, RidgePath, normal_matrix
from safelabel.learning.auto.candidates.kernels.term import KernelPart, Smoother
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.folds import Fold
from safelabel.learning.numerics.distances import squared_norms
from safelabel.learning.numerics.threads import Report, in_turn, no_report


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    parts: tuple[Member, ...]
    """The kernel is the mean of these, each centred and scaled to a unit mean diagonal."""
    prior: float = 1.0
    blinded: tuple[tuple[Fold, "Kernel"], ...] = ()
    """For a kernel that labels have shaped: each fold of the points, and its form without them."""
    _bases: dict[int, Basis] = field(default_factory=dict, init=False)

    def basis(self, n_points: int) -> Basis:
        """Kept from the trial for later fits, unless it is large."""
        basis = self._bases.get(n_points) or Basis.of(self.parts, n_points)
        if n_points <= recipe.KEPT_BASIS:
            self._bases[n_points] = basis
        return basis

    def blind_to(self, hidden: Bools) -> "Kernel":
        """The form that has seen the most labels, but none of these."""
        blind = [
            (fold.hidden.sum(), form) for fold, form in self.blinded if fold.hidden[hidden].all()
        ]
        return min(blind, key=lambda each: each[0])[1] if blind else self


@dataclass(frozen=True)
class Trial:
    kernel: Kernel
    scores: Floats
    """(ridges, p, c), held out."""
    loss: Floats
    """(ridges,) their summed squared error."""
    losses_without: Floats
    """(ridges, p) the same without each point's group."""

    @classmethod
    def run(cls, kernel: Kernel, labeled: Labeled, report: Report = no_report) -> Self:
        (weights, targets), holdout = labeled.regression(), labeled.point_holdout
        count = len(targets)
        errors = np.tile(targets, (len(recipe.RIDGES), 1, 1))
        forms = [(fold.scored[:count], form) for fold, form in kernel.blinded]
        for (scored, form), part in in_turn(forms or [(holdout.judged, kernel)], report):
            path = RidgePath(form.basis(count).features, weights, targets)
            errors[:, scored] = path.held_out_errors(holdout, scored)
            part(1)
        squares = squared_norms(errors) * holdout.judged
        # Exactly, a label also leaves the other points' fits. That has a closed form for pairs.
        in_pairs = count <= recipe.PAIRS and not (kernel.blinded or holdout.blocks)
        without = path.losses_without_each() if in_pairs else holdout.outside(squares.T).T
        return cls(kernel, targets - errors, squares.sum(axis=1), without)


class KernelFit:
    """A kernel at the ridges that have a share, solved again as the weights change."""

    def __init__(self, kernel: Kernel, shares: Floats, labeled: Labeled) -> None:
        self.parts, self.basis, self.labeled = (
            kernel.parts,
            kernel.basis(len(labeled.points)),
            labeled,
        )
        self.shares, self.ridges = shares[shares > 0], recipe.RIDGES[shares > 0]

    def solve(self, weights: Floats, targets: Floats) -> tuple[Floats, float]:
        """The labels' squared residuals and the penalty, each summed under the shares."""
        features = self.basis.features
        self.normal = normal_matrix(features, weights)
        right, identity = features.T @ (weights[:, None] * targets), np.eye(len(self.normal))
        betas = np.array([np.linalg.solve(self.normal + r * identity, right) for r in self.ridges])
        self.beta = np.tensordot(self.shares, betas, 1)
        misses = (features @ betas)[:, self.labeled.copy_of] - self.labeled.codes
        penalty = (self.shares * self.ridges) @ (betas**2).sum(axis=(1, 2))
        return self.shares @ squared_norms(misses), float(penalty)

    def smoother(self, families: list[Family]) -> Smoother:
        parts = tuple(
            KernelPart(families.index(family), scale, *family.describe(member))
            for (family, member), scale in zip(self.parts, self.basis.scales, strict=True)
        )
        # A square root of Σ π (ΦᵀWΦ + ρ)⁻¹.
        spectrum, rotation = np.linalg.eigh(self.normal)
        root = rotation * np.sqrt(self.shares @ (1 / (spectrum + self.ridges[:, None])))
        factor = np.r_[self.basis.whitening @ root[:-1], root[-1:]]
        return Smoother(parts, factor.astype(np.float32))
