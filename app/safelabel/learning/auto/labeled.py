"""The labels as a regression problem, and how well scores foretell them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.evaluation.label_noise import commonness
from safelabel.learning.holdout import Folds, Holdout
from safelabel.learning.numerics.distances import squared_norms
from safelabel.learning.supervision import Supervision


@dataclass(frozen=True)
class Labeled:
    """Labeled rows with copies merged, which would otherwise make every kernel singular.

    Shapes: l labels on p distinct points.
    """

    rows: ScaledRows
    """The p points, in random order, so that the first few are a fair sample."""
    copy_of: Ints
    """(l,) the point of each label."""
    labels: Ints
    codes: Floats
    costs: Floats
    """(l,) higher in a rare class, which least squares would otherwise never predict, and lower
    where votes leave the label in doubt."""
    confirmed: Bools
    holdout: Holdout
    """Of the labels."""
    n_folds: int

    @classmethod
    def merge(cls, rows: ScaledRows, supervision: Supervision, rng: np.random.Generator) -> Self:
        """`rows` are the labeled ones."""
        labels = supervision.labels
        holdout = supervision.holdout(identities := rows.identities())
        _, first, sorted_copy_of = np.unique(
            np.c_[identities, holdout.fates()], axis=0, return_index=True, return_inverse=True
        )
        # Shuffle by position in the table, as an order by value would depend on the units.
        order = rng.permutation(np.argsort(first))
        rarity = commonness(labels)[labels] ** -recipe.RARE_CLASS_POWER
        return cls(
            rows=rows[first[order]],
            copy_of=np.argsort(order)[sorted_copy_of],
            labels=labels,
            codes=class_codes(labels),
            costs=rarity * supervision.weights / supervision.weights.mean(),
            confirmed=supervision.is_confirmed,
            holdout=holdout,
            n_folds=recipe.FOLDS_ON_TEXT if rows.has_text else recipe.FOLDS,
        )

    @property
    def points(self) -> Floats:
        return self.rows.table

    @cached_property
    def folds(self) -> Folds:
        """Of the points. They do not depend on any label."""
        return self.point_holdout.folds(self.n_folds)

    @cached_property
    def point_holdout(self) -> Holdout:
        return self.holdout.among(self.first_labels)

    @cached_property
    def first_labels(self) -> Ints:
        """(p,) the position of a label of each point."""
        return np.unique(self.copy_of, return_index=True)[1]

    def head(self, count: int) -> Self:
        """The problem on the first `count` points."""
        kept = self.copy_of < count
        return type(self)(
            self.rows[:count],
            self.copy_of[kept],
            self.labels[kept],
            self.codes[kept],
            self.costs[kept],
            self.confirmed[kept],
            self.holdout.among(kept),
            self.n_folds,
        )

    def total(self, values: Floats) -> Floats:
        """Sum (l, ...) values over the copies of each point."""
        totals = np.zeros((len(self.points), *values.shape[1:]))
        np.add.at(totals, self.copy_of, values)
        return totals

    def regression(self, trust: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """(p,) weights and (p, c) targets that stand for all labels, each with its trust."""
        weights = self.costs * trust
        totals = self.total(weights)
        return totals, self.total(weights[:, None] * self.codes) / totals[:, None]

    def share_bias(self, among: Bools | slice = slice(None)) -> Floats:
        """(c,) how far a few labels overstate each class's share, were the classes even."""
        return _share_bias(self.codes[among].sum(axis=0), np.array(len(self.codes[among])))

    def held_out_share_bias(self) -> Floats:
        """(p, c) the same with each point held out."""
        others = self.holdout.outside(np.ones((len(self.codes), 1)))
        return _share_bias(self.holdout.outside(self.codes), others)[self.first_labels]


def class_codes(labels: Ints) -> Floats:
    """(l, c) one-hot, less 1/c."""
    classes = np.arange(labels.max() + 1)
    codes: Floats = (labels[:, None] == classes) - 1 / len(classes)
    return codes


def _share_bias(code_sums: Floats, count: Floats) -> Floats:
    return code_sums / np.maximum(count, 1) - code_sums / (count + recipe.IMAGINED_LABELS)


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
    # As in `NoiseModel`, mistakes seldom land on a rare class, or they would explain it away.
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
