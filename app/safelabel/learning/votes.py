"""Several annotators' votes, and how far each annotator can be believed.

This is Dawid and Skene's model, in which an annotator has a chance of each vote for each true
class. Few have voted enough to fill that table, so it is pulled toward a simpler account: they
know the class with some chance, and otherwise guess by their own habit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from safelabel.arrays import Bools, Floats, Ints

_ROUNDS = 30
_LEAST_CREDENCE = 0.05
_IMAGINED_VOTES = 4.0
"""Each annotator starts with this many, as good and as spread as everybody's."""
_IMAGINED_OF_CLASS = 12.0
"""And with this many on each class, by the simpler account."""
_CHANCES_AT_ONCE = 2**16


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
class Ballots:
    """Each row's votes, weighed. Both are (l, c)."""

    support: Floats
    """In proportion to the chance of those votes, were the class the true one."""
    voted: Bools
    """The classes that the row's label may be."""

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return type(self)(self.support[rows], self.voted[rows])

    def credence(self, labels: Ints) -> Floats:
        """(l,) from 1 for a label that the votes put beyond doubt, to nearly 0 for a guess."""
        by_chance = 1 / self.support.shape[1]
        lead = (self.support[np.arange(len(labels)), labels] - by_chance) / (1 - by_chance)
        return np.asarray(lead.clip(_LEAST_CREDENCE))

    def likeliest(self, chances: Floats) -> Ints:
        return np.asarray(np.where(self.voted, chances, -1).argmax(axis=1))


def weigh(votes: Votes, prior: Floats, labels: Ints, confirmed: Bools) -> tuple[Ballots, Floats]:
    """With each annotator's chance of being right.

    `prior` has (l, c) probabilities from the features, by fits that never saw the row's votes.
    """
    n_labels, n_classes = prior.shape
    known = np.flatnonzero(votes.classes >= 0)
    known = known[votes.rows[known].argsort(kind="stable")]
    rows, who, said = votes.rows[known], votes.annotators[known], votes.classes[known]
    cast = np.bincount(votes.annotators)
    pair = np.unique(who * n_classes + said, return_inverse=True)[1]
    rows_of_annotator, rows_of_pair = (
        sparse.csr_array((np.ones(len(rows)), (key, rows)), (size, n_labels))
        for key, size in ((who, len(cast)), (pair, pair.max() + 1))
    )
    is_label, log_prior = labels[:, None] == np.arange(n_classes), np.log(prior)
    everybody = np.bincount(said, minlength=n_classes) / len(said)
    knows, habit = np.full(len(rows), 0.6), everybody[said]

    def log_support(truth: Floats | None) -> Floats:
        """(l, c). Each vote has a chance for each class, so only some votes are held at once."""
        total, at_once = np.zeros(prior.shape), _CHANCES_AT_ONCE // n_classes + 1
        if truth is not None:
            of_pair, of_annotator = rows_of_pair @ truth, rows_of_annotator @ truth
        for start in range(0, len(rows), at_once):
            some = slice(start, start + at_once)
            chances = np.repeat(((1 - knows[some]) * habit[some])[:, None], n_classes, axis=1)
            chances[np.arange(len(chances)), said[some]] += knows[some]
            if truth is not None:
                own = truth[rows[some]]
                alike, met = of_pair[pair[some]] - own, of_annotator[who[some]] - own
                chances = (alike + _IMAGINED_OF_CLASS * chances) / (met + _IMAGINED_OF_CLASS)
            its_rows, firsts = np.unique(rows[some], return_index=True)
            total[its_rows] += np.add.reduceat(np.log(chances), firsts)
        return total

    support = log_support(None)
    for _ in range(_ROUNDS):
        truth = np.where(confirmed[:, None], is_label, softmax(support + log_prior, axis=1))
        # Every count leaves the vote itself out, or a lone vote would vouch for its annotator.
        knew = truth[rows, said] * knows / (knows + (1 - knows) * habit)
        usual = (knew.sum() + 1) / (len(knew) + 2)
        others = np.bincount(who, knew)[who] - knew
        knows = (others + _IMAGINED_VOTES * usual) / (cast[who] - 1 + _IMAGINED_VOTES)
        guesses = np.bincount(pair, 1 - knew)[pair] - (1 - knew)
        imagined = _IMAGINED_VOTES * n_classes / 2
        habit = (guesses + imagined * everybody[said]) / (cast[who] - 1 - others + imagined)
        support = log_support(truth)

    right = np.bincount(who, truth[rows, said], len(cast))
    reliability = (right + right.sum() / cast.sum()) / (cast + 1)
    support = softmax(support, axis=1)
    support[confirmed] = is_label[confirmed]
    voted = is_label.copy()
    voted[rows, said] |= ~confirmed[rows]
    return Ballots(support, voted), reliability


def peak_bytes(n_votes: int, n_labels: int, n_classes: int) -> int:
    """Of `weigh`. At worst every vote is by another annotator, who gets two sums for each class."""
    by_class = 8 * n_classes * (2 * n_votes + 8 * n_labels)
    return 200 * n_votes + by_class + 8 * 8 * _CHANCES_AT_ONCE
