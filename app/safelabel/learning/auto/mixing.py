"""Mixing candidates by their held-out loss, and fitting the mix under the paper's ℓ1 weights."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple, Protocol, Self

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled, best_gain, posterior
from safelabel.learning.numerics.reweighting import Convergence, l1_weight, minimise_l1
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
        each_loss = [labeled.losses(np.tensordot(shares * gains, scores, 1)) for shares in grid]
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


class _Step(NamedTuple):
    residuals: Floats
    penalty: float


def reweight(mix: Mix, labeled: Labeled, epsilon: float, report: Report = no_report) -> Solution:
    # How many solves it takes is not known, so each step covers a part of what is left.
    done = (step / (step + 3 * len(mix.shares)) for step in itertools.count(1))

    def solve(mu: Floats, scale: float) -> _Step:
        squares, penalty = np.zeros(len(mu)), 0.0
        for candidate, share in mix.shares.items():
            its_squares, its_penalty = candidate.weigh(mu / scale)
            squares, penalty = squares + share * its_squares, penalty + share * its_penalty
            report(next(done))
        return _Step(np.sqrt(squares), scale * penalty)

    first = l1_weight(solve(np.ones(len(labeled.labels)), 1).residuals, epsilon)
    scale = float(first.mean())
    last, mu, convergence = minimise_l1(
        partial(solve, scale=scale),
        first,
        costs=labeled.costs,
        confirmed=labeled.confirmed,
        epsilon=epsilon,
        max_iterations=recipe.MAX_ITERATIONS,
        tolerance=recipe.TOLERANCE,
    )
    fitted = in_threads(lambda candidate: candidate.term(), list(mix.shares))
    terms = {candidate: term for candidate, term in zip(mix.shares, fitted, strict=True) if term}
    return Solution(terms, mu, last.residuals, scale, convergence)
