"""Many kernels and ridges as one candidate, averaged by their held-out squared error."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import softmax

from safelabel.arrays import Bools, Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import CandidateKind, Refit
from safelabel.learning.auto.candidates.kernel_families import (
    Family,
    GaussianSum,
    KernelPart,
    KernelTerm,
    Smoother,
    extend_diffusions,
)
from safelabel.learning.auto.candidates.kernel_ridge import (
    Basis,
    KernelOption,
    KernelRidge,
    Trial,
    kernels_from_labels,
)
from safelabel.learning.auto.graph import NodeAverage, ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.method import Size
from safelabel.threads import Report, in_threads, in_turn, no_report, part_of


@dataclass(frozen=True)
class Shortlist:
    """Every kernel or, when there are many labels, the few that do best on a sample."""

    kernels: list[KernelOption]
    listed: Bools
    """(k,) which of them count for the model."""
    listed_without: Bools
    """(k, p) and for each point. A point of the sample has a list of its own, made without it."""
    loss: float | None
    """The best one's on the sample, if there was one."""

    @classmethod
    def of(cls, kernels: Sequence[KernelOption], labeled: Labeled) -> Self:
        listed, loss = np.ones((len(kernels), 1 + len(labeled.points)), dtype=bool), None
        if len(labeled.points) > recipe.EXHAUSTIVE:
            sample = labeled.head(recipe.EXHAUSTIVE)
            trials = in_threads(lambda each: Trial.run(each, sample), kernels)
            losses = np.array([np.c_[t.loss, t.losses_without].min(axis=0) for t in trials])
            ranks, loss = losses.argsort(axis=0, kind="stable").argsort(axis=0), losses[:, 0].min()
            # Each further kernel costs a full trial, so a point chooses among the leaders only.
            ranks[ranks[:, 0] > recipe.SHORTLIST] = len(kernels)
            lists = ranks.argsort(axis=0).argsort(axis=0) < recipe.SHORTLIST
            listed[:], listed[:, : lists.shape[1]] = lists[:, :1], lists
        tried = np.flatnonzero(listed.any(axis=1)).tolist()
        return cls([kernels[at] for at in tried], listed[tried, 0], listed[tried, 1:], loss)

    def trails(self, other: Self) -> bool:
        return self.loss is not None and other.loss is not None and self.loss > other.loss


