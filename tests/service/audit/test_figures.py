import numpy as np
import pytest
from sklearn import metrics

from safelabel.learning.evaluation.curves import Curve
from tests.support.api import ok, refusal, two_clusters


def test_a_curve_agrees_with_scikit_learn_under_weights_and_ties():
    rng = np.random.default_rng(0)
    is_member, weights = rng.random(400) < 0.2, rng.exponential(size=400) * (rng.random(400) < 0.9)
    chances = (0.3 * is_member + 0.7 * rng.random(400)).round(2)
    given = {"y_true": is_member, "y_score": chances, "sample_weight": weights}

    curve = Curve.of(chances, is_member, weights)

    precision, recall, thresholds = metrics.precision_recall_curve(**given)
    assert curve.thresholds == pytest.approx(thresholds[::-1])
    assert curve.precision == pytest.approx(precision[-2::-1])
    assert curve.recall == pytest.approx(recall[-2::-1])
    assert curve.average_precision == pytest.approx(metrics.average_precision_score(**given))
    assert curve.auc == pytest.approx(metrics.roc_auc_score(**given))
    assert len(curve.outline(20)) <= 20
    assert curve.outline(20)[[0, -1]].tolist() == [0, len(thresholds) - 1]
    assert Curve.of(chances, is_member, weights * ~is_member) is None
    assert Curve.of(chances, is_member, weights * is_member).auc is None


def test_a_model_that_knows_its_rows_by_heart_flatters_no_curve_and_no_column(api):
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 200))
    is_high = rng.random(200) < 1 / (1 + np.exp(-3 * signal))
    api.create(
        [
            {"id": f"r{i}", "noise": noise[i], "signal": signal[i], "same": 1, "label": str(label)}
            for i, label in enumerate(is_high)
        ]
    )
    version = api.train(method="rls", params={"width": 0.05, "gamma_a": 1e-6})

    importance = {i["column"]: i["importance"] for i in api.everything(f"{version}/importance")}
    curve = api.get(f"{version}/curves")["per_class"]["True"]

    assert np.mean([row["predicted"] == row["label"] for row in api.samples(version)]) > 0.97
    assert list(importance) == ["signal", "noise", "same"]
    assert importance["signal"] > 4 * importance["noise"] >= importance["same"] == 0
    assert 0.7 < curve["auc"] < metrics.roc_auc_score(is_high, signal)
    assert (curve["labels"], curve["points"][-1]["precision"]) == (is_high.sum(), is_high.mean())


@pytest.mark.parametrize("method", ["auto", "rls"])
def test_importance_is_what_shuffling_a_users_column_costs_on_new_rows(api, method):
    rng = np.random.default_rng(0)
    words = {"a": "card pin blocked stolen shop", "b": "loan rate mortgage years repay"}

    def text(*kinds):
        return " ".join(rng.choice(" ".join(words[kind] for kind in kinds).split(), 6))

    rows = [
        {
            "id": f"r{i}",
            "filler": text("a", "b"),
            "region": rng.choice(["north", "south", "east"]),
            "message": text(kind),
            "label": kind,
        }
        for i, kind in enumerate("ab" * 200)
    ]
    rows, new = rows[:200], rows[200:]
    api.create([row | {"label": None} if i >= 30 else row for i, row in enumerate(rows)])
    version = api.train(method=method)
    ok(api.upload([row | {"message": "changed since"} for row in rows[30:]]))

    importance = {i["column"]: i["importance"] for i in api.everything(f"{version}/importance")}

    def on_the_right_class(column=None):
        donors = rng.permutation(new)
        sent = (
            [r | {column: d[column]} for r, d in zip(new, donors, strict=True)] if column else new
        )
        answers = zip(api.predict(version, sent), new, strict=True)
        return np.mean([answer["probabilities"][row["label"]] for answer, row in answers])

    assert importance["message"] > 0.3
    for column in ("message", "filler", "region"):
        loss = on_the_right_class() - on_the_right_class(column)
        assert importance[column] == pytest.approx(loss, abs=0.08 if column == "message" else 0.02)
    assert f"{importance['message']:.4f}" in api.http.get(f"{version}/report").text


def test_importance_is_refused_for_too_many_columns_and_the_report_says_so(api, monkeypatch):
    monkeypatch.setattr("safelabel.model.importance.MOST_COLUMNS", 1)
    api.create(two_clusters())
    version = api.train(method="rls")

    assert "has 2" in refusal(api.http.get(f"{version}/importance"), 409)
    assert "up to 1 columns" in api.http.get(f"{version}/report").text
