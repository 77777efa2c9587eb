import re

import jsonschema_rs
import pytest

from safelabel.errors import SetupError
from safelabel.schemas.common import Scope
from safelabel.service import access
from safelabel.service.jobs import submission
from safelabel.settings import load_settings
from tests.support.api import ok, refusal, two_clusters


def test_every_json_body_has_an_example_that_fits_its_schema(api):
    document = api.get("/openapi.json")
    bodies = [
        (operation["operationId"], body["content"]["application/json"])
        for operations in document["paths"].values()
        for operation in operations.values()
        for body in (operation.get("requestBody", {}), *operation["responses"].values())
        if "application/json" in body.get("content", {})
    ]

    assert len(bodies) > 30
    for name, body in bodies:
        assert body["example"], name
        schema = body["schema"] | {"components": document["components"]}
        jsonschema_rs.validate(schema, body["example"])


def test_the_api_docs_load_nothing_from_outside(api):
    links = re.findall(r'(?:src|href)="([^"]+)"', api.http.get("/docs").text)

    assert len(links) >= 2
    assert all(link.startswith("/") and api.http.get(link).is_success for link in links)


@pytest.mark.parametrize(
    ("options", "status", "named"),
    [
        ({"data": {"name": "d"}}, 422, "Content-Type: application/json"),
        ({"content": "{nope", "headers": {"content-type": "application/json"}}, 422, "not JSON"),
        ({"json": []}, 422, "body"),
        ({"json": {"dataset": "x" * 2**23}}, 413, "over 4 MB"),
    ],
)
def test_a_bad_body_is_a_problem_that_names_the_cause(api, options, status, named):
    assert named in refusal(api.http.post("/v1/jobs", **options), status)


def test_bad_paths_and_queries_are_problems_too(api):
    refusal(api.http.get("/v1/nothing"), 404)
    refusal(api.http.put("/v1/jobs"), 405)
    assert "limit" in refusal(api.http.get("/v1/jobs?limit=10001"))
    assert "cursor" in refusal(api.http.get("/v1/jobs?cursor=abc"))


def test_a_crash_gives_a_request_id_and_no_internals(api, monkeypatch):
    monkeypatch.setattr(submission, "list_all", lambda *_: {}["secret"])

    answer = api.http.get("/v1/jobs", headers={"X-Request-ID": "trace-1"})

    assert "trace-1" in refusal(answer, 500)
    assert "secret" not in answer.text
    assert answer.headers["x-request-id"] == "trace-1"


@pytest.mark.both_databases
def test_metrics_count_requests_by_route_and_jobs_by_status(api):
    api.create(two_clusters())
    ok(api.submit())
    for name in ("a", "b"):
        api.http.get(f"/v1/datasets/{name}")
        api.http.get(f"/{name}")

    values = api.metrics()

    assert values["safelabel_requests_total", "GET", "/v1/datasets/{name}", "404"] == 2
    assert values["safelabel_requests_total", "other", "other", "404"] == 2
    assert (values["safelabel_jobs", "queued"], values["safelabel_workers",]) == (1, 0)


@pytest.mark.parametrize("overrides", [{"model_cache_mb": 1}])
def test_the_model_cache_stays_within_its_bound(api):
    rows = two_clusters(n=200, labeled=200, columns=250)
    api.create(rows)
    versions = [api.train(method="rls") for _ in range(4)]

    answers = [api.predict(version, rows[:1]) for version in versions * 2]

    assert answers == [answers[0]] * 8
    assert 2**19 < api.metrics()["safelabel_model_cache_bytes",] <= 2**20


def test_head_answers_as_get_does_with_only_the_read_scope(api, db):
    api.create(two_clusters())
    version = api.train()
    api.http.headers["Authorization"] = f"Bearer {access.create(db, 'reader', [Scope.READ])}"
    paths = ["/", "/docs", "/static/main.js", "/health/ready", "/v1/datasets/d", "/v1/datasets/x"]

    for path in (*paths, f"{version}/samples?format=csv"):
        head, get = (
            api.http.request(verb, path, headers={"X-Request-ID": "1"}) for verb in ("HEAD", "GET")
        )
        assert (head.status_code, head.headers, head.content) == (get.status_code, get.headers, b"")

    assert api.http.head(f"{version}/predict").status_code == 405
    assert api.metrics()["safelabel_requests_total", "HEAD", "/v1/datasets/{name}", "200"] == 1


@pytest.mark.parametrize("overrides", [{"path_prefix": "ml/v/", "auth": "none"}])
def test_under_a_prefix_every_path_answers_with_and_without_it(api):
    for path in ("/v1/jobs", "/static/main.js", "/"):
        assert api.http.get(path).text == api.http.get(f"/ml/v{path}").raise_for_status().text

    assert api.http.get("/ml/v", follow_redirects=False).headers["location"] == "/ml/v/"
    refusal(api.http.get("/ml/vv1/jobs"), 404)


@pytest.mark.parametrize("prefix", ["https://example.org/ml", "/a b", "/../a", "/v1"])
def test_a_prefix_that_cannot_work_is_refused(monkeypatch, prefix):
    monkeypatch.setenv("SAFELABEL_PATH_PREFIX", prefix)

    with pytest.raises(SetupError, match="SAFELABEL_PATH_PREFIX"):
        load_settings()
