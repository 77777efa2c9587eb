"""The client, a model's file and the estimator, against one running service."""

import json
import re
import warnings
import zipfile
from datetime import UTC, datetime

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import safelabel
from safelabel import Client
from safelabel.cli import main
from safelabel.errors import SafelabelWarning, ServiceError
from safelabel.settings import Settings
from tests.support.api import as_csv, two_clusters
from tests.support.cluster import Cluster

ENCODER = Settings.model_fields["text_encoder"].default


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("service"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAFELABEL_HOME", cluster.environment["SAFELABEL_HOME"])
        yield cluster.serve(text_encoder=ENCODER)
    cluster.close()


@pytest.fixture
def client(service):
    with Client(service.url, progress=False) as client:
        yield client


def mixed_table(n, seed):
    rng = np.random.default_rng(seed)
    side = rng.integers(2, size=n)
    topics = [
        ["my parcel is late", "where is the parcel"],
        ["please refund me", "I want my money back"],
    ]
    return pd.DataFrame(
        {
            "id": [f"c{seed}-{i}" for i in range(n)],
            "note": [
                f"{rng.choice(topics[s])}, said customer {rng.integers(40)} today" for s in side
            ],
            "plan": pd.Categorical(rng.choice(["basic", "pro", None], n)),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"),
            "spend": pd.Series(side + rng.normal(size=n)).where(rng.random(n) > 0.1),
            "person": rng.integers(30, size=n),
            "label": pd.Series(9 + side, dtype="Int64").where(np.arange(n) < 50),
        }
    )


@pytest.mark.slow
def test_the_service_its_file_and_the_estimator_agree(client, tmp_path):
    table, new = mixed_table(120, 0), mixed_table(30, 1).drop(columns="label")
    new.index += 100
    asked = {"precision": 0.8, "cost": {9: 3}}

    client.train("mixed", table, group_column="person")
    model = safelabel.load(file := client.save_model("mixed", tmp_path / "mixed.safelabel"))
    estimator = safelabel.SafeLabelClassifier(group_column="person", text_encoder=ENCODER)
    estimator.fit(pl.from_pandas(table.drop(columns="label")), table["label"])

    served = client.predict("mixed", new)
    assert list(served.index) == list(new.index)
    pd.testing.assert_frame_equal(
        model.answers(new, **asked), client.predict("mixed", new, **asked)
    )
    assert list(model.predict(new)) == list(map(str, estimator.predict(new))) == list(served.label)
    chances = served[["probability_9", "probability_10"]]
    np.testing.assert_allclose(estimator.predict_proba(new), chances, atol=1e-6)
    risks = client.samples("mixed").set_index("id").risk[table.id]
    np.testing.assert_allclose(estimator.risk_, risks, atol=1e-6)
    assert model.columns == {
        "note": "text",
        "plan": "category",
        "joined": "date",
        "spend": "number",
    }
    assert (model.text_encoder.name, len(model.text_encoder.revision)) == (ENCODER, 40)
    assert b"c0-1" not in file.read_bytes()
    with pytest.raises(safelabel.SafelabelError, match=f"needs the text encoder '{ENCODER}@"):
        safelabel.load(file, text_encoder=tmp_path)


def test_training_a_file_again_keeps_its_reviews_and_makes_no_copy(client):
    rows = [{name: row[name] for name in ("x0", "x1", "label")} for row in two_clusters()]
    dataset = client.train("again", rows, method="rls").dataset
    client.review(dataset, [{"id": "batch1-row3", "action": "relabel", "label": "high"}])
    before = client.datasets()

    assert client.train("again", rows, method="rls").dataset == dataset
    assert client.datasets() == before
    assert client.train("again", rows[1:], method="rls").rows == 39
    samples = client.samples("again")
    assert samples[samples.confirmed][["id", "label"]].values.tolist() == [["batch1-row2", "high"]]


def test_a_damaged_or_newer_file_is_refused(client, tmp_path):
    client.train("small", two_clusters(), method="rls")
    whole = (file := client.save_model("small", tmp_path / "model")).read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1

    for damaged in (b"", b"id,x\n", whole[:-100], flipped):
        file.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            safelabel.load(file)
    with zipfile.ZipFile(file, "w") as newer:
        newer.writestr("model.json", json.dumps({"format": 2}))
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        safelabel.load(file)


@pytest.mark.slow
def test_the_client_reaches_every_route(service, tmp_path):
    client, called = Client(service.url, frames="polars", progress=False), set()
    client._service.http.event_hooks["request"] = [lambda r: called.add((r.method, r.url.path))]
    rows = pl.DataFrame(two_clusters(n=1_200, labeled=30))

    assert client.preview_table(rows, columns={"x0": "text"}).columns[0].type == "text"
    assert client.create_dataset("d").rows == 0
    assert client.declare("d", columns={"x0": "number"}).columns[0].name == "x0"
    assert client.preview("d", rows).rows == 1_200
    client.upload("d", rows.lazy())
    with pytest.warns(SafelabelWarning, match="gives no labels"):
        extra = client.upload("d", [{"id": "..", "x0": np.float32(1), "x1": np.nan}])
    assert client.batch("d", extra.id) == client.batches("d")[-1]
    client.delete_batch("d", extra.id)
    assert client.rows("d").equals(rows)
    assert client.profile("d").rows == client.dataset("d").rows
    client.annotate("d", rows.select("id", annotator=pl.lit("a"), label=pl.lit(None, pl.String)))
    assert client.preview_votes("d", [{"id": "r0", "annotator": "b", "label": "low"}]).votes == 1
    assert len(client.annotations("d")) == 1_200
    client.review("d", pd.DataFrame({"id": ["r0"], "action": ["confirm"], "label": [np.nan]}))
    assert client.reviews("d")["label"].to_list() == ["low"]
    assert (client.erase("d", "r99").rows, len(client.erasures("d"))) == (1, 1)

    client.train("m", dataset="d", method="rls")
    assert client.inherit(client.create_dataset("heir").name, "m").unmatched == 1
    job = client.wait(client.submit("m", dataset="d", method="rls", promote="live"))
    assert client.cancel(job) == client.job(job.id) == client.jobs(model="m", limit=1)[0]
    trial = client.wait(client.compare_methods(dataset="d", methods=["rls"], folds=2))
    assert client.cancel(trial) == client.comparison(trial.id) == client.comparisons(dataset="d")[0]
    assert "rls" in [method.name for method in client.methods()]
    assert client.set_alias("m", "live", 1).previous_version == 2
    client.remove_alias("m", "live")
    assert [move.version for move in client.alias_history("m")] == [None, 1, 2]

    assert client.set_log("m").log_predictions
    assert client.predict("m", rows[:2])["label"].to_list() == ["low", "high"]
    since = datetime(2020, 1, 1, tzinfo=UTC)
    assert len(client.log("m", since=since)) == client.drift("m").rows == 2
    assert client.add_logged_rows("m", "d", since=since).skipped == 2
    assert client.coverage("m", cost={"low": 2}).items
    assert client.evidence("m", client.samples("m")["id"][0]).labeled
    assert client.samples("m", search="R1199", sort="-id")["id"].to_list() == ["r1199"]
    assert client.weights("m") == client.weights("m", 2)
    assert [model.name for model in client.models(dataset="d")] == ["m"]
    assert client.explain("m", rows[:1]).explanations[0].label == "low"
    with pytest.warns(SafelabelWarning, match="trained on are left out"):
        assert client.evaluate("m", two_clusters(n=60, labeled=60)).accuracy > 0.9
    assert client.compare("m", 1).shared_rows == len(client.map("m").points) == 1_199
    assert len(client.label_next("m", limit=3)) == 3
    assert client.spot_check("m", draw=2) == client.spot_check("m")
    assert client.gold_set("d", size=2) == client.gold_set("d")
    client.delete_gold_set("d")
    assert client.add_pairs("d", [{"id": "r4", "other_id": "r6", "same": True}]).pairs == 1
    assert (len(client.given_pairs("d")), client.pairs("m")) == (1, [])
    assert client.annotators("m") == client.sources("m") == []
    assert "rare_class" not in {finding.kind for finding in client.findings("m")}
    assert client.curves("m").per_class["low"].auc > 0.9
    assert client.importance("m", limit=1)[0].importance > 0
    with pytest.raises(ServiceError, match="is for numbers"):
        client.intervals("m")
    beyond = len(client.discoveries("m")) + 1
    with pytest.raises(ServiceError, match="no discovery"):
        client.name_discovery("m", beyond, "new")
    assert "<html" in client.save_report("m", tmp_path / "report.html").read_text()
    client.save_model("m", tmp_path / "m.safelabel")
    assert (client.health().status, "safelabel_jobs" in client.metrics()) == ("ok", True)

    client.delete_version("m", 2)
    assert len(client.versions("m")) == client.model("m").versions == 1
    client.delete_job(job)
    client.delete_job(trial)
    client.delete_model("m")
    client.delete_dataset("d")
    assert {"m", "d"}.isdisjoint(each.name for each in client.models() + client.datasets())
    for route, verbs in service.get("/openapi.json")["paths"].items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", route)
        for verb in verbs if route.startswith("/v1") else ():
            assert any(v == verb.upper() and re.fullmatch(pattern, p) for v, p in called), route


def test_a_lost_answer_is_asked_for_again_only_where_that_is_safe(client):
    client.create_dataset("flaky")
    losses = []

    def lose(answer):
        if losses:
            answer.read()
            raise losses.pop()

    client._service.http.event_hooks["response"] = [lose]
    losses.append(httpx.ReadError("lost"))
    client.upload("flaky", pd.DataFrame(two_clusters()).set_index("id"))
    losses.append(httpx.ReadError("lost"))
    client.review("flaky", [{"id": "r0", "action": "confirm"}])
    losses.append(httpx.ReadError("lost"))
    with pytest.raises(ServiceError, match="No answer"):
        client.annotate("flaky", [{"id": "r0", "annotator": "a", "label": "low"}])

    assert (len(client.batches("flaky")), len(client.reviews("flaky"))) == (1, 1)


def test_a_refused_training_leaves_no_dataset(client):
    before = client.datasets()

    with pytest.raises(ServiceError, match="only one class") as refusal:
        client.train("never", two_clusters(labeled=1))
    with pytest.raises(TypeError, match="lable_column"):
        client.train("never", two_clusters(), lable_column="label")

    assert (refusal.value.status, client.datasets()) == (422, before)


def test_with_no_version_named_the_client_and_the_commands_use_production(
    client, tmp_path, monkeypatch, capsys
):
    def command(*arguments):
        monkeypatch.setattr("sys.argv", ["safelabel", *arguments])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    (rows := tmp_path / "rows.csv").write_bytes(table := as_csv(two_clusters()[:2]))
    client.train("live", two_clusters(), method="rls", promote="production")
    client.train("live", two_clusters(labeled=20), method="rls")

    assert [client.predictions("live", rows, *v).version for v in ([], ["latest"])] == [1, 2]
    assert client.explain("live", rows).version == 1
    assert client.coverage("live") == client.coverage("live", 1) != client.coverage("live", 2)
    assert safelabel.load(client.save_model("live", "model.json")).version == 1
    client.predict("live", rows)
    assert (client.drift("live").rows, client.drift("live", "latest").rows) == (4, 2)
    for words in (
        "predict live rows.csv",
        "predict live rows.csv -o out.csv",
        "predict live rows.csv --explain",
        "coverage live",
        "drift live",
        "models export live",
    ):
        assert "version 1" in command(*words.split())
        assert "version 2" in command(*words.split(), "--version=latest")

    assert "Nothing was found" in command("findings", "live")
    assert re.search(r"low\s+10\s+1.000", command("curves", "live"))
    assert re.search(r"x0\s+0.\d+", command("importance", "live"))

    (tmp_path / "link.json").symlink_to(rows)
    for words in (
        "predict live rows.csv -o rows.csv",
        "predict live rows.csv --explain -o link.json",
        "predict ./model.json rows.csv -o model.json",
    ):
        assert "overwrite the input" in command(*words.split())
    with pytest.raises(ValueError, match="overwrite the input"):
        safelabel.load("model.json").save_predictions(rows, "link.json")
    assert rows.read_bytes() == table
