"""Pairs: what they gain, what they may not give away, and whether their risks are chances."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from safelabel.learning.auto import recipe
from safelabel.learning.auto.weak.pair_fit import PairProblem
from safelabel.learning.auto.weak.pair_noise import PairNoise, with_messages
from safelabel.learning.supervision import Pairs
from safelabel.model import archive
from tests.learning.problems import fit, training_set


def stripes(n_classes=2, n_labels=8, n=900):
    """The class lies along one of many columns, and no cluster shows it."""
    features = np.random.default_rng(0).normal(size=(n, 8))
    truth = np.quantile(features[:, 0], np.arange(1, n_classes) / n_classes).searchsorted(
        features[:, 0]
    )
    labeled = np.concatenate(
        [np.flatnonzero(truth == k)[: n_labels // n_classes] for k in range(n_classes)]
    )
    return training_set(features, truth, labeled), truth


def drawn(truth, count=300):
    """The last third of the rows is in no pair."""
    rng = np.random.default_rng(1)
    ends = np.array([rng.choice(2 * len(truth) // 3, 2, replace=False) for _ in range(count)])
    return ends, truth[ends[:, 0]] == truth[ends[:, 1]]


def with_pairs(training, ends, same):
    return fit("auto", training.with_supervision(pairs=Pairs(ends, same)))


def accuracy(result, truth):
    return (result.prediction.probabilities.argmax(axis=1) == truth)[600:].mean()


@pytest.mark.parametrize(("n_classes", "n_labels", "count"), [(2, 8, 300), (4, 24, 900)])
def test_pairs_teach_and_the_wrong_ones_are_found(n_classes, n_labels, count):
    training, truth = stripes(n_classes, n_labels)
    (ends, same), is_wrong = drawn(truth, count), np.arange(count) % 10 == 0

    result = with_pairs(training, ends, same ^ is_wrong)

    (weight, risk), stored = (
        result.pairs,
        archive.read(type(result.predictor), archive.write(result.predictor)),
    )
    assert accuracy(result, truth) > accuracy(fit("auto", training), truth) + 0.1
    assert roc_auc_score(is_wrong, risk) > 0.85
    assert risk.mean() == pytest.approx(0.1, abs=0.05)
    assert is_wrong[risk > 0.5].mean() == pytest.approx(risk[risk > 0.5].mean(), abs=0.2)
    assert weight[is_wrong].mean() < 0.5 * weight[~is_wrong].mean()
    assert "weak" not in result.params
    assert stored.explain(training.features[:1]).untraced[0] == "pairs"
    paired, chances = np.unique(ends), result.scores.probabilities
    right = (chances.argmax(axis=1) == truth)[paired].mean()
    assert right >= (result.prediction.probabilities.argmax(axis=1) == truth)[paired].mean() - 0.01
    assert chances[paired].max(axis=1).mean() == pytest.approx(right, abs=0.06)
    np.testing.assert_allclose(
        stored.predict(training.features).probabilities, result.prediction.probabilities, atol=1e-4
    )


def test_shuffled_pairs_are_set_aside():
    training, truth = stripes()
    ends, same = drawn(truth)

    result = with_pairs(training, ends, np.random.default_rng(0).permutation(same))

    alone = fit("auto", training).prediction.probabilities.argmax(axis=1)
    assert (result.scores.probabilities.argmax(axis=1) == alone).mean() > 0.97
    assert not result.pairs.weight.any()
    assert "do not show that the pairs help" in " ".join(result.notes)


def test_a_pair_with_a_held_out_row_does_not_give_its_label_away():
    rng, truth = np.random.default_rng(0), np.arange(200) % 2
    training = training_set(rng.normal(size=(200, 60)), truth, np.arange(60))
    ends = np.array([(a, b) for a in range(60) for b in range(a)])[::3]

    result = with_pairs(training, ends, truth[ends[:, 0]] == truth[ends[:, 1]])

    assert result.safety.model.accuracy < 0.66


def test_a_pair_with_a_labeled_row_settles_a_row_that_the_features_cannot():
    rng, truth = np.random.default_rng(0), np.arange(200) % 2
    training = training_set(rng.normal(size=(200, 5)), truth, np.arange(20))
    ends = np.c_[np.tile(np.arange(20, 120), 3), rng.integers(20, size=300)]

    result = with_pairs(training, ends, truth[ends[:, 0]] == truth[ends[:, 1]])

    assert (result.scores.probabilities.argmax(axis=1) == truth)[20:120].mean() > 0.95


def test_the_fit_minimises_its_objective_written_out_plainly(monkeypatch):
    monkeypatch.setattr(recipe, "PAIR_STEPS", 500)
    rng, labels = np.random.default_rng(0), np.array([0, 1, 2])
    base, features = rng.normal(size=(12, 3)), rng.normal(size=(12, 2)).astype(np.float32)
    pairs, weights = Pairs(rng.permutation(12).reshape(6, 2), np.arange(6) < 3), rng.random(6)

    def objective(point):
        chances = softmax(point[0] * base + features @ point[1:].reshape(2, 3), axis=1)
        total = ((point[0] - 0.5) / 0.4) ** 2 / 2 + (point[1:] ** 2).sum() / 0.7**2 / 2
        total -= np.log(0.95 * chances[labels, labels] + 0.05 / 3).sum()
        chances[labels, labels] *= 0.95 * 3 / 0.05
        for (a, b), same, weight in zip(pairs.ends, pairs.same, weights, strict=True):
            together = chances[a] @ chances[b] / chances[a].sum() / chances[b].sum()
            total -= weight * np.log(0.05 + 0.9 * (together if same else 1 - together))
        return total

    found = PairProblem(base, features, 0.7, labels, labels, np.ones(3), pairs, weights).solve()

    expected = minimize(objective, np.r_[0.5, np.zeros(6)]).x
    np.testing.assert_allclose(
        np.r_[found.base_factor, found.coefficients.ravel()], expected, atol=0.02
    )


def test_beliefs_along_a_chain_are_the_exact_posterior():
    priors = np.random.default_rng(0).dirichlet(np.ones(3), 4)
    pairs = Pairs(np.array([[0, 1], [1, 2], [3, 2]]), np.array([True, False, True]))
    exact = np.zeros((4, 3))
    for classes in map(np.array, product(range(3), repeat=4)):
        called_same = np.where(classes[pairs.ends[:, 0]] == classes[pairs.ends[:, 1]], 0.8, 0.1)
        chance = np.where(pairs.same, called_same, 1 - called_same).prod()
        exact[range(4), classes] += chance * priors[range(4), classes].prod()

    messages = PairNoise(1, 0.1, 0.2, 0, 0).messages(np.log(priors), pairs)

    np.testing.assert_allclose(
        softmax(with_messages(np.log(priors), messages, pairs), axis=1), exact / exact[0].sum()
    )
