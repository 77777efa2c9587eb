import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.support.api import ok, refusal


def payments(n, labeled, seed=0):
    """A fifth are fraud, and the classes overlap."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(n) < 0.2
    values = (rng.normal(size=(n, 2)) + 1.3 * is_fraud[:, None]).tolist()
    labels = np.where(is_fraud, "fraud", "fair: paid").tolist()
    return [
        {"id": f"p{i}", "x": x, "y": y, "label": labels[i] if i < labeled else None}
        for i, (x, y) in enumerate(values)
    ]


NEW = payments(2_000, 2_000, seed=1)
TRUTH = np.array([row["label"] for row in NEW])


@pytest.fixture
def version(api, request):
    api.create(payments(700, 400))
    return api.train(method=getattr(request, "param", "rls"))


def answers(api, version, rows=NEW, **query):
    return pd.DataFrame(ok(api.send(f"{version}/predict", rows, params=query))["predictions"])


@pytest.mark.parametrize("version", ["auto"], indirect=True)
def test_accepted_rows_reach_the_precision_and_coverage_says_how_many(api, version):
    given = answers(api, version, precision=0.93)
    (level,) = api.get(f"{version}/coverage", precision=0.93)["items"]
    shares = [each["share"] for each in api.get(f"{version}/coverage")["items"]]

    accepted, right = given["decision"] == "accept", given["label"] == TRUTH
    assert right[accepted].mean() >= 0.93 > right.mean()
    assert level["interval"][0] < accepted.mean() < level["interval"][1]
    assert (
        min(max(each.values()) for each in given["probabilities"][accepted])
        >= level["min_probability"]
    )
    assert shares == sorted(shares, reverse=True)
    assert shares[0] > 0.9
    assert answers(api, version)["decision"].isna().all()


def test_min_recall_keeps_a_class_from_being_waved_through(api, version):
    def ask(**query):
        answer = ok(api.send(f"{version}/predict", NEW, params=query))
        given = pd.DataFrame(answer["predictions"])
        accepted = given["decision"] == "accept"
        missed = (accepted & (given["label"] != "fraud"))[TRUTH == "fraud"].mean()
        (level, *_) = api.get(f"{version}/coverage", **query)["items"]
        assert level["accepted_wrongly"] == answer["accepted_wrongly"]
        assert level["accepted_wrongly"]["fraud"] == pytest.approx(missed, abs=0.1)
        assert level["interval"][0] <= accepted.mean() <= level["interval"][1]
        return missed, accepted.mean(), " ".join(answer["warnings"])

    missed, _, warning = ask(precision=0.85)
    assert missed > 0.3
    assert "of class 'fraud' are accepted as another" in warning
    for query in ({}, {"precision": 0.85}):
        missed, share, warning = ask(min_recall="fraud:0.9", **query)
        assert (missed <= 0.1, share > 0.4, warning) == (True, True, "")
    missed, _, warning = ask(min_recall="fraud:0.999")
    assert (missed, "takes at least 2,302" in warning) == (0, True)


def test_a_cost_buys_recall_with_precision_as_coverage_foretells(api, version):
    recalls = []
    for cost in ([], ["Fraud:10"], ["fraud:10", "fair: paid:100"]):
        said = api.get(f"{version}/coverage", cost=cost)["per_class"]["fraud"]
        given = answers(api, version, cost=cost)["label"] == "fraud"
        recalls.append(given[TRUTH == "fraud"].mean())

        assert said["recall"] == pytest.approx(recalls[-1], abs=0.12)
        if given.sum() > 200:
            assert said["precision"] == pytest.approx((TRUTH[given] == "fraud").mean(), abs=0.12)
    assert recalls[2] < recalls[0] < 0.75 < 0.85 < recalls[1]


def test_a_versions_precision_and_recall_are_those_of_its_held_out_labels(api, version):
    own, covered = api.get(version)["safety"]["per_class"], api.get(f"{version}/coverage")

    for name, rates in covered["per_class"].items():
        assert {field: own[name][field] for field in rates} == pytest.approx(rates)


def test_with_too_few_labels_all_is_referred_and_every_format_says_why(api):
    rows = [{"x": 9.0 * (i % 2) + i / 50, "label": "ab"[i % 2]} for i in range(14)]
    api.create(rows)
    version = api.train()

    answer = ok(api.send(f"{version}/predict?precision=0.95", rows))
    file = api.send(f"{version}/predict?precision=0.95&format=csv", rows).content

    needed = api.get(f"{version}/coverage", precision=0.95)["items"][0]["labels_needed"]
    assert {row["decision"] for row in answer["predictions"]} == {"refer"}
    assert f"About {needed} more labels" in answer["warnings"][0]
    table = pd.read_csv(io.BytesIO(file))
    assert list(table.columns[-3:]) == ["warnings", "novelty", "decision"]
    assert table["warnings"][0].startswith(answer["warnings"][0])


def test_the_inference_protocol_decides_alike(api, version):
    rows, costs = NEW[:60], ["fraud:3", "fair: paid:2"]
    inputs = [
        {"name": name, "shape": [60], "datatype": "FP64", "data": [row[name] for row in rows]}
        for name in "xy"
    ]
    asked = {"precision": 0.9, "cost": costs, "min_recall": "fraud:0.95"}
    expected = answers(api, version, rows, **asked)

    for options in (
        {"json": {"inputs": inputs, "parameters": asked | {"cost": json.dumps(costs)}}},
        {"json": {"inputs": inputs}, "params": asked},
    ):
        outputs = ok(api.http.post("/v2/models/m/infer", **options))["outputs"]
        data = {output["name"]: output["data"] for output in outputs}
        for name in ("label", "decision", "novelty"):
            assert data[name] == expected[name].tolist()
    assert set(data["decision"]) == {"accept", "refer"}
    refused = api.http.post(
        "/v2/models/m/infer", json={"inputs": inputs, "parameters": {"cost": "no:2"}}
    )
    assert (refused.status_code, "no class 'no'" in refused.json()["error"]) == (400, True)


def test_a_bad_precision_or_cost_is_named(api, version):
    for query, words in (
        ("precision=95", "precision: Input should be less than 1"),
        ("precision=0", "precision: Input should be greater than 0"),
        ("precision=nan", "precision"),
        ("cost=theft:10", "no class 'theft'"),
        ("cost=fraud", "'fraud' must be a class, a colon"),
        ("cost=fraud:-1", "'fraud:-1'"),
        ("cost=fraud:nan", "'fraud:nan'"),
        ("min_recall=fraud:90", "between 0 and 1"),
        ("min_recall=theft:0.9", "min_recall: there is no class 'theft'"),
    ):
        assert words in refusal(api.send(f"{version}/predict?{query}", NEW[:1]))
        assert words in refusal(api.http.get(f"{version}/coverage?{query}"))
