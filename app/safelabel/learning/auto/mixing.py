"""Mixing candidates by their held-out loss, and fitting the mix under the paper's ℓ1 weights."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Protocol, Self

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled, best_gain, losses, posterior
from safelabel.learning.numerics.reweighting import Convergence, l1_weight, smoothed_l1
from safelabel.learning.numerics.threads import Report, in_threads, no_report


class Term(Protocol):
    """A fitted candidate as it is stored."""

    def __call__(self, rows: ScaledRows) -> Floats:
        """(m, c) scores."""

    def pulls(self, rows: ScaledRows) -> Floats | None:
        """(m, l) the factor on each label's code in those scores, if they are linear in them."""

    @property
    def untraced(self) -> str | None:
        """A name for whatever in the scores the pulls leave out."""


class Candidate(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def held_out(self) -> Floats:
        """(p, c) scores from fits that saw no label of the point's group."""

    def weigh(self, trust: Floats) -> tuple[Floats, float]:
        """Take these (l,) weights. Give the labels' squared residuals, and the fit's penalty."""

    def term(self) -> Term | None:
        """The fit under the weights that it last took. None for one that is stored already."""


class Teacher(Candidate, Protocol):
    """A candidate that can give unlabeled rows their first pseudo-labels."""

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        """(folds, m, c) scores for other rows, from fits that saw no label of the fold."""


@dataclass(frozen=True)
class Mix:
    """Its scores are Σ factor × the candidate's."""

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
        grid = (1 - least) * _simplex(len(candidates)) + least * np.eye(len(candidates))[0]
        each_loss = [losses(np.tensordot(shares * gains, scores, 1), labeled) for shares in grid]
        chances, without = posterior(np.column_stack(each_loss), labeled, favour * grid[:, 0])
        shares, shares_without = _pruned(chances @ grid), _pruned(without @ grid)
        # Only the ratios are kept: the common slope is for the model's calibration to find.
        gains /= np.exp(shares @ np.log(gains))
        kept = np.flatnonzero(shares).tolist()
        return cls(
            shares={candidates[at]: float(shares[at]) for at in kept},
            factors={candidates[at]: float(shares[at] * gains[at]) for at in kept},
            held_out=np.einsum("pk,kpc->pc", shares_without * gains, scores),
        )

    def by_name(self) -> dict[str, float]:
        return readable({candidate.name: share for candidate, share in self.shares.items()})


def readable(shares: dict[str, float]) -> dict[str, float]:
    return {name: round(shares[name], 4) for name in sorted(shares, key=lambda n: -shares[n])}


def _simplex(size: int) -> Floats:
    """Every way to share out the steps."""
    ways = combinations_with_replacement(range(size), recipe.MIX_STEPS)
    return np.array([np.bincount(way, minlength=size) for way in ways]) / recipe.MIX_STEPS


def _pruned(shares: Floats) -> Floats:
    kept = np.where(shares < recipe.LEAST_CANDIDATE_SHARE, 0, shares)
    pruned: Floats = kept / kept.sum(axis=-1, keepdims=True)
    return pruned


@dataclass(frozen=True)
class Solution:
    terms: dict[Candidate, Term]
    mu: Floats
    """(l,) the weights of the last solve."""
    residuals: Floats
    scale: float
    """s. The ridges were chosen under weights of 1, so they shrink with the mean weight."""
    convergence: Convergence


def reweight(mix: Mix, labeled: Labeled, epsilon: float, report: Report = no_report) -> Solution:
    # How many solves it takes is not known, so each step covers a part of what is left.
    done = (step / (step + 3 * len(mix.shares)) for step in itertools.count(1))

    def solve(trust: Floats) -> tuple[Floats, float]:
        squares, penalty = np.zeros(len(trust)), 0.0
        for candidate, share in mix.shares.items():
            its_squares, its_penalty = candidate.weigh(trust)
            squares, penalty = squares + share * its_squares, penalty + share * its_penalty
            report(next(done))
        return np.sqrt(squares), penalty

    residuals, _ = solve(np.ones(len(labeled.labels)))
    scale = float(l1_weight(residuals, epsilon).mean())
    objective: list[float] = []
    converged = False
    while not converged and len(objective) < recipe.MAX_ITERATIONS:
        mu = l1_weight(np.where(labeled.confirmed, 0, residuals), epsilon)
        residuals, penalty = solve(mu / scale)
        losses = np.where(
            labeled.confirmed, residuals**2 / epsilon, smoothed_l1(residuals, epsilon)
        )
        objective.append(float(labeled.costs @ losses) + scale * penalty)
        converged = len(objective) > 1 and objective[-1] >= (1 - recipe.TOLERANCE) * objective[-2]
    convergence = Convergence(tuple(objective), "converged" if converged else "iteration_limit")
    fitted = in_threads(lambda candidate: candidate.term(), list(mix.shares))
    terms = {candidate: term for candidate, term in zip(mix.shares, fitted, strict=True) if term}
    return Solution(terms, mu, residuals, scale, convergence)
