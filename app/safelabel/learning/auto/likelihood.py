"""How well scores foretell labels, some of which are wrong. Candidates are compared by this."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from safelabel.arrays import Bools, Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.labels import commonness
from safelabel.learning.numerics.distances import squared_norms


def expected_slope(labeled: Labeled) -> float:
    """Of the softmax that turns scores into probabilities."""
    count = max(len(labeled.points), recipe.GENTLEST_AT)
    return float(np.exp(recipe.LOG_SLOPE - recipe.GENTLER_BY / count))


def probabilities(scores: Floats, labeled: Labeled) -> Floats:
    chances: Floats = softmax(expected_slope(labeled) * scores, axis=-1)
    return chances


def as_scores(chances: Floats, labeled: Labeled) -> Floats:
    return centred_logs(chances, recipe.LEAST_CHANCE) / expected_slope(labeled)


def centred_logs(chances: Floats, least_chance: float) -> Floats:
    logs = np.log(chances + least_chance / chances.shape[-1])
    centred: Floats = logs - logs.mean(axis=-1, keepdims=True)
    return centred


def losses(scores: Floats, labeled: Labeled) -> Floats:
    """(l,) the negative log likelihood of each label under its point's (p, c) scores."""
    given = probabilities(scores.astype(np.float32), labeled)[labeled.copy_of, labeled.labels]
    # As in `Mistakes`, mistakes seldom land on a rare class, or they would explain it away.
    into = recipe.ASSUMED_NOISE * commonness(labeled.labels) / scores.shape[1]
    chance = (1 - into.sum()) * given + into[labeled.labels]
    # Copies of a row are one piece of evidence.
    each: Floats = -np.log(chance) * labeled.costs / np.bincount(labeled.copy_of)[labeled.copy_of]
    return each


def best_gain(
    scores: Floats, labeled: Labeled, offset: Floats | float = 0.0, counted: Floats | float = 1.0
) -> float:
    """The factor on the scores that suits the labels best, under a prior around 1."""

    def loss(log_gain: float) -> float:
        misfit = (counted * losses(np.exp(log_gain) * scores + offset, labeled)).sum()
        return float(misfit + (log_gain / recipe.LOG_GAIN_DEVIATION) ** 2 / 2)

    found = minimize_scalar(loss, bounds=recipe.LOG_GAIN_RANGE, options={"xatol": 0.05})
    return float(np.exp(found.x))


def posterior(
    each_loss: Floats, labeled: Labeled, log_priors: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """From (l, options) losses: (options,) chances, and (p, options) without each point's group."""
    without = labeled.holdout.outside(each_loss)[labeled.first_labels]
    chances, chances_without = (
        softmax(log_priors - recipe.TEMPERING * total, axis=-1)
        for total in (each_loss.sum(axis=0), without)
    )
    return chances, chances_without


@dataclass(frozen=True)
class Choice:
    """Among the settings of one candidate."""

    best: int
    held_out: Floats
    """(p, c) with each point left out of the choice too."""

    @classmethod
    def among(cls, held_out: list[Floats], labeled: Labeled) -> Self:
        each_loss = np.column_stack([losses(scores, labeled) for scores in held_out])
        chances, without = posterior(each_loss, labeled)
        averaged = sum(
            share[:, None] * scores for share, scores in zip(without.T, held_out, strict=True)
        )
        return cls(int(chances.argmax()), np.asarray(averaged))


def class_shares(labeled: Labeled, seen: Bools | slice = slice(None)) -> Floats:
    """(c,) the labels' shares, pulled toward even as far as chance explains their differences."""
    n_classes = labeled.codes.shape[1]
    counts = np.bincount(labeled.labels[seen], minlength=n_classes) + 0.5
    chi_square = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    by_chance = (n_classes - 1) / max(chi_square, n_classes - 1)
    shares: Floats = by_chance / n_classes + (1 - by_chance) * counts / counts.sum()
    return shares


def prior_scores(labeled: Labeled, seen: Bools | slice = slice(None)) -> Floats:
    """(c,) the scores of a row about which nothing is known."""
    return centred_logs(class_shares(labeled, seen), 0) / expected_slope(labeled)


def held_out_prior_scores(labeled: Labeled) -> Floats:
    """(p, c) the same without the labels of each point's fold."""
    by_fold = [prior_scores(labeled, ~hidden[labeled.copy_of]) for hidden in labeled.folds.hidden]
    return np.asarray(labeled.folds.scored.T @ np.array(by_fold))


def held_out_squares(held_out: Floats, labeled: Labeled) -> Floats:
    """(l,) the squared distance of each label from its held-out probabilities."""
    centred = probabilities(held_out, labeled) - 1 / held_out.shape[1]
    squares, judged = (
        squared_norms(centred[labeled.copy_of] - labeled.codes),
        labeled.holdout.judged,
    )
    return np.where(judged, squares, squares[judged].mean())
