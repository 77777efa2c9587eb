"""The labels as a regression problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.geometry.neighbourhood import Rows
from safelabel.learning.contract import TrainingSet
from safelabel.learning.folds import Folds
from safelabel.learning.holdout import Holdout
from safelabel.learning.labels import commonness


@dataclass(frozen=True)
class Labeled:
    """Labeled rows with copies merged, which would otherwise make every kernel singular.

    Shapes: l labels on p distinct points.
    """

    rows: Rows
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
    def merge(cls, rows: Rows, training: TrainingSet, rng: np.random.Generator) -> Self:
        """`rows` are the labeled rows of `training`, scaled."""
        labels = training.labels
        holdout = training.holdout(identities := rows.identities())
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
            costs=rarity * training.credence / training.credence.mean(),
            confirmed=training.confirmed,
            holdout=holdout,
            n_folds=recipe.FOLDS_ON_TEXT if rows.texts else recipe.FOLDS,
        )

    @property
    def points(self) -> Floats:
        return self.rows.features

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
