"""No acknowledged batch or job is lost, and each job yields exactly one complete model."""

import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from sqlalchemy import func, select, text

from safelabel.service.db.tables import Batch, Blob, BlobChunk, Sample, Version
from tests.support.api import as_csv, ok, refusal, two_clusters
from tests.support.cluster import is_gone, wait_until

SLOW_FIT = {"method": "l1"}
"""Seconds of cross-validation on `FIT_ROWS`, with progress all along."""
FIT_ROWS = two_clusters(n=300, labeled=40, columns=8)


def many_rows(n):
    """Quick for `rls` to fit and slow to save."""
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=n)})
    table.loc[:19, "label"] = np.where(table.x[:20] > 0, "up", "down")
    return table.to_parquet()


def reach(api, job, stage, attempt=1):
    def is_there():
        state = api.get(f"/v1/jobs/{job['id']}")
        assert state["status"] in ("queued", "running"), state
        return (state["stage"], state["attempt"]) == (stage, attempt)

    wait_until(is_there, f"attempt {attempt} is {stage}", every=0.1)


def count(db, column):
    with db.read() as session:
        return session.scalar(select(func.count(column)))


def assert_one_complete_model(api, db, job, rows, attempts):
    ended = api.finish(job)
    assert (ended["status"], ended["version"], ended["attempt"]) == ("succeeded", 1, attempts)
    wait_until(lambda: count(db, Version.id) == 1, "abandoned drafts are swept")
    assert count(db, Sample.id) == rows
    assert api.get("/v1/models/m/versions/1")["rows"] == rows


def worker_of(api):
    return wait_until(lambda: [w for w in api.process.children() if not is_gone(w)], "a worker")[0]


@pytest.mark.slow
def test_a_worker_killed_mid_fit_is_replaced_and_its_job_taken_over(cluster, db):
    api = cluster.serve()
    api.create(FIT_ROWS)
    job = ok(api.submit(**SLOW_FIT))
    reach(api, job, "cross-validating")
    (child,) = worker_of(api).children()

    worker_of(api).kill()

    wait_until(lambda: is_gone(child), "the fitting process has died with its worker")
    assert_one_complete_model(api, db, job, len(FIT_ROWS), attempts=2)


@pytest.mark.slow
@pytest.mark.both_databases
def test_a_worker_killed_mid_save_shows_no_half_model(cluster, db):
    api = cluster.serve()
    api.create(many_rows(60_000))
    job = ok(api.submit())
    wait_until(lambda: count(db, Sample.id), "some samples are written")

    worker_of(api).kill()

    assert 0 < count(db, Sample.id) < 60_000
    assert api.get("/v1/models")["items"] == []
    assert_one_complete_model(api, db, job, 60_000, attempts=2)


@pytest.mark.slow
def test_an_api_killed_mid_upload_keeps_what_it_acknowledged_and_no_more(cluster, queueing_api):
    api = cluster.serve(workers=0)
    acknowledged = api.create(FIT_ROWS)
    job = ok(api.submit())
    body = as_csv(two_clusters(n=50_000, columns=8))
    head = f"POST /v1/datasets/d/batches HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    head += f"\r\nAuthorization: Bearer {api.key}"

    with socket.create_connection(("127.0.0.1", httpx.URL(api.url).port)) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode() + body[: body.index(b"r40000")])
        api.process.kill()

    api = queueing_api
    cluster.start("worker")
    assert api.everything("/v1/datasets/d/batches") == [acknowledged]
    assert api.finish(job)["status"] == "succeeded"
    assert ok(api.upload(body))["unlabeled"] == 49_988


@pytest.mark.slow
@pytest.mark.both_databases
def test_an_api_killed_while_it_stores_a_batch_shows_none_of_it(cluster, db):
    api = cluster.serve(workers=0)
    api.create()
    body = pd.DataFrame(np.random.default_rng(0).random((400_000, 20))).add_prefix("x").to_parquet()

    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(api.upload, body)
        wait_until(lambda: count(db, BlobChunk.position) > 1, "the first chunks are stored")
        api.process.kill()

    assert isinstance(upload.exception(), httpx.TransportError)
    assert count(db, Batch.id) == 0
    with db.read() as session:
        assert not any(session.scalars(select(Blob.owned)))


