"""Numbers as targets: slips, odd distributions, intervals, and the methods that take them."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from mapie.regression import SplitConformalRegressor
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression

from safelabel import SafeLabelRegressor
from safelabel.features.blocks import Features
from safelabel.learning.evaluation import intervals
from safelabel.learning.evaluation.decisions import CalibrationSet
from safelabel.learning.method import TrainingSet
from safelabel.learning.supervision import Supervision
from safelabel.learning.tasks.regression import Regression
from safelabel.model import archive
from tests.learning.problems import RAW, fit, gram, spirals

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(1_400, 3)), RNG.normal(size=1_400)
SIGNAL = X[:, 0] + np.sin(2 * X[:, 1])
PRICES = np.exp(11 + 0.4 * SIGNAL + 0.08 * NOISE).round(-2)
SEEN, NEW = slice(400), slice(400, None)


def fitted(labels):
    return SafeLabelRegressor().fit(X[SEEN], np.r_[labels, np.full(400 - len(labels), np.nan)])


def training_set(labels, n_rows=80):
    supervision = Supervision(np.arange(len(labels)), labels)
    return TrainingSet(Features.of(X[:n_rows]), supervision, Regression.of(labels))


def error(model, truth):
    return np.abs(model.predict(X[NEW]) - truth[NEW]).mean()


def test_a_price_with_its_point_moved_loses_its_weight_tops_the_risks_and_is_mended():
    labels = PRICES[:120].copy()
    labels[:6] *= [10, 10, 10, 100, 0.1, 0.1]

    model, clean = fitted(labels), fitted(PRICES[:120])

    assert set(np.argsort(-model.risk_[:120])[:6]) == set(range(6))
    assert model.flagged_[6:120].sum() <= 1
    np.testing.assert_allclose(model.suggested_[:6], PRICES[:6])
    assert model.weight_[:6].max() < 0.02 * np.median(model.weight_[6:120])
    assert error(model, PRICES) < 1.3 * error(clean, PRICES)
    assert model.noise_interval_[0] < 0.05 < model.noise_interval_[1]
    assert clean.noise_rate_ < 0.02
    assert clean.safety_.model.score == pytest.approx(error(clean, PRICES), rel=0.3)


@pytest.mark.parametrize(
    "truth",
    [
        np.exp(1.5 * SIGNAL + 0.2 * NOISE),
        -50 + 20 * SIGNAL + 3 * NOISE,
        np.maximum(100 * (SIGNAL - 0.6) + 10 * NOISE, 0),
        RNG.poisson(np.exp(1 + 0.7 * SIGNAL)).astype(float),
        1e9 + SIGNAL + 0.2 * NOISE,
    ],
    ids=["skewed", "negative", "zero-heavy", "whole", "far from zero"],
)
def test_an_odd_target_needs_no_settings(truth):
    model = fitted(truth[:150])

    low, high = model.predict_interval(X[NEW]).T
    assert error(model, truth) < 0.65 * np.abs(truth - np.median(truth)).mean()
    assert 0.84 < ((low <= truth[NEW]) & (truth[NEW] <= high)).mean() < 0.97
    assert model.flagged_[:150].sum() <= 3
    assert (low.min() < 0) == (truth.min() < 0)


def test_an_interval_is_wider_for_a_harder_row_and_for_a_higher_coverage():
    is_hard = X[:, 2] > 0
    truth = X[:, 0] + np.where(is_hard, 1, 0.15) * NOISE

    model = fitted(truth[:300])

    low, high = model.predict_interval(X[NEW]).T
    holds, widths = (low <= truth[NEW]) & (truth[NEW] <= high), high - low
    assert widths[is_hard[NEW]].mean() > 2 * widths[~is_hard[NEW]].mean()
    assert holds[is_hard[NEW]].mean() > 0.8
    low, high = model.predict_interval(X[NEW], 0.5).T
    assert ((low <= truth[NEW]) & (truth[NEW] <= high)).mean() == pytest.approx(0.5, abs=0.08)
    assert np.isinf(model.predict_interval(X[:1], 0.999)).all()


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.95])
def test_with_equal_room_for_all_rows_the_interval_is_mapies(coverage):
    truth, line = SIGNAL + NOISE, LinearRegression().fit(X[:100], SIGNAL[:100])
    mapie = SplitConformalRegressor(line, coverage).conformalize(X[100:237], truth[100:237])
    held_out, new = (np.c_[line.predict(rows), np.ones((137, 2))] for rows in (X[100:237], X[:137]))
    blank = CalibrationSet(*[None] * 10)
    record = replace(
        blank,
        probabilities=held_out,
        labels=truth[100:237],
        risk=np.zeros(137),
        given_weights=np.ones(137),
    )

    ours = intervals.bounds(new, intervals.stretch_for(coverage, record), -np.inf)

    np.testing.assert_allclose(np.transpose(ours), mapie.predict_interval(X[:137])[1][:, :, 0])


def test_unlabeled_rows_help_along_a_curve():
    training, arm = spirals(900)
    spiral, truth = training.table, 10.0 * arm + 0.3 * NOISE[:900]

    model = SafeLabelRegressor().fit(
        spiral[:700], np.where(np.arange(700) < 40, truth[:700], np.nan)
    )

    ours, theirs = model.predict(spiral[700:]), model.predict_baseline(spiral[700:])
    assert np.abs(ours - truth[700:]).mean() < 0.7 * np.abs(theirs - truth[700:]).mean()
    assert model.safety_.verdict == "helped"


@pytest.mark.parametrize("name", ["rls", "laprls", "l1", "safer"])
def test_a_papers_method_learns_a_number_and_is_stored(name):
    result = fit(name, training_set(5 + X[:50, 0] + 0.1 * NOISE[:50]))

    stored = archive.read(type(result.predictor), archive.write(result.predictor))
    answers = stored.predict(Features.of(X[NEW])).probabilities
    np.testing.assert_array_equal(
        answers, result.predictor.predict(Features.of(X[NEW])).probabilities
    )
    assert np.abs(answers[:, 0] - 5 - X[NEW, 0]).mean() < 0.45


def test_rls_is_kernel_ridge_regression_about_the_median():
    labels = SIGNAL[:40]

    result = fit("rls", training_set(labels), **RAW, gamma_a=0.1)

    kernel, centre = gram(X[:80], "rbf")[:, :40], np.median(labels)
    expected = centre + kernel @ np.linalg.solve(kernel[:40] + 0.1 * np.eye(40), labels - centre)
    np.testing.assert_allclose(result.prediction.probabilities[:, 0], expected, atol=1e-6)


def test_l1_takes_the_weight_off_a_slip_that_drags_rls_along():
    labels = 5 + X[:50, 0] + 0.1 * NOISE[:50]
    labels[0] *= 10

    l1, rls = (fit(name, training_set(labels), **RAW) for name in ("l1", "rls"))

    ours, theirs = (
        np.abs(each.prediction.probabilities[:, 0] - 5 - X[:80, 0]) for each in (l1, rls)
    )
    assert l1.weight.argmin() == l1.audit.risk.argmax() == 0
    assert ours.mean() < theirs.mean() / 2


def test_safer_is_the_projection_of_the_nearest_label_onto_its_candidates():
    labels, rows = SIGNAL[:20], X[:80]

    def self_trained(metric):
        distances = cdist(rows[20:], rows, metric)
        values = np.r_[labels, labels[distances[:, :20].argsort()[:, :3]].mean(axis=1)]
        for _ in range(5):
            values[20:] = values[distances.argsort()[:, :3]].mean(axis=1)
        return values[20:]

    candidates, shares = (
        np.c_[self_trained("euclidean"), self_trained("cosine")],
        cp.Variable(2, nonneg=True),
    )
    nearest = labels[cdist(rows[20:], rows[:20]).argmin(axis=1)]
    cp.Problem(
        cp.Minimize(cp.sum_squares(candidates @ shares - nearest)), [cp.sum(shares) == 1]
    ).solve()

    result = fit("safer", training_set(labels), scaling="none")

    np.testing.assert_allclose(
        result.prediction.probabilities[20:, 0], candidates @ shares.value, atol=1e-4
    )
    np.testing.assert_allclose(result.prediction.baseline[20:, 0], nearest)
