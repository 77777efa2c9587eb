"""Mixing candidates by their held-out loss, and fitting the mix under a weight for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import Candidate, Teacher, Term
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled, best_gain, posterior
from safelabel.learning.numerics.reweighting import l1_weight
from safelabel.learning.tasks.task import LabelAudit
from safelabel.threads import Report, in_threads, in_turn, no_report


@dataclass(frozen=True)
class Mix:
    """Its scores are Σ factor × the candidate's. The best one alone would often be a lucky one."""

    shares: dict[Candidate, float]
    """Of the candidates that matter. They sum to one."""
    factors: dict[Candidate, float]
    """The shares, allowing for how much each candidate's scores overstate."""
    held_out: Floats
    """(p, c) each point's scores when neither the fits nor their shares have seen its label."""

    @classmethod
    def of(
        cls, candidates: Sequence[Candidate], labeled: Labeled, favour: float = 0, least: float = 0
    ) -> Self:
        """The posterior mean over a grid of mixes.

        The first candidate has a share of at least `least`, and `favour` × its share as log prior.
        """
        gains = np.array([best_gain(each.held_out, labeled) for each in candidates])
        scores = np.stack([each.held_out for each in candidates])
        grid = (1 - least) * simplex(len(candidates)) + least * np.eye(len(candidates))[0]
        each_loss = [labeled.losses(np.tensordot(shares * gains, scores, 1)) for shares in grid]
        chances, without = posterior(np.column_stack(each_loss), labeled, favour * grid[:, 0])
        shares, shares_without = pruned(chances @ grid), pruned(without @ grid)
        # Only the ratios are kept: the common slope is for the model's calibration to find.
        gains /= np.exp(shares @ np.log(gains))
        kept = np.flatnonzero(shares).tolist()
        return cls(
            shares={candidates[at]: float(shares[at]) for at in kept},
            factors={candidates[at]: float(shares[at] * gains[at]) for at in kept},
            held_out=np.einsum("pk,kpc->pc", shares_without * gains, scores),
        )

    def without_each_fold(self, teachers: Mapping[Teacher, ScaledRows]) -> Floats:
        """(folds, m, c) for some rows, which each teacher is given on its own scales."""
        parts = [
            self.factors[each] * each.without_each_fold(rows)
            for each, rows in teachers.items()
            if each in self.factors
        ]
        return np.asarray(np.sum(parts, axis=0))

    def by_name(self) -> dict[str, float]:
        return readable({candidate.name: share for candidate, share in self.shares.items()})


def readable(shares: dict[str, float]) -> dict[str, float]:
    return {name: round(shares[name], 4) for name in sorted(shares, key=lambda n: -shares[n])}


def simplex(size: int) -> Floats:
    """Every way to share out the steps."""
    ways = combinations_with_replacement(range(size), recipe.MIX_STEPS)
    return np.array([np.bincount(way, minlength=size) for way in ways]) / recipe.MIX_STEPS


def pruned(shares: Floats) -> Floats:
    kept = np.where(shares < recipe.LEAST_CANDIDATE_SHARE, 0, shares)
    return np.asarray(kept / kept.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Mixture:
    """A fitted mix as it is stored."""

    terms: tuple[Term, ...]
    factors: tuple[float, ...]

    def __call__(self, rows: ScaledRows) -> Floats | float:
        return sum(
            factor * term(rows) for term, factor in zip(self.terms, self.factors, strict=True)
        )

    def leverage(self, rows: ScaledRows) -> Floats | float:
        leverage = zip((term.leverage(rows) for term in self.terms), self.factors, strict=True)
        return sum(factor * each for each, factor in leverage if each is not None)


@dataclass(frozen=True)
class MixFit:
    terms: dict[Candidate, Term]
    factors: dict[Candidate, float]
    mu: Floats
    """(l,) the labels' weights."""
    pseudo_mu: Floats | None
    """Those of the distinct unlabeled rows, if a candidate has any."""
    squares: Floats
    """(l,) r²."""
    objective: float

    def mixture(self, *candidates: Candidate | None) -> Mixture:
        """Of those among them that have a share."""
        kept = [each for each in self.terms if each in candidates]
        return Mixture(
            tuple(self.terms[each] for each in kept), tuple(self.factors[each] for each in kept)
        )


def fit_mix(
    mix: Mix, labeled: Labeled, audit: LabelAudit, epsilon: float, report: Report = no_report
) -> MixFit:
    """The final fit, in which all candidates share one weight μ for each label.

    Fits m with shares π_m and penalties Ω_m minimise Σ_i cost_i μ_i r_i² + s Σ_m π_m Ω_m, where
    r_i² = Σ_m π_m |f_m(x_i) − y_i|². The ridges were chosen under weights of 1, so s is the mean μ.
    """
    mu = l1_weight(labeled.task.label_residuals(audit, labeled.labels), epsilon)
    refits = {}
    for candidate, part in in_turn(list(mix.shares), report):
        refits[candidate] = candidate.refit(mu / mu.mean())
        part(1)
    squares = np.sum([share * refits[each].squares for each, share in mix.shares.items()], axis=0)
    penalty = sum(share * refits[each].penalty for each, share in mix.shares.items())
    makers = {each: refit.term for each, refit in refits.items() if refit.term}
    terms = dict(zip(makers, in_threads(lambda make: make(), list(makers.values())), strict=True))
    objective = float((labeled.costs * mu) @ squares + mu.mean() * penalty)
    pseudo_mu = next((r.pseudo_mu for r in refits.values() if r.pseudo_mu is not None), None)
    return MixFit(terms, mix.factors, mu, pseudo_mu, squares, objective)
