import numpy as np

from safelabel.learning.evaluation.cautions import cautions
from tests.learning.problems import blobs, fit, training_set


def notes(training):
    return cautions(training, fit("rls", training))


def test_a_fair_sample_gets_no_note():
    assert notes(blobs(n=600, n_labels=100, spread=3)[0]) == []


def test_learning_nothing_is_said_first():
    training = training_set(blobs(n=60)[0].table, 1 * (np.arange(60) % 5 == 0), np.arange(25))

    first, second = notes(training)

    assert "no better than always naming the commonest class, 80%" in first
    assert "25 labels" in second


def test_labels_with_other_class_shares_are_no_random_sample():
    rng = np.random.default_rng(0)
    truth = np.r_[np.arange(100) % 2, rng.random(900) < 0.1].astype(int)
    training = training_set(rng.normal(size=(1000, 3)) + 2 * truth[:, None], truth, np.arange(100))

    (note,) = notes(training)

    assert "random sample" in note
