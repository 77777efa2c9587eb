"""What each threshold on a class's probability would find of that class, by held-out labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Curve:
    """One class against the rest. A row is picked if its probability is at least the threshold."""

    thresholds: Floats
    """Every probability that a label got, the highest first."""
    precision: Floats
    recall: Floats
    auc: float | None
    """None if no label has another class."""

    @classmethod
    def of(cls, chances: Floats, is_member: Bools, weights: Floats) -> Self | None:
        """None for a class without a label that counts."""
        counts = weights > 0
        if not is_member[counts].any():
            return None
        negated, places = np.unique(-chances[counts], return_inverse=True)
        hits, others = (
            np.bincount(places, (weights * side)[counts]).cumsum()
            for side in (is_member, ~is_member)
        )
        recall, auc = hits / hits[-1], None
        if others[-1]:
            auc = float(np.trapezoid(np.r_[0, recall], np.r_[0, others / others[-1]]))
        return cls(-negated, hits / (hits + others), recall, auc)

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def outline(self, most: int) -> Ints:
        """At most so many thresholds: all, or those at even steps of recall and of the order."""
        if len(self.thresholds) <= most:
            return np.arange(len(self.thresholds))
        steps = np.linspace(0, 1, most // 2)
        in_order = (steps * (len(self.thresholds) - 1)).round().astype(np.intp)
        return np.union1d(self.recall.searchsorted(steps), in_order)