@dataclass(frozen=True, eq=False)
class KernelAverage:
    name: str
    labeled: Labeled
    shortlist: Shortlist
    shares: dict[KernelOption, Floats]
    """Of each ridge, for the kernels that have any."""
    held_out: Floats
    quick: bool
    """Whether its term scores in single precision wherever that is accurate."""

    @classmethod
    def fit(
        cls,
        name: str,
        shortlist: Shortlist,
        labeled: Labeled,
        report: Report = no_report,
        quick: bool = False,
    ) -> Self:
        kernels = shortlist.kernels
        extend_diffusions([kernel.member for kernel in kernels], part_of(report, 0, 0.6))
        trials = _run_trials(kernels, labeled, part_of(report, 0.6, 1))
        holdout = labeled.point_holdout
        log_priors = np.log([kernel.prior for kernel in kernels])[:, None]
        shares = _shares(
            np.where(shortlist.listed[:, None], log_priors, -np.inf),
            np.array([trial.loss for trial in trials]),
            holdout.scored.sum(),
        )
        shares_without = _shares(
            np.where(shortlist.listed_without, log_priors, -np.inf)[:, None],
            np.array([trial.losses_without for trial in trials]),
            holdout.outside(1.0 * holdout.scored[:, None])[:, 0],
        )
        held_out = -labeled.held_out_share_bias()
        for trial, each in zip(trials, shares_without, strict=True):
            held_out += np.einsum("rp,rpc->pc", each, trial.scores)
        kept = {t.kernel: each for t, each in zip(trials, shares, strict=True) if each.any()}
        return cls(name, labeled, shortlist, kept, held_out, quick)

    def by_name(self) -> dict[str, float]:
        return {kernel.name: float(shares.sum()) for kernel, shares in self.shares.items()}

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        labeled = self.labeled
        (weights, targets), total = labeled.regression(), _Total(len(labeled.folds), labeled)
        for kernel, shares in self.shares.items():
            bases: dict[KernelOption, Basis] = {}
            for place, hidden in enumerate(labeled.folds.hidden):
                if (form := kernel.blind_to(hidden)) not in bases:
                    bases[form] = form.basis(len(targets))
                total.add(KernelRidge.fit(bases[form], shares, weights * ~hidden, targets), place)
        scores = total.intercept.ravel() + sum(each(rows) for each in total.sums().values())
        by_fold = scores.reshape(len(rows), *total.intercept.shape).swapaxes(0, 1)
        biases = [labeled.share_bias(~hidden[labeled.copy_of]) for hidden in labeled.folds.hidden]
        return np.asarray(by_fold - np.array(biases)[:, None])

    def refit(self, weights: Floats) -> Refit:
        regression = self.labeled.regression(weights)
        fits = [
            KernelRidge.fit(basis, shares, *regression)
            for basis, shares in zip(self._bases, self.shares.values(), strict=True)
        ]
        squares = np.sum([fit.squares(self.labeled) for fit in fits], axis=0)
        return Refit(squares, sum(fit.penalty for fit in fits), partial(self._term, fits, weights))

    def _term(self, fits: list[KernelRidge], weights: Floats) -> KernelTerm:
        labeled, total = self.labeled, _Total(1, self.labeled)
        for fit in fits:
            total.add(fit, 0)
        sums = total.sums()
        gaussians = {family: s for family, s in sums.items() if isinstance(s, GaussianSum)}
        averages = {family: s for family, s in sums.items() if isinstance(s, NodeAverage)}
        return KernelTerm(
            intercept=total.intercept[0] - labeled.share_bias(),
            gaussians=tuple(s.quickened() if self.quick else s for s in gaussians.values()),
            averages=tuple(averages.values()),
            points=labeled.points.astype(np.float32),
            copy_of=labeled.copy_of,
            weights=labeled.costs * weights,
            smoothers=tuple(in_threads(lambda f: f.smoother([*gaussians, *averages]), fits)),
            self_loop=recipe.SELF_LOOP,
        )

    @cached_property
    def _bases(self) -> list[Basis]:
        return [kernel.basis(len(self.labeled.points)) for kernel in self.shares]


class _Total:
    """Adds up coefficients on the same kernel, for several functions side by side."""

    def __init__(self, n_functions: int, labeled: Labeled) -> None:
        self.intercept = np.zeros((n_functions, labeled.codes.shape[1]))
        self._alphas: dict[Family, dict[int, Floats]] = defaultdict(dict)

    def add(self, fit: KernelRidge, function: int) -> None:
        alpha, constant = fit.basis.expansion(fit.beta)
        self.intercept[function] += constant
        (family, at), nothing = fit.basis.member, np.zeros((len(alpha), *self.intercept.shape))
        self._alphas[family].setdefault(at, nothing)[:, function] += fit.basis.scale * alpha

    def sums(self) -> dict[Family, GaussianSum | NodeAverage]:
        return {
            family: family.term({at: a.reshape(len(a), -1) for at, a in alphas.items()})
            for family, alphas in self._alphas.items()
        }


def _run_trials(kernels: Sequence[KernelOption], labeled: Labeled, report: Report) -> list[Trial]:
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


def _memory(size: Size) -> int:
    landmarks = min(size.labels, recipe.LANDMARKS)
    return size.labels * (64 * landmarks + 800 * size.classes) + 160 * landmarks**2


def _fit_to_labels(labeled: Labeled, seed: int, report: Report) -> KernelAverage:
    is_large = len(labeled.points) > recipe.EXHAUSTIVE
    shortlist = Shortlist.of(kernels_from_labels(labeled), labeled)
    return KernelAverage.fit("kernels", shortlist, labeled, report, is_large)


KERNELS = CandidateKind(
    suits=lambda labeled: labeled.has_table or not labeled.rows.has_text,
    fit=_fit_to_labels,
    parts={
        "kernel_term": KernelTerm,
        "kernel_part": KernelPart,
        "smoother": Smoother,
        "gaussian_sum": GaussianSum,
    },
    memory=_memory,
)
