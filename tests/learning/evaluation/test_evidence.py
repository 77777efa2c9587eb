import numpy as np
import pytest

from safelabel.learning.holdout import CONFIDENCE, Holdout, gain_interval
from safelabel.learning.tasks.classification import Classification

HUNDRED = Holdout.separate(100)


def test_the_gain_interval_covers_the_true_gain_as_often_as_it_claims():
    outcomes = np.random.default_rng(0).choice(3, size=(2000, 100), p=[0.8, 0.12, 0.08])

    intervals = np.array([gain_interval(run != 2, run != 1, HUNDRED) for run in outcomes])

    covered = (intervals[:, 0] <= 0.04) & (intervals[:, 1] >= 0.04)
    assert covered.mean() == pytest.approx(CONFIDENCE, abs=0.03)


def test_copies_are_not_independent_evidence_of_a_gain():
    model, baseline = np.ones(100, bool), np.arange(100) >= 20

    assert gain_interval(model, baseline, HUNDRED)[0] > 0
    assert gain_interval(model, baseline, Holdout(np.maximum(np.arange(100) - 19, 0)))[0] < 0


def test_beating_a_baseline_that_is_below_chance_is_not_help():
    labels = np.arange(100) % 2

    assert (
        Classification.numbered(labels)
        .judge(np.ones(100, int), 1 - labels, labels, HUNDRED)
        .verdict
        == "no_evidence"
    )
    assert (
        Classification.numbered(labels).judge(labels, 1 - labels, labels, HUNDRED).verdict
        == "helped"
    )


def test_the_interval_covers_as_often_when_a_few_groups_win_or_lose_together():
    rng, holdout = np.random.default_rng(0), Holdout(np.arange(300) // 50)
    runs = rng.random((1000, 300)) < rng.uniform(0.1, 0.5, (1000, 6)).repeat(50, axis=1)

    intervals = np.array([gain_interval(run, np.zeros(300, bool), holdout) for run in runs])

    covered = (intervals[:, 0] <= 0.3) & (intervals[:, 1] >= 0.3)
    assert covered.mean() == pytest.approx(CONFIDENCE, abs=0.03)
