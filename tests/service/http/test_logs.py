"""No erasure reaches the log, so it must quote no row."""

import json
import logging

import psycopg
import pytest

from safelabel.service import logs
from safelabel.service.jobs import submission
from tests.support.api import ok, two_clusters

ID = "jane.doe@example.org"


@pytest.fixture
def log(settings, capsys):
    """Start logging as the service does, and give a function that reads the lines so far."""
    root, ours = logging.getLogger(), logging.getLogger("safelabel")
    before = root.handlers[:], ours.level

    def start():
        logs.configure(settings)
        return lambda: [json.loads(line) for line in capsys.readouterr().err.splitlines()]

    yield start
    root.handlers[:] = before[0]
    ours.setLevel(before[1])
    logging.captureWarnings(False)


def test_paths_and_queries_leave_no_id(api, log):
    api.create([row | {"id": f"{ID}{row['id']}"} for row in two_clusters()])
    version, lines = api.train(), log()

    ok(api.http.get(f"{version}/samples/{ID}r0"))
    ok(api.http.get(f"{version}/samples", params={"id": f"{ID}r0", "search": ID}))
    for verb, path in (("GET", "samples"), ("DELETE", "samples"), ("GET", "sampels")):
        assert api.http.request(verb, f"{version}/{path}/{ID}").is_client_error
    api.http.get("/static/main.js")

    *written, file = lines()
    assert file["path"] == "/static/main.js"
    assert "jane" not in str(written)
    assert [line["status"] for line in written] == [200, 200, 404, 405, 404]
    assert written[0]["path"] == "/v1/models/m/versions/1/samples/{sample_id}"


def test_a_traceback_tells_where_and_what_kind_but_quotes_nothing(api, log, monkeypatch):
    def fail(*_):
        try:
            {}[ID]
        except KeyError as error:
            raise ExceptionGroup(ID, [ValueError(ID)]) from error

    monkeypatch.setattr(submission, "list_all", fail)
    lines = log()

    assert api.http.get("/v1/jobs").status_code == 500

    failure, _ = lines()
    assert "jane" not in str(failure)
    assert all(word in failure["exception"] for word in ("KeyError", "ValueError", "in fail"))


@pytest.mark.parametrize("database", ["postgresql"])
def test_a_databases_error_loses_the_row_that_it_quotes(database_url, log):
    with psycopg.connect(database_url) as connection, pytest.raises(psycopg.Error) as fault:
        connection.execute(
            f"CREATE TABLE t (id text UNIQUE); INSERT INTO t VALUES ('{ID}'), ('{ID}')"
        )
    lines = log()

    logging.getLogger("safelabel").warning("It failed: %s", fault.value)

    (line,) = lines()
    assert ID in str(fault.value)
    assert (ID in line["event"], "duplicate key" in line["event"]) == (False, True)
