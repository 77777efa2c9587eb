"""The kernels that compete, how much each is believed at first, and ridge regression on one."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from safelabel.arrays import Bools, Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.kernel_families import (
    Diffusions,
    Family,
    Gaussians,
    KernelPart,
    Member,
    Powers,
    Smoother,
)
from safelabel.learning.auto.graph import Graph, View, principal_views, relevance_view
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.holdout import Fold
from safelabel.learning.numerics.distances import squared_distances, squared_norms
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.ridge import NormalEquations, RidgePath
from safelabel.threads import Report, in_turn, no_report


@dataclass(frozen=True)
class Basis:
    """Nyström features Φ, with ΦΦᵀ = centred K + 1. That is exact when all points are landmarks."""

    member: Member
    features: Floats
    """(p, r + 1). The last is the constant."""
    scale: float
    """What the kernel is multiplied by, for a unit mean diagonal once it is centred."""
    mean_row: Floats
    """(landmarks,) of the kernel."""
    whitening: Floats
    """(landmarks, r)."""

    @classmethod
    def of(cls, member: Member, n_points: int) -> Self:
        (family, at), count = member, min(n_points, recipe.LANDMARKS)
        kernel = np.asarray(family.gram(at, n_points), np.float64)
        diagonal = float(kernel.diagonal().mean())
        spread = diagonal - float(kernel[:count].mean())
        # A kernel that is constant but for rounding must not have that rounding magnified.
        scale = 1 / spread if spread > 1e-3 * abs(diagonal) else 0.0
        kernel *= scale
        mean_row = kernel[:count].mean(axis=0)
        kernel -= mean_row
        centred = kernel[:count] - kernel[:count].mean(axis=1, keepdims=True)
        whitening = _whitening((centred + centred.T) / 2, family.noise)
        whitening -= whitening.mean(axis=0)
        features = np.ones((n_points, whitening.shape[1] + 1))
        np.matmul(kernel, whitening, out=features[:, :-1])
        return cls(member, features, scale, mean_row, whitening)

    def expansion(self, beta: Floats) -> tuple[Floats, Floats]:
        """The α over landmarks and the intercept b with Kα + b = Φβ."""
        alpha = self.whitening @ beta[:-1]
        return alpha, beta[-1] - self.mean_row @ alpha


def _whitening(kernel: Floats, noise: float) -> Floats:
    """A W with WᵀKW = I, by Cholesky's pivots, which leave out landmarks that add only noise."""
    root, order, rank, _ = dpstrf(kernel.T, noise, lower=True, overwrite_a=True)
    whitening = np.zeros((len(kernel), rank))
    if rank:
        whitening[order[:rank] - 1] = dtrtri(np.tril(root[:rank, :rank]), lower=True)[0].T
    return whitening


@dataclass(frozen=True, eq=False)
class KernelOption:
    name: str
    member: Member
    prior: float = 1.0
    blinded: tuple[tuple[Fold, "KernelOption"], ...] = ()
    """For a kernel that labels have shaped: each fold of the points, and its form without them."""
    _bases: dict[int, Basis] = field(default_factory=dict, init=False)

    def basis(self, n_points: int) -> Basis:
        """Kept from the trial for later fits, unless it is large."""
        basis = self._bases.get(n_points) or Basis.of(self.member, n_points)
        if n_points <= recipe.KEPT_BASIS:
            self._bases[n_points] = basis
        return basis

    def blind_to(self, hidden: Bools) -> "KernelOption":
        """The form that has seen the most labels, but none of these."""
        blind = [
            (fold.hidden.sum(), form) for fold, form in self.blinded if fold.hidden[hidden].all()
        ]
        return min(blind, key=lambda each: each[0])[1] if blind else self


def kernels_from_labels(labeled: Labeled) -> list[KernelOption]:
    """Their priors sum to one."""
    widths = [*recipe.WIDTHS, *[recipe.NARROW_WIDTH] * (len(labeled.points) >= recipe.NARROW_FROM)]
    plain = _each_width("gaussian", Gaussians(labeled.points, View(), widths))
    if (
        len(np.unique(labeled.rows.origins)) == 1
        or len(labeled.holdout.sizes) < recipe.FEWEST_TO_WEIGHT_COLUMNS
    ):
        return _sharing(1, plain)
    weighted = _on_relevant_columns(labeled)
    return _sharing(recipe.PLAIN_PRIOR, plain) + _sharing(1 - recipe.PLAIN_PRIOR, weighted)


def kernels_from_all_rows(
    labeled: Labeled,
    sample: Floats,
    graph: Graph,
    seed: int,
    memo: Memo,
    report: Report,
) -> list[KernelOption]:
    """Kernels shaped by a shuffled sample of all rows and its graph. Their priors sum to one."""
    points = labeled.points
    strong_axes, stretched_axes = memo(principal_views, sample, seed)
    principal = Gaussians(points, strong_axes, recipe.PRINCIPAL_WIDTHS)
    powers = Powers(points, sample[-recipe.POWER_SAMPLE :].copy(), recipe.POWER_WIDTH)
    raised = [
        KernelOption(f"gaussian spectrum to the power {exponent}", (powers, member))
        for member, exponent in enumerate(recipe.POWERS)
    ]
    views = {"graph": View(), "graph on principal axes": stretched_axes}
    if len(sample) > recipe.EXACT_NODES and len(points) >= recipe.FEWEST_TO_CHOOSE_GRAPH:
        best = min(views, key=lambda name: _neighbours_error(labeled, views[name]))
        views = {best: views[best]}
    diffused = []
    for (name, view), part in in_turn(list(views.items()), report):
        is_plain = view is not stretched_axes
        each = graph if is_plain else memo(Graph.build, sample, view, recipe.PRINCIPAL_NEIGHBOURS)
        heat = Diffusions(points, each, recipe.DIFFUSION_TIMES, memo)
        heat.extend(recipe.EXHAUSTIVE, len(heat.times), part)
        diffused += [
            KernelOption(f"{name}, time {time}", (heat, member))
            for member, time in enumerate(heat.times)
        ]
    kinds = (_each_width("gaussian on principal axes", principal), raised, diffused)
    return [kernel for kind in kinds for kernel in _sharing(1 / len(kinds), kind)]


