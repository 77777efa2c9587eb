import numpy as np
import pytest
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import safelabel
from safelabel.errors import InvalidInputError
from safelabel.features.blocks import Features
from safelabel.learning.method import no_progress
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics import neighbours
from safelabel.learning.numerics.neighbours import nearest_rows
from safelabel.learning.paper import landmark_search
from safelabel.learning.paper.baseline import Trials, fit_baseline
from safelabel.learning.paper.landmark_search import LossRows
from safelabel.learning.paper.methods import l1, rls
from safelabel.learning.paper.params import MAX_ROWS
from tests.learning.problems import (
    RAW,
    blobs,
    fit,
    gram,
    laplacian,
    outputs,
    spirals,
    tether,
    training_set,
)
from tests.support.api import QUICK_L1, as_csv, ok, refusal, two_clusters

GAMMAS = {"gamma_a": 0.1, "gamma_i": 0.05}
SETTINGS = {"laprls": GAMMAS, **dict.fromkeys(("l1", "rslaprls"), GAMMAS | {"lambda": 0.05})}
NEW_ROWS = np.random.default_rng(1).normal(size=(20, 4))


@pytest.fixture
def use_landmarks(monkeypatch):
    """From then on, however few the rows."""

    def use(unlabeled=40, labeled=1_000, searched=100):
        monkeypatch.setattr(rls, "MAX_ROWS", 0)
        monkeypatch.setattr(landmark_search, "UNLABELED_LANDMARKS", unlabeled)
        monkeypatch.setattr(landmark_search, "LABELED_LANDMARKS", labeled)
        monkeypatch.setattr(landmark_search, "SEARCHED_ROWS", searched)

    return use


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(("kernel", "n_classes"), [("rbf", 2), ("rbf", 3), ("linear", 3)])
def test_with_every_row_a_landmark_the_fit_is_the_exact_one(use_landmarks, name, kernel, n_classes):
    training = blobs(n_classes=n_classes)[0].with_supervision(confirmed=np.arange(15) < 2)
    exact = fit(name, training, kernel=kernel, **RAW, **SETTINGS[name])
    use_landmarks(unlabeled=45, searched=10)

    result = fit(name, training, kernel=kernel, **RAW, **SETTINGS[name])

    assert "60 landmarks" in result.notes[-1]
    assert outputs(result, NEW_ROWS) == pytest.approx(outputs(exact, NEW_ROWS), abs=2e-3)
    assert result.convergence.objective[-1] == pytest.approx(exact.convergence.objective[-1], 1e-5)
    assert result.audit.held_out == pytest.approx(exact.audit.held_out, abs=2e-3)
    assert result.safety.model.accuracy == exact.safety.model.accuracy
    influence = exact.predictor.explain(Features.of(NEW_ROWS)).influence
    assert result.predictor.explain(Features.of(NEW_ROWS)).influence == pytest.approx(
        influence, abs=5e-3
    )


@pytest.mark.parametrize("name", SETTINGS)
def test_a_fifth_of_the_rows_as_landmarks_come_close_to_the_exact_fit(use_landmarks, name):
    training, _ = blobs(n=400, n_labels=30, n_classes=3)
    exact = fit(name, training, **RAW, **SETTINGS[name])
    use_landmarks(unlabeled=50)

    result = fit(name, training, **RAW, **SETTINGS[name])

    assert 1 < result.convergence.objective[-1] / exact.convergence.objective[-1] < 1.005
    assert outputs(result, NEW_ROWS) == pytest.approx(outputs(exact, NEW_ROWS), abs=0.02)
    if name == "l1":
        assert np.median(np.abs(result.weight / exact.weight - 1)) < 0.02


@pytest.mark.parametrize("labeled", [30, 8])
def test_every_row_has_its_own_weight_and_the_model_solves_for_them(use_landmarks, labeled):
    training, _ = blobs(n=300, n_labels=30, n_classes=3)
    use_landmarks(unlabeled=12, labeled=labeled)

    result = fit("l1", training, **RAW, **SETTINGS["l1"])

    landmarks = result.predictor.classifier.function.support
    chosen = cdist(landmarks, training.table).argmin(axis=1)
    k = gram(training.table, "rbf")
    columns, r = k[:, chosen], np.diag(result.weight * np.where(np.arange(300) < 30, 1, 0.05))
    system = columns.T @ (r + 0.05 * laplacian(training.table)) @ columns + 0.1 * columns[chosen]
    alpha = np.linalg.solve(system, columns.T @ r @ tether(k, training.labeled, training.labels, 3))
    assert len(landmarks) == labeled + 12
    assert outputs(result, training.table) == pytest.approx(columns @ alpha, abs=1e-5)
    assert 1 / result.weight == pytest.approx(2 * result.residual + 1e-3, abs=2e-3)
    assert len(np.unique(result.weight)) == 300


