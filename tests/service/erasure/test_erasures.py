from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from sqlalchemy import MetaData, select

from safelabel.features.sentence_encoder import EncoderId
from safelabel.service.datasets import embeddings
from safelabel.service.db import scrubbing
from safelabel.service.db.tables import Job, OwedScrub, now
from safelabel.service.jobs import attempts
from safelabel.service.jobs.attempts import SupersededError
from safelabel.service.jobs.training import train
from safelabel.service.jobs.workspace import Workspace
from tests.support.api import QUICK_L1, as_csv, ok, refusal, two_clusters

D = "/v1/datasets/d"
MARKER = "zq7vxk"
PERSON = f"id-{MARKER}"


@pytest.fixture(autouse=True)
def uncompressed(monkeypatch):
    """So that a marker that was left in a batch would be seen."""
    writer = pq.ParquetWriter
    monkeypatch.setattr(pq, "ParquetWriter", lambda *a, **k: writer(*a, **k, compression="none"))


def erase(api, *ids):
    return api.post(f"{D}/erasures", {"ids": ids})


def holders(db):
    """The tables that have the marker and, on SQLite, the files."""
    (tables := MetaData()).reflect(db.engine)
    with db.engine.connect() as connection:
        rows = {
            name: connection.execute(table.select()).all() for name, table in tables.tables.items()
        }
    found = {name for name in rows if any(MARKER in repr(tuple(row)) for row in rows[name])}
    if db.embedded:
        files = Path(db.url.database).parent.iterdir()
        found |= {"files" for file in files if MARKER.encode() in file.read_bytes()}
    return found


@pytest.mark.both_databases
@pytest.mark.parametrize("most_indexed", [1_000, 10], ids=["small batch", "large batch"])
def test_nothing_of_an_erased_row_is_left(api, db, monkeypatch, most_indexed):
    monkeypatch.setattr("safelabel.service.datasets.batch_keys.MOST_INDEXED", most_indexed)
    rows = [row | {"street": "ab"[i % 2]} for i, row in enumerate(two_clusters(labeled=30))]
    rows[3] = person = rows[2] | {"id": PERSON, "street": f"old {MARKER}", "label": "high"}
    api.create(rows, columns={"street": "ignore"})
    decisions = [
        {"id": PERSON, "action": "relabel", "label": f"only {MARKER}", "note": f"Asked {MARKER}"},
        {"id": "r2", "action": "confirm", "note": f"Not the same as {PERSON}."},
    ]
    api.post(f"{D}/reviews", {"reviews": decisions})
    for action in ("exclude", "undo"):
        body = {"reviews": [{"id": PERSON, "action": action}]}
        ok(api.http.post(f"{D}/reviews", json=body, headers={"Idempotency-Key": MARKER + action}))
    again = ok(api.upload([person | {"street": f"new {MARKER}", "label": "low"}, rows[5]]))
    ok(api.send(f"{D}/annotations", [{"id": PERSON, "annotator": "a", "label": "high"}]))
    version = api.train()
    api.post(f"{version}/spot-check")
    ok(api.http.patch("/v1/models/m", json={"log_predictions": True}))
    api.predict(version, [person, rows[6], person | {"id": None}, rows[7] | {"id": None}])
    assert len(api.everything("/v1/models/m/predictions")) == 4
    ok(api.submit())
    before = holders(db)

    outcome = erase(api, PERSON, "nobody")

    assert before >= {
        *("annotations", "batch_keys", "batches", "blob_chunks", "datasets", "jobs"),
        *("logged_predictions", "reviews", "samples", "versions"),
        *["files"] * db.embedded,
    }
    assert (outcome["rows"], outcome["unknown"]) == (1, ["nobody"])
    assert outcome["remains"] is None if db.embedded else "VACUUM FULL" in outcome["remains"]
    assert outcome["versions"] == [{"model": "m", "version": 1}]
    logged = api.everything("/v1/models/m/predictions")
    assert [entry["row"]["x0"] for entry in logged] == [rows[7]["x0"], rows[6]["x0"]]
    assert "labels of [erased]." in api.get(f"{D}/batches/{again['id']}")["warnings"][0]
    assert [each["note"] for each in api.everything(f"{D}/reviews")] == [
        "Not the same as [erased]."
    ]
    assert api.everything(f"{D}/rows") == [row for row in rows if row is not person]
    (trail,) = api.everything(f"{D}/erasures")
    assert (trail["rows"], trail["erased_by"]) == (1, "anonymous")
    # A version keeps the names of the classes that its dataset had.
    assert holders(db) <= {"versions", "files"}
    assert PERSON not in api.http.get(f"{version}/report").text + api.http.get(version).text
    ok(api.http.delete(version))
    assert holders(db) == set()


