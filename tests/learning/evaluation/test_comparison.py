import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score

from safelabel.errors import InvalidInputError
from safelabel.learning.evaluation.comparison import HeldOutAnswers, SharedFolds
from safelabel.learning.holdout import Holdout
from safelabel.learning.method import no_progress
from safelabel.learning.methods import METHODS
from safelabel.learning.tasks.classification import Classification
from tests.learning.problems import blobs, fit, training_set


def enter(folds, name, training, progress=no_progress, **params):
    method = METHODS[name]
    return folds.try_method(method, method.params.model_validate(params), training, 0, progress)


def scored_on(labels, copy_of=None):
    copy_of = np.arange(len(labels)) if copy_of is None else copy_of
    return SharedFolds(
        np.ones((1, len(labels)), dtype=bool),
        labels,
        Holdout(copy_of),
        Classification.numbered(labels),
    )


def entry_right_on(labels, model, baseline):
    """Of two classes, and right on the first so many rows."""
    rows = np.arange(len(labels))
    return HeldOutAnswers(labels ^ (rows >= model), labels ^ (rows >= baseline), seconds=0)


def test_held_out_answers_are_those_of_a_plain_loop():
    training, truth = blobs(n=60, n_labels=30, n_classes=3, spread=1)
    training = training.with_supervision(labeled=training.labeled + 30)
    shared = {"kernel": "linear", "scaling": "none"}
    graph = {"gamma_a": 0.1, "gamma_i": 1, **shared}
    folds, heard = SharedFolds.draw(training, 3, seed=0), []

    entry = enter(folds, "laprls", training, lambda *news: heard.append(news), **graph)

    model, baseline, features = np.full(60, -1), np.full(60, -1), training.table
    for fold in folds.folds.hidden:
        seen, held = training.labeled[~fold], training.labeled[fold]
        told = fit("laprls", training_set(features, truth, seen), **graph).prediction
        ridge = KernelRidge(alpha=0.05).fit(features[seen], np.eye(3)[truth[seen]])
        model[held] = told.probabilities[held].argmax(axis=1)
        baseline[held] = ridge.predict(features[held]).argmax(axis=1)
    assert entry.predicted.tolist() == model[30:].tolist() != baseline[30:].tolist()
    assert entry.baseline_predicted.tolist() == baseline[30:].tolist()
    assert folds.accuracy(entry).value == np.mean(model[30:] == truth[30:])
    assert (heard[0], heard[-1][0]) == (("fold 1 of 3", 0), "fold 3 of 3")


def test_random_labels_are_not_learned_even_when_each_row_comes_thrice():
    rng = np.random.default_rng(0)
    features, labels = np.tile(rng.normal(size=(60, 5)), (3, 1)), np.tile(np.arange(60) % 2, 3)
    training = training_set(features, labels, np.arange(180))
    training = training.with_supervision(confirmed=np.ones(180, dtype=bool))
    folds = SharedFolds.draw(training, 5, seed=0)

    accuracy = folds.accuracy(enter(folds, "rls", training, width=0.1))

    # This kernel recalls every label that it has seen, so a leak would score 1.
    assert accuracy.value < 0.75


@pytest.mark.parametrize("seed", range(5))
def test_every_fold_leaves_a_label_of_every_class(seed):
    # Class 0 has one label, class 1 two copies of a row, and class 2 only copies of other rows.
    rows = np.array([0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 2, 6.0])
    labels = np.array([0, 1, 1, 3, 3, 3, 3, 4, 4, 4, 4, 2, 2])

    folds = SharedFolds.draw(training_set(rows[:, None], labels, np.arange(13)), 2, seed)

    assert folds.folds.hidden.sum(axis=0).max() == 1
    assert not folds.folds.hidden[:, :3].any()
    for fold in folds.folds.hidden:
        assert set(labels[~fold]) == set(labels)
        assert not set(rows[fold]) & set(rows[~fold])
    perfect = folds.against_baseline(HeldOutAnswers(folds.labels, 0 * folds.labels, seconds=0))
    assert (perfect.gain, perfect.rival_accuracy) == (1, 0)


def test_copies_of_one_row_a_class_cannot_be_compared():
    labels = np.arange(8) % 2

    with pytest.raises(InvalidInputError, match="two different rows"):
        SharedFolds.draw(training_set(1.0 * labels[:, None], labels, np.arange(8)), 5, seed=0)


@pytest.mark.parametrize("right", [0, 13, 20])
def test_the_interval_is_wilsons_and_copies_do_not_narrow_it(right):
    labels = np.arange(20) % 2
    entry = entry_right_on(labels, right, 0)
    thrice = HeldOutAnswers(
        np.tile(entry.predicted, 3), np.tile(entry.baseline_predicted, 3), seconds=0
    )

    once = scored_on(labels).accuracy(entry)
    copied = scored_on(np.tile(labels, 3), np.tile(np.arange(20), 3)).accuracy(thrice)

    wilson = binomtest(right, 20).proportion_ci(0.9, "wilson")
    assert once.interval == pytest.approx(tuple(wilson))
    assert copied.interval == pytest.approx(tuple(wilson))


@pytest.mark.parametrize(
    ("sizes", "skill"), [((85, 15), (0.95, 0.65)), ((970, 30), (0.99, 0.6)), ((50, 50), (0.8, 0.8))]
)
def test_the_balanced_interval_covers_the_truth_about_nine_times_in_ten(sizes, skill):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], sizes)
    wrong = rng.random((1_000, len(labels))) > np.array(skill)[labels]
    entries = [HeldOutAnswers(labels ^ mistakes, labels, seconds=0) for mistakes in wrong]

    estimates = [scored_on(labels).balanced_accuracy(entry) for entry in entries]

    expected = balanced_accuracy_score(labels, entries[0].predicted)
    covered = [low <= np.mean(skill) <= high for low, high in (e.interval for e in estimates)]
    assert estimates[0].value == pytest.approx(expected)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("model", "baseline", "outcome"),
    # The last beats a baseline that is worse than chance, but is no better than chance itself.
    [(90, 80, "win"), (82, 80, "tie"), (80, 90, "loss"), (50, 20, "tie")],
)
def test_only_a_clear_difference_wins_or_loses(model, baseline, outcome):
    labels = np.arange(100) % 2

    duel = scored_on(labels).against_baseline(entry_right_on(labels, model, baseline))

    assert (duel.outcome, duel.rival_accuracy) == (outcome, baseline / 100)
    assert duel.gain == pytest.approx((model - baseline) / 100)
