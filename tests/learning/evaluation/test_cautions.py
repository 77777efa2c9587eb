import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_moons

from safelabel.learning.evaluation.cautions import cautions, near_copies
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


@pytest.mark.parametrize(("width", "copies", "spread"), [(3, 6, 0.01), (8, 2, 0.1), (40, 12, 0.3)])
def test_near_copies_that_share_a_label_are_noticed(width, copies, spread):
    rng = np.random.default_rng(0)
    person = np.arange(360) // copies
    features = rng.normal(size=(360, width))[person] + rng.normal(scale=spread, size=(360, width))
    training = training_set(features, rng.integers(2, size=360)[person], np.arange(360))

    assert "`group_column`" in near_copies(training)[0]
    assert near_copies(training.with_supervision(groups=person)) == []
    assert near_copies(training.with_supervision(labels=rng.integers(2, size=360))) == []


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits, load_iris, None])
def test_ordinary_neighbours_are_no_near_copies(load):
    features, truth = load(return_X_y=True) if load else make_moons(500, noise=0.1, random_state=0)

    assert near_copies(training_set(features, truth, np.arange(len(truth)))) == []
