"""Averaging fits by their held-out error. Picking the single best would often pick a lucky one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from app.learning.auto.basis import Basis
from app.learning.auto.candidates import EXHAUSTIVE, Candidate, Member
from app.learning.auto.labeled import Labeled
from app.learning.auto.ridge import RidgePath
from app.learning.contract import Floats
from app.learning.distances import squared_norms

_SHORTLIST = 3
_SHARPNESS = 0.35
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Trial:
    """How a candidate did at every ridge."""

    candidate: Candidate
    predictions: Floats
    """(ridges, p, c), each point left out in turn."""
    loss: Floats
    """(ridges,) their summed squared error."""
    losses_without: Floats
    """(ridges, p) the same, had a point never been labeled."""

    @classmethod
    def run(cls, candidate: Candidate, labeled: Labeled) -> Self:
        weights, targets = labeled.regression()
        count = len(targets)
        forms: list[tuple[Member, ...]] = [(member,) for member in candidate.blinded] or [
            candidate.parts
        ]
        paths = (RidgePath(Basis.of(f, count).features, weights, targets) for f in forms)
        first = next(paths)
        errors = first.held_out_errors()
        for fold, path in enumerate(paths, start=1):
            errors[:, fold :: len(forms)] = path.held_out_errors()[:, fold :: len(forms)]
        squares = squared_norms(errors)
        loss = squares.sum(axis=1)
        exact = count <= EXHAUSTIVE and not candidate.blinded
        without = first.losses_without_each() if exact else loss[:, None] - squares
        return cls(candidate, targets - errors, loss, without)


@dataclass(frozen=True)
class Average:
    shares: dict[Candidate, Floats]
    """(ridges,) for each candidate that matters. All together sum to one."""
    held_out: Floats
    """(p, c) each point's scores when neither the fits nor their shares have seen its label."""

    @classmethod
    def of(cls, trials: list[Trial], labeled: Labeled) -> Self:
        count = len(labeled.points)
        log_priors = np.log([trial.candidate.prior for trial in trials])[:, None]
        shares = _shares(log_priors, np.array([trial.loss for trial in trials]), count)
        without = np.array([trial.losses_without for trial in trials])
        shares_without = _shares(log_priors[:, :, None], without, count - 1)
        held_out = -labeled.held_out_share_bias()
        for trial, each in zip(trials, shares_without, strict=True):
            held_out += np.einsum("rp,rpc->pc", each, trial.predictions)
        pairs = zip(trials, shares, strict=True)
        return cls({trial.candidate: each for trial, each in pairs if each.any()}, held_out)


def run_trials(
    candidates: list[Candidate], labeled: Labeled, on_progress: Callable[[float], None]
) -> list[Trial]:
    """Try every candidate or, when there are many labels, the few that do best on a sample."""
    if len(labeled.points) > EXHAUSTIVE:
        sample = labeled.head(EXHAUSTIVE)
        ranked = sorted(candidates, key=lambda each: Trial.run(each, sample).loss.min())
        candidates = ranked[:_SHORTLIST]
    trials: list[Trial] = []
    for candidate in candidates:
        on_progress(len(trials) / len(candidates))
        trials.append(Trial.run(candidate, labeled))
    return trials


def _shares(log_priors: Floats, losses: Floats, count: int) -> Floats:
    """prior × loss^(−0.35 count) over candidates and ridges: a Gaussian likelihood, tempered."""
    shares: Floats = softmax(
        log_priors - _SHARPNESS * count * np.log(np.maximum(losses, 1e-12)), axis=(0, 1)
    )
    shares[shares < _LEAST_SHARE * shares.max(axis=(0, 1))] = 0
    shares /= shares.sum(axis=(0, 1))
    return shares
