"""The paths that large tables take, with their thresholds lowered."""

from dataclasses import astuple, replace

import faiss
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from safelabel.features.blocks import Features
from safelabel.learning.auto import fit as auto
from safelabel.learning.auto.candidates.kernel_families import (
    Diffusions,
    GaussianSum,
    extend_diffusions,
)
from safelabel.learning.auto.candidates.kernel_ridge import kernels_from_all_rows
from safelabel.learning.auto.graph import Graph, Neighbourhood, ScaledRows, View
from safelabel.learning.auto.model import AutoModel
from safelabel.learning.auto.preparation import from_labeled_rows
from safelabel.learning.method import TrainingSet
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.supervision import Supervision
from safelabel.model import archive
from safelabel.threads import no_report
from tests.learning.problems import fit, spirals, training_set, untraced_scores

LABELS = 120


@pytest.fixture(autouse=True)
def _low_thresholds(monkeypatch):
    monkeypatch.setattr("safelabel.learning.auto.recipe.STUDENT_ROWS", 600)
    monkeypatch.setattr("safelabel.learning.auto.recipe.SAMPLE", 1_000)
    monkeypatch.setattr("safelabel.learning.auto.recipe.POWER_SAMPLE", 200)
    monkeypatch.setattr("safelabel.learning.auto.recipe.EXACT_NODES", 500)
    monkeypatch.setattr("safelabel.learning.auto.recipe.DOUBLE_PRECISION_ROWS", 1_000)


@pytest.fixture(autouse=True)
def _two_threads():
    with threadpool_limits(2):
        yield


@pytest.fixture
def arms():
    return spirals(3_000, LABELS)


def reviewed(training):
    """With two labeled rows excluded, then one label changed and five confirmed."""
    labels = training.labels[2:].copy()
    labels[0] = 1 - labels[0]
    rows = np.arange(len(labels))
    supervision = Supervision(rows, labels, confirmed=rows < 6)
    return replace(training, features=training.features[2:], supervision=supervision)


def test_after_reviews_the_memo_spares_the_geometry_and_changes_nothing(arms, monkeypatch):
    training = replace(arms[0], memo=Memo(2**26))
    fit("auto", training)
    afresh = fit("auto", replace(reviewed(training), memo=Memo()))
    searched, search = [], Neighbourhood._search
    monkeypatch.setattr(
        Neighbourhood,
        "_search",
        lambda self, rows: searched.append(len(rows)) or search(self, rows),
    )
    monkeypatch.delattr(Graph, "heat_between")

    again = fit("auto", reviewed(training))

    assert again.predictor.semi_supervised.shaped.terms[0].averages
    assert max(searched) < LABELS
    np.testing.assert_equal(astuple(again.predictor), astuple(afresh.predictor))
    np.testing.assert_equal(vars(again.prediction), vars(afresh.prediction))


def test_heat_that_is_spread_in_two_goes_is_that_of_one(arms):
    points, times = arms[0].table[:LABELS], (12, 48, 192)
    graph = Graph.build(arms[0].table, View(), 5)
    heat = Diffusions(points, graph, times, Memo(2**24))
    heat.extend(30, len(times), no_report)

    extend_diffusions([(heat, 1), (heat, 0)], no_report)

    links = graph.neighbourhood.matrix(points)
    np.testing.assert_allclose(heat.grams, graph.heat_between(links, links, times)[:2], atol=1e-6)


def test_progress_rises_in_small_steps_to_a_model_that_scores_and_explains_as_the_fit_did(arms):
    (training, truth), done = arms, []
    result = auto.fit(training, auto.AutoParams(), 0, lambda _, share: done.append(share))
    model, rows = archive.read(AutoModel, archive.write(result.predictor)), training.table[::300]

    alone = [model.predict(Features.of(row[None])).probabilities[0] for row in rows]

    steps = np.diff([0, *done, 1])
    assert -1e-9 < steps.min() < steps.max() < 0.2
    assert model.semi_supervised.shaped.terms[0].averages[0].neighbourhood.inverted_file
    assert (result.prediction.probabilities.argmax(axis=1) == truth).mean() > 0.98
    np.testing.assert_allclose(alone, result.prediction.probabilities[::300], atol=1e-4)
    assert np.ptp(untraced_scores(model, rows), axis=0).max() < 1e-3


