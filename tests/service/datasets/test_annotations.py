import numpy as np
import pytest

from tests.support.api import as_csv, ok, refusal, two_clusters

VOTES = "/v1/datasets/d/annotations"


def vote(row, annotator, label):
    return {"id": f"r{row}", "annotator": annotator, "label": label}


@pytest.fixture
def voted(api):
    """No label column. On 60 of 80 rows, one annotator is right and two toss coins."""
    api.create([{k: v for k, v in row.items() if k != "label"} for row in two_clusters(80)])
    coins = np.random.default_rng(0).choice(["low", "high"], (60, 2))
    votes = [vote(row, "careful", ["low", "high"][row % 2]) for row in range(60)]
    votes += [vote(row, f"coin{at}", coins[row, at]) for row in range(60) for at in (0, 1)]
    return ok(api.send(VOTES, as_csv(votes)))


@pytest.mark.both_databases
def test_a_dataset_of_votes_trains_and_the_fit_sides_with_the_careful_annotator(api, voted):
    version = api.train(method="auto")

    assert voted == {"votes": 180, "rows": 60, "annotators": 3, "warnings": []}
    assert api.get("/v1/datasets/d")["labeled"] == 60
    careful, *coins = api.everything(f"{version}/annotators", limit=2)
    assert (careful["annotator"], careful["votes"]) == ("careful", 60)
    assert careful["reliability"] > 0.9 > 0.7 > max(coin["reliability"] for coin in coins)
    for sample in api.samples(version, labeled=True):
        assert sample["label"] == ["low", "high"][int(sample["id"][1:]) % 2]
    assert "coin0" in api.http.get(f"{version}/report").text


def test_a_dry_run_shows_the_votes_as_understood_and_stores_nothing(api, voted):
    before, votes = api.get("/v1/datasets/d"), [vote(0, "CAREFUL", "HIGH"), vote(1, "new", "odd")]

    seen = ok(api.send(VOTES, votes, params={"dry_run": True}))

    assert api.get("/v1/datasets/d") == before
    assert seen.pop("first_rows") == [vote(0, "careful", "high"), vote(1, "new", "odd")]
    assert seen == ok(api.send(VOTES, votes))


def test_a_later_vote_replaces_the_earlier_but_not_in_an_earlier_version(api, voted):
    first = api.train()
    ok(api.send(VOTES, [vote(0, "careful", "HIGH"), vote(0, "coin0", None)]))
    second = api.train()

    before, after = (
        {each["annotator"]: each["label"] for each in api.get(f"{version}/samples/r0")["votes"]}
        for version in (first, second)
    )
    assert (before["careful"], len(before)) == ("low", 3)
    assert (after["careful"], sorted(after)) == ("high", ["careful", "coin1"])
    assert len(api.everything(VOTES, id="r0")) == 5


def test_a_review_overrules_votes_even_later_ones(api, voted):
    review = {"id": "r0", "action": "relabel", "label": "high"}
    api.post("/v1/datasets/d/reviews", {"reviews": [review]})
    ok(api.send(VOTES, [vote(0, f"late{at}", "low") for at in range(5)]))

    sample = api.get(f"{api.train()}/samples/r0")

    assert (sample["label"], sample["confirmed"], sample["risk"]) == ("high", True, 0)


def test_confirming_a_disputed_row_takes_the_label_meant(api):
    api.create(two_clusters())
    ok(api.send(VOTES, [vote(20, "a", "high"), vote(20, "b", "high"), vote(20, "c", "low")]))

    def confirm(**label):
        review = {"id": "r20", "action": "confirm", **label}
        return api.http.post("/v1/datasets/d/reviews", json={"reviews": [review]})

    assert "disagree" in refusal(confirm())
    assert ok(confirm(label="low"))["reviews"][0]["label"] == "low"


def test_the_label_column_is_one_more_annotator(api):
    api.create(two_clusters())
    ok(api.send(VOTES, [vote(0, "a", "low"), vote(0, "b", "other"), vote(21, "a", "high")]))

    annotators = api.everything(f"{api.train()}/annotators")

    counts = [(each["annotator"], each["votes"]) for each in annotators]
    assert counts == [("(label column)", 12), ("a", 2), ("b", 1)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (vote(99, "a", "low"), "Row 2, column 'id': 'r99' is not in the dataset"),
        (vote(1, " ", "low"), "needs an annotator"),
        (vote(1, "a", "x" * 300), "too long for a label"),
        (vote(1, "(label column)", "low"), "stands for the batches' labels"),
    ],
)
def test_one_bad_vote_refuses_them_all(api, bad, cause):
    api.create(two_clusters())

    assert cause in refusal(api.send(VOTES, [vote(0, "a", "low"), bad]))
    assert api.get("/v1/datasets/d")["annotations"] == 0


def test_a_missing_column_is_named(api):
    api.create(two_clusters())

    assert "'annotator' is missing" in refusal(api.send(VOTES, b"id,who,label\nr0,a,low\n"))
