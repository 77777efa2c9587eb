from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tests.support.api import as_csv, ok, refusal, two_clusters

HOSTILE = '<img src=x onerror="alert(1)">'


@pytest.fixture
def rows():
    rows = two_clusters(n=90, labeled=40)
    rows[0] |= {"id": HOSTILE, "label": "high"}
    return rows


@pytest.fixture
def version(api, rows):
    api.create(rows[:30])
    ok(api.upload([{"id": "r1", "label": "high"}]))
    ok(api.upload(rows[30:]))
    return api.train(method="auto", params={"scaling": "none"})


def fix(api):
    decision = {"id": HOSTILE, "action": "relabel", "label": "low", "note": "</td><script>"}
    api.post("/v1/datasets/d/reviews", {"reviews": [decision]})


def point(row):
    return np.array([row["x0"], row["x1"]])


@pytest.mark.both_databases
def test_evidence_has_the_values_as_trained_and_the_true_nearest_labels(api, version, rows):
    ok(api.upload([rows[0] | {"x0": 99}]))
    fix(api)

    evidence = api.get(f"{version}/samples/{HOSTILE}")

    assert evidence["values"] == {"x0": rows[0]["x0"], "x1": rows[0]["x1"]}
    assert (evidence["label"], evidence["suggested"]) == ("high", "low")
    assert evidence["held_out"]["low"] > 0.9
    distance = {row["id"]: np.linalg.norm(point(row) - point(rows[0])) for row in rows[1:40]}
    for side, label in (("supporting", "high"), ("opposing", "low")):
        expected = sorted((r["id"] for r in rows[1:40] if r["label"] == label), key=distance.get)[
            :5
        ]
        assert [neighbour["id"] for neighbour in evidence[side]] == expected
    assert [review["label"] for review in evidence["reviews"]] == ["low"]


def test_an_unlabeled_row_has_evidence_for_its_prediction(api, version, rows):
    evidence = api.get(f"{version}/samples/r71")

    assert (evidence["values"]["x0"], evidence["held_out"]) == (rows[71]["x0"], None)
    assert {row["label"] for row in evidence["supporting"]} == {evidence["predicted"]} == {"high"}


@pytest.mark.parametrize("method", ["auto", "l1", "rls"])
def test_a_prediction_is_explained_by_the_one_label_near_it(api, method):
    rows = two_clusters(n=60, labeled=20)
    outpost = [{"id": f"o{i}", "x0": -7 + i / 9, "x1": 9, "label": None} for i in range(6)]
    api.create([*rows, *outpost, {"id": "lone", "x0": -7, "x1": 9.2, "label": "high"}])
    version = api.train(method=method)
    query = [{"id": "q", "x0": -7, "x1": 9.1}]

    (explanation,) = ok(api.send(f"{version}/explain", query))["explanations"]

    assert api.predict(version, query)[0].items() <= explanation.items()
    top, stored = explanation["influences"][0], api.get(f"{version}/samples/lone")
    assert (top["id"], top["weight"], top["risk"]) == ("lone", stored["weight"], stored["risk"])
    assert (top["effect"] > 0) == (explanation["label"] == "high")
    assert "Up to 20" in refusal(api.send(f"{version}/explain", rows))


def test_label_next_offers_only_rows_that_still_lack_a_label(api, version):
    first = [row["id"] for row in api.get(f"{version}/label-next", limit=5)["items"]]
    ok(api.upload([{"id": first[0], "label": "low"}]))
    api.post("/v1/datasets/d/reviews", {"reviews": [{"id": first[1], "action": "exclude"}]})

    rest = [row["id"] for row in api.get(f"{version}/label-next", limit=1_000)["items"]]

    assert sorted(first[:2] + rest) == [f"r{number}" for number in range(40, 90)]


@pytest.mark.both_databases
def test_a_comparison_agrees_with_the_two_tables_of_samples(api, version, rows):
    fix(api)
    ok(
        api.upload(
            [{"id": f"r{n}", "label": "edge"} for n in range(1, 90, 2) if rows[n]["x0"] > 4.5]
        )
    )
    newer = api.train(method="auto")

    comparison = api.get(f"{newer}/comparison", base=1)

    before, after = ({s["id"]: s["predicted"] for s in api.samples(v)} for v in (version, newer))
    changed = {i: (before[i], after[i]) for i in before if before[i] != after[i]}
    assert {c["id"]: (c["before"], c["after"]) for c in comparison["predictions"]} == changed
    assert (comparison["shared_rows"], comparison["predictions_changed"]) == (90, len(changed))
    assert changed
    assert (comparison["risks"][0]["id"], comparison["risks"][0]["after"]) == (HOSTILE, 0)
    assert comparison["base"]["safety"] == api.get(version)["safety"]


def test_evaluation_counts_as_a_person_would(api, version):
    test = [
        {"id": "r1", "x0": 4, "x1": 4, "label": "HIGH"},
        {"id": "t2", "x0": 4, "x1": 4, "label": "high"},
        {"id": "t3", "x0": 0, "x1": 0, "label": "high"},
        {"id": "t4", "x0": 0, "x1": 0, "label": "novel"},
        {"id": "t5", "x0": 0, "x1": 0, "label": None},
    ]

    result = ok(api.send(f"{version}/evaluate", as_csv(test)))

    assert (result["rows"], result["accuracy"], result["baseline_accuracy"]) == (4, 0.5, 0.5)
    assert result["balanced_accuracy"] == pytest.approx(1 / 3)
    assert result["confusion"] == {"high": {"high": 2, "low": 1}, "novel": {"low": 1}}
    warnings = " ".join(result["warnings"])
    assert all(part in warnings for part in ("'r1'", "'novel'", "without a label"))
    assert "no labels" in refusal(api.send(f"{version}/evaluate", test[4:]))


def test_evaluation_leaves_out_training_rows_under_any_id(api, version, rows):
    renamed = [row | {"id": f"again{at}"} for at, row in enumerate(rows[:40])]
    new = two_clusters(n=30, labeled=30, seed=1)

    mixed, clean = (ok(api.send(f"{version}/evaluate", as_csv(t))) for t in (renamed + new, new))

    assert [(each["rows"], each["left_out"]) for each in (mixed, clean)] == [(30, 40), (30, 0)]
    assert mixed["confusion"] == clean["confusion"]
    assert "every label of the test file" in refusal(api.send(f"{version}/evaluate", renamed))


def test_the_map_of_a_flat_table_keeps_its_shape(api, version, rows):
    answer = api.get(f"{version}/map")

    place = {dot["id"]: np.array([dot["x"], dot["y"]]) for dot in answer["points"]}
    assert (len(place), answer["variance_shown"]) == (90, pytest.approx(1, abs=1e-4))
    stretch = pdist([place[row["id"]] for row in rows]) / pdist([point(row) for row in rows])
    assert stretch == pytest.approx(np.median(stretch), rel=0.05)


def test_the_report_is_self_contained_complete_and_keeps_text_as_text(api, version):
    fix(api)
    ok(api.http.put("/v1/models/m/aliases/live", json={"version": 1, "reason": "<b>go</b>"}))
    attributes, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: attributes.update([tag], dict(pairs))
    parser.handle_data = text.append

    parser.feed(api.http.get(f"{version}/report").text)

    assert not attributes & {"script", "img", "b", "link", "src", "href"}
    hashes = [batch["sha256"] for batch in api.get(version)["batches"]]
    assert {*hashes, HOSTILE, "</td><script>", "<b>go</b>", "auto"} <= set(text)
    assert text.index("Reviews since") < text.index("</td><script>")