@pytest.mark.slow
@pytest.mark.both_databases
def test_a_frozen_worker_that_wakes_late_stores_nothing_and_works_on(cluster, queueing_api, db):
    api = queueing_api
    api.create(FIT_ROWS)
    job, frozen = ok(api.submit(**SLOW_FIT)), cluster.start("worker")
    reach(api, job, "cross-validating")
    # Holding the write lock makes sure that they do not freeze with it, which would stall SQLite.
    with db.write() as session:
        session.connection()
        family = [frozen, *frozen.children()]
        for process in family:
            process.suspend()

    rescuer = cluster.start("worker")
    reach(api, job, "cross-validating", attempt=2)
    for process in family:
        process.resume()

    assert_one_complete_model(api, db, job, len(FIT_ROWS), attempts=2)
    rescuer.terminate()
    assert rescuer.wait(60) == 0
    assert api.train().endswith("/2")


@pytest.mark.slow
@pytest.mark.parametrize("database", ["postgresql"])
def test_a_database_crash_shows_in_readiness_and_loses_nothing(cluster, postgres):
    api = cluster.serve()
    api.create(FIT_ROWS)
    jobs = [ok(api.submit(**SLOW_FIT)), ok(api.submit())]
    reach(api, jobs[0], "cross-validating")
    assert api.send("/v1/models/m/versions/1/predict", FIT_ROWS[:1]).status_code == 404

    postgres.crash()
    try:
        statuses = [
            api.http.get(p).status_code for p in ("/health/ready", "/v1/jobs", "/health/live")
        ]
        wait_until(lambda: "Attempt interrupted" in api.process.log.read_text(), "saving fails")
    finally:
        postgres.start()

    assert statuses == [503, 503, 200]
    wait_until(lambda: api.http.get("/health/ready").is_success, "the API is ready again")
    assert [api.finish(job)["version"] for job in jobs] == [1, 2]
    assert len(api.predict("/v1/models/m/versions/1", FIT_ROWS)) == len(FIT_ROWS)
    assert len(api.samples("/v1/models/m/versions/1")) == len(FIT_ROWS)
    assert api.get("/v1/models/m")["versions"] == 2


@pytest.mark.slow
def test_a_disk_that_takes_no_write_at_all_is_got_over_without_a_restart(cluster, db):
    api = cluster.serve()
    api.create(FIT_ROWS)
    version, job = api.train(), ok(api.submit(**SLOW_FIT))
    reach(api, job, "cross-validating")
    family = [api.process, *api.process.children(recursive=True)]

    for process in family:
        process.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
    assert "disk is full" in refusal(api.submit(), 507)
    assert api.get("/health/ready")["status"] == "disk_full"
    assert len(api.predict(version, FIT_ROWS)) == len(FIT_ROWS)
    for process in family:
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)

    assert api.get("/health/ready") == {"status": "ok"}
    assert api.finish(job)["status"] == "succeeded"
    assert api.process.children() == [family[1]]

    def queue_is_empty():
        with db.read() as session:
            return not session.scalar(text("SELECT count(*) FROM workflow_status"))

    wait_until(queue_is_empty, "the ended jobs have left the queue")


@pytest.mark.slow
def test_sigterm_hands_the_job_back(cluster, queueing_api, db):
    api = cluster.serve(worker_timeout_seconds=600)
    api.create(FIT_ROWS)
    job = ok(api.submit(**SLOW_FIT))
    reach(api, job, "cross-validating")
    family = api.process.children(recursive=True)

    api.process.terminate()

    assert api.process.wait(60) == 0
    assert all(map(is_gone, family))
    api = queueing_api
    assert api.get(f"/v1/jobs/{job['id']}")["status"] == "queued"
    cluster.start("worker")
    assert_one_complete_model(api, db, job, len(FIT_ROWS), attempts=2)


