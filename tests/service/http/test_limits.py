"""No small request may cost much. `benchmarks.costly` measures what these refusals cost."""

import gzip
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, Thread

import httpx
import pytest
import uvicorn

from safelabel.service.app import create_app
from safelabel.service.datasets import batches
from safelabel.service.http.limits import AT_ONCE
from tests.support.api import Api, as_csv, ok, refusal, two_clusters
from tests.support.cluster import wait_until

JOB = {"dataset": "d", "model": "m"}


def names(count):
    return {f"n{i}": 0 for i in range(count)}


def test_a_refusal_is_short_however_much_is_wrong(api):
    for path, body, status, named in [
        ("comparisons", {"dataset": "d", "methods": [0] * 300_000}, 413, "200,000 values"),
        ("comparisons", {"dataset": "d", "methods": [0] * 9_000}, 422, "methods.0"),
        ("comparisons", {"dataset": "d", "params": names(9_000)}, 422, "params.n0"),
        ("jobs", JOB | names(101_000), 413, "100,000 fields"),
        ("jobs", JOB | names(9_000), 422, "no such field as 'n0'"),
        ("jobs", JOB | names(50), 422, "and 40 more"),
        ("jobs", JOB | {"params": names(9_000)}, 422, "at most 100"),
        ("jobs", JOB | {"method": "x" * 100_000}, 422, "is not one of"),
        ("datasets/d/reviews", {"reviews": [{}] * 60_000}, 413, "50,000 lists and objects"),
        ("datasets/d/reviews", {"reviews": [{}] * 9_000}, 422, "reviews.0.id"),
        (f"datasets/d/batches?{'&'.join(names(1_001))}", [{}], 414, "1,000 parameters"),
    ]:
        detail = refusal(api.http.post(f"/v1/{path}", json=body), status)
        assert named in detail
        assert len(detail) < 4_100


def test_punctuation_in_text_is_not_counted(api):
    api.create(two_clusters())
    note = '\\",:[{' * 330 + "\\"
    reviews = [{"id": "r0", "action": "confirm", "note": note}] * 700

    stored = api.post("/v1/datasets/d/reviews", {"reviews": reviews})

    assert stored["reviews"][-1]["note"] == note


@pytest.fixture
def served(settings, db):
    """Over a real socket, which a client can close."""
    app, listener = create_app(settings, db), socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    (thread := Thread(target=server.run, args=([listener],))).start()
    with httpx.Client(base_url="http://{}:{}".format(*listener.getsockname()), timeout=60) as http:
        api = Api(http)
        api.app, api.address, api.requests = app, listener.getsockname(), server.server_state.tasks
        api.create(two_clusters())
        yield api
    server.should_exit = True
    thread.join()


@contextmanager
def impatient(api, request, body=b""):
    """A client that hangs up on leaving."""
    head = f"{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(api.address) as client:
        client.sendall(head.encode() + body)
        yield


def test_a_long_poll_ends_with_its_client_or_its_job(served):
    path = f"/v1/jobs/{ok(served.submit())['id']}"
    with ThreadPoolExecutor() as pool:
        staying = pool.submit(served.get, path, wait=600)
        with impatient(served, f"GET {path}?wait=600"):
            wait_until(lambda: len(served.app.state.waiting_room._waiting) == 2, "both wait")
        wait_until(lambda: len(served.requests) == 1, "the abandoned request has ended", 20)
        assert served.get(path, wait=0.05)["status"] == "queued"

        served.post(f"{path}/cancel")

        assert staying.result()["status"] == "cancelled"


def test_heavy_uploads_take_turns_and_hold_up_nothing_else(served, monkeypatch):
    packed, read_table = gzip.compress(as_csv(two_clusters())), batches.read_table
    reading, go_on = [], Event()

    def read_slowly(file, *arguments):
        file.seek(0)
        if file.read(2) == packed[:2]:
            reading.append(file)
            go_on.wait(60)
        return read_table(file, *arguments)

    monkeypatch.setattr(batches, "read_table", read_slowly)
    with ThreadPoolExecutor(45) as pool:
        uploads = [pool.submit(served.upload, packed) for _ in range(45)]
        try:
            wait_until(lambda: len(served.requests) == 45, "all have come")
            with impatient(served, "POST /v1/datasets/d/batches", packed):
                wait_until(lambda: len(served.requests) == 46, "one more has come")
            assert served.get("/health/ready") == {"status": "ok"}
            ok(served.upload(two_clusters()))
            assert served.get("/v1/datasets/d/rows")["items"]
            assert len(reading) == AT_ONCE
        finally:
            go_on.set()

    assert all(upload.result().status_code == 201 for upload in uploads)
    wait_until(lambda: not served.requests, "all have ended")
    assert served.get("/v1/datasets/d")["batches"] == 2 + 45
