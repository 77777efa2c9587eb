"""What the default learner promises about its fit."""

from dataclasses import astuple

import numpy as np
import pytest
from sklearn.datasets import make_moons
from threadpoolctl import threadpool_limits

from safelabel.features.blocks import Features
from safelabel.learning.auto.model import AutoModel
from safelabel.model import archive
from tests.learning.problems import blobs, fit, spirals, training_set, untraced_scores


def accuracy(probabilities, truth):
    return (probabilities.argmax(axis=1) == truth).mean()


def flip(training, rows):
    labels = training.labels.copy()
    labels[rows] = (labels[rows] + 1) % len(training.task.classes)
    return training.with_supervision(labels=labels)


@pytest.fixture(scope="module")
def on_spirals():
    training, truth = spirals()
    return training, truth, fit("auto", training)


def test_unlabeled_rows_help_where_they_can_and_the_verdict_says_so(on_spirals):
    _, _, result = on_spirals
    new, truth = spirals(seed=1)

    prediction = result.predictor.predict(new.features)

    assert result.safety.verdict == "helped"
    assert accuracy(prediction.probabilities, truth) > 0.95
    assert accuracy(prediction.baseline, truth) < 0.9


def test_a_stored_model_scores_a_training_row_alone_as_the_fit_did(on_spirals):
    training, _, result = on_spirals
    model = archive.read(AutoModel, archive.write(result.predictor))

    alone = [model.predict(Features.of(row[None])).probabilities[0] for row in training.table[::20]]

    np.testing.assert_allclose(alone, result.prediction.probabilities[::20], atol=1e-6)


def test_two_threads_give_the_model_that_one_does(on_spirals):
    training, _, result = on_spirals

    with threadpool_limits(2):
        threaded = fit("auto", training).prediction

    np.testing.assert_allclose(threaded.probabilities, result.prediction.probabilities, atol=1e-3)


def test_a_seed_repeats_the_model(on_spirals):
    training, _, result = on_spirals
    np.testing.assert_equal(astuple(result.predictor), astuple(fit("auto", training).predictor))


def test_it_falls_back_where_clusters_cut_across_the_classes():
    rng = np.random.default_rng(0)
    centres = 4 * rng.normal(size=(12, 10))
    features = np.c_[
        rng.normal(size=400), centres[np.arange(400) % 12] + rng.normal(size=(400, 10))
    ]

    result = fit("auto", training_set(features, (features[:, 0] > 0) * 1, np.arange(80)))

    assert result.safety.verdict == "fell_back"
    assert "fell back" in result.notes[-1]
    assert not result.weight[80:].any()
    np.testing.assert_array_equal(result.prediction.probabilities, result.prediction.baseline)


def test_selection_does_not_flatter_the_held_out_accuracy_of_random_labels():
    results = []
    for seed in range(12):
        features = np.random.default_rng(seed).normal(size=(80, 30))
        results.append(fit("auto", training_set(features, np.arange(80) % 2, np.arange(40))))

    assert np.mean([result.safety.model.accuracy for result in results]) < 0.55
    assert sum(result.safety.verdict == "helped" for result in results) <= 1


def test_wrong_labels_get_low_weights_high_risks_and_a_suggestion():
    training, truth = blobs(n=300, n_labels=90, n_classes=3, spread=5)
    wrong = np.arange(0, 90, 7)

    result = fit("auto", flip(training, wrong))

    assert result.audit.flagged[wrong].all()
    assert result.audit.flagged.sum() <= len(wrong) + 2
    assert (result.audit.suggested[wrong] == truth[wrong]).all()
    assert result.weight[wrong].max() < np.quantile(np.delete(result.weight[:90], wrong), 0.1)
    assert result.audit.noise.rate == pytest.approx(len(wrong) / 90, abs=0.04)


def test_a_confirmed_label_keeps_its_full_weight_and_has_no_risk():
    training = flip(blobs(n=150, n_labels=40, spread=4)[0], [0, 1])

    result = fit("auto", training.with_supervision(confirmed=np.arange(40) == 0))

    assert (result.weight[0], result.audit.risk[0]) == (1, 0)
    assert result.audit.flagged[:2].tolist() == [False, True]
    assert result.audit.suggested[0] == training.labels[0]


def test_probabilities_are_as_sure_as_they_are_right():
    training, truth = blobs(n=1500, n_labels=250, n_classes=3, spread=2.5)

    probabilities = fit("auto", training).prediction.probabilities[250:]

    right = accuracy(probabilities, truth[250:])
    assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.04)


@pytest.mark.parametrize("problem", [spirals(), blobs(n=200, n_labels=30, n_classes=3, spread=3)])
def test_influences_add_up_to_the_scores(problem):
    training, _ = problem
    model = archive.read(AutoModel, archive.write(fit("auto", training).predictor))
    rows = training.table[-6:] + 0.01

    left_over = untraced_scores(model, rows)

    assert np.ptp(left_over, axis=0).max() < 1e-3


def test_more_labels_than_landmarks_and_more_rows_than_nodes(monkeypatch):
    monkeypatch.setattr("safelabel.learning.auto.recipe.LANDMARKS", 80)
    monkeypatch.setattr("safelabel.learning.auto.recipe.EXHAUSTIVE", 50)
    monkeypatch.setattr("safelabel.learning.auto.recipe.SAMPLE", 400)
    monkeypatch.setattr("safelabel.learning.auto.recipe.EXACT_POINTS", 200)
    monkeypatch.setattr("safelabel.learning.auto.recipe.STUDENT_ROWS", 600)
    features, truth = make_moons(2500, noise=0.1, random_state=0)
    wrong = np.arange(0, 300, 15)

    result = fit("auto", flip(training_set(features, truth, np.arange(300)), wrong))

    assert accuracy(result.prediction.probabilities, truth) > 0.98
    assert result.audit.flagged[wrong].all()
    model, rows = result.predictor, features[-4:]
    assert np.ptp(untraced_scores(model, rows), axis=0).max() < 1e-3
