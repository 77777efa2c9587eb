import pytest
from sqlalchemy import func, select

from app.db.tables import Blob
from app.learning.methods import METHODS
from app.models.tables import Sample
from tests.support.api import QUICK_L1, ok, refusal, two_clusters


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


@pytest.mark.parametrize(
    ("method", "params"), [*((name, {}) for name in METHODS), ("l1", {"kernel": "linear"})]
)
def test_every_method_predicts_its_training_rows_as_it_scored_them(api, rows, method, params):
    api.create(rows)
    version = api.train(method=method, params=params)

    predictions = api.predict(version, rows)

    scored = {s["id"]: (s["predicted"], s["baseline"]) for s in api.samples(version)}
    assert {p["id"]: (p["label"], p["baseline"]) for p in predictions} == scored
    assert sum(p["label"] == ["low", "high"][i % 2] for i, p in enumerate(predictions)) >= 57


def test_a_supervised_method_is_its_own_twin_and_has_no_weights(api, rows):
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
        assert session.scalar(select(func.count(Blob.id))) == 2
    assert api.train().endswith("/3")