def test_a_column_that_only_labeled_rows_vary_in_is_kept():
    features = np.c_[np.random.default_rng(0).normal(size=1_200), np.arange(1_200) < 20]
    labels = (np.arange(LABELS) < 20) * 1

    result = fit(
        "auto",
        TrainingSet.of_classes(
            Features.of(features, np.arange(2)), Supervision(np.arange(LABELS), labels)
        ),
    )

    assert result.safety.model.accuracy == 1


def test_cells_find_nearly_all_true_neighbours():
    rows, queries = np.random.default_rng(0).standard_normal((2, 2_000, 6), np.float32)
    neighbourhood = Neighbourhood.of(rows, View(), 7)

    found = neighbourhood.links(queries).nearest

    _, exact = faiss.knn(queries, neighbourhood.nodes, 7)
    assert neighbourhood.inverted_file
    assert (found[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.95


@pytest.mark.parametrize(("size", "precision"), [(1, np.float32), (1e4, np.float64)])
def test_single_precision_is_taken_only_where_it_is_accurate(size, precision):
    rng = np.random.default_rng(0)
    centres, rows = 1_000 + rng.normal(size=(2, 300, 5))
    coefficients = size * rng.normal(size=(300, 2))

    term = GaussianSum(View(), centres, np.array([0.1]), coefficients[None]).quickened()

    expected = np.exp(-0.1 * cdist(rows, centres, "sqeuclidean")) @ coefficients
    assert term.coefficients.dtype == precision
    np.testing.assert_allclose(term(ScaledRows.of(rows)), expected, atol=1e-4)


def test_many_labels_try_unlabeled_rows_on_a_sample_and_go_on_only_if_they_help(monkeypatch):
    monkeypatch.setattr("safelabel.learning.auto.recipe.EXHAUSTIVE", 60)
    monkeypatch.setattr("safelabel.learning.auto.recipe.LANDMARKS", 100)
    features = np.random.default_rng(0).normal(size=(600, 12))
    one_column_tells = training_set(features, 1 * (features[:, 0] > 0), np.arange(LABELS))

    helped = fit("auto", spirals(1_500, LABELS)[0])
    monkeypatch.delattr(auto, "_teach")
    spared = fit("auto", one_column_tells)

    assert "kernels on all rows" in helped.params["candidates"]
    assert spared.safety.verdict == "fell_back"
    assert not spared.weight[LABELS:].any()
    np.testing.assert_array_equal(spared.prediction.probabilities, spared.prediction.baseline)


@pytest.mark.parametrize(
    ("telling", "graph"), [("alone", "graph"), ("together", "graph on principal axes")]
)
def test_a_large_table_spreads_heat_over_the_one_graph_that_suits_its_labels(telling, graph):
    rng, truth = np.random.default_rng(0), np.arange(1_000) % 2
    features = rng.normal(size=(1_000, 7 if telling == "alone" else 60))
    if telling == "alone":
        features[:, 0] += 6 * truth
        features[:, 1:] += rng.normal(size=(1_000, 1))
    else:
        features[:, :15] += 1.2 * truth[:, None]
    _, labeled = from_labeled_rows(training_set(features, truth, range(200)), "auto", 0)
    sample = (features - features.mean(axis=0)) / features.std(axis=0)

    kernels = kernels_from_all_rows(
        labeled, sample, Graph.build(sample, View(), 5), 0, Memo(), no_report
    )

    assert {each.name.split(",")[0] for each in kernels if "time" in each.name} == {graph}
