from dataclasses import replace

import pytest

from safelabel.learning.methods import METHODS
from safelabel.service.jobs import attempts
from safelabel.service.jobs.comparing import compare
from safelabel.service.jobs.workspace import Workspace
from safelabel.settings import Settings
from tests.learning.problems import CLASSIFIERS
from tests.support.api import ok, refusal, two_clusters

PATH = "/v1/comparisons"


def submit(api, headers=None, **comparison):
    body = {"dataset": "d", "methods": ["rls"], **comparison}
    return api.http.post(PATH, json=body, headers=headers)


def finish(api, db, comparison):
    compare(attempts.begin(db, comparison["id"], comparison["id"]), Workspace(Settings(), db))
    return api.get(f"{PATH}/{comparison['id']}", wait=1)


def run(api, db, **comparison):
    return finish(api, db, ok(submit(api, **comparison)))


def add_method(monkeypatch, name, fit):
    monkeypatch.setitem(METHODS, name, replace(METHODS["rls"], name=name, fit=fit))


def run_out_of_memory(*_):
    raise MemoryError


@pytest.mark.both_databases
def test_methods_are_ranked_and_judged_against_their_baselines(api, db):
    api.create(two_clusters(n=60, labeled=40))
    # A kernel this narrow tells a row nothing about any other.
    params = {"laprls": {"width": 1e-3, "gamma_a": 1, "gamma_i": 0}}
    params["rls"] = {"scaling": "none"}
    queued = ok(submit(api, methods=["laprls", "rls"], params=params, folds=4))
    ok(api.upload(two_clusters(n=60, labeled=60)))

    ended = finish(api, db, queued)

    findings = ended["findings"]
    rls, laprls = findings["results"]
    assert (queued["status"], queued["findings"]) == ("queued", None)
    assert (ended["status"], ended["progress"], ended["params"]) == ("succeeded", 1, params)
    assert (findings["folds"], findings["scored_labels"], findings["notes"]) == (4, 40, [])
    assert (rls["method"], rls["against_twin"], rls["against_best"]) == ("rls", None, None)
    assert rls["accuracy_interval"][0] < 0.95 < rls["accuracy"]
    assert (laprls["twin"], laprls["seconds"] > 0) == ("rls", True)
    assert laprls["against_best"]["rival_accuracy"] == rls["accuracy"]
    assert laprls["against_best"]["gain"] == pytest.approx(laprls["accuracy"] - rls["accuracy"])
    assert laprls["against_best"]["outcome"] == "loss"
    assert api.get(PATH, dataset="d", status="succeeded")["items"] == [ended]
    assert api.get("/v1/models")["items"] == []


def test_reviews_are_honoured(api, db):
    rows = two_clusters(labeled=20)
    rows[0]["label"] = rows[2]["label"] = "high"
    api.create(rows)
    before = run(api, db)["findings"]
    reviews = [{"id": "r0", "action": "relabel", "label": "low"}, {"id": "r2", "action": "exclude"}]
    api.post("/v1/datasets/d/reviews", {"reviews": reviews})

    after = run(api, db)["findings"]

    assert (before["scored_labels"], before["results"][0]["accuracy"] <= 0.9) == (20, True)
    assert (after["scored_labels"], after["results"][0]["accuracy"]) == (19, 1)


def test_two_labels_a_class_are_enough_and_a_lone_one_is_not_scored(api, db):
    rows = two_clusters(n=16, labeled=4)
    rows[-1]["label"] = "odd"
    api.create(rows)

    findings = run(api, db, methods=["auto", "rls"], folds=50)["findings"]

    assert (len(findings["results"]), findings["folds"], findings["scored_labels"]) == (2, 4, 4)
    assert "only 4 of the 50 folds" in findings["notes"][1]
    assert "too few labels to hold one out: 'odd'" in findings["notes"][0]


def test_a_method_that_fails_does_not_cost_the_others_their_results(api, db, monkeypatch):
    add_method(monkeypatch, "greedy", run_out_of_memory)
    api.create(two_clusters())

    partly, wholly = run(api, db, methods=["greedy", "rls"]), run(api, db, methods=["greedy"])

    (failure,) = partly["findings"]["failures"]
    assert (partly["status"], wholly["status"]) == ("succeeded", "failed")
    assert [result["method"] for result in partly["findings"]["results"]] == ["rls"]
    assert (failure["method"], "out of memory" in failure["error"]) == ("greedy", True)
    assert wholly["findings"]["failures"] == [failure]


def test_cancelling_keeps_the_results_so_far_and_admits_no_more(api, db, monkeypatch):
    def cancel_and_fit(*arguments):
        api.post(f"{path}/cancel")
        return METHODS["rls"].fit(*arguments)

    add_method(monkeypatch, "late", cancel_and_fit)
    api.create(two_clusters())
    comparison = ok(submit(api, methods=["rls", "late"]))
    path = f"{PATH}/{comparison['id']}"
    assert "Cancel it first" in refusal(api.http.delete(path), 409)
    assert "needed by comparison job" in refusal(api.http.delete("/v1/datasets/d"), 409)

    with pytest.raises(attempts.SupersededError):
        finish(api, db, comparison)

    ok(api.http.delete("/v1/datasets/d"))
    ended = api.get(path)
    assert ended["status"] == "cancelled"
    assert [result["method"] for result in ended["findings"]["results"]] == ["rls"]
    ok(api.http.delete(path))
    refusal(api.http.get(path), 404)


def test_what_can_be_seen_to_fail_is_refused_by_name(api):
    api.create(two_clusters(labeled=3))
    faults = {
        "methods: 'magic' is not one of auto": {"methods": ["magic"]},
        "methods: List should have at least 1": {"methods": []},
        "params.rls.lambda: no such field": {"params": {"rls": {"lambda": 1}}},
        "'l1' is not among the chosen": {"params": {"l1": {}}},
        "folds": {"folds": 1},
        "two classes that each have labels": {},
    }

    for named, comparison in faults.items():
        assert named in refusal(submit(api, **comparison))
    assert api.get(PATH)["items"] == []


def test_a_method_too_small_for_the_data_is_refused_if_named_and_otherwise_left_out(api):
    limit = METHODS["tsvm"].max_rows
    api.create(two_clusters(n=limit + 1))
    reason = f"'tsvm' holds at most {limit:,} rows"

    by_default = ok(submit(api, methods=None))

    assert reason in refusal(submit(api, methods=["rls", "tsvm"]))
    assert reason in refusal(submit(api, methods=None, params={"tsvm": {"width": 1}}))
    assert reason in by_default["left_out"]["tsvm"]
    assert "l1" in by_default["methods"]
    assert sorted([*by_default["methods"], *by_default["left_out"]]) == sorted(CLASSIFIERS)


@pytest.mark.both_databases
@pytest.mark.parametrize("overrides", [{"max_queued_jobs": 2}])
def test_comparisons_share_the_queue_with_training_but_not_its_routes(api):
    api.create(two_clusters())
    key = {"Idempotency-Key": "k"}

    job, comparison, retried = ok(api.submit()), ok(submit(api, key)), ok(submit(api, key))

    assert retried == comparison
    assert "different request" in refusal(api.submit(headers=key), 409)
    assert "queue is full" in refusal(submit(api), 429)
    assert (api.get("/v1/jobs")["items"], api.get(PATH)["items"]) == ([job], [comparison])
    assert "is a comparison job" in refusal(api.http.get(f"/v1/jobs/{comparison['id']}"), 404)
    assert "is a training job" in refusal(api.http.post(f"{PATH}/{job['id']}/cancel"), 404)
