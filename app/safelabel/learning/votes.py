"""From several annotators' votes to labels that any method can be fitted to.

This is Dawid and Skene's model, in which an annotator has a chance of each vote for each true
class. Few have voted enough to fill that table, so it is pulled toward a simpler account: they
know the class with some chance, and otherwise guess by their own habit.

A rule that only ever names one class says nothing by which class it names. Its evidence is in
whether it votes at all.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.auto import fit as auto
from safelabel.learning.auto.baseline import BaselineFit
from safelabel.learning.method import Size, TrainingSet
from safelabel.learning.scaling import Scaling
from safelabel.learning.supervision import VoteLikelihood, Votes
from safelabel.threads import Report

_LEAST_CHANCE = 1e-3

_ROUNDS = 30
_IMAGINED_VOTES = 4.0
"""Each annotator starts with this many, as good and as spread as everybody's."""
_IMAGINED_OF_CLASS = 12.0
"""And with this many on each class, by the simpler account."""
_CHANCES_AT_ONCE = 2**16
_BY_LUCK = 1e-3
"""Annotators are taken for rules if a person would name one class throughout less often."""
_FIRST_SKILL, _LEAST_SILENCE = 0.6, 0.05


def aggregate_votes(
    training: TrainingSet, votes: Votes, scaling: Scaling, seed: int, report: Report
) -> tuple[TrainingSet, Floats]:
    """Give the training set with weighed votes for its majorities, and each one's reliability.

    A first fit to the majorities is one more witness of every row, and helps to judge the
    annotators. It has no say in the labels, which would then agree with it for that reason.
    """
    first = BaselineFit.fit(training, scaling, 1.0, seed, report)
    prior = first.held_out_probabilities
    likelihood, reliability = dawid_skene(
        votes, prior + _LEAST_CHANCE, training.labels, training.supervision.is_confirmed
    )
    labels = likelihood.likeliest(likelihood.support)
    # Every class must keep a label.
    while len(lost := np.setdiff1d(training.labels, labels)):
        labels = np.where(np.isin(training.labels, lost), training.labels, labels)
    return training.with_supervision(labels=labels, votes=likelihood), reliability


def dawid_skene(
    votes: Votes, prior: Floats, labels: Ints, confirmed: Bools
) -> tuple[VoteLikelihood, Floats]:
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
    knows, habit = np.full(len(rows), _FIRST_SKILL), everybody[said]
    rules = _Rules.among(who, said, everybody, rows_of_annotator)
    by_person = ~np.isin(who, rules.annotators)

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
            total[its_rows] += np.add.reduceat(np.log(chances) * by_person[some, None], firsts)
        return total + rules.log_support(is_label if truth is None else truth, truth is None)

    support = log_support(None)
    for _ in range(_ROUNDS):
        truth = np.where(confirmed[:, None], is_label, softmax(support + log_prior, axis=1))
        # Every count leaves the vote itself out, or a lone vote would vouch for its annotator.
        knew = truth[rows, said] * knows / (knows + (1 - knows) * habit)
        usual = (knew @ by_person + 1) / (by_person.sum() + 2)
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
    return VoteLikelihood(support, voted), reliability


@dataclass(frozen=True)
class _Rules:
    """The r annotators whose votes all name one class."""

    annotators: Ints
    classes: Ints
    votes: sparse.csr_array
    """(r, l) with a 1 for each."""

    @classmethod
    def among(cls, who: Ints, said: Ints, everybody: Floats, votes: sparse.csr_array) -> Self:
        named, cast = np.zeros(votes.shape[0], np.intp), np.bincount(who, minlength=votes.shape[0])
        named[who] = said
        is_constant = np.bincount(who, said != named[who], len(cast)) == 0
        found = np.flatnonzero(is_constant & (everybody[named] ** cast < _BY_LUCK))
        return cls(found, named[found], votes[found])

    def log_support(self, truth: Floats | Bools, is_first: bool) -> Floats:
        """(l, c) from each vote and each silence. At first `truth` gives only the shares."""
        shares = (truth.sum(axis=0) + 1) / (len(truth) + truth.shape[1])
        is_named = self.classes[:, None] == np.arange(len(shares))
        met = _IMAGINED_VOTES * (_FIRST_SKILL * is_named + (1 - _FIRST_SKILL) * shares)
        met += 0 if is_first else self.votes @ truth
        lifts = met / met.sum(axis=1, keepdims=True) / shares
        silence = np.log((1 - self.votes.mean(axis=1)[:, None] * lifts).clip(_LEAST_SILENCE))
        return np.asarray(self.votes.T @ (np.log(lifts) - silence) + silence.sum(axis=0))


def peak_memory(size: Size, n_votes: int) -> int:
    """Of `aggregate_votes`, whatever the method that follows."""
    first_fit = auto.peak_memory(replace(size, rows=size.labels))
    return max(first_fit, dawid_skene_memory(n_votes, size.labels, size.classes))


def dawid_skene_memory(n_votes: int, n_labels: int, n_classes: int) -> int:
    """At worst every vote is by another annotator, who gets two sums for each class."""
    by_class = 8 * n_classes * (2 * n_votes + 8 * n_labels)
    return 200 * n_votes + by_class + 8 * 8 * _CHANCES_AT_ONCE
