import re
from itertools import combinations

import pytest
from sqlalchemy import select

from safelabel.errors import ConflictError, SetupError
from safelabel.schemas.common import Scope
from safelabel.service import access
from safelabel.service.access import auth_for_listening
from safelabel.service.db.tables import ApiKey
from tests.support.api import ok, refusal, two_clusters

PUBLIC = {"/health/live", "/health/ready", "/v2", "/v2/health/live", "/v2/health/ready"}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def documented_scopes(method, path):
    if path.startswith("/v2/models") or path.endswith("/predict"):
        return {Scope.PREDICT}
    if path.endswith(("/explain", "/evaluate", "/file")):
        return {Scope.PREDICT, Scope.READ}
    if path.endswith("/logged-rows"):
        return {Scope.READ, Scope.WRITE}
    return {Scope.READ if method == "get" else Scope.WRITE}


def operations(api):
    for path, methods in api.get("/openapi.json")["paths"].items():
        for method in methods:
            yield method, path, re.sub(r"{\w+}", "x", path)


@pytest.mark.both_databases
@pytest.mark.parametrize("overrides", [{"auth": "keys"}])
def test_every_route_demands_exactly_its_scope(api, db):
    grants = [*combinations(Scope, 1), *combinations(Scope, 2)]
    secrets = {scopes: access.create(db, "-".join(scopes), scopes) for scopes in grants}

    def status(method, url, secret=None):
        return api.http.request(method, url, headers=secret and bearer(secret)).status_code

    guarded = [operation for operation in operations(api) if operation[1] not in PUBLIC]
    assert len(guarded) > 30
    for method, path, url in guarded:
        assert status(method, url) == 401, (method, path)
        assert status(method, url, "sl_wrong") == 401, (method, path)
        for scopes, secret in secrets.items():
            enough = documented_scopes(method, path) <= set(scopes)
            enough |= path.endswith("/resolve") and Scope.PREDICT in scopes
            answer = status(method, url, secret)
            assert answer not in (401, 403) if enough else answer == 403, (method, path, scopes)
    assert {status("get", path) for path in PUBLIC} == {200}


@pytest.mark.both_databases
def test_a_loaded_model_is_guarded_too(api, db):
    api.create(two_clusters())
    path, row = f"{api.train()}/predict", two_clusters()[:1]
    first, second = (ok(api.send(path, row)) for _ in range(2))

    assert first == second
    refusal(api.send(path, row, headers=bearer(access.create(db, "reader", [Scope.READ]))), 403)
    refusal(api.send(path, row, headers={"Origin": "https://elsewhere.example"}), 403)
    ok(api.http.delete("/v1/models/m"))
    refusal(api.send(path, row), 404)


def test_a_key_is_stored_hashed_and_stops_working_when_revoked(api, db):
    secret = access.create(db, "ci", [Scope.READ])
    ok(api.http.get("/v1/jobs", headers=bearer(secret)))

    access.revoke(db, "ci")

    answer = api.http.get("/v1/jobs", headers=bearer(secret))
    assert "revoked" in refusal(answer, 401)
    assert answer.headers["www-authenticate"] == "Bearer"
    with db.read() as session:
        assert secret[3:] not in str(session.execute(select(ApiKey.__table__)).all())
    with pytest.raises(ConflictError):
        access.create(db, "ci", [Scope.READ])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"X-Forwarded-For": "203.0.113.7"}, 401),
    ],
)
def test_without_a_key_other_origins_can_neither_read_nor_write(api, headers, status):
    for method, path, url in operations(api):
        if path not in PUBLIC:
            answer = api.http.request(method, url, headers=headers)
            assert answer.status_code == status, (method, path)
            assert "access-control-allow-origin" not in answer.headers


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1:8000", "[::1]:8000"])
def test_the_services_own_page_needs_no_key_on_loopback(api, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}

    assert api.http.post("/v1/datasets", json={"name": "d"}, headers=headers).status_code == 201


@pytest.mark.parametrize("overrides", [{"auth": "none"}])
def test_with_keys_turned_off_any_host_will_do_but_not_any_origin(api):
    ok(api.http.get("/v1/jobs", headers={"Host": "safelabel.internal"}))

    refusal(api.http.get("/v1/jobs", headers={"Origin": "https://elsewhere.example"}), 403)


def test_listening_widely_takes_a_key_or_an_explicit_setting(db):
    with pytest.raises(SetupError, match="SAFELABEL_AUTH=none"):
        auth_for_listening("loopback", "0.0.0.0", db)
    assert auth_for_listening("none", "0.0.0.0", db) == "none"
    assert auth_for_listening("loopback", "127.0.0.1", db) == "loopback"

    access.create(db, "first", [Scope.READ])

    assert auth_for_listening("loopback", "0.0.0.0", db) == "keys"