@pytest.mark.parametrize("job", [{"method": "auto"}, QUICK_L1], ids=["auto", "l1"])
def test_a_version_goes_on_without_its_erased_rows(api, job):
    rows = two_clusters(n=80, labeled=40)
    for number in (0, 2, 4):
        rows[number]["label"] = "high"
    api.create(rows)
    version = api.train(**job)
    before, answers = api.samples(version), api.predict(version, rows)
    nearest = api.get(f"{version}/samples/r7")["supporting"][0]["id"]
    gone = {sample["id"] for sample in (*before[:2], *before[39:44], before[-1])} | {nearest}

    erase(api, *gone)

    left = [sample for sample in before if sample["id"] not in gone]
    assert api.samples(version, limit=7) == left
    for flagged in (True, False):
        assert api.samples(version, flagged=flagged) == [s for s in left if s["flagged"] == flagged]
    assert len(api.http.get(f"{version}/samples?format=csv").text.splitlines()) == 1 + len(left)
    assert api.predict(version, rows) == answers
    assert api.get(version)["erased_rows"] == len(gone)
    refusal(api.http.get(f"{version}/samples/{nearest}"), 404)
    evidence = api.get(f"{version}/samples/r7")
    assert (evidence["values"]["x0"], len(evidence["supporting"])) == (rows[7]["x0"], 5)
    (explained,) = ok(api.send(f"{version}/explain", rows[:1]))["explanations"]
    for shown in (
        evidence["supporting"],
        explained["influences"],
        api.get(f"{version}/map")["points"],
        api.get(f"{version}/label-next", limit=100)["items"],
    ):
        assert shown
        assert gone.isdisjoint(each["id"] for each in shown)
    assert api.get(api.train(**job))["rows"] == len(left)
    assert erase(api, *gone)["versions"] == [{"model": "m", "version": 1}]


@pytest.mark.both_databases
def test_a_running_job_starts_again_without_the_row(api, db, settings):
    api.create(two_clusters())
    job = ok(api.submit())
    first = attempts.begin(db, job["id"], job["id"])

    erase(api, "r3")

    with pytest.raises(SupersededError):
        train(first, Workspace(settings, db))
    with db.read() as session:
        entry = session.scalar(select(Job.workflow_id))
    train(attempts.begin(db, job["id"], entry), Workspace(settings, db))
    assert api.get("/v1/models/m/versions/1")["rows"] == 39


def test_the_embeddings_of_its_texts_go_with_a_row(api, db):
    texts, encoder = ["one text " * 600, "another"], EncoderId("e", "0" * 64, 2, 256)
    api.create([{"id": i, "note": text} for i, text in enumerate(texts)], columns={"note": "text"})
    as_embedded = [text[: encoder.most_characters] for text in texts]
    embeddings.keep(db, encoder, dict.fromkeys(as_embedded, np.ones(2)))

    erase(api, 0)

    assert list(embeddings.read(db, encoder, as_embedded, renew=False)) == ["another"]


def test_a_scrub_that_a_crash_left_undone_is_made_up_for(api, db, monkeypatch):
    api.create([{"id": PERSON, "x": 1}])
    with monkeypatch.context() as crashed:
        crashed.setattr(scrubbing, "scrub", lambda *_, **__: None)
        erase(api, PERSON)
    assert holders(db) == {"files"}
    with db.write() as session:
        session.scalars(select(OwedScrub)).one().tried_at = now() - scrubbing.RETRY_AFTER[True]

    scrubbing.scrub_if_overdue(db)

    assert holders(db) == set()


