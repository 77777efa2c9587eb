"""Jobs that are spread over workers. Here the sizes shrink, so that a small table is large."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import func, select

from safelabel.features.sentence_encoder import Network
from safelabel.learning.auto import recipe
from safelabel.learning.methods import METHODS
from safelabel.model import preparation
from safelabel.model.memory import estimate
from safelabel.service.datasets import batch_keys
from safelabel.service.datasets.catalog import snapshot_of
from safelabel.service.datasets.embeddings import Library
from safelabel.service.datasets.snapshot import load_keys, load_keys_in_parts
from safelabel.service.db import queries
from safelabel.service.db.tables import Blob, Sample, Step, Version
from safelabel.service.jobs import admission, attempts, saving, training
from safelabel.service.jobs.admission import require_trainable
from safelabel.service.jobs.attempts import SupersededError
from safelabel.service.jobs.child import WORK
from safelabel.service.jobs.workspace import Workspace
from safelabel.service.models.sweeping import sweep_hidden
from safelabel.settings import Settings
from tests.support.api import ROOT, ok
from tests.support.working import entries_of, run_entry

N_ROWS, N_LABELS = 900, 20


def moons(n=N_ROWS):
    """Unlabeled rows help here, so their risks differ."""
    rng, side = np.random.default_rng(0), np.arange(n) % 2
    angle = rng.uniform(0, np.pi, n) + np.pi * side
    points = np.c_[np.cos(angle) + side, np.sin(angle) + side / 2] + rng.normal(0, 0.07, (n, 2))
    return [
        {"id": f"r{i}", "x": x, "y": y, "label": "ab"[i % 2] if i < N_LABELS else None}
        for i, (x, y) in enumerate(points.tolist())
    ]


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(recipe, "STUDENT_ROWS", 100)
    monkeypatch.setattr(preparation, "POOL", 120)
    monkeypatch.setattr(training, "MOST_IN_ONE_GO", 200)
    monkeypatch.setattr(training, "SHARD_ROWS", 150)
    monkeypatch.setattr(queries, "ROWS_PER_TRANSACTION", 100)
    for module in (batch_keys, training, saving):
        monkeypatch.setattr(module, "GROUP_ROWS", 300)


@pytest.fixture
def reading_400(monkeypatch):
    streaming = replace(METHODS["auto"].streaming, most_unlabeled=400)
    monkeypatch.setitem(METHODS, "auto", replace(METHODS["auto"], streaming=streaming))


@pytest.fixture
def workspace(settings, db):
    return Workspace(settings, db)


@pytest.fixture
def fitted_job(api, db, workspace):
    """Its shards wait."""
    api.create(moons())
    job = ok(api.submit(method="auto"))
    run_entry(db, job, job["id"], workspace)
    return job


def count(db, column):
    with db.read() as session:
        return session.scalar(select(func.count(column)))


def stored(db, column, number):
    with db.read() as session:
        return session.scalar(select(column).filter_by(number=number))


def assert_same_samples(ours, theirs):
    assert {s["id"]: s for s in ours} == {s["id"]: pytest.approx(s, abs=1e-4) for s in theirs}
    assert len(ours) == len(theirs)


@pytest.mark.both_databases
def test_shards_in_any_order_give_the_version_of_one_go(api, db, settings, fitted_job, monkeypatch):
    kinds, progress = [], []
    while entries := entries_of(db, fitted_job):
        assert api.get("/v1/models")["items"] == []
        kinds.append(run_entry(db, fitted_job, entries[-1], Workspace(settings, db)))
        progress.append(api.get(f"/v1/jobs/{fitted_job['id']}")["progress"])
    monkeypatch.setattr(training, "MOST_IN_ONE_GO", N_ROWS)
    spread, whole = "/v1/models/m/versions/1", api.train(method="auto")

    assert Counter(kinds) == {"scoring": 6, "saving": 1}
    assert progress == sorted(set(progress))
    assert api.finish(fitted_job)["attempt"] == 1
    samples = api.samples(spread)
    assert_same_samples(samples, api.samples(whole))
    risks = [sample["risk"] for sample in samples[N_LABELS:]]
    assert risks == sorted(risks, reverse=True)
    assert len(set(risks)) > N_ROWS / 2
    for name in ("rows", "unlabeled", "risk_histogram", "safety", "params"):
        assert api.get(spread)[name] == api.get(whole)[name]
    assert stored(db, Version.reference, 1) == stored(db, Version.reference, 2)


def test_the_rows_that_a_model_keeps_are_found_at_their_final_ranks(api, db, workspace, fitted_job):
    api.finish(fitted_job)

    model = workspace.models.get(stored(db, Version.blob_id, 1))
    samples, rows = api.samples("/v1/models/m/versions/1"), {row["id"]: row for row in moons()}
    found = [rows[samples[rank - 1]["id"]] for rank in model.kept_rows.ranks]
    features = model.predictor.scaled(np.array([[row["x"], row["y"]] for row in found]))
    assert model.kept_rows.features == pytest.approx(features, abs=1e-5)
    assert count(db, Blob.id) == 2  # The batch and the model, without the draft's.


@pytest.mark.usefixtures("reading_400")
def test_rows_that_the_fit_never_read_are_scored_as_they_stand(api):
    rows = [row | {"line": 7 * number} for number, row in enumerate(moons())]
    api.create([row | {"x": 0} for row in rows[:500]])
    ok(api.upload(rows))
    api.post("/v1/datasets/d/reviews", {"reviews": [{"id": "r600", "action": "exclude"}]})

    version = api.train(method="auto")

    samples = {sample["id"]: sample for sample in api.samples(version)}
    del rows[600]
    assert len(samples) == api.get(version)["rows"] == len(rows)
    for row, answer in list(zip(rows, api.predict(version, rows), strict=True))[N_LABELS:]:
        sample = samples[row["id"]]
        assert sample["predicted"] == answer["label"]
        assert sample["confidence"] == pytest.approx(max(answer["probabilities"].values()), 1e-4)
    assert sum(sample["weight"] > 0 for sample in samples.values()) <= N_LABELS + 100
    assert any("count the rows, or are ids: 'line'" in note for note in api.get(version)["notes"])


@pytest.mark.usefixtures("reading_400")
def test_neither_the_rows_read_nor_the_estimate_grow_with_the_unlabeled_rows(api, db):
    method, read, estimates = METHODS["auto"], [], []
    for name, n_rows in (("small", 1_000), ("large", 3_000)):
        api.create(moons(n_rows), name)
        snapshot = snapshot_of(db, name)
        read.append(admission.keys_to_fit(db, snapshot, method.streaming, 0).counts())
        estimates.append(estimate(method, require_trainable(db, snapshot, method.streaming)))

    assert [(each.labeled, each.unlabeled) for each in read] == [
        (N_LABELS, pytest.approx(400, abs=60))
    ] * 2
    assert estimates[0] == pytest.approx(estimates[1], rel=1e-4)
    assert estimate(method, require_trainable(db, snapshot)) > 1.01 * estimates[1]


@pytest.mark.both_databases
def test_keys_in_parts_are_the_keys(api, db, monkeypatch):
    monkeypatch.setattr(batch_keys, "MOST_INDEXED", 400)
    rows = moons()
    api.create(rows[:300])
    ok(api.upload([row | {"label": "b"} for row in rows[250:]]))
    ok(api.upload(rows[800:]))
    reviews = [{"id": "r1", "action": "exclude"}, {"id": "r99", "action": "relabel", "label": "a"}]
    api.post("/v1/datasets/d/reviews", {"reviews": reviews})
    votes = [{"id": "r100", "annotator": "one", "label": "a"}]
    ok(api.send("/v1/datasets/d/annotations", votes))

    def by_id(*parts):
        return sorted(
            row
            for keys in parts
            for row in zip(keys.ids.tolist(), keys.labels.tolist(), keys.sources, strict=True)
        )

    snapshot = snapshot_of(db, "d")
    parts = list(load_keys_in_parts(db, snapshot))
    assert len(parts) == 4
    assert by_id(*parts) == by_id(load_keys(db, snapshot))


@pytest.mark.both_databases
def test_a_shard_that_was_taken_over_stores_nothing(api, db, workspace, fitted_job):
    entry = entries_of(db, fitted_job)[0]
    stale, current = (attempts.begin(db, fitted_job["id"], entry) for _ in range(2))

    assert (stale.is_current(), current.is_current()) == (False, True)
    with pytest.raises(SupersededError):
        WORK["scoring"](stale, workspace)
    WORK["scoring"](current, workspace)
    for done in (entry, fitted_job["id"]):
        with pytest.raises(SupersededError):
            attempts.begin(db, fitted_job["id"], done)
    assert api.finish(fitted_job)["attempt"] == 1


def test_saving_goes_on_where_it_broke_off(api, db, workspace, fitted_job, monkeypatch):
    prepare, sizes = queries.prepare_insert, []

    def failing_once(*arguments):
        sizes.append(len(arguments[-1]))
        if len(sizes) == 4:
            raise ConnectionError
        return prepare(*arguments)

    monkeypatch.setattr(queries, "prepare_insert", failing_once)
    with pytest.raises(ConnectionError):
        api.finish(fitted_job)
    assert api.get("/v1/models")["items"] == []

    assert api.finish(fitted_job)["status"] == "succeeded"
    assert sum(sizes) - sizes[3] == count(db, Sample.id) == N_ROWS


def test_cancel_ends_every_shard_and_leaves_nothing(api, db, workspace, fitted_job):
    first, second, *_ = entries_of(db, fitted_job)
    running = attempts.begin(db, fitted_job["id"], first)

    api.post(f"/v1/jobs/{fitted_job['id']}/cancel")

    assert not running.is_current()
    with pytest.raises(SupersededError):
        run_entry(db, fitted_job, second, workspace)
    attempts.sweep(db)
    sweep_hidden(db)
    assert [count(db, column) for column in (Step.id, Version.id, Blob.id)] == [0, 0, 1]


def test_an_erasure_takes_the_shards_and_the_draft_with_it(api, db, fitted_job):
    api.post("/v1/datasets/d/erasures", {"ids": ["r500"]})

    assert [count(db, column) for column in (Step.id, Version.id, Blob.id)] == [0, 0, 1]
    assert api.finish(fitted_job)["attempt"] == 2
    assert api.get("/v1/models/m/versions/1")["rows"] == N_ROWS - 1


@pytest.mark.parametrize(
    "overrides", [{"text_encoder": Settings.model_fields["text_encoder"].default}]
)
def test_shards_embed_each_text_and_nothing_else_does(api, db, workspace, monkeypatch):
    monkeypatch.setattr(training, "EMBEDDING_SHARD_ROWS", 100)
    api.create(b"\n".join((ROOT / "examples" / "requests.csv").read_bytes().splitlines()[:301]))
    job, kinds = ok(api.submit(method="auto")), []

    while "fitting" not in kinds:
        with monkeypatch.context() as patch:
            if len(entries := entries_of(db, job)) == 1 and kinds.count("embedding") in (0, 3):
                patch.delattr(Network, "embed")
            if kinds:  # Only the first worker's setting counts.
                patch.delattr(Library, "chosen")
            kinds.append(run_entry(db, job, entries[0], workspace))
    monkeypatch.delattr(Network, "embed")

    assert kinds == ["training", *["embedding"] * 3, "fitting"]
    spread = f"/v1/models/m/versions/{api.finish(job)['version']}"
    monkeypatch.setattr(training, "EMBEDDING_SHARD_ROWS", 150)
    monkeypatch.setattr(training, "MOST_IN_ONE_GO", 300)
    assert_same_samples(api.samples(spread), api.samples(api.train(method="auto")))