@pytest.mark.slow
def test_cancel_stops_the_computation_and_frees_the_worker(cluster, queueing_api):
    api, worker = queueing_api, cluster.start("worker")
    api.create(two_clusters(n=2_000, labeled=40, columns=8))
    job = ok(api.submit(**SLOW_FIT))
    reach(api, job, "building the kernel and graph")
    (child,) = worker.children()

    assert api.post(f"/v1/jobs/{job['id']}/cancel")["status"] == "cancelled"

    wait_until(lambda: is_gone(child), "the fitting process is stopped")
    assert api.train().endswith("/1")
    assert api.get(f"/v1/jobs/{job['id']}")["status"] == "cancelled"


def test_a_job_past_the_time_limit_fails_and_names_the_setting(cluster, queueing_api):
    api = queueing_api
    cluster.start("worker", job_timeout_seconds=1)
    api.create(two_clusters(n=4_000, labeled=40))

    job = api.finish(ok(api.submit(**SLOW_FIT)))

    assert (job["status"], job["attempt"]) == ("failed", 1)
    assert "SAFELABEL_JOB_TIMEOUT_SECONDS" in job["error"]


@pytest.mark.slow
def test_a_job_that_outgrows_its_estimate_is_stopped_at_the_limit(cluster, queueing_api):
    api = queueing_api
    cluster.start("worker", job_memory_mb=500)
    # The estimate counts categories in the first rows, which here show two of 250.
    rows = [
        {
            "id": i,
            "label": i % 2 if i < 40 else None,
            **{f"c{j}": f"v{i % (250 if i >= 1_000 else 2)}" for j in range(20)},
        }
        for i in range(12_000)
    ]
    api.create(rows[:1_000], columns={f"c{j}": "category" for j in range(20)})
    ok(api.upload(as_csv(rows[1_000:])))

    job = api.finish(ok(api.submit()))

    assert "needed more than 500 MB" in job["error"]


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["worker", "fitting process"])
def test_a_job_that_keeps_killing_its_process_fails_with_the_reason(cluster, victim):
    api = cluster.serve()
    api.create(FIT_ROWS)
    job = ok(api.submit(**SLOW_FIT))

    for attempt in (1, 2, 3):
        reach(api, job, "cross-validating", attempt)
        (worker_of(api) if victim == "worker" else worker_of(api).children()[0]).kill()

    ended = api.finish(job)
    assert (ended["status"], ended["attempt"]) == ("failed", 3)
    assert "3 times" in ended["error"]
    assert "memory" in ended["error"]


@pytest.mark.slow
@pytest.mark.both_databases
def test_fifty_jobs_over_three_workers_and_two_apis_each_run_once(cluster, queueing_api):
    patient = {"worker_timeout_seconds": 30}
    apis = [queueing_api, cluster.serve(workers=0, **patient)]
    workers = [cluster.start("worker", **patient) for _ in range(3)]
    apis[0].create(two_clusters())
    wait_until(
        lambda: "safelabel_workers 3.0" in apis[1].http.get("/metrics").text,
        "all are up",
        every=0.3,
    )

    jobs = [ok(apis[number % 2].submit(seed=number)) for number in range(50)]

    ended = [apis[0].finish(job) for job in jobs]
    assert Counter((job["status"], job["attempt"]) for job in ended) == {("succeeded", 1): 50}
    versions = apis[1].everything("/v1/models/m/versions")
    assert {(v["version"], v["seed"]) for v in versions} == {
        (j["version"], j["seed"]) for j in ended
    }
    assert sorted(version["version"] for version in versions) == list(range(1, 51))
    starts = [worker.log.read_text().count("Attempt started") for worker in workers]
    assert (sum(starts), min(starts) > 0) == (50, True)
