import tracemalloc
from functools import cache

import numpy as np
import pytest

from safelabel.learning.supervision import Votes
from safelabel.learning.votes import aggregate_votes, dawid_skene, dawid_skene_memory
from safelabel.threads import no_report
from tests.learning.problems import blobs, fit

SKILL = np.array([0.95, 0.9, 0.45, 0.35, 0.33])


@cache
def crowd(votes_a_row, n=360):
    """The training set of majorities, the votes, the truth, and what the votes come to."""
    rng = np.random.default_rng(0)
    training, truth = blobs(n=n, n_labels=n, n_classes=3, spread=2.5)
    rows = np.arange(n).repeat(votes_a_row)
    who = rng.random((n, 5)).argsort(axis=1)[:, :votes_a_row].ravel()
    said = (truth[rows] + (rng.random(len(rows)) > SKILL[who]) * rng.integers(1, 3, len(rows))) % 3
    tally = np.eye(3)[said].reshape(n, -1, 3).sum(axis=1) + rng.random((n, 3)) / 2
    training, votes = training.with_supervision(labels=tally.argmax(axis=1)), Votes(rows, who, said)
    return training, votes, truth, *aggregate_votes(training, votes, "auto", 0, no_report)


@pytest.mark.parametrize(("votes_a_row", "tolerance"), [(1, 0.12), (3, 0.05)])
def test_reliability_is_the_share_of_votes_that_are_right(votes_a_row, tolerance):
    _, votes, truth, _, reliability = crowd(votes_a_row)

    right = np.bincount(votes.annotators, votes.classes == truth[votes.rows])
    np.testing.assert_allclose(reliability, right / np.bincount(votes.annotators), atol=tolerance)


def test_weighed_votes_beat_their_majority_and_risk_is_the_chance_of_what_is_left():
    training, _, truth, aggregated, _ = crowd(3)

    audit = fit("auto", aggregated).audit

    wrong = audit.labels != truth
    assert wrong.mean() < (training.labels != truth).mean() / 2
    assert audit.noise.rate == pytest.approx(wrong.mean(), abs=0.03)


def test_a_single_vote_weighs_and_risks_by_who_cast_it():
    _, votes, _, aggregated, _ = crowd(1)

    result = fit("auto", aggregated)

    careful = votes.annotators < 2
    assert (result.audit.labels == votes.classes).all()
    assert result.weight[careful].mean() > 2 * result.weight[~careful].mean()
    assert result.audit.risk[careful].mean() < 0.15 < 0.45 < result.audit.risk[~careful].mean()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_rule_that_names_one_class_is_judged_by_where_it_votes(n_classes):
    rng, n = np.random.default_rng(0), 900
    training, truth = blobs(n=n, n_labels=n, n_classes=n_classes, spread=1.0)
    named = np.repeat(np.arange(n_classes), 3)
    misfires = np.tile([0.01, 0.06, 0.5], n_classes) / (n_classes - 1)
    fires = rng.random((n, len(named))) < np.where(truth[:, None] == named, 0.5, misfires)
    rows, who = np.nonzero(fires[voted := fires.any(axis=1)])
    tally = fires[voted] @ np.eye(n_classes)[named] + rng.random((voted.sum(), n_classes)) / 2
    training = training.with_supervision(labeled=np.flatnonzero(voted), labels=tally.argmax(axis=1))

    _, reliability = aggregate_votes(training, Votes(rows, who, named[who]), "auto", 0, no_report)

    right = np.bincount(who, named[who] == truth[voted][rows]) / np.bincount(who)
    assert right.min() < 0.55
    assert right.max() > 0.95
    np.testing.assert_allclose(reliability, right, atol=0.08)


def weighed(n_votes, n_labels, n_classes, n_annotators):
    rng = np.random.default_rng(0)
    labels, rows = rng.integers(n_classes, size=n_labels), rng.permutation(n_votes) % n_labels
    said = np.where(rng.random(n_votes) < 0.7, labels[rows], rng.integers(n_classes, size=n_votes))
    votes = Votes(rows, np.arange(n_votes) % n_annotators, said)
    return dawid_skene(votes, np.full((n_labels, n_classes), 1 / n_classes), labels, labels == 0)


def test_weighing_does_not_depend_on_how_many_votes_are_held_at_once(monkeypatch):
    whole, reliability = weighed(300, 40, 5, 7)
    monkeypatch.setattr("safelabel.learning.votes._CHANCES_AT_ONCE", 50)

    in_parts, same = weighed(300, 40, 5, 7)

    np.testing.assert_allclose(in_parts.support, whole.support)
    np.testing.assert_allclose(same, reliability)


@pytest.mark.parametrize(("n_labels", "n_annotators"), [(500, 20), (500, 30_000), (30_000, 20)])
def test_weighing_stays_within_its_estimate(n_labels, n_annotators, monkeypatch):
    monkeypatch.setattr("safelabel.learning.votes._ROUNDS", 2)
    tracemalloc.start()
    weighed(30_000, n_labels, 100, n_annotators)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < dawid_skene_memory(30_000, n_labels, 100)
    if (n_labels, n_annotators) == (500, 20):
        assert peak < 30_000 * 100 * 8
