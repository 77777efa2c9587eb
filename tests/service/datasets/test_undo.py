"""Taking reviews back, saving them once, and not overriding another's unawares."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import ok, refusal, two_clusters

D = "/v1/datasets/d"


@pytest.fixture(autouse=True)
def dataset(api):
    api.create(two_clusters(labeled=20))


def send(api, row, action, label=None, *, key=None, reviewer=None, **more):
    body = {
        "reviews": [{"id": row, "action": action, "label": label, **more}],
        "reviewer": reviewer,
    }
    return api.http.post(f"{D}/reviews", json=body, headers={"Idempotency-Key": key} if key else {})


def decide(api, *decision, **options):
    return ok(send(api, *decision, **options))["reviews"][0]


def labels(api, **query):
    return {row["id"]: row["label"] for row in api.everything(f"{D}/rows", **query)}


@pytest.mark.both_databases
def test_undo_makes_rows_unlabeled_unreviewed_and_present_again_even_after_a_version(api):
    untouched, counts = api.samples(api.train()), api.get(D)
    decide(api, "r0", "confirm")
    decide(api, "r1", "exclude")
    decide(api, "r30", "relabel", "new")
    second = api.train()
    assert labels(api, excluded=True) == {"r1": "high"}
    assert api.get(second)["pending_reviews"] == 0

    undos = [decide(api, row, "undo") for row in ("r0", "r1", "r30")]

    assert [(each["undoes"], each["label"]) for each in undos] == [
        (1, "low"),
        (2, "high"),
        (3, None),
    ]
    assert (api.get(D), labels(api, excluded=True)) == (counts, {})
    assert [each["pending_reviews"] for each in api.everything("/v1/models/m/versions")] == [3, 0]
    third = api.train()
    assert api.samples(third) == untouched
    assert "A review excluded it" in refusal(api.http.get(f"{second}/samples/r1"), 404)
    assert [api.http.get(f"{v}/report").text.count(">undone<") for v in (second, third)] == [0, 3]
    assert [each["number"] for each in api.everything(f"{D}/reviews", since=4)] == [6, 5]


def test_undo_goes_back_one_review_at_a_time(api):
    for decision in (("relabel", "high"), ("exclude",), ("relabel", "low")):
        decide(api, "r30", *decision)

    states = []
    for _ in range(3):
        undo = decide(api, "r30", "undo")
        states.append((undo["undoes"], undo["label"], labels(api, id="r30")))

    assert states == [(3, None, {}), (2, "high", {"r30": "high"}), (1, None, {"r30": None})]
    assert "no review to undo" in refusal(send(api, "r30", "undo"), 409)
    twice = {"reviews": [{"id": "r0", "action": "confirm"}, {"id": "r0", "action": "undo"}]}
    assert "only decision" in refusal(api.http.post(f"{D}/reviews", json=twice))


def test_undo_leaves_what_batches_and_votes_have_said_meanwhile(api):
    decide(api, "r0", "relabel", "odd")
    decide(api, "r30", "relabel", "odd")
    ok(api.upload([{"id": "r0", "label": "high"}]))
    ok(api.send(f"{D}/annotations", [{"id": "r30", "annotator": "a", "label": "low"}]))

    assert [decide(api, row, "undo")["label"] for row in ("r0", "r30")] == ["high", "low"]


def test_an_undone_review_does_not_count_in_a_spot_check(api):
    version = api.train()
    (first, *_) = api.post(f"{version}/spot-check")["items"]
    before = api.get(f"{version}/spot-check")

    decide(api, first["id"], "relabel", "odd")
    during = api.get(f"{version}/spot-check")
    decide(api, first["id"], "undo")

    assert during["items"][0]["wrong"]
    assert api.get(f"{version}/spot-check") == before


@pytest.mark.both_databases
def test_a_decision_that_is_sent_again_is_saved_once(api):
    def again(_):
        return decide(api, "r0", "relabel", "HIGH", key="k", if_unreviewed_since=0)

    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(again, range(3)))

    assert answers == api.everything(f"{D}/reviews") * 3
    for other in (("r0", "relabel", "low"), ("r2", "relabel", "high"), ("r0", "exclude")):
        assert "different request" in refusal(send(api, *other, key="k"), 409)


def test_a_second_reviewer_is_stopped_or_warned(api):
    first = decide(api, "r0", "relabel", "high", reviewer="A")

    stopped = send(api, "r0", "exclude", reviewer="B", if_unreviewed_since=0)
    elsewhere = send(api, "r2", "exclude", reviewer="B", if_unreviewed_since=0)
    knowing = send(api, "r0", "exclude", reviewer="B", if_unreviewed_since=first["number"])
    unawares = send(api, "r0", "relabel", "low", reviewer="A")

    assert "A (anonymous) labeled row 'r0' as 'high'" in refusal(stopped, 409)
    assert ok(elsewhere)["warnings"] == ok(knowing)["warnings"] == []
    (warning,) = ok(unawares)["warnings"]
    assert "B (anonymous) excluded row 'r0'" in warning
