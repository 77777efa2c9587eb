from concurrent.futures import ThreadPoolExecutor

import pytest

from safelabel.service.jobs import attempts
from safelabel.service.jobs.training import train
from safelabel.service.jobs.workspace import Workspace
from tests.support.api import ok, refusal, two_clusters


@pytest.mark.both_databases
def test_a_job_trains_on_the_dataset_as_it_was_at_submission(api):
    batch = api.create(two_clusters(n=40))
    job = ok(api.submit(seed=2**32 - 1))
    ok(api.upload(two_clusters(n=60)))

    ended = api.finish(job)

    version = api.get("/v1/models/m/versions/1")
    assert (job["status"], job["attempt"]) == ("queued", 0)
    assert (ended["status"], ended["progress"], ended["version"]) == ("succeeded", 1, 1)
    assert (version["rows"], version["seed"], version["job"]) == (40, 2**32 - 1, job["id"])
    assert [(b["id"], b["sha256"]) for b in version["batches"]] == [(batch["id"], batch["sha256"])]


@pytest.mark.parametrize(
    ("job", "named"),
    [
        ({"method": "magic"}, "l1"),
        ({"method": "l1", "params": {"lamda": 1}}, "params.lamda: no such field"),
        ({"method": "l1", "params": {"lambda": -1}}, "params.lambda"),
        ({"method": "rls", "params": {"kernel": "poly"}}, "'rbf' or 'linear'"),
        ({"params": {"width": True}}, "params.width"),
        ({"seed": -1}, "seed"),
        ({"sead": 1}, "sead: no such field"),
    ],
)
def test_bad_settings_are_refused_by_name(api, job, named):
    api.create(two_clusters())

    assert named in refusal(api.submit(**job))
    assert api.get("/v1/jobs")["items"] == []


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (None, "no rows"),
        (two_clusters(labeled=0), "no labels"),
        (two_clusters(labeled=1), "only one class"),
        ([{"x": i, "label": f"c{i}"} for i in range(20)], "nearly every label is different"),
        ([{"x": 1, "tag": f"t{i}", "label": i % 2} for i in range(20)], "no usable column"),
        (two_clusters(n=5_001), "at most 5,000 rows"),
    ],
)
def test_data_that_cannot_train_is_refused_at_submission(api, rows, reason):
    api.create(rows)

    assert reason in refusal(api.submit(method="tsvm"))


@pytest.mark.both_databases
def test_a_retried_submission_makes_one_job(api):
    api.create(two_clusters())
    key = {"Idempotency-Key": "k"}

    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: ok(api.submit(headers=key))["id"], range(4)))

    assert [job["id"] for job in api.get("/v1/jobs")["items"]] == list(ids)
    assert "different request" in refusal(api.submit(headers=key, seed=1), 409)


@pytest.mark.parametrize("overrides", [{"max_queued_jobs": 2}])
def test_a_full_queue_answers_429_until_there_is_room(api):
    api.create(two_clusters())
    first, _ = ok(api.submit()), ok(api.submit())

    answer = api.submit()

    assert "queue is full" in refusal(answer, 429)
    assert "retry-after" in answer.headers
    api.post(f"/v1/jobs/{first['id']}/cancel")
    ok(api.submit())


@pytest.mark.both_databases
def test_only_the_current_attempt_can_store_a_model(api, db, settings):
    api.create(two_clusters())
    job = ok(api.submit())
    stale, current = (attempts.begin(db, job["id"], job["id"]) for _ in range(2))

    with pytest.raises(attempts.SupersededError):
        train(stale, Workspace(settings, db))
    train(current, Workspace(settings, db))

    assert api.get("/v1/models/m")["versions"] == 1
    with pytest.raises(attempts.SupersededError):
        attempts.begin(db, job["id"], job["id"])


def test_jobs_are_listed_newest_first_and_deleted_once_ended(api):
    api.create(two_clusters())
    first, second, third = (ok(api.submit(model=name))["id"] for name in "abc")

    assert "Cancel it first" in refusal(api.http.delete(f"/v1/jobs/{second}"), 409)
    assert api.post(f"/v1/jobs/{second}/cancel")["status"] == "cancelled"
    assert [job["id"] for job in api.everything("/v1/jobs", status="queued")] == [third, first]
    ok(api.http.delete(f"/v1/jobs/{second}"))
    assert [job["id"] for job in api.everything("/v1/jobs", limit=1)] == [third, first]


def test_waiting_ends_when_the_time_is_up(api):
    api.create(two_clusters())

    assert api.get(f"/v1/jobs/{ok(api.submit())['id']}", wait=0.1)["status"] == "queued"


def test_methods_come_with_their_parameters(api):
    methods = {method["name"]: method for method in api.get("/v1/methods")["items"]}

    names = {"kernel", "width", "neighbors", "gamma_a", "gamma_i", "lambda", "epsilon", "scaling"}
    assert set(methods["l1"]["params"]["properties"]) == names
    assert methods["tsvm"]["max_rows"] == methods["l1"]["max_labels"] == 5_000
