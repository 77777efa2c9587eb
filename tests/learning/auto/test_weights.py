"""The weights that are reported are those of the fit, and no row or label vouches for itself."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from safelabel.features.blocks import Blocks
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.exact_ridge import ExactProblem, Gram, Ridge
from safelabel.learning.auto.candidates.kernel_average import KernelAverage, Shortlist
from safelabel.learning.auto.candidates.kernel_ridge import kernels_from_labels
from safelabel.learning.auto.candidates.student import Student
from safelabel.learning.auto.preparation import Unlabeled, from_labeled_rows
from safelabel.learning.evaluation.audit import row_confidence
from safelabel.learning.holdout import Holdout
from safelabel.learning.numerics.ridge import Elimination
from safelabel.threads import no_report
from tests.learning.problems import blobs, fit, spirals, training_set

LABELS = 40


@pytest.fixture(scope="module")
def helped():
    """A fit, and the pseudo-labels of its last solve."""
    training, _ = spirals(n_labels=LABELS)
    solve, seen = ExactProblem.solve, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            ExactProblem, "solve", lambda *a, **k: seen.append(k.get("pseudo")) or solve(*a, **k)
        )
        result = fit("auto", training)
    assert result.safety.verdict == "helped"
    return training, result, seen[-1].targets


def student_from_weights(training, result, pseudo_targets):
    """Weighted kernel ridge, solved plainly from the reported weights: a function of some rows."""
    (term,) = result.predictor.semi_supervised.student.terms
    scaled = result.predictor.baseline.scales.rows(Blocks.of(training.table)).table
    row_of = cdist(term.centres.table, scaled).argmin(axis=1)
    mu, labeled = result.weight[row_of], row_of < LABELS
    targets = np.r_[training.task.codes(training.labels)[row_of[labeled]], pseudo_targets]
    # Each kind of weight enters in proportion to its mean.
    weights = np.where(
        labeled,
        mu * (term.weights[labeled].sum() / mu[labeled].sum()),
        recipe.UNLABELED_WEIGHT * mu / mu[~labeled].mean(),
    )
    (rate,), (scale,) = term.block_kernel.rates, term.block_kernel.scales
    centres = scaled[row_of]
    mean_row = scale * np.exp(-rate * cdist(centres, centres, "sqeuclidean")).mean(axis=0)

    def kernel(rows):
        centred = scale * np.exp(-rate * cdist(rows, centres, "sqeuclidean")) - mean_row
        return centred - centred.mean(axis=1, keepdims=True) + 1

    def scores(rows, without=()):
        kept = np.flatnonzero(~np.isin(row_of, without))
        system = kernel(centres[kept])[:, kept] + np.diag(recipe.STUDENT_RIDGE / weights[kept])
        outputs = kernel(rows)[:, kept] @ np.linalg.solve(system, targets[kept])
        return term.gain * (outputs - np.average(targets[kept], axis=0, weights=weights[kept]))

    return term, scores


def test_the_reported_weights_give_the_student_that_is_stored(helped):
    term, expected = student_from_weights(*helped)
    new = helped[1].predictor.baseline.scales.rows(
        Blocks.of(np.random.default_rng(0).normal(size=(30, 2)) * 6)
    )
    new = new[cdist(new.table, term.centres.table, "sqeuclidean").min(axis=1) > 0.01]

    np.testing.assert_allclose(term(new), expected(new.table), atol=2e-3)
    assert np.ptp(helped[1].weight[LABELS:]) > 0.2


def test_the_reported_weights_are_those_of_the_kernels(helped):
    _, result, _ = helped
    (kernels,) = result.predictor.semi_supervised.shaped.terms

    assert np.ptp(kernels.weights / result.weight[:LABELS]) < 1e-9 < 1e-4 < np.ptp(kernels.weights)


def test_an_unlabeled_row_is_scored_without_its_own_pseudo_label(helped):
    training, result, _ = helped
    term, expected = student_from_weights(*helped)

    for row in (50, 200, 599):
        placed = result.predictor.baseline.scales.rows(Blocks.of(training.table[[row]]))
        np.testing.assert_allclose(term(placed), expected(placed.table, [row]), atol=2e-3)
        assert np.abs(term(placed) - expected(placed.table)).max() > 2e-3


def test_unlabeled_rows_that_are_predicted_wrongly_get_low_weights_or_would(monkeypatch):
    rng = np.random.default_rng(0)
    truth = np.arange(600) % 2
    features = rng.normal(size=(600, 60)) + 0.35 * truth[:, None]
    training = training_set(features, truth, np.arange(LABELS))

    whole = fit("auto", training)
    monkeypatch.setattr(recipe, "STUDENT_ROWS", 300)
    sampled = fit("auto", training)

    right = (whole.prediction.probabilities.argmax(axis=1) == truth)[LABELS:]
    assert roc_auc_score(right, whole.weight[LABELS:]) > 0.75
    (student,) = sampled.predictor.semi_supervised.student.terms
    left_out = sampled.weight == 0
    assert (~left_out).sum() == len(student.alpha) == 300 + LABELS
    assert np.array_equal(np.isfinite(sampled.potential_weight), left_out)
    had, foretold = whole.weight[left_out], sampled.potential_weight[left_out]
    assert np.abs(foretold - had).mean() < 0.4 * np.abs(had.mean() - had).mean()


def test_wrong_labels_lose_their_weight_and_a_rare_class_keeps_its_own():
    rng = np.random.default_rng(0)
    truth = np.where(np.arange(300) % 15, np.arange(300) % 2, 2)
    features = rng.normal(size=(300, 2)) + np.array([[0, 0], [4, 0], [0, 2]])[truth]
    is_wrong = (np.arange(300) % 7 == 3) & (truth < 2)

    result = fit("auto", training_set(features, np.where(is_wrong, 1 - truth, truth), range(300)))

    right = result.weight[~is_wrong & (truth < 2)].mean()
    assert result.weight[is_wrong].mean() < 0.3 * right
    assert result.weight[truth == 2].mean() > 0.6 * right
    assert result.audit.flagged[truth == 2].mean() < 0.2
    assert result.audit.flagged[is_wrong].mean() > 0.8


def test_no_label_reaches_its_own_held_out_score_through_pseudo_labels(monkeypatch):
    monkeypatch.setattr(recipe, "LOG_GAIN_RANGE", (0, 0))  # One factor, fitted to all labels.
    training, _ = blobs(n=300, n_labels=LABELS, spread=1)

    def held_out(labels):
        changed = training.with_supervision(labels=labels)
        scales, labeled = from_labeled_rows(changed, "auto", 0)
        unlabeled = Unlabeled.draw(changed, scales, labeled, 0)
        # One that labels shape, at one ridge, so that no choice among kernels is involved.
        kernel = kernels_from_labels(labeled)[-1]
        teacher = KernelAverage.fit("teacher", Shortlist.of([kernel], labeled), labeled)
        teacher = replace(teacher, shares={kernel: np.eye(len(recipe.RIDGES))[2]})
        taught = teacher.without_each_fold(unlabeled.distinct)
        return Student.fit(labeled, unlabeled, taught, None, 1, no_report).held_out[labeled.copy_of]

    before = held_out(training.labels)
    for row in (0, 7):
        after = held_out(np.where(np.arange(LABELS) == row, 1 - training.labels, training.labels))
        np.testing.assert_allclose(after[row], before[row], atol=1e-4)
        assert np.abs(after - before).max() > 0.02


def test_confidence_is_the_chance_of_being_right_and_ignores_a_rows_own_label():
    training, truth = blobs(n=1500, n_labels=200, spread=2)

    result = fit("auto", training)

    confidence, predicted = (
        row_confidence(result, training),
        result.prediction.probabilities.argmax(1),
    )
    right = predicted == truth
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    assert right[confidence < 0.8].mean() < 0.7 < 0.9 < right[confidence > 0.9].mean()
    assert np.array_equal(confidence[:200], result.audit.held_out[range(200), predicted[:200]])


@pytest.mark.parametrize("eliminates", [False, True])
def test_leaving_out_a_group_of_an_exact_ridge_matches_refitting(eliminates):
    rng = np.random.default_rng(0)
    rows, weights, targets = rng.normal(size=(9, 2)), rng.uniform(0.2, 2, 9), rng.random((9, 3))
    gram, groups = (
        Gram.of(np.exp(-cdist(rows, rows)).astype(np.float32)),
        np.array([0, 1, 0, 2, 3, 3, 0, 4, 5]),
    )

    tail = Elimination.of(gram.matrix, 0.3 / weights[7:]) if eliminates else None
    ridge = Ridge.fit(gram, weights, 0.3, np.r_[targets[:7], np.zeros((2, 3))], tail).with_last(
        targets[7:]
    )

    expected = np.empty((9, 3))
    for row, group in enumerate(groups):
        kept = groups != group
        alpha = np.linalg.solve(
            gram.matrix[kept][:, kept] + np.diag(0.3 / weights[kept]), targets[kept]
        )
        expected[row] = gram.matrix[row, kept] @ alpha - np.average(targets[kept], 0, weights[kept])
    np.testing.assert_allclose(ridge.held_out(Holdout(groups)), expected, atol=1e-5)
    np.testing.assert_allclose(ridge.held_out(Holdout(groups), 7), expected[:7], atol=1e-5)