@pytest.mark.parametrize("seed", range(8))
def test_the_objective_never_rises(use_landmarks, seed):
    training, _ = blobs(n=150, n_classes=2 + seed % 3, seed=seed)
    gamma_a, gamma_i, lambda_, epsilon = 10 ** np.random.default_rng(seed).uniform(-7, 2, size=4)
    params = {"gamma_a": gamma_a, "gamma_i": gamma_i, "lambda": lambda_, "epsilon": epsilon}
    use_landmarks(unlabeled=20)

    result = fit("l1", training, kernel=["rbf", "linear"][seed % 2], **params)

    objective = np.array(result.convergence.objective)
    assert len(objective) > 1
    assert (np.diff(objective) <= 1e-9 * objective[1:]).all()


def test_the_search_follows_the_graph_and_its_choice_can_be_given_back(use_landmarks):
    training, truth = spirals(n=1_500)
    training.labels[7] = 1 - training.labels[7]
    use_landmarks(unlabeled=60, searched=200)
    seen = []

    result = l1._train_l1(training, l1.L1Params(), 0, lambda stage, done: seen.append(done))
    with threadpool_limits(2):
        again = fit("l1", training, **result.params)

    model, baseline = result.prediction.probabilities, result.prediction.baseline
    assert (model.argmax(axis=1) == truth).mean() > (baseline.argmax(axis=1) == truth).mean() + 0.05
    assert result.audit.risk.argmax() == 7
    assert again.prediction.probabilities == pytest.approx(model, abs=1e-6)
    assert -1e-9 < np.diff(seen).min() < np.diff(seen).max() < 0.11


def skewed_noise():
    """The commoner class for every row is the most accurate answer."""
    features = np.random.default_rng(0).normal(size=(90, 3))
    return training_set(features + 3, (np.arange(90) % 5 == 0).astype(int), np.arange(30))


@pytest.mark.parametrize("on_landmarks", [False, True])
def test_the_search_never_chooses_one_class_for_all_rows(use_landmarks, on_landmarks):
    if on_landmarks:
        use_landmarks(searched=30)
    params = l1.L1Params(**RAW, gamma_i=0.01, **{"lambda": 0.01})
    baseline = fit_baseline(skewed_noise(), params, 0)

    choice = l1.choose(baseline, params, no_progress)

    solution = l1.reweight(baseline, params, choice, lambda *_: None)
    assert set(baseline.answers(choice.system.outputs(solution.coefficients))) == {0, 1}


@pytest.mark.parametrize("on_landmarks", [False, True])
def test_a_fit_of_one_class_gives_way_even_if_its_folds_gave_no_warning(
    use_landmarks, monkeypatch, on_landmarks
):
    def unwarned(baseline, held_out, *_):
        return Trials(baseline, held_out, np.zeros(len(held_out), dtype=bool))

    monkeypatch.setattr(Trials, "of_folds", unwarned)
    if on_landmarks:
        use_landmarks(searched=30)

    result = fit("laprls", skewed_noise(), **RAW, gamma_i=0.01)

    assert set(result.prediction.probabilities.argmax(axis=1)) == {0, 1}


def test_one_class_is_kept_out_of_the_choice_of_width_unless_there_is_nothing_else():
    def classes(name, **params):
        return set(fit(name, skewed_noise(), **params).prediction.probabilities.argmax(axis=1))

    assert classes("rls") == {0, 1}
    assert classes("laprls", **RAW, gamma_a=100) == {0}


