import pytest

from safelabel.schemas.common import Scope
from safelabel.service import access
from tests.support.api import ok, refusal, two_clusters

PRODUCTION = "/v1/models/m/aliases/production"


@pytest.fixture(autouse=True)
def two_versions(api):
    api.create(two_clusters())
    api.train()
    api.train()


@pytest.mark.both_databases
def test_an_alias_is_followed_at_once_and_every_move_is_kept(api, db):
    deploy = {"Authorization": f"Bearer {access.create(db, 'deploy', [Scope.WRITE])}"}

    def served():
        return ok(api.send("/v1/models/m/versions/production/predict", two_clusters()))["version"]

    ok(api.http.put(PRODUCTION, json={"version": 1}))
    assert served() == 1
    ok(api.http.put(PRODUCTION, json={"version": "latest", "reason": "better"}, headers=deploy))
    assert served() == 2
    assert api.get("/v1/models/m")["aliases"] == {"production": 2}
    ok(api.http.delete(PRODUCTION, params={"reason": "retired"}))
    ok(api.http.delete("/v1/models/m"))

    history = api.everything("/v1/models/m/alias-history", limit=2)
    assert [(m["previous_version"], m["version"], m["moved_by"], m["reason"]) for m in history] == [
        (2, None, "anonymous", "retired"),
        (1, 2, "deploy", "better"),
        (None, 1, "anonymous", None),
    ]


@pytest.mark.both_databases
def test_what_an_alias_points_to_cannot_be_deleted(api):
    ok(api.http.put(PRODUCTION, json={"version": 2}))

    for path in ("/v1/models/m", "/v1/models/m/versions/2"):
        assert "'production'" in refusal(api.http.delete(path), 409)
    assert api.get("/v1/models/m")["versions"] == 2
    ok(api.http.delete("/v1/models/m/versions/1"))


def test_with_no_version_named_production_answers_or_else_the_latest(api):
    inputs = [{"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [0, 0]}]

    def answering(path=""):
        return api.post(f"/v2/models/m{path}/infer", {"inputs": inputs})["model_version"]

    assert (answering(), api.get("/v1/models/m/resolve")["version"]) == ("2", 2)
    ok(api.http.put(PRODUCTION, json={"version": 1}))
    api.create([{"other": row["x0"], "label": row["label"]} for row in two_clusters()], "narrow")
    api.train(dataset="narrow")

    assert (answering(), answering("/versions/2")) == ("1", "2")
    assert [tensor["name"] for tensor in api.get("/v2/models/m")["inputs"]] == ["x0", "x1"]
    assert api.get("/v1/models/m/resolve", version="latest")["version"] == 3
    assert "'staging'" in refusal(api.http.get("/v1/models/m/resolve?version=staging"), 404)
    assert "no model" in refusal(api.http.get("/v1/models/other/resolve"), 404)


def test_a_refused_move_leaves_no_trace(api):
    for alias in ("latest", "7"):
        answer = api.http.put(f"/v1/models/m/aliases/{alias}", json={"version": 1})
        assert "already means a version" in refusal(answer)
    assert "'9'" in refusal(api.http.put(PRODUCTION, json={"version": 9}), 404)

    assert api.get("/v1/models/m/alias-history")["items"] == []
