"""What earlier formats stored opens whole, answers as it did, and can be built upon.

Each folder in `stored/` has a database, and the answers that the service gave when it was made.
Commit 2951de0 wrote 0002, and 2386ac5 wrote 0008. When a format changes, add a folder with
`record.py`. Never edit one.
"""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import MetaData

import safelabel
from safelabel.service.db import migrate
from safelabel.service.db.engine import Database
from safelabel.service.startup import open_database
from tests.support.api import ok, refusal

STORED = Path(__file__).with_name("stored")

every_format = pytest.mark.parametrize("stored", sorted(path.name for path in STORED.iterdir()))


@pytest.fixture
def db(stored, settings):
    """In place of the empty database that `api` has elsewhere."""
    settings.home.mkdir()
    file = settings.home / "safelabel.db"
    file.write_bytes(unpacked(STORED / stored / "safelabel.db"))
    if settings.database_url:
        copy_to_postgresql(file, settings)
        file.unlink()
    with closing(open_database(settings, upgrade=True)) as db:
        yield db


def unpacked(path):
    return path.read_bytes() if path.exists() else lzma.decompress(Path(f"{path}.xz").read_bytes())


def copy_to_postgresql(file, settings):
    """At the file's own revision, so that every later migration meets its rows."""
    with closing(sqlite3.connect(file)) as source, closing(Database(settings)) as target:
        migrate.upgrade(target, *source.execute("SELECT * FROM alembic_version").fetchone())
        (metadata := MetaData()).reflect(target.engine)
        with target.engine.begin() as connection, connection.connection.cursor() as cursor:
            cursor.execute("SET LOCAL TIME ZONE 'UTC'")
            for table in metadata.sorted_tables:
                if table.name == "alembic_version":
                    continue
                columns = ", ".join(f'"{column.name}"' for column in table.columns)
                with cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
                    for row in source.execute(f"SELECT {columns} FROM {table.name}"):
                        copy.write_row(row)
                if (serial := table.autoincrement_column) is not None:
                    sequence = f"pg_get_serial_sequence('{table.name}', '{serial.name}')"
                    cursor.execute(f"SELECT setval({sequence}, max({serial})) FROM {table.name}")


def assert_holds(answer, recorded, place):
    """An answer may gain fields, and another processor may round differently."""
    if isinstance(recorded, dict):
        for name, value in recorded.items():
            assert name in answer, place
            assert_holds(answer[name], value, f"{place} {name}")
    elif isinstance(recorded, list):
        assert len(answer) == len(recorded), place
        for position, pair in enumerate(zip(answer, recorded, strict=True)):
            assert_holds(*pair, f"{place} {position}")
    elif answer != recorded:
        assert isinstance(recorded, float), f"{place}: {answer!r} was {recorded!r}"
        # The map is rounded to four decimals, and one step of those can be a hair over 1e-4.
        assert answer == pytest.approx(recorded, abs=1.5e-4, rel=1e-6), place


@pytest.mark.both_databases
@every_format
def test_a_stored_database_answers_as_it_did(stored, api, monkeypatch):
    # So that its predictions are made in pieces, as those of many rows are.
    monkeypatch.setattr("safelabel.model.model._ROWS_A_THREAD", 3)
    exchanges = list(map(json.loads, unpacked(STORED / stored / "answers.jsonl").splitlines()))

    assert len(exchanges) > 10
    # What to label next is advice, which is worked out anew.
    for method, path, body, recorded in (each for each in exchanges if "label-next" not in each[1]):
        sent = {"content": body} if isinstance(body, str) else {"json": body}
        answer = api.http.request(method, path, **sent)
        if path.endswith("/evaluate"):
            assert_evaluation_holds(ok(answer), recorded, path)
        else:
            assert_holds(ok(answer), recorded, f"{method} {path}")


def assert_evaluation_holds(answer, recorded, place):
    """Training rows were scored then, with a warning. They are now left out."""
    assert answer["rows"] + answer["left_out"] == recorded["rows"], place
    if not answer["left_out"]:
        assert_holds(answer, recorded | {"warnings": answer["warnings"]}, place)


@every_format
def test_stored_datasets_train_again(api):
    # The large one is stored as the others are, and would take most of the time.
    datasets = [each for each in api.get("/v1/datasets")["items"] if each["name"] != "large"]

    assert datasets
    for dataset in datasets:
        samples = api.samples(api.train(dataset=dataset["name"], method="auto"))
        assert len(samples) == dataset["rows"]
        assert sum(sample["labeled"] for sample in samples) == dataset["labeled"]


