"""What is known of the training rows, and from whom."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from safelabel.arrays import Bools, Floats, Ints

_LEAST_CERTAINTY = 0.05

TAIL = 0.05
_DISTRUST = 0.15
"""The chance that the range from before the check missed the truth."""


@dataclass(frozen=True)
class Votes:
    """Each is (v,)."""

    rows: Ints
    """Positions among the labels. Every label has a vote, or is confirmed."""
    annotators: Ints
    """Counted from 0."""
    classes: Ints
    """-1 for a class that leads on no row, which no model can have."""


@dataclass(frozen=True)
class VoteLikelihood:
    """Each row's votes, weighed. Both are (l, c)."""

    support: Floats
    """In proportion to the chance of those votes, were the class the true one."""
    voted: Bools
    """The classes that the row's label may be."""

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return type(self)(self.support[rows], self.voted[rows])

    def certainty(self, labels: Ints) -> Floats:
        """(l,) from 1 for a label that the votes put beyond doubt, to nearly 0 for a guess."""
        by_chance = 1 / self.support.shape[1]
        lead = (self.support[np.arange(len(labels)), labels] - by_chance) / (1 - by_chance)
        return np.asarray(lead.clip(_LEAST_CERTAINTY))

    def likeliest(self, chances: Floats) -> Ints:
        return np.asarray(np.where(self.voted, chances, -1).argmax(axis=1))


@dataclass(frozen=True)
class Noise:
    """The share of wrong labels."""

    rate: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class SpotCheck:
    """Counts of the labels that it was drawn from, as they bear on those that a version has."""

    drawn: int
    wrong: int
    unanswered: int
    """Of the drawn. They may be the hard ones, so the interval holds whatever they are."""
    honoured: bool
    """Whether the version was trained after its reviews, and so has the mended labels."""
    rest: int
    """Those that were not drawn."""
    mended: int
    """Of the rest, since found wrong in some other way."""
    unchecked: int
    """Of the rest, those that the version has as they were."""

    def log_likelihood(self, wrong_unchecked: Floats, wrong_drawn: float) -> Floats:
        """Hypergeometric, but for a constant."""
        wrong_rest = self.mended + wrong_unchecked
        right_rest, right_drawn = self.rest - wrong_rest, self.drawn - wrong_drawn
        return np.asarray(
            gammaln(wrong_rest + wrong_drawn + 1)
            - gammaln(wrong_rest + 1)
            + gammaln(right_rest + right_drawn + 1)
            - gammaln(right_rest + 1)
        )

    def narrow(self, before: tuple[float, float], n_labels: int, n_unconfirmed: int) -> Noise:
        """From the interval without it. For labels that came since the draw, that one stands."""
        low, high = np.minimum(np.array(before) * n_labels / max(n_unconfirmed, 1), 1)
        counts = np.arange(self.unchecked + 1.0)
        inside = (counts >= np.floor(low * self.unchecked)) & (
            counts <= np.ceil(high * self.unchecked)
        )
        prior = (1 - _DISTRUST) * inside / inside.sum() + _DISTRUST / len(counts)

        def posterior(wrong_drawn: float) -> Floats:
            logs = self.log_likelihood(counts, wrong_drawn)
            chances = prior * np.exp(logs - logs.max())
            return np.asarray(chances / chances.sum())

        guessed = self.unanswered * self.wrong / max(self.drawn - self.unanswered, 1)
        mean = posterior(self.wrong + guessed) @ counts + guessed
        fewest = posterior(self.wrong).cumsum().searchsorted(TAIL) if self.wrong else 0
        most = posterior(self.wrong + self.unanswered).cumsum().searchsorted(1 - TAIL)
        newer = max(n_unconfirmed - self.unchecked - self.unanswered, 0) * self.honoured
        known = 0 if self.honoured else self.wrong
        ends = np.array([fewest + low * newer, most + self.unanswered + high * newer])
        low_end, high_end = np.minimum((known + ends) / n_labels, 1).tolist()
        rate = (known + mean + newer * (low + high) / 2) / n_labels
        return Noise(float(np.clip(rate, low_end, high_end)), (low_end, high_end))
