"""Many kernels and ridges as one candidate, averaged by their held-out squared error."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from safelabel.arrays import Bools, Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.kernel_families import (
    Diffusions,
    Family,
    Gaussians,
    GaussianSum,
    KernelPart,
    KernelTerm,
    Member,
    Powers,
    Smoother,
    complete,
)
from safelabel.learning.auto.graph import (
    Graph,
    NodeAverage,
    ScaledRows,
    View,
    principal_views,
    relevance_view,
)
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.holdout import Fold
from safelabel.learning.numerics.distances import squared_norms
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.ridge import NormalEquations, RidgePath
from safelabel.learning.numerics.threads import Report, in_threads, in_turn, no_report, part_of

_LEAST_EIGENVALUE = 1e-6


@dataclass(frozen=True)
class Basis:
    """Nyström features Φ, with ΦΦᵀ = centred K + 1. That is exact when all points are landmarks."""

    features: Floats
    """(p, r + 1). The last is the constant."""
    scales: tuple[float, ...]
    """What each part of the kernel is multiplied by."""
    mean_row: Floats
    """(landmarks,) of the kernel."""
    whitening: Floats
    """(landmarks, r)."""

    @classmethod
    def of(cls, parts: tuple[Member, ...], n_points: int) -> Self:
        count = min(n_points, recipe.LANDMARKS)
        kernel, scales = np.zeros((n_points, count)), []
        for family, member in parts:
            gram = family.gram(member, n_points)
            diagonal = float(gram.diagonal().mean())
            spread = diagonal - float(gram[:count].mean())
            # A kernel that is constant but for rounding must not have that rounding magnified.
            scales.append(1 / (len(parts) * spread) if spread > 1e-3 * abs(diagonal) else 0.0)
            kernel += np.multiply(gram, scales[-1], out=gram)
        del gram
        mean_row = kernel[:count].mean(axis=0)
        kernel -= mean_row
        centred = kernel[:count] - kernel[:count].mean(axis=1, keepdims=True)
        spectrum, vectors = np.linalg.eigh((centred + centred.T) / 2)
        # A negative eigenvalue is numerical error, and shows how large that error is.
        kept = spectrum > max(_LEAST_EIGENVALUE, -4 * spectrum[0])
        whitening = vectors[:, kept] / np.sqrt(spectrum[kept])
        whitening -= whitening.mean(axis=0)
        features = np.ones((n_points, whitening.shape[1] + 1))
        np.matmul(kernel, whitening, out=features[:, :-1])
        return cls(features, tuple(scales), mean_row, whitening)

    def expansion(self, beta: Floats) -> tuple[Floats, Floats]:
        """The α over landmarks and the intercept b with Kα + b = Φβ."""
        alpha = self.whitening @ beta[:-1]
        return alpha, beta[-1] - self.mean_row @ alpha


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
        equations = NormalEquations.of(features, weights, targets)
        self.normal, betas = equations.matrix, np.array([equations.solve(r) for r in self.ridges])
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


class KernelAverage:
    def __init__(
        self,
        name: str,
        kernels: Sequence[Kernel],
        labeled: Labeled,
        report: Report = no_report,
        quick: bool = False,
    ) -> None:
        """With `quick`, its term scores in single precision wherever that is accurate."""
        self.name, self._labeled, self._quick = name, labeled, quick
        kernels, listed, listed_without = _shortlist(kernels, labeled)
        complete([part for kernel in kernels for part in kernel.parts], part_of(report, 0, 0.6))
        trials = _run_trials(kernels, labeled, part_of(report, 0.6, 1))
        holdout = labeled.point_holdout
        log_priors = np.log([kernel.prior for kernel in kernels])[:, None]
        shares = _shares(
            np.where(listed[:, None], log_priors, -np.inf),
            np.array([trial.loss for trial in trials]),
            holdout.scored.sum(),
        )
        shares_without = _shares(
            np.where(listed_without, log_priors, -np.inf)[:, None],
            np.array([trial.losses_without for trial in trials]),
            holdout.outside(1.0 * holdout.scored[:, None])[:, 0],
        )
        self.held_out = -labeled.held_out_share_bias()
        for trial, each in zip(trials, shares_without, strict=True):
            self.held_out += np.einsum("rp,rpc->pc", each, trial.scores)
        self.shares = {t.kernel: each for t, each in zip(trials, shares, strict=True) if each.any()}

    def by_name(self) -> dict[str, float]:
        return {kernel.name: float(shares.sum()) for kernel, shares in self.shares.items()}

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        labeled = self._labeled
        (weights, targets), total = labeled.regression(), _Total(len(labeled.folds), labeled)
        for kernel, shares in self.shares.items():
            fits: dict[Kernel, KernelFit] = {}
            for place, hidden in enumerate(labeled.folds.hidden):
                if (form := kernel.blind_to(hidden)) not in fits:
                    fits[form] = KernelFit(form, shares, labeled)
                fits[form].solve(weights * ~hidden, targets)
                total.add(fits[form], place)
        scores = total.intercept.ravel() + sum(each(rows) for each in total.sums().values())
        by_fold = scores.reshape(len(rows), *total.intercept.shape).swapaxes(0, 1)
        biases = [labeled.share_bias(~hidden[labeled.copy_of]) for hidden in labeled.folds.hidden]
        return np.asarray(by_fold - np.array(biases)[:, None])

    def weigh(self, trust: Floats) -> tuple[Floats, float]:
        self._trust = trust
        results = [fit.solve(*self._labeled.regression(trust)) for fit in self._fits]
        squares, penalties = zip(*results, strict=True)
        return np.sum(squares, axis=0), sum(penalties)

    def term(self) -> KernelTerm:
        labeled, total = self._labeled, _Total(1, self._labeled)
        for fit in self._fits:
            total.add(fit, 0)
        sums = total.sums()
        gaussians = {family: s for family, s in sums.items() if isinstance(s, GaussianSum)}
        averages = {family: s for family, s in sums.items() if isinstance(s, NodeAverage)}
        return KernelTerm(
            intercept=total.intercept[0] - labeled.share_bias(),
            gaussians=tuple(s.quickened() if self._quick else s for s in gaussians.values()),
            averages=tuple(averages.values()),
            points=labeled.points.astype(np.float32),
            copy_of=labeled.copy_of,
            weights=labeled.costs * self._trust,
            smoothers=tuple(in_threads(lambda f: f.smoother([*gaussians, *averages]), self._fits)),
            self_loop=recipe.SELF_LOOP,
        )

    @cached_property
    def _fits(self) -> list[KernelFit]:
        return [KernelFit(kernel, shares, self._labeled) for kernel, shares in self.shares.items()]


class _Total:
    """Adds up coefficients on the same kernel, for several functions side by side."""

    def __init__(self, n_functions: int, labeled: Labeled) -> None:
        self.intercept = np.zeros((n_functions, labeled.codes.shape[1]))
        self._alphas: dict[Family, dict[int, Floats]] = defaultdict(dict)

    def add(self, fit: KernelFit, function: int) -> None:
        alpha, constant = fit.basis.expansion(fit.beta)
        self.intercept[function] += constant
        for (family, member), scale in zip(fit.parts, fit.basis.scales, strict=True):
            nothing = np.zeros((len(alpha), *self.intercept.shape))
            self._alphas[family].setdefault(member, nothing)[:, function] += scale * alpha

    def sums(self) -> dict[Family, GaussianSum | NodeAverage]:
        return {
            family: family.term({at: a.reshape(len(a), -1) for at, a in alphas.items()})
            for family, alphas in self._alphas.items()
        }


def _shortlist(kernels: Sequence[Kernel], labeled: Labeled) -> tuple[list[Kernel], Bools, Bools]:
    """Every kernel or, when there are many labels, the few that do best on a sample.

    Also which of them count: (k,) for the model, and (k, p) for each point. A point of the sample
    has a list of its own, made without it.
    """
    listed = np.ones((len(kernels), 1 + len(labeled.points)), dtype=bool)
    if len(labeled.points) > recipe.EXHAUSTIVE:
        sample = labeled.head(recipe.EXHAUSTIVE)
        trials = in_threads(lambda each: Trial.run(each, sample), kernels)
        losses = np.array([np.c_[each.loss, each.losses_without].min(axis=0) for each in trials])
        ranks = losses.argsort(axis=0, kind="stable").argsort(axis=0)
        # Each further kernel costs a full trial, so a point chooses among the leaders only.
        ranks[ranks[:, 0] > recipe.SHORTLIST] = len(kernels)
        lists = ranks.argsort(axis=0).argsort(axis=0) < recipe.SHORTLIST
        listed[:], listed[:, : lists.shape[1]] = lists[:, :1], lists
    tried = np.flatnonzero(listed.any(axis=1)).tolist()
    return [kernels[at] for at in tried], listed[tried, 0], listed[tried, 1:]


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
        for (scored, form), part in in_turn(forms or [(holdout.scored, kernel)], report):
            path = RidgePath.fit(form.basis(count).features, weights, targets, recipe.RIDGES)
            errors[:, scored] = path.held_out_errors(holdout.blocks, scored)
            part(1)
        squares = squared_norms(errors) * holdout.scored
        # Exactly, a label also leaves the other points' fits. That has a closed form for pairs.
        in_pairs = count <= recipe.PAIRS and not (kernel.blinded or holdout.blocks)
        without = path.losses_without_each() if in_pairs else holdout.outside(squares.T).T
        return cls(kernel, targets - errors, squares.sum(axis=1), without)


def _run_trials(kernels: Sequence[Kernel], labeled: Labeled, report: Report) -> list[Trial]:
    if len(labeled.points) <= recipe.KEPT_BASIS:
        return in_threads(lambda each: Trial.run(each, labeled), kernels, report)
    # One at a time takes less memory, and products this large fill the cores by themselves.
    return [Trial.run(each, labeled, part) for each, part in in_turn(kernels, report)]


def _shares(log_priors: Floats, losses: Floats, count: Floats) -> Floats:
    """prior × loss^(−sharpness × count) over kernels and ridges: a tempered Gaussian likelihood."""
    log_likelihoods = -recipe.SHARPNESS * count * np.log(np.maximum(losses, 1e-12))
    shares: Floats = softmax(log_priors + log_likelihoods, axis=(0, 1))
    shares[shares < recipe.LEAST_SHARE * shares.max(axis=(0, 1))] = 0
    shares /= shares.sum(axis=(0, 1))
    return shares


def kernels_from_labels(labeled: Labeled) -> list[Kernel]:
    """Their priors sum to one. The first is the Gaussian that graph kernels are added to."""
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
    gaussian: Kernel,
    seed: int,
    memo: Memo,
    report: Report,
) -> list[Kernel]:
    """Kernels shaped by a shuffled sample of all rows and its graph. Their priors sum to one."""
    points = labeled.points
    strong_axes, stretched_axes = memo(principal_views, sample, seed)
    principal = Gaussians(points, strong_axes, recipe.PRINCIPAL_WIDTHS)
    powers = Powers(points, sample[-recipe.POWER_SAMPLE :].copy(), recipe.POWER_WIDTH)
    raised = [
        Kernel(f"gaussian spectrum to the power {exponent}", ((powers, member),))
        for member, exponent in enumerate(recipe.POWERS)
    ]
    principal_graph = memo(Graph.build, sample, stretched_axes, recipe.PRINCIPAL_NEIGHBOURS)
    diffused = []
    for (name, each), part in in_turn(
        [("graph", graph), ("graph on principal axes", principal_graph)], report
    ):
        heat = Diffusions(points, each, recipe.DIFFUSION_TIMES, memo, part)
        for member, time in enumerate(heat.times):
            alone = Kernel(f"{name}, time {time}", ((heat, member),))
            added = Kernel(f"{alone.name}, plus gaussian", (*alone.parts, *gaussian.parts))
            diffused += [alone, added]
    kinds = (_each_width("gaussian on principal axes", principal), raised, diffused)
    return [kernel for kind in kinds for kernel in _sharing(1 / len(kinds), kind)]


def _on_relevant_columns(labeled: Labeled) -> list[Kernel]:
    points, (_, targets) = labeled.points, labeled.regression()

    def shaped_by(seen: Bools) -> list[Kernel]:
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


def _each_width(name: str, family: Gaussians) -> list[Kernel]:
    return [
        Kernel(f"{name}, width {width:g}", ((family, member),))
        for member, width in enumerate(family.widths)
    ]


def _sharing(prior: float, kernels: list[Kernel]) -> list[Kernel]:
    return [replace(kernel, prior=prior / len(kernels)) for kernel in kernels]