def test_a_stored_model_file_answers_as_its_version_did(tmp_path):
    folder = STORED / "0008"
    exchanges = list(map(json.loads, unpacked(folder / "answers.jsonl").splitlines()))

    for packed in folder.glob("*.safelabel.xz"):
        (file := tmp_path / "model").write_bytes(lzma.decompress(packed.read_bytes()))
        model = safelabel.load(file, text_encoder=folder / "encoder")
        route = f"/v1/models/{model.name}/versions/{model.version}/predict"
        body, recorded = next(each[2:] for each in exchanges if each[1] == route)
        assert_holds(model.predictions(body["rows"]).model_dump(), recorded, route)
    assert model


@pytest.mark.both_databases
@pytest.mark.parametrize("stored", ["0008"])
def test_a_stored_log_goes_on_after_its_version(api):
    log = "/v1/models/crowd/predictions"
    (last,) = api.get(log, limit=1)["items"]
    version = api.train(dataset="crowd", model="crowd")
    api.predict(version, [last["row"]])

    ok(api.http.delete("/v1/models/crowd/versions/1"))

    newer, older = api.get(log, limit=2)["items"]
    assert (newer["number"], older) == (last["number"] + 1, last)


@pytest.mark.parametrize("stored", ["0002"])
def test_a_stored_model_leaves_as_a_file(api, tmp_path):
    for model in api.everything("/v1/models"):
        version = f"/v1/models/{model['name']}/versions/latest"
        rows = api.get(f"/v1/datasets/{api.get(version)['dataset']}/rows", limit=5)["items"]
        (file := tmp_path / "model").write_bytes(api.http.get(f"{version}/file").content)

        found = safelabel.load(file).predictions(rows).model_dump()["predictions"]

        assert found == api.predict(version, rows)


@pytest.mark.both_databases
@pytest.mark.parametrize("stored", ["0002", "0008"])
def test_a_stored_dataset_takes_a_batch_and_its_model_a_version(api):
    # Only the dataset's earlier files tell that the day comes first.
    batch = (
        b"id;score;spend;plan;joined;note;embedding;label\n"
        b"new;2,5;12;basic;03/04/2025;thanks a lot!;[1, 1, 1];Stays\n"
    )

    (row,) = ok(api.upload(batch, "customers", params={"dry_run": True}))["first_rows"]
    added = ok(api.upload(batch, "customers"))
    version = api.train(dataset="customers", model="churn", method="auto")

    assert (row["joined"][:10], row["score"]) == ("2025-04-03", 2.5)
    assert (added["position"], version) == (5, "/v1/models/churn/versions/3")
    samples = {sample["id"]: sample for sample in api.samples(version)}
    assert samples["new"]["label"] == "stays"
    # The stored reviews: one confirmed, one relabeled and one excluded.
    assert samples["c0"]["confirmed"]
    assert samples["c5"]["label"] == "leaves"
    assert "c3" not in samples


@pytest.mark.parametrize(("stored", "overrides"), [("0002", {"auth": "keys"})])
def test_a_stored_key_still_opens_the_service(stored, api):
    key = (STORED / stored / "key.txt").read_text().strip()

    assert api.http.get("/v1/models").status_code == 401
    assert api.http.get("/v1/models", headers={"Authorization": f"Bearer {key}"}).status_code == 200


@pytest.mark.parametrize("stored", ["0002"])
def test_an_old_version_says_what_it_lacks_and_does_all_else(api):
    old = "/v1/models/churn/versions/2"
    row = api.get(f"{old}/samples/c0")["values"]
    ok(api.http.patch("/v1/models/churn", json={"log_predictions": True}))

    for answer in (
        api.send(f"{old}/predict?precision=0.9", [row]),
        *(api.http.get(f"{old}/{route}") for route in ("coverage", "discoveries", "drift")),
        *(api.http.get(f"{old}/{route}") for route in ("curves", "findings")),
    ):
        assert "`safelabel retrain churn`" in refusal(answer, 409)
    (answer,) = ok(api.send(f"{old}/predict?cost=leaves:1e9", [row]))["predictions"]
    assert (answer["label"], answer["novelty"]) == ("leaves", None)
    assert api.everything("/v1/models/churn/predictions")[0]["label"] == "leaves"
    assert api.everything(f"{old}/importance")[0]["importance"] > 0
    assert "Train it again" in api.http.get(f"{old}/report").text
