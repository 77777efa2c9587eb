"""From votes to labels that any method can be fitted to."""

from dataclasses import replace

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto.twin import TwinFit
from safelabel.learning.contract import Scaling, TrainingSet
from safelabel.learning.numerics.threads import Report
from safelabel.learning.votes import Votes, weigh

_LEAST_CHANCE = 1e-3


def settle(
    training: TrainingSet, votes: Votes, scaling: Scaling, seed: int, report: Report
) -> tuple[TrainingSet, Floats]:
    """Give the training set with weighed votes for its majorities, and each one's reliability.

    A first fit to the majorities is one more witness of every row, and helps to judge the
    annotators. It has no say in the labels, which would then agree with it for that reason.
    """
    first = TwinFit(training, scaling, 1.0, seed, report)
    prior = first.model.calibration.probabilities(first.held_out[first.labeled.copy_of])
    ballots, reliability = weigh(votes, prior + _LEAST_CHANCE, training.labels, training.confirmed)
    labels = ballots.likeliest(ballots.support)
    # Every class must keep a label.
    while len(lost := np.setdiff1d(training.labels, labels)):
        labels = np.where(np.isin(training.labels, lost), training.labels, labels)
    return replace(training, labels=labels, ballots=ballots), reliability
