import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from sqlalchemy import func, select

from safelabel.service.db.tables import Blob
from tests.support.api import as_csv, ok, refusal, two_clusters

ROWS = [
    {"id": "a", "age": 41, "plan": "pro", "label": 1},
    {"id": "b", "age": None, "plan": "free", "label": -1},
    {"id": "c", "age": 29.5, "plan": None, "label": None},
]
FORMATS = {
    "json": {"json": {"rows": ROWS}},
    "json lines": {"content": "".join(json.dumps(row) + "\n" for row in ROWS)},
    "csv": {"content": as_csv(ROWS)},
    "parquet": {"content": pd.DataFrame(ROWS).to_parquet()},
    "multipart": {"files": {"file": ("rows.csv", as_csv(ROWS))}},
}


def stored_blobs(db):
    with db.read() as session:
        return session.scalar(select(func.count(Blob.id)))


@pytest.mark.parametrize("body", FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_same_dataset(api, body):
    api.create()

    batch = ok(api.http.post("/v1/datasets/d/batches", **body))

    dataset = api.get("/v1/datasets/d")
    assert (batch["labeled"], batch["unlabeled"], batch["warnings"]) == (2, 1, [])
    assert (dataset["rows"], dataset["classes"]) == (3, {"-1": 1, "1": 1})
    types = {column["name"]: column["type"] for column in dataset["columns"]}
    assert types == {"age": "number", "plan": "category"}


def test_a_batch_records_the_hash_of_the_file_as_sent(api):
    assert api.create(as_csv(ROWS))["sha256"] == hashlib.sha256(as_csv(ROWS)).hexdigest()


@pytest.mark.both_databases
def test_later_rows_replace_earlier_ones_and_labels_can_come_alone(api):
    api.create(ROWS)
    assert api.get("/v1/datasets/d")["labeled"] == 2

    ok(api.upload([{"id": "a", "age": 1, "plan": "x"}, {"id": "d", "age": 2, "plan": "x"}]))
    ok(api.upload([{"id": "c", "label": "1"}, {"id": "d", "label": "new"}]))

    dataset = api.get("/v1/datasets/d")
    assert (dataset["rows"], dataset["classes"]) == (4, {"-1": 1, "1": 2, "new": 1})


def test_rows_without_ids_get_ids_that_labels_can_refer_to(api):
    api.create([{"x": 1}, {"x": 2}])
    ok(api.upload([{"x": 3}]))

    ok(api.upload([{"id": "batch1-row2", "label": "yes"}, {"id": "batch2-row1", "label": "no"}]))

    dataset = api.get("/v1/datasets/d")
    assert (dataset["rows"], dataset["labeled"]) == (3, 2)


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ([{"id": "x", "age": "old", "plan": "pro"}], "'age'"),
        ([{"id": "x", "age": 1}], "'plan'"),
        ([{"id": "x", "age": 1, "plan": "pro", "colour": "red"}], "'colour'"),
        ([{"id": "x\0y", "age": 1, "plan": "pro"}], "NUL"),
        ([{"id": "nobody", "label": "1"}], "'nobody'"),
        ([], "no rows"),
    ],
)
def test_a_refused_batch_names_the_cause_and_stores_nothing(api, db, rows, named):
    api.create(ROWS)
    before = api.get("/v1/datasets/d"), stored_blobs(db)

    assert named in refusal(api.upload(rows))

    assert (api.get("/v1/datasets/d"), stored_blobs(db)) == before


@pytest.mark.both_databases
def test_a_retried_upload_is_stored_once_even_when_the_retries_race(api, db):
    api.create()
    key = {"Idempotency-Key": "k"}

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: ok(api.upload([{"x": 1}], headers=key)), range(4)))

    assert answers == [answers[0]] * 4
    assert (api.get("/v1/datasets/d")["rows"], stored_blobs(db)) == (1, 1)
    assert "different request" in refusal(api.upload([{"x": 2}], headers=key), 409)


def test_datasets_and_batches_are_listed_a_page_at_a_time(api):
    for name in "abc":
        api.create(name=name)
    batches = [ok(api.upload([{"x": x}], "b")) for x in range(3)]

    assert [dataset["name"] for dataset in api.everything("/v1/datasets", limit=2)] == list("abc")
    assert api.everything("/v1/datasets/b/batches", limit=2) == batches
    assert api.get(f"/v1/datasets/b/batches/{batches[1]['id']}") == batches[1]


@pytest.mark.both_databases
def test_deleting_a_batch_takes_back_its_rows_and_its_columns(api, db):
    first = api.create([{"id": "a", "wrong_file": 1}])
    ok(api.upload([{"id": "a", "label": "yes"}]))

    ok(api.http.delete(f"/v1/datasets/d/batches/{first['id']}"))

    assert api.get("/v1/datasets/d")["rows"] == 0
    ok(api.upload(ROWS))
    ok(api.http.delete("/v1/datasets/d"))
    assert stored_blobs(db) == 0
    assert "no dataset" in refusal(api.http.get("/v1/datasets/d"), 404)


@pytest.mark.both_databases
def test_rows_that_a_job_or_a_model_needs_cannot_be_deleted(api):
    used = api.create(two_clusters())
    job = ok(api.submit())
    unused = ok(api.upload(two_clusters()))

    assert job["id"] in refusal(api.http.delete("/v1/datasets/d"), 409)
    api.finish(job)
    assert "audit trail" in refusal(api.http.delete(f"/v1/datasets/d/batches/{used['id']}"), 409)
    ok(api.http.delete(f"/v1/datasets/d/batches/{unused['id']}"))
    ok(api.http.delete("/v1/models/m"))
    ok(api.http.delete("/v1/datasets/d"))


def test_a_name_must_be_new_and_plain(api):
    api.create()

    assert "already exists" in refusal(api.http.post("/v1/datasets", json={"name": "d"}), 409)
    assert "name: use up to" in refusal(api.http.post("/v1/datasets", json={"name": "a/b"}))


@pytest.mark.parametrize("overrides", [{"max_upload_mb": 1}])
def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_its_size(api):
    api.create()
    body = b"x\n" + b"1\n" * 2**20

    for content in (body, iter([body])):
        answer = api.http.post("/v1/datasets/d/batches", content=content)
        assert "SAFELABEL_MAX_UPLOAD_MB" in refusal(answer, 413)
