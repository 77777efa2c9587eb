import itertools

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import func, select

from safelabel.schemas.models import SampleAnswer
from safelabel.service.app import create_app
from safelabel.service.db.tables import Blob, Sample
from safelabel.service.models.sweeping import sweep_hidden
from tests.learning.problems import CLASSIFIERS
from tests.support.api import QUICK_L1, Api, ok, refusal, two_clusters
from tests.support.cluster import wait_until


@pytest.fixture
def rows():
    rows = two_clusters(n=60, labeled=30)
    rows[4] |= {"id": "a/b\nc?é", "label": "high"}
    return rows


@pytest.mark.both_databases
def test_samples_rank_labels_first_and_the_wrong_one_at_the_top(api, rows):
    api.create(rows)
    version = api.train(**QUICK_L1)

    samples = api.samples(version, limit=7)

    assert [sample["labeled"] for sample in samples] == [True] * 30 + [False] * 30
    for group in (samples[:30], samples[30:]):
        risks = [sample["risk"] for sample in group]
        assert risks == sorted(risks, reverse=True)
    top = api.get(f"{version}/samples/a%2Fb%0Ac%3F%C3%A9")
    assert samples[0].items() <= top.items()
    assert (top["label"], top["suggested"], top["flagged"]) == ("high", "low", True)
    assert top["weight"] == min(sample["weight"] for sample in samples[:30])
    assert api.samples(version, labeled=False) == samples[30:]
    assert api.samples(version, flagged=True, labeled=True) == samples[:1]
    assert api.samples(version, min_risk=top["risk"]) == samples[:1]
    assert "'nobody'" in refusal(api.http.get(f"{version}/samples/nobody"), 404)


@pytest.mark.both_databases
def test_every_filter_pages_through_just_the_samples_that_pass_it(api, monkeypatch):
    monkeypatch.setattr("safelabel.service.db.queries.ROWS_PER_TRANSACTION", 70)
    monkeypatch.setattr("safelabel.model.report.FLAG_ABOVE", 0.1)
    rows = two_clusters(n=200, labeled=60)
    for row, awkward in zip(rows[:8:2], ['a,"b"', "\\.", "c\n\\.\nd", "NULL"], strict=True):
        row |= {"id": awkward, "label": "high"}
    api.create(rows)
    version = api.train(**QUICK_L1)
    every = api.samples(version)
    assert {sample["id"] for sample in every} == {row["id"] for row in rows}
    assert len({(sample["labeled"], sample["flagged"]) for sample in every}) == 4
    assert every == [SampleAnswer.model_validate(s, strict=True).model_dump() for s in every]

    either, bars = (None, True, False), (None, every[1]["risk"], every[150]["risk"], 1)
    for labeled, flagged, min_risk in itertools.product(either, either, bars):
        given = {"labeled": labeled, "flagged": flagged, "min_risk": min_risk}
        query = {name: value for name, value in given.items() if value is not None}
        assert api.samples(version, limit=45, **query) == [
            sample
            for sample in every
            if labeled in (None, sample["labeled"])
            and flagged in (None, sample["flagged"])
            and sample["risk"] >= (min_risk or 0)
        ]
    assert api.get(f"{version}/samples", limit=60)["next"] == "60"
    assert api.get(f"{version}/samples", limit=60, labeled=True)["next"] is None
    assert api.get(f"{version}/samples", cursor=999) == {"items": [], "next": None, "total": 200}


@pytest.mark.parametrize(
    ("method", "params"), [*((name, {}) for name in CLASSIFIERS), ("l1", {"kernel": "linear"})]
)
@pytest.mark.slow
def test_every_method_predicts_its_training_rows_as_it_scored_them(api, rows, method, params):
    api.create(rows)
    version = api.train(method=method, params=params)

    predictions = api.predict(version, rows)

    scored = {s["id"]: (s["predicted"], s["baseline"]) for s in api.samples(version)}
    assert {p["id"]: (p["label"], p["baseline"]) for p in predictions} == scored
    # At the paper's cost the SVMs fit the one wrong label, and lose a few rows around it.
    assert sum(p["label"] == ["low", "high"][i % 2] for i, p in enumerate(predictions)) >= 54


def test_a_supervised_method_is_its_own_baseline_and_has_no_weights(api, rows):
    api.create(rows)
    version = api.train(method="rls")

    safety = api.get(version)["safety"]

    assert (safety["verdict"], safety["gain_interval"]) == ("no_evidence", [0, 0])
    assert {sample["weight"] for sample in api.samples(version)} == {None}


def test_the_same_rows_and_seed_give_the_same_model_however_they_were_batched(api, rows):
    api.create(rows)
    api.create(rows[:25], name="halves")
    ok(api.upload(rows[25:], "halves"))

    first, second = (api.train(dataset=name, method="l1", seed=3) for name in ("d", "halves"))

    assert api.samples(first) == api.samples(second)
    assert api.predict(first, rows) == api.predict(second, rows)


def test_a_version_records_its_parameters_convergence_and_software(api, rows):
    api.create(rows)

    version = api.get(api.train(method="l1", params={"lambda": 0.5}))

    assert version["params"]["lambda"] == 0.5
    assert None not in version["params"].values()
    assert len(version["convergence"]["objective"]) > 1
    assert version["convergence"]["stopped"] == "converged"
    assert "safelabel" in version["software"]


def test_a_deleted_version_leaves_the_memory_of_every_process(api, db, settings, rows, monkeypatch):
    monkeypatch.setattr("safelabel.service.app._DROP_EVERY_SECONDS", 0.01)
    api.create(rows)
    kept, deleted = api.train(), api.train()
    with TestClient(create_app(settings, db), base_url="http://localhost") as http:
        caches = [each.app.state.models for each in (api.http, http)]
        api.predict(kept, rows)
        one = caches[0].size
        for process, version in itertools.product((api, Api(http)), (kept, deleted)):
            process.predict(version, rows)
        assert all(cache.size > one for cache in caches)

        ok(api.http.delete(deleted))

        assert caches[0].size == one
        wait_until(lambda: caches[1].size == one, "the other process has dropped it", 20)


@pytest.mark.both_databases
def test_deleted_versions_leave_nothing_and_their_numbers_are_not_reused(api, db, rows):
    api.create(rows)
    _, second = api.train(), api.train()
    assert [v["version"] for v in api.everything("/v1/models/m/versions", limit=1)] == [2, 1]

    ok(api.http.delete(second))
    assert api.get("/v1/models/m/versions/latest")["version"] == 1
    assert "no version" in refusal(api.send(f"{second}/predict", rows), 404)
    ok(api.http.delete("/v1/models/m"))

    assert api.get("/v1/models")["items"] == []
    with db.read() as session:
        assert session.scalar(select(func.count(Sample.id))) == 0
        assert session.scalar(select(func.count(Blob.id))) == 1
    assert api.train().endswith("/3")


def test_a_large_version_goes_at_once_and_a_later_sweep_erases_it(api, db, rows, monkeypatch):
    monkeypatch.setattr("safelabel.service.models.sweeping._ROWS_PER_TRANSACTION", 25)
    monkeypatch.setattr("safelabel.service.models.versions._SWEEP_SECONDS", 0)
    api.create(rows)
    version = api.train()

    def stored():
        with db.read() as session:
            return session.scalar(select(func.count(Sample.id)))

    ok(api.http.delete(version))
    refusal(api.http.get(f"{version}/samples"), 404)
    assert stored() == 35
    sweep_hidden(db)
    assert stored() == 0
