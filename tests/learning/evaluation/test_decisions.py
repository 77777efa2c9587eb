import numpy as np
import pytest
from scipy.stats import binom

from safelabel.learning.evaluation.decisions import CalibrationSet
from safelabel.learning.method import Prediction
from safelabel.learning.tasks.classification import cheapest


def rows(rng, n, boldness=1.0):
    """Probabilities of two classes, and classes drawn by them unless they are too bold."""
    true = rng.beta(0.4, 0.4, n)
    said = true**boldness / (true**boldness + (1 - true) ** boldness)
    return np.c_[1 - said, said], (rng.random(n) < true).astype(int)


def record(probabilities, labels, groups=None, unlabeled=None, unlabeled_novelty=None):
    n, unlabeled = len(labels), np.zeros((0, 2)) if unlabeled is None else unlabeled
    novelty = (
        np.linspace(0, 0.9, len(unlabeled)) if unlabeled_novelty is None else unlabeled_novelty
    )
    groups = np.arange(n) if groups is None else groups
    return CalibrationSet(
        probabilities, np.linspace(0, 0.9, n), labels, groups, None, unlabeled, novelty
    )


def accepted(threshold, probabilities, novelty=0.5):
    n = len(probabilities)
    return threshold.accepts(
        Prediction(probabilities, probabilities, np.zeros(n, bool), np.full(n, novelty)), None
    )


def flawless(n):
    return np.tile([0.01, 0.99], (n, 1)), np.ones(n, int)


@pytest.mark.parametrize(("boldness", "least_of_hindsight"), [(1, 0.6), (4, 0.2)])
def test_accepted_rows_reach_the_precision_in_nine_runs_of_ten(boldness, least_of_hindsight):
    rng = np.random.default_rng(0)
    new, truth = rows(rng, 50_000, boldness)
    right = new.argmax(axis=1) == truth

    runs = [
        accepted(record(*rows(rng, 300, boldness)).threshold(0.9, None), new) for _ in range(200)
    ]

    assert np.mean([not run.any() or right[run].mean() >= 0.9 for run in runs]) >= 0.9
    by_confidence = right[np.argsort(-new.max(axis=1))]
    hindsight = (by_confidence.cumsum() / np.arange(1, len(new) + 1) >= 0.9).mean()
    assert np.mean(runs) > least_of_hindsight * hindsight


@pytest.mark.parametrize("precision", [0.8, 0.95, 0.99])
def test_it_takes_as_many_flawless_labels_as_the_binomial_test_does(precision):
    fewest = next(n for n in range(1, 999) if binom.cdf(0, n, 1 - precision) <= 0.1)

    too_few, enough = (
        record(*flawless(n)).threshold(precision, None) for n in (fewest - 1, fewest)
    )

    assert (too_few.share, enough.share) == (0, 1)


def test_the_labels_that_it_asks_for_are_enough_and_not_many_more():
    needed = record(*flawless(12)).threshold(0.95, None).labels_needed

    assert record(*flawless(12 + needed)).threshold(0.95, None).share == 1
    assert record(*flawless(12 + int(0.8 * needed))).threshold(0.95, None).share == 0


def test_no_labels_are_asked_for_where_none_would_help():
    probabilities, labels = flawless(200)
    labels[::4] = 0

    threshold = record(probabilities, labels).threshold(0.9, None)

    assert (threshold.share, threshold.labels_needed) == (0, None)


def test_a_group_counts_as_one_label():
    assert record(*flawless(120)).threshold(0.9, None).share == 1
    assert record(*flawless(120), groups=np.arange(120) // 6).threshold(0.9, None).share == 0


def test_errors_that_come_in_one_stretch_of_time_count_for_more():
    probabilities, labels = flawless(400)
    labels[:24] = 0
    novelty, none = np.zeros(400), np.zeros((0, 2))

    def share(stretches):
        held_out = (probabilities, novelty, labels, np.arange(400), stretches)
        return CalibrationSet(*held_out, none, none[:, 0]).threshold(0.9, None).share

    assert (share(np.arange(400) % 8), share(np.arange(400) // 50)) == (1, 0)


def test_a_novel_row_is_referred_however_sure_the_model_is():
    threshold, sure = record(*flawless(100)).threshold(0.9, None), flawless(1)[0]

    assert accepted(threshold, sure, novelty=0.5).all()
    assert not accepted(threshold, sure, novelty=0.99).any()


def test_less_is_accepted_where_the_unlabeled_rows_show_unknown_classes():
    rng = np.random.default_rng(0)
    labeled, unlabeled = rows(rng, 600), rows(rng, 2_000)[0]
    strange = np.r_[np.linspace(0, 0.9, 1_600), np.linspace(0.5, 0.9, 400)]

    usual = record(*labeled, unlabeled=unlabeled).threshold(0.85, None)
    wary = record(*labeled, unlabeled=unlabeled, unlabeled_novelty=strange).threshold(0.85, None)

    assert wary.share < usual.share - 0.1


def test_the_cheapest_label_has_the_least_expected_cost():
    probabilities, costs = np.random.default_rng(0).dirichlet([1, 1, 1], 500), (10.0, 1.0, 0.5)
    of_each_mistake = np.array(costs)[:, None] * (1 - np.eye(3))

    assert (
        cheapest(probabilities, costs) == (probabilities @ of_each_mistake).argmin(axis=1)
    ).all()
