"""Awkward inputs and their right results."""

from dataclasses import replace

import numpy as np
import pytest

from safelabel.features.blocks import Features
from safelabel.learning.method import TrainingSet
from safelabel.learning.supervision import Supervision
from tests.learning.problems import blobs, fit, training_set


def classes(result):
    return result.prediction.probabilities.argmax(axis=1)


@pytest.mark.parametrize("method", ["auto", "rls"])
@pytest.mark.parametrize("distance", [1e6, 1e308])
def test_a_far_query_gets_the_class_shares_and_a_warning(method, distance):
    training, _ = blobs(n_labels=15)

    result = fit(method, training)
    prediction = result.predictor.predict(Features.of(np.array([[distance, 0, 0, 0]])))

    assert prediction.unfamiliar.all()
    assert not result.prediction.unfamiliar.any()
    np.testing.assert_allclose(prediction.probabilities[0], [8 / 15, 7 / 15], atol=1e-3)


def test_new_rows_like_the_old_are_familiar_even_after_a_huge_outlier():
    training, _ = blobs(n=400)
    training.table[-1, 0] = 1e9

    model = fit("auto", training).predictor

    assert not model.predict(Features.of(blobs(n=400, seed=1)[0].table)).unfamiliar.any()
    assert model.predict(Features.of(np.array([[1e3, 0, 0, 0]]))).unfamiliar.all()


def test_a_cluster_with_no_label_follows_the_baseline():
    cluster = np.arange(300) % 3
    features = np.random.default_rng(0).normal(size=(300, 3)) + 50 * np.eye(3)[cluster]

    result = fit("auto", training_set(features, cluster, np.flatnonzero(cluster < 2)[:10]))

    prediction, stranded = result.prediction, cluster == 2
    assert (classes(result) == cluster)[~stranded].all()
    assert np.isfinite(prediction.probabilities).all()
    np.testing.assert_array_equal(prediction.probabilities[stranded], prediction.baseline[stranded])
    assert "33% of the rows lie in clusters with no label" in result.notes[0]


@pytest.mark.parametrize("decimals", [0, 8])
def test_units_change_nothing(decimals):
    training, _ = blobs(n=200, n_labels=30, spread=2.5)

    def probabilities(units):
        features = Features.of(training.table.round(decimals) * units)
        return fit("auto", replace(training, features=features)).prediction.probabilities

    expected = probabilities(1)
    for units in (1000, 1e-200, 1e200, [1, 2.54e4, 1, 1]):
        np.testing.assert_allclose(probabilities(units), expected, atol=1e-5, err_msg=f"{units}")


@pytest.mark.parametrize("informative", ["embedding", "numbers"])
def test_neither_an_embedding_nor_number_columns_drown_the_other(informative):
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 3
    parts = {"embedding": rng.normal(size=(400, 12)), "numbers": rng.normal(size=(400, 5))}
    parts[informative][:, :3] += 4 * np.eye(3)[truth]
    embedding = parts["embedding"] @ rng.normal(size=(12, 96))
    embedding /= np.linalg.norm(embedding, axis=1, keepdims=True)
    features = np.c_[parts["numbers"], rng.lognormal(sigma=4, size=400), embedding]
    blocks = np.minimum(np.arange(features.shape[1]), 6)

    result = fit(
        "auto",
        TrainingSet.of_classes(
            Features.of(features, blocks), Supervision(np.arange(60), truth[:60])
        ),
    )

    assert (embedding @ embedding.T).min() < 0
    assert (classes(result) == truth).mean() > 0.93


def test_copies_of_a_wrong_label_do_not_vouch_for_each_other():
    training, truth = blobs(n=200, n_labels=80, spread=4)
    training.table[:20], truth[:20] = [4, 0, 0, 0], 1

    audit = fit("auto", training_set(training.table, truth, np.arange(80))).audit

    assert (audit.held_out[:20, 0] > 0.8).all()
    assert audit.flagged[:20].all()


def test_of_identical_rows_with_different_labels_the_odd_one_is_flagged():
    training, truth = blobs(n=200, n_labels=60, spread=4)
    training.table[:2] = [4, 0, 0, 0]

    audit = fit("auto", training).audit

    assert truth[:2].tolist() == [0, 1]
    assert audit.flagged[:2].tolist() == [False, True]


@pytest.mark.parametrize("copies", [1, 3])
def test_the_only_label_of_a_class_is_unchecked_and_not_wrong(copies):
    training, truth = blobs(n=150, n_classes=3, spread=6)
    lone = np.flatnonzero(truth == 2)[:copies]
    training.table[lone] = training.table[lone[0]]
    training = training_set(training.table, truth, np.r_[np.flatnonzero(truth < 2)[:30], lone])

    result = fit("auto", training)

    assert (result.audit.checkable == (training.labels < 2)).all()
    assert not result.audit.flagged.any()
    assert (classes(result)[truth == 2] == 2).mean() > 0.8


def test_a_rare_class_is_predicted_and_not_flagged_wholesale():
    truth = (np.arange(1000) % 50 == 0) * 1
    features = np.random.default_rng(0).normal(size=(1000, 6)) + 1.8 * truth[:, None]

    result = fit("auto", training_set(features, truth, np.arange(250)))

    assert classes(result)[250:][truth[250:] == 1].mean() >= 0.6
    assert classes(result)[truth == 0].mean() < 0.01
    assert result.audit.flagged[truth[:250] == 1].sum() <= 1


@pytest.mark.parametrize("every", [50, 4])
def test_a_minority_that_cannot_be_predicted_is_not_called_wrong(every):
    truth = (np.arange(300) % every == 0) * 1
    features = np.random.default_rng(0).normal(size=(300, 6))

    result = fit("auto", training_set(features, truth, np.arange(200)))

    assert result.audit.flagged[truth[:200] == 1].mean() <= 1 / 3


def test_without_unlabeled_rows_the_model_is_supervised_and_says_so():
    result = fit("auto", blobs(n=30, n_labels=30)[0])

    np.testing.assert_array_equal(result.prediction.probabilities, result.prediction.baseline)
    assert result.safety.verdict == "no_evidence"
    assert "no unlabeled rows" in result.notes[0]


@pytest.mark.parametrize("scaling", ["auto", "standard", "none"])
def test_two_labels_are_enough(scaling):
    training, truth = blobs(n=100, spread=12)

    result = fit("auto", training_set(training.table[:, :2], truth, [0, 1]), scaling=scaling)

    assert (classes(result) == truth).all()
    assert not result.audit.checkable.any()


@pytest.mark.parametrize(
    "features",
    [
        np.ones((30, 2)),
        np.r_[np.ones((20, 2)), np.arange(20).reshape(10, 2)],
        (np.arange(30) % 3 == 0)[:, None] * 1.0,
        np.eye(3),
        np.random.default_rng(0).normal(size=(12, 600)),
    ],
    ids=["constant", "labeled rows alike", "two distinct rows", "three rows", "wide"],
)
def test_degenerate_tables_give_finite_results(features):
    count = len(features)
    training = training_set(features, np.arange(count) % 2, np.arange(max(2, count // 3)))

    with np.errstate(divide="raise", invalid="raise"):
        result = fit("auto", training)

    numbers = result.prediction.probabilities, result.weight, result.residual, result.audit.risk
    assert all(np.isfinite(each).all() for each in numbers)