def test_an_erasure_reaches_the_other_datasets_of_the_model_and_spares_namesakes(api):
    rows = [row | {"street": "x"} for row in two_clusters()]
    rows[3]["street"] = MARKER
    renumbered = [row | {"id": f"r{i}"} for i, row in enumerate(rows[1:])]
    tables = {"strangers": two_clusters(seed=1), "first": rows, "renumbered": renumbered, "d": rows}
    for name, table in tables.items():
        api.create(table, name, columns={"street": "ignore"})
        api.train(dataset=name)
    api.create(rows, "unrelated")

    outcome = erase(api, "r3")

    assert outcome["datasets"] == ["first", "renumbered"]
    assert [each["version"] for each in outcome["versions"]] == [2, 3, 4]
    refusal(api.http.get("/v1/models/m/versions/2/samples/r3"), 404)
    assert erase(api, "r3")["datasets"] == []
    left = {name: api.everything(f"/v1/datasets/{name}/rows") for name in (*tables, "unrelated")}
    assert list(map(len, left.values())) == [40, 39, 38, 39, 40]
    assert [name for name in left if MARKER in repr(left[name])] == ["unrelated"]


def test_rows_that_came_back_from_the_log_go_with_their_person(api):
    api.create(rows := two_clusters())
    version, other = api.train(), {"x0": 9.5, "x1": 9.5}
    ok(api.http.patch("/v1/models/m", json={"log_predictions": True}))
    api.predict(version, [rows[3] | {"id": None}, rows[3] | other, rows[4] | {"id": None}])
    api.predict(version, [rows[5] | {"x0": 7}])
    api.post(f"{D}/logged-rows", {"model": "m"})

    assert erase(api, "r3", "log-4-r5")["rows"] == 4

    assert [row["id"] for row in api.everything(f"{D}/rows")][39:] == ["log-3"]
    assert [entry["number"] for entry in api.everything("/v1/models/m/predictions")] == [3]


@pytest.mark.both_databases
@pytest.mark.parametrize("way", ["erasure", "deleted batch"])
def test_a_class_that_goes_is_left_in_no_schema_or_warning(api, db, way):
    api.create(two_clusters())
    spellings = [f"['{MARKER}']", MARKER.upper(), f"{MARKER}.", f"{MARKER}!"]
    rows = [{"id": f"p{i}", "x0": i, "x1": 0, "label": each} for i, each in enumerate(spellings)]
    batch = ok(api.upload(rows))
    ok(api.upload([{"id": "r0", "label": "new"}]))
    assert MARKER in repr(batch["warnings"])

    if way == "erasure":
        erase(api, *(row["id"] for row in rows))
    else:
        ok(api.http.delete(f"{D}/batches/{batch['id']}"))

    assert holders(db) == set()
    assert MARKER not in api.http.get(f"{D}/batches").text.lower()
    assert api.get(D)["classes"].keys() == {"high", "low", "new"}


@pytest.mark.both_databases
def test_nothing_of_a_deleted_dataset_is_left(api, db):
    """Its ids lie between another's, so that SQLite leaves stray copies in the pages they share."""
    rng, encoder = np.random.default_rng(0), EncoderId("e", "0" * 64, 2, 256)
    for name in ("kept", "d"):
        api.create(name=name, columns={"note": "text"})
    for name, mark in [("kept", "kept"), ("d", MARKER)] * 3:
        ids = [f"{number:x}{mark}" for number in rng.integers(2**40, size=1_000)]
        rows = [
            {"id": row, "note": f"by {mark}", "label": "ab"[i % 2]} for i, row in enumerate(ids)
        ]
        ok(api.upload(as_csv(rows), name))
    api.post(f"{D}/reviews", {"reviews": [{"id": ids[0], "action": "exclude", "note": MARKER}]})
    texts = [f"by {MARKER}", "by kept"]
    embeddings.keep(db, encoder, dict.fromkeys(texts, np.ones(2)))

    ok(api.http.delete(D))

    assert holders(db) == set()
    assert list(embeddings.read(db, encoder, texts, renew=False)) == ["by kept"]
    assert len(api.everything("/v1/datasets/kept/rows")) == 3_000


def test_a_deletion_waits_for_no_reader_and_a_worker_finishes_its_scrub(api, db):
    api.create([{"id": PERSON, "x": 1}])
    with db.read() as reading:
        reading.scalar(select(Job.id))
        ok(api.http.delete(D))
        api.create(name="next")
    assert holders(db) == {"files"}
    with db.write() as session:
        session.scalars(select(OwedScrub)).one().tried_at = now() - scrubbing.RETRY_AFTER[False]

    scrubbing.scrub_if_overdue(db)

    assert holders(db) == set()
