import numpy as np
import pytest
from scipy.stats import kstest, spearmanr
from sklearn.metrics import roc_auc_score

from safelabel.features.blocks import Features
from safelabel.learning.evaluation.discovery import discover
from tests.learning.problems import fit, training_set

KNOWN = 3


def classes(n, n_classes, seed=0):
    truth = np.arange(n) % n_classes
    return np.random.default_rng(seed).normal(size=(n, 6)) + 7 * np.eye(6)[truth], truth


def with_labels_for_known_classes(n, n_classes, seed=0):
    features, truth = classes(n, n_classes, seed)
    return training_set(features, truth, np.flatnonzero(truth < KNOWN)[:150]), truth


@pytest.mark.parametrize("method", ["auto", "rls"])
def test_novelty_is_a_rank_among_known_rows_and_high_for_other_classes(method):
    training, _ = with_labels_for_known_classes(600, 5)
    new, truth = classes(1_000, 5, seed=1)

    result = fit(method, training)
    novelty = result.predictor.predict(Features.of(new)).novelty

    assert kstest(novelty[truth < KNOWN], "uniform").statistic < 0.15
    assert kstest(result.held_out.novelty, "uniform").statistic < 0.05
    assert roc_auc_score(truth >= KNOWN, novelty) > 0.98


def test_each_unknown_class_is_one_discovery():
    training, truth = with_labels_for_known_classes(600, 5)

    groups = discover(fit("rls", training), training, training.unlabeled)

    found = [np.bincount(truth[training.unlabeled[group]], minlength=5) for group in groups]
    assert sorted(counts.argmax() for counts in found) == [3, 4]
    for group in groups:
        rows = training.table[training.unlabeled[group]]
        from_centre = np.linalg.norm(rows - rows.mean(axis=0), axis=1)
        assert spearmanr(from_centre, np.arange(len(group))).statistic > 0.5
    assert all(counts.max() >= max(110, 0.98 * counts.sum()) for counts in found)


def test_a_discovery_is_rare_where_every_class_has_labels():
    tables = [with_labels_for_known_classes(600, KNOWN, seed)[0] for seed in range(10)]

    found = [discover(fit("rls", each), each, each.unlabeled) for each in tables]

    assert sum(map(len, found)) <= 1


@pytest.mark.parametrize(("away", "expected"), [(0, 0), (40, 1)])
def test_small_clusters_that_labels_miss_by_chance_are_no_discovery_unless_remote(away, expected):
    rng = np.random.default_rng(0)
    kind = np.r_[rng.integers(50, size=688), np.full(12, 50)]
    features = rng.normal(size=(51, 8))[kind] + rng.normal(scale=0.2, size=(700, 8))
    training = training_set(features + away * (kind == 50)[:, None], kind % 2, np.arange(60))

    assert len(discover(fit("rls", training), training, training.unlabeled)) == expected


def test_unlabeled_rows_are_no_more_novel_for_having_been_trained_on():
    features = np.random.default_rng(0).normal(size=(1_400, 2))
    training = training_set(features[:700], (features[:700, 0] > 0).astype(int), np.arange(400))

    novelty = fit("rls", training).predictor.predict(Features.of(features)).novelty

    assert novelty[400:700].mean() == pytest.approx(novelty[700:].mean(), abs=0.025)