def _neighbours_error(labeled: Labeled, view: View) -> float:
    """Of foretelling each landmark by those nearest to it in the view."""
    points, targets = view(labeled.points[: recipe.LANDMARKS]), labeled.regression()[1]
    distances, groups = (
        squared_distances(points, points),
        labeled.point_holdout.groups[: len(points)],
    )
    distances[groups[:, None] == groups] = np.inf
    nearest = distances.argsort(axis=1)[:, : recipe.NEIGHBOURS]
    return float(squared_norms(targets[nearest].mean(axis=1) - targets[: len(points)]).sum())


def _on_relevant_columns(labeled: Labeled) -> list[KernelOption]:
    points, (_, targets) = labeled.points, labeled.regression()
    targets = targets * labeled.trust[labeled.first_labels, None]

    def shaped_by(seen: Bools) -> list[KernelOption]:
        view = relevance_view(points[seen], targets[seen], labeled.rows.origins)
        family = Gaussians(points, view, recipe.RELEVANCE_WIDTHS)
        return _each_width("gaussian on relevant columns", family)

    few = len(points) <= recipe.EXHAUSTIVE
    folds = labeled.point_holdout.folds(recipe.FOLDS if few else recipe.RELEVANCE_FOLDS_OF_MANY)
    blinded = [(fold, shaped_by(~fold.hidden)) for fold in folds]
    return [
        replace(kernel, blinded=tuple((fold, kernels[member]) for fold, kernels in blinded))
        for member, kernel in enumerate(shaped_by(np.ones(len(points), bool)))
    ]


def _each_width(name: str, family: Gaussians) -> list[KernelOption]:
    return [
        KernelOption(f"{name}, width {width:g}", (family, member))
        for member, width in enumerate(family.widths)
    ]


def _sharing(prior: float, kernels: list[KernelOption]) -> list[KernelOption]:
    return [replace(kernel, prior=prior / len(kernels)) for kernel in kernels]


@dataclass(frozen=True)
class Trial:
    kernel: KernelOption
    scores: Floats
    """(ridges, p, c), held out."""
    loss: Floats
    """(ridges,) their summed squared error."""
    losses_without: Floats
    """(ridges, p) the same without each point's group."""

    @classmethod
    def run(cls, kernel: KernelOption, labeled: Labeled, report: Report = no_report) -> Self:
        (weights, targets), holdout = labeled.regression(), labeled.point_holdout
        count = len(targets)
        errors = np.tile(targets, (len(recipe.RIDGES), 1, 1))
        forms = [(fold.scored[:count], form) for fold, form in kernel.blinded]
        for (scored, form), part in in_turn(forms or [(holdout.scored, kernel)], report):
            path = RidgePath.fit(form.basis(count).features, weights, targets, recipe.RIDGES)
            errors[:, scored] = path.held_out_errors(holdout.blocks, scored)
            part(1)
        trust = labeled.trust[labeled.first_labels]
        squares = squared_norms(errors) * holdout.scored * trust
        # Exactly, a label also leaves the other points' fits. That has a closed form for pairs.
        in_pairs = count <= recipe.PAIRS and not (kernel.blinded or holdout.blocks)
        without = path.losses_without_each(trust) if in_pairs else holdout.outside(squares.T).T
        return cls(kernel, targets - errors, squares.sum(axis=1), without)


@dataclass(frozen=True)
class KernelRidge:
    """A kernel fitted under some weights, at the ridges that have a share."""

    basis: Basis
    shares: Floats
    ridges: Floats
    normal: Floats
    """ΦᵀWΦ."""
    betas: Floats
    """(ridges, r + 1, c)."""

    @classmethod
    def fit(cls, basis: Basis, shares: Floats, weights: Floats, targets: Floats) -> Self:
        equations = NormalEquations.of(basis.features, weights, targets)
        ridges = recipe.RIDGES[shares > 0]
        betas = np.array([equations.solve(ridge) for ridge in ridges])
        return cls(basis, shares[shares > 0], ridges, equations.matrix, betas)

    @property
    def beta(self) -> Floats:
        return np.tensordot(self.shares, self.betas, 1)

    @property
    def penalty(self) -> float:
        return float((self.shares * self.ridges) @ (self.betas**2).sum(axis=(1, 2)))

    def squares(self, labeled: Labeled) -> Floats:
        """(l,) the labels' squared residuals, summed under the shares."""
        misses = (self.basis.features @ self.betas)[:, labeled.copy_of] - labeled.codes
        return self.shares @ squared_norms(misses)

    def smoother(self, families: list[Family]) -> Smoother:
        family, at = self.basis.member
        part = KernelPart(families.index(family), self.basis.scale, *family.describe(at))
        # A square root of Σ π (ΦᵀWΦ + ρ)⁻¹.
        spectrum, rotation = np.linalg.eigh(self.normal)
        root = rotation * np.sqrt(self.shares @ (1 / (spectrum + self.ridges[:, None])))
        factor = np.r_[self.basis.whitening @ root[:-1], root[-1:]]
        return Smoother((part,), factor.astype(np.float32))
