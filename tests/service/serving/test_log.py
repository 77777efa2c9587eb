import io
import json
from datetime import timedelta

import pandas as pd
import pytest
from sqlalchemy import func, select, text, update

from safelabel.schemas.common import Scope
from safelabel.service import access
from safelabel.service.db.tables import LoggedPrediction, Tally, now
from safelabel.service.models import sweeping
from safelabel.service.serving import recorder
from tests.support.api import as_csv, ok, refusal, two_clusters

LOG = "/v1/models/m/predictions"
NEW = [{"id": f"n{i}", "x0": 4.0 * (i % 2), "x1": 4.0 * (i % 2) + i / 10} for i in range(6)]


@pytest.fixture
def version(api):
    api.create(two_clusters(labeled=30))
    return api.train()


def switch(api, **change):
    return ok(api.http.patch("/v1/models/m", json=change))


def count(db, table):
    with db.read() as session:
        return session.scalar(select(func.count()).select_from(table))


@pytest.mark.both_databases
def test_only_while_it_is_on_every_route_is_logged_with_its_request_and_caller(api, db, version):
    shop = {"Authorization": f"Bearer {access.create(db, 'shop', [Scope.PREDICT])}"}
    tensors = [{"name": n, "shape": [1], "datatype": "FP64", "data": [4.0]} for n in ("x0", "x1")]

    api.predict(version, NEW)
    assert switch(api, log_predictions=True)["log_days"] == 30
    quick = api.send(f"{version}/predict", NEW[:1], headers=shop | {"X-Request-Id": "one"})
    file = api.send(f"{version}/predict?precision=0.8&cost=high:2", as_csv(NEW[1:3]))
    ok(api.http.post("/v2/models/m/infer", json={"inputs": tensors}))
    ok(api.send(f"{version}/evaluate", two_clusters(seed=1)))
    switch(api, log_predictions=False)
    api.predict(version, NEW)

    assert [entry["id"] for entry in api.everything(LOG, limit=3)] == [None, "n2", "n1", "n0"]
    (entry,) = api.everything(LOG, request_id="one")
    assert ok(quick)["predictions"][0].items() <= entry.items()
    assert (entry["caller"], entry["version"], entry["row"]) == ("shop", 1, {"x0": 0, "x1": 0})
    entries = api.everything(LOG, request_id=file.headers["x-request-id"])
    assert [(e["precision"], e["costs"]) for e in entries] == [(0.8, {"high": 2})] * 2
    assert [e["decision"] for e in entries[::-1]] == [
        p["decision"] for p in ok(file)["predictions"]
    ]
    assert [e["id"] for e in api.everything(LOG, label="low")] == ["n2", "n0"]
    assert api.everything(LOG, since=(now() + timedelta(hours=1)).isoformat()) == []


def test_every_type_of_column_is_logged_exported_and_learned_from(api):
    def visit(i):
        return {
            "amount": i % 2 * 5 + i / 100,
            "plan": ["=basic", "pro"][i % 2],
            "day": f"2025-03-{1 + i % 28:02}T10:30:15",
            "note": f"visit number {i} went {['well', 'badly'][i % 2]} for all of us",
            "embedding": [i % 2, 0.5, i / 64],
        }

    rows = [visit(i) | {"who": f"p{i // 2}", "label": "ab"[i % 2]} for i in range(40)]
    api.create(rows, group_column="who")
    version, new = api.train(), [visit(41) | {"id": "=1+1"}, dict.fromkeys(visit(0)) | {"id": "e"}]
    switch(api, log_predictions=True)
    first = api.predict(version, new[:1]) + api.predict(version, new[1:])

    entries = api.everything(LOG)[::-1]
    as_parquet = pd.read_parquet(
        io.BytesIO(api.http.get(LOG, params={"format": "parquet"}).content)
    )
    as_text = pd.read_csv(io.BytesIO(api.http.get(LOG, headers={"Accept": "text/csv"}).content))
    added = api.post("/v1/datasets/d/logged-rows", {"model": "m"})

    again = api.predict(version, [entry["row"] | {"id": entry["id"]} for entry in entries])
    assert [row["probabilities"] for row in again] == [
        pytest.approx(row["probabilities"]) for row in first
    ]
    assert [json.loads(row) for row in as_parquet["row"][::-1]] == [e["row"] for e in entries]
    assert list(as_text["id"]) == ["e", "'=1+1"]
    assert (added["added"], added["batch"]["labeled"]) == (2, 0)
    assert api.get(f"{api.train()}/samples/=1+1")["values"].items() >= entries[0]["row"].items()


