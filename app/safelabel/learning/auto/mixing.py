"""Mixing candidates by their held-out loss. Picking the best one would often pick a lucky one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidate import Candidate
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.auto.likelihood import best_gain, losses, posterior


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