def test_a_sample_stands_for_all_unlabeled_rows(use_landmarks):
    training, _ = blobs(n=2_000)
    use_landmarks(unlabeled=5)
    params = l1.L1Params(**RAW, **SETTINGS["l1"])
    choice = l1.choose(fit_baseline(training, params, 0), params, no_progress)

    rows = LossRows.sample(choice.baseline, choice.space, 500, np.random.default_rng(0))

    assert len(rows.counts) == pytest.approx(515, rel=0.15)
    assert rows.counts.sum() == pytest.approx(1_985, rel=0.15)
    assert rows.gram == pytest.approx(np.eye(20), abs=0.25)
    assert np.array_equal(rows.features[rows.labeled], training.table[:15])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_table_of_a_few_distinct_rows_is_learned(use_landmarks, kernel):
    truth = np.arange(300) % 3
    use_landmarks()

    result = fit("l1", training_set(np.eye(3)[truth], truth, np.arange(12)), kernel=kernel)

    assert result.params["gamma_i"] == 0
    assert np.array_equal(result.prediction.probabilities.argmax(axis=1), truth)


def test_too_many_neighbours_are_refused_past_the_exact_limit(api):
    api.create(as_csv(two_clusters(n=MAX_ROWS + 1)))
    api.create(as_csv(two_clusters(n=MAX_ROWS)), "exact")
    truth, reason = np.arange(MAX_ROWS + 1) % 2, "`neighbors` can be at most 50, not 51"
    comparison = {"dataset": "d", "params": {"l1": {"neighbors": 51}}}

    assert reason in refusal(api.submit(method="l1", params={"neighbors": 51}))
    assert reason in refusal(api.http.post("/v1/comparisons", json=comparison))
    with pytest.raises(InvalidInputError, match=reason):
        fit("laprls", training_set(np.eye(2)[truth], truth, np.arange(12)), neighbors=51)
    ok(api.submit(method="l1", params={"neighbors": 50}))
    ok(api.submit(method="l1", params={"neighbors": 51}, dataset="exact"))


@pytest.mark.parametrize(("indexed_from", "recall"), [(10_000, 1), (100, 0.97)])
def test_neighbours_are_the_nearest_other_rows_even_among_copies(monkeypatch, indexed_from, recall):
    monkeypatch.setattr(neighbours, "_EXACT_POINTS", indexed_from)
    points = 1e6 + np.random.default_rng(0).normal(size=(1_000, 6))
    features = np.r_[points, points[:50], np.repeat(points[:1], 20, axis=0)]
    distances = cdist(features, features) + np.diag(np.full(len(features), np.inf))

    nearest = nearest_rows(features, 5)

    found = np.take_along_axis(distances, nearest, axis=1)
    assert np.isfinite(found).all()
    assert all(len(set(row)) == 5 for row in nearest.tolist())
    assert (found <= np.sort(distances)[:, 4:5] + 1e-5).mean() >= recall


def test_the_service_trains_explains_and_exports_past_the_exact_limit(api, tmp_path, monkeypatch):
    monkeypatch.setattr(landmark_search, "UNLABELED_LANDMARKS", 60)
    rows = two_clusters(n=MAX_ROWS + 1, labeled=40)
    rows[0]["label"] = "high"
    api.create(as_csv(rows))

    version = api.train(**QUICK_L1)

    samples = api.samples(version)
    predictions = api.predict(version, rows[:100])
    (explained,) = ok(api.send(f"{version}/explain", rows[50:51]))["explanations"]
    (file := tmp_path / "model").write_bytes(api.http.get(f"{version}/file").content)
    exported = safelabel.load(file).predictions(rows[:100]).predictions
    assert "approximated on 100 landmarks" in str(api.get(version))
    assert len(samples) == len(rows)
    assert all(0 < sample["weight"] <= 1_000 for sample in samples)
    assert [sample["id"] for sample in samples if sample["flagged"]] == ["r0"]
    assert [each["label"] for each in predictions] == ["low", "high"] * 50
    assert [each.probabilities for each in exported] == [p["probabilities"] for p in predictions]
    assert explained["traced_lead"] == pytest.approx(explained["lead"])


@pytest.mark.parametrize("overrides", [{"job_memory_mb": 500}])
def test_the_service_refuses_by_labels_and_by_memory(api):
    api.create(as_csv(two_clusters(n=MAX_ROWS + 1, labeled=MAX_ROWS + 1)))
    api.create(as_csv(two_clusters(n=MAX_ROWS + 1)), "few")

    for name in SETTINGS:
        assert METHODS[name].max_rows is None
        assert "at most 5,000 labels" in refusal(api.submit(method=name))
        assert "MB of memory for 5,001 rows" in refusal(api.submit(method=name, dataset="few"))