def test_adding_logged_rows_replaces_no_row_drops_none_and_adds_none_twice(api, version):
    switch(api, log_predictions=True)
    colliding = [NEW[1] | {"id": "r0"}, NEW[3] | {"id": "n0"}]
    api.predict(version, [NEW[0], NEW[0], *colliding, NEW[2] | {"id": None}, two_clusters()[1]])

    first, second = (api.post("/v1/datasets/d/logged-rows", {"model": "m"}) for _ in range(2))

    assert [(each["added"], each["skipped"]) for each in (first, second)] == [(4, 2), (0, 6)]
    rows = api.everything("/v1/datasets/d/rows")
    assert rows[:40] == two_clusters(labeled=30)
    assert [row["id"] for row in rows[40:]] == ["log-5", "n0", "log-3-r0", "log-2-n0"]


def test_logged_rows_keep_their_group_and_time(api):
    roles = [{"who": f"p{i // 2}", "day": f"{13 + i % 15}/03/2025"} for i in range(40)]
    rows = [row | more for row, more in zip(two_clusters(labeled=30), roles, strict=True)]
    api.create(rows, group_column="who", time_column="day")
    version = api.train()
    switch(api, log_predictions=True)
    api.predict(version, [NEW[0] | {"Who": "ann", "day": "02/04/2025"}])
    api.predict(version, as_csv([NEW[1] | {"who": "bo", "day": "2025-04-03"}]))
    api.predict(version, [NEW[2] | {"day": "soon"}])

    api.post("/v1/datasets/d/logged-rows", {"model": "m"})

    added = api.everything("/v1/datasets/d/rows")[:39:-1]
    assert [(row["who"], row["day"] and row["day"][:10]) for row in added] == [
        ("ann", "2025-04-02"),
        ("bo", "2025-04-03"),
        (None, None),
    ]


@pytest.mark.both_databases
def test_entries_go_when_they_expire_or_their_model_does(api, db, version):
    second = api.train()
    switch(api, log_predictions=True, log_days=2)
    for each in (version, second):
        api.predict(each, NEW)
    assert len(api.everything(LOG)) == 12
    with db.write() as session:
        old = update(LoggedPrediction).filter_by(id="n0")
        session.execute(old.values(predicted_at=now() - timedelta(days=3)))

    assert len(api.everything(LOG)) == 10
    sweeping.sweep_expired(db)
    assert count(db, LoggedPrediction) == 10
    for each in (version, second):
        ok(api.http.delete(each))
        assert len(api.everything(LOG, version=1)) == 5
    ok(api.http.delete("/v1/models/m"))
    assert (count(db, LoggedPrediction), count(db, Tally)) == (0, 0)
    api.train()
    assert api.get("/v1/models/m")["log_predictions"] is False
    assert "log_days" in refusal(api.http.patch("/v1/models/m", json={"log_days": 0}))


def test_a_log_that_cannot_be_written_fails_no_prediction_and_is_counted(api, db, version):
    switch(api, log_predictions=True)
    with db.write() as session:
        session.execute(text("DROP TABLE logged_predictions"))

    assert len(api.predict(version, NEW)) == 6

    api.http.app.state.recorder.flush()
    assert "safelabel_log_dropped_total 6.0" in api.http.get("/metrics").text


def test_a_busy_database_holds_up_no_prediction_and_a_full_queue_drops(
    api, db, version, monkeypatch
):
    switch(api, log_predictions=True)
    monkeypatch.setattr(recorder, "_MOST_WAITING", 1)

    with db.write() as session:
        session.execute(text("SELECT 1"))
        answers = api.predict(version, NEW[:2]) + api.predict(version, NEW[2:])

    assert len(answers) == 6
    assert [entry["id"] for entry in api.everything(LOG)] == ["n1", "n0"]
    assert "safelabel_log_dropped_total 4.0" in api.http.get("/metrics").text
