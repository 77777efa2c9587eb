"""Probabilities, risks and the share of wrong labels, against a truth that is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import hypergeom

from safelabel.features.blocks import Features
from safelabel.learning.holdout import Holdout
from safelabel.learning.supervision import SpotCheck, Supervision
from safelabel.learning.tasks.calibration import audit_labels
from safelabel.learning.tasks.label_noise import SlopePrior, TemperedSoftmax
from tests.learning.problems import blobs, fit


def audited(mislabel, slope=8, n=4000, **more):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(n, 3))
    truth = rng.multinomial(1, TemperedSoftmax(slope, 0).probabilities(scores)).argmax(axis=1)
    labels = mislabel(truth, rng)
    supervision = Supervision(np.arange(n), labels, **more)
    audit = audit_labels(scores, supervision, Holdout.separate(n), SlopePrior.for_any(scores))
    return audit, truth, labels != truth


def at_random(truth, rng):
    return (truth + (rng.random(len(truth)) < 0.2) * rng.integers(1, 3, len(truth))) % 3


def one_class_for_another(truth, rng):
    return np.where((truth == 0) & (rng.random(len(truth)) < 0.35), 1, truth)


@pytest.mark.parametrize("mislabel", [at_random, one_class_for_another, lambda truth, _: truth])
def test_risks_and_probabilities_are_chances(mislabel):
    audit, truth, wrong = audited(mislabel)

    low, high = audit.noise.interval
    assert low <= wrong.mean() <= high
    assert audit.noise.rate == pytest.approx(wrong.mean(), abs=0.03)
    for band in (audit.risk < 0.2, audit.risk > 0.6):
        assert wrong[band].sum() == pytest.approx(audit.risk[band].sum(), abs=0.06 * band.sum())
    right = audit.held_out.argmax(axis=1) == truth
    assert audit.held_out.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.03)


def test_overlap_is_not_read_as_wrong_labels():
    training, truth = blobs(n=3000, n_labels=600, n_classes=3, spread=1.2)

    result = fit("auto", replace(training, features=Features.of(training.table[:600])))

    chances = result.predictor.predict(Features.of(training.table[600:])).probabilities
    accuracy = (chances.argmax(axis=1) == truth[600:]).mean()
    assert accuracy < 0.75
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert result.audit.noise.interval[0] == 0
    assert result.audit.noise.rate < 0.08


def test_the_interval_covers_mistakes_that_gather_where_classes_meet():
    training, _ = blobs(n=300, n_labels=300, spread=2.5)
    nearest = np.argsort(np.abs(training.table[:, 0] - training.table[:, 1]))[:90:2]
    labels = training.labels ^ np.isin(np.arange(300), nearest)

    low, high = fit("auto", training.with_supervision(labels=labels)).audit.noise.interval

    assert low <= 0.15 <= high < 0.3


def test_the_likelihood_of_a_spot_check_is_hypergeometric():
    check, others = SpotCheck(20, 6, 0, False, 80, 0, 80), np.arange(81)

    logs = check.log_likelihood(others, 6)

    difference = logs - hypergeom.logpmf(6, 100, others + 6, 20)
    np.testing.assert_allclose(difference, difference[0])


@pytest.mark.parametrize(("before", "wrong"), [((0, 0.3), 45), ((0, 0.3), 0), ((0, 0.2), 140)])
def test_a_spot_check_covers_the_truth_even_if_the_interval_before_it_did_not(before, wrong):
    found = np.random.default_rng(0).hypergeometric(wrong, 300 - wrong, 50, size=400)

    checks = [SpotCheck(50, each, 0, False, 250, 0, 250) for each in found]
    low, high = np.array([check.narrow(before, 300, 300).interval for check in checks]).T

    assert ((low <= wrong / 300) & (wrong / 300 <= high)).mean() > 0.85
    assert (high - low).mean() < 0.22


def test_risks_follow_a_spot_check_and_keep_their_order():
    check = SpotCheck(200, 60, 0, True, 1000, 0, 1000)

    alone, _, _ = audited(lambda truth, _: truth, slope=1, n=1000)
    checked, _, _ = audited(lambda truth, _: truth, slope=1, n=1000, spot_check=check)

    assert alone.noise.rate < 0.15
    assert checked.risk.mean() == pytest.approx(checked.noise.rate, abs=1e-3)
    assert checked.noise.rate == pytest.approx(0.3, abs=0.02)
    assert (np.diff(checked.risk[np.argsort(alone.risk)]) >= 0).all()
