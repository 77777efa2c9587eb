"""Searching and sorting samples, their weights and values, and what changed between versions."""

import csv
import io

import pytest

from tests.support.api import QUICK_L1, refusal, two_clusters
from tests.support.tickets import tickets


@pytest.mark.both_databases
def test_samples_are_searched_and_sorted_as_python_would(api, monkeypatch):
    monkeypatch.setattr("safelabel.service.models.sample_search._RANKS_AT_ONCE", 16)
    rows = {f"t{i}": row | {"id": f"t{i}"} for i, row in enumerate(tickets())}
    for row in list(rows.values())[45:]:
        row["label"] = None
    api.create(list(rows.values())[:50])
    api.upload(list(rows.values())[50:])
    version = api.train(**QUICK_L1)
    everything = api.samples(version)

    def found(**query):
        return api.everything(f"{version}/samples", limit=25, **query)

    def having(piece):
        def words(s):
            return s["id"], s["label"] or "", s["predicted"], rows[s["id"]]["note"]

        return [s for s in everything if any(piece.lower() in word.lower() for word in words(s))]

    for piece in ("CAFÉ", "ticket 7", "T8", "logi", "%", "."):
        assert found(search=piece) == having(piece)
    assert len(having("CAFÉ")) == 30
    assert found(sort="-weight") == sorted(everything, key=lambda s: -s["weight"])
    assert found(sort="label") == sorted(everything, key=lambda s: s["label"] or "~")
    assert found(label="login") == [s for s in everything if s["label"] == "login"]
    some = everything[::2]
    assert found(id=["nobody", *(s["id"] for s in reversed(some))]) == some
    assert found(id=["t0", "t50"], labeled=False) == [s for s in everything if s["id"] == "t50"]
    query = {"labeled": False, "predicted": "login", "sort": "-id"}
    wanted = [s["id"] for s in everything if not s["labeled"] and s["predicted"] == "login"]
    file = api.http.get(f"{version}/samples", params=query | {"format": "csv"}).text
    assert [row["id"] for row in csv.DictReader(io.StringIO(file))] == sorted(wanted)[::-1]

    shown = api.get(f"{version}/samples", values=True, search="ticket 7", limit=5)
    evidence = api.get(f"{version}/samples/t0")
    assert (shown["total"], len(shown["items"])) == (11, 5)
    for row in shown["items"] + evidence["supporting"] + evidence["opposing"]:
        assert row["text"] == rows[row["id"]]["note"]
    assert all(row["values"]["amount"] == rows[row["id"]]["amount"] for row in shown["items"])
    assert "at most 200" in refusal(api.http.get(f"{version}/samples?values=true&limit=201"))

    api.post("/v1/datasets/d/erasures", {"ids": ["t7"]})
    totals = [api.get(f"{version}/samples", **q)["total"] for q in ({"search": "ticket 7"}, {})]
    assert totals == [10, 89]


@pytest.mark.parametrize("job", [{"method": "auto"}, QUICK_L1], ids=["auto", "l1"])
def test_the_histogram_counts_each_weight_once(api, job):
    api.create(two_clusters())
    version = api.train(**job)

    histogram = api.get(f"{version}/weights")

    edges = histogram["edges"]
    for kind in ("labeled", "unlabeled"):
        weights = [s["weight"] for s in api.samples(version, labeled=kind == "labeled")]
        bins = [sum(weight >= edge for edge in edges[1:-1]) for weight in weights]
        assert histogram[kind] == [bins.count(number) for number in range(20)]
        assert edges[0] <= min(weights) <= max(weights) <= edges[-1]


def test_changes_have_their_totals_and_a_dataset_its_models(api):
    api.create(two_clusters())
    api.create(two_clusters(), "other")
    api.train(method="rls", dataset="other", model="unrelated")
    api.train(method="rls")
    decisions = [
        {"id": "r0", "action": "relabel", "label": "high"},
        {"id": "r20", "action": "relabel", "label": "low"},
        *({"id": row, "action": "exclude"} for row in ("r1", "r30")),
    ]
    api.post("/v1/datasets/d/reviews", {"reviews": decisions})
    api.upload([{"id": "late", "x0": 0, "x1": 0}])
    version = api.train(method="rls")

    whole, cut = (api.get(f"{version}/comparison", base=1, limit=limit) for limit in (9, 1))

    assert whole["removed"] == ["r1", "r30"]
    assert {each["id"]: (each["before"], each["after"]) for each in whole["labels"]} == {
        "r0": ("low", "high"),
        "r20": (None, "low"),
    }
    assert (len(cut["labels"]), len(cut["removed"])) == (1, 1)
    assert (cut["labels_changed"], cut["rows_removed"], cut["rows_added"]) == (2, 2, 1)
    assert [model["name"] for model in api.everything("/v1/models", dataset="d")] == ["m"]
    assert api.get(f"{version}/weights") == {"edges": [], "labeled": [], "unlabeled": []}
