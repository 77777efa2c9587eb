from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from safelabel import SafeLabelClassifier
from safelabel.features.blocks import Blocks
from safelabel.features.text import NgramCounter
from safelabel.learning.near_copies import near_copies, near_duplicates


def people(width, each, spread, n=240):
    rng, person = np.random.default_rng(0), np.arange(n) // each
    features = rng.normal(size=(n, width))[person] + rng.normal(scale=spread, size=(n, width))
    return features, rng.integers(2, size=n)[person], person


@pytest.mark.parametrize(("width", "each", "spread"), [(3, 6, 0.01), (8, 2, 0.1), (600, 12, 0.5)])
def test_the_rows_of_each_person_are_one_set(width, each, spread):
    features, labels, person = people(width, each, spread)

    assert adjusted_rand_score(person, near_copies(Blocks.of(features), labels)) > 0.9


def test_columns_that_vary_freely_do_not_hide_a_person():
    features, labels, person = people(6, 4, 0.02)
    features = np.c_[features, np.random.default_rng(1).normal(size=(240, 3))]

    assert adjusted_rand_score(person, near_copies(Blocks.of(features), labels)) > 0.9


def test_a_text_is_a_near_copy_whatever_the_other_columns_say():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(300, size=14)) for _ in range(60)]
    texts += [f"Again: {text}" for text in texts[:5]]
    rows = replace(Blocks.of(rng.normal(size=(65, 4))), ngrams=NgramCounter().count(texts))

    assert near_copies(rows, np.arange(65) % 2).tolist() == [*range(60), *range(5)]


def cells():
    rng = np.random.default_rng(0)
    return np.c_[rng.integers(2, size=(300, 6)), rng.normal(size=300)], np.arange(300) % 2


@pytest.mark.parametrize(
    "table",
    [
        lambda: load_breast_cancer(return_X_y=True),
        lambda: load_iris(return_X_y=True),
        lambda: make_moons(500, noise=0.1, random_state=0),
        lambda: make_blobs(80, 10, centers=20, cluster_std=0.1, random_state=0),
        cells,
    ],
    ids=["wide", "rounded", "dense", "tight classes", "discrete"],
)
def test_ordinary_neighbours_are_no_near_copies(table):
    features, labels = table()

    assert len(set(near_copies(Blocks.of(features), labels))) > 0.97 * len(labels)


def test_near_duplicates_are_found_among_many_rows_and_exact_copies_alone_are_none():
    rows = np.random.default_rng(0).normal(size=(3000, 10))
    rows[-3:], rows[-4], rows[-5] = rows[:3] + 0.001, rows[0], rows[7]

    found = [each.tolist() for each in near_duplicates(Blocks.of(rows))]

    assert found == [[0, 2996, 2997], [1, 2998], [2, 2999]]
    assert near_duplicates(Blocks.of(rows[:2000])) == []


def test_a_wrong_label_is_not_vouched_for_by_its_near_copy():
    rng, truth = np.random.default_rng(0), np.arange(80) % 2
    features, wrong = rng.normal(size=(80, 12)) + 1.2 * truth[:, None], np.arange(80) < 8
    labels = truth ^ wrong

    model = SafeLabelClassifier().fit(
        np.r_[features, features[:16] + 0.001], [*labels, *labels[:16]]
    )

    assert roc_auc_score(wrong, model.risk_[:80]) > 0.9
    assert "32 of 96 labeled rows are near copies, in 16 sets" in model.notes_[0]
