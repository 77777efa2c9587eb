"""Dry runs, declarations, profiles, and what a model says of its table."""

import gzip
import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from tests.support.api import as_csv, ok, refusal, two_clusters
from tests.tables.reading import as_workbook


def types(api):
    return {column["name"]: column["type"] for column in api.get("/v1/datasets/d")["columns"]}


def declare(api, **columns):
    return api.http.patch("/v1/datasets/d", json={"columns": columns})


def profile(api):
    return api.get("/v1/datasets/d/profile")


def test_a_dry_run_shows_what_was_understood_and_stores_nothing(api):
    api.create()
    before = api.get("/v1/datasets/d")
    file = b"ID;price;day;Label\n007;1,5;03/04/2024;cat\n7;;;-1\n"
    options = {"dry_run": True, "unlabeled": "-1"}

    answer = api.upload(file, params=options | {"date_order": "dmy"})

    assert (answer.status_code, answer.json()["classes"]) == (200, {"cat": 1})
    assert answer.json()["first_rows"] == [
        {"id": "007", "label": "cat", "price": 1.5, "day": "2024-04-03"},
        {"id": "7", "label": None, "price": None, "day": None},
    ]
    assert "date_order" in refusal(api.upload(file, params=options))
    assert api.get("/v1/datasets/d") == before


@pytest.mark.parametrize("option", ["dryrun", "encoding", "separator"])
def test_a_misspelt_or_misplaced_option_is_refused(api, option):
    api.create()
    form = {"files": {"file": b"x\n1"}, "data": {option: "nonsense"}}

    assert option in refusal(api.upload(b"x\n1", params={option: "nonsense"}))
    assert option in refusal(api.http.post("/v1/datasets/d/batches", **form))


def test_a_retry_with_other_options_is_another_request(api):
    api.create()
    key = {"Idempotency-Key": "k"}
    ok(api.upload(b"x\n1.234", headers=key))

    refusal(api.upload(b"x\n1.234", headers=key, params={"decimal": ","}), 409)


def test_later_batches_match_columns_by_name_and_settle_what_the_first_could_not(api):
    api.create(b"id,Unit price,empty,note,label\na,1,,ok,Spam\n")
    later = [
        {" LABEL": "SPAM", "note": f"came {n} days late", "empty": f"w{n % 2}", "unitprice": n}
        for n in range(20)
    ]

    ok(api.upload(as_csv(later)))

    assert types(api) == {"Unit price": "number", "empty": "category", "note": "text"}
    assert profile(api)["classes"] == {"Spam": 21}
    assert profile(api)["columns"][1]["missing"] == pytest.approx(1 / 21)


@pytest.mark.both_databases
def test_a_wrong_type_is_mended_by_a_declaration(api):
    api.create(b"code,x\n10,1\n20,2\n")
    words = b"code,x,colour\nA7,3,red\n10,4,red\n"

    assert '{"colour": "ignore"}' in refusal(api.upload(words))
    ok(declare(api, colour="category"))
    assert '{"code": "category"}' in refusal(api.upload(words))
    ok(declare(api, CODE="category"))
    ok(api.upload(words))

    assert [column["distinct"] for column in profile(api)["columns"]] == [3, 4, 1]
    assert "'A7' is not a number" in refusal(declare(api, code="number"))
    assert "label column" in refusal(declare(api, label="number"))
    assert types(api) == {"code": "category", "x": "number", "colour": "category"}


def test_a_job_keeps_the_types_of_its_submission(api):
    api.create(two_clusters())
    job = ok(api.submit())
    ok(declare(api, x0="ignore"))

    api.finish(job)

    assert len(api.get("/v1/models/m/versions/1")["columns"]) == 2
    assert len(api.get(api.train())["columns"]) == 1


def test_the_profile_and_the_model_report_useless_columns_leaks_and_conflicts(api):
    rows = two_clusters(80, labeled=60)
    rows[2] = rows[0] | {"id": "copy", "label": "high"}
    rows[71] = rows[70] | {"id": "repeat"}
    api.create(
        [
            row
            | {
                "constant": 1,
                "serial": f"s{n}",
                "leak": {"low": 0, "high": 1}.get(row["label"], n % 2),
            }
            for n, row in enumerate(rows)
        ]
    )
    leaky = profile(api)["notes"], api.get(api.train())["notes"]
    ok(declare(api, leak="ignore"))

    found, model = profile(api), api.get(api.train())

    for notes in map(" ".join, leaky):
        assert "same in every row: 'constant'" in notes
        assert "nearly every row: 'serial'" in notes
        assert notes.count("copy of the label") == notes.count("'leak' looks like a copy") == 1
    assert [column["name"] for column in model["columns"]] == ["x0", "x1"]
    assert "conflicting labels (2 rows): 'r0', 'copy'" in " ".join(model["notes"])
    assert found["conflicts"] == [{"rows": 2, "ids": ["r0", "copy"], "labels": ["low", "high"]}]
    assert found["duplicate_rows"] == 2


@pytest.mark.parametrize("is_biased", [False, True])
def test_the_profile_tells_labeled_rows_that_are_unlike_the_others(api, is_biased):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(600, 3)), columns=["age", "x", "y"])
    rows["plan"] = rng.choice(["pro", "free"], 600)
    rows.loc[:79, "label"] = "a"
    if is_biased:
        rows.loc[:79, "age"] += 1.5
        rows.loc[3, ["x", "y"]] = 9
    api.create(rows.to_parquet())

    shift = profile(api)["labeled_shift"]

    assert (shift["differs"], shift["auc"] > 0.7) == (is_biased, is_biased)
    assert (shift["columns"], shift["ids"]) == (
        (["age"], ["batch1-row4"]) if is_biased else ([], [])
    )


def test_an_empty_dataset_has_an_empty_profile(api):
    api.create()

    assert (profile(api)["rows"], profile(api)["labeled_shift"]) == (0, None)


def test_a_table_of_only_useless_columns_is_refused_at_submission(api):
    api.create(
        [{"k": 1, "name": f"n{n}", "ref": f"order no. {n}", "label": n % 2} for n in range(20)]
    )

    assert "no usable column" in refusal(api.submit())
    ok(api.upload([{"k": 2, "name": "other", "ref": None}]))
    ok(api.submit())


@pytest.mark.both_databases
def test_batches_that_arrive_at_once_agree_on_their_classes(api):
    api.create()
    spellings = ["spam", "Spam", "SPAM", "sPam"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda s: ok(api.upload([{"x": 1, "label": s}] * 50)), spellings))

    assert list(api.get("/v1/datasets/d")["classes"].values()) == [200]


@pytest.mark.slow
def test_a_client_that_hangs_up_midway_stores_nothing(cluster):
    api = cluster.serve(workers=0, auth="loopback")
    api.create()
    head = b"POST /v1/datasets/d/batches HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n"

    with socket.create_connection(("127.0.0.1", api.http.base_url.port)) as connection:
        connection.sendall(head + b"x,label\n1,a\n2,b\n")
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1_000)

    assert ok(api.upload(b"x\n1\n"))["position"] == 1
    assert api.get("/v1/datasets/d")["rows"] == 1


def test_damaged_files_never_give_a_500(api):
    rows = [
        row | {"day": "2024-03-25", "note": "a b, c", "v": "[1, 2]"} for row in two_clusters(14)
    ]
    api.create(rows)
    version = api.train()
    files = [
        as_csv(rows),
        as_csv(rows).decode().encode("utf-16"),
        gzip.compress(as_csv(rows), mtime=0),
        json.dumps({"rows": rows[:3]}).encode(),
        pd.DataFrame(rows).assign(v=[[1.0, 2.0]] * 14).to_parquet(compression=None),
        as_workbook(data=[list(rows[0]), *(list(row.values()) for row in rows)]),
    ]
    rng, statuses = random.Random(0), set()

    for _ in range(300):
        file = bytearray(rng.choice(files))
        for _ in range(rng.randint(1, 3)):
            at, n = rng.randrange(len(file)), rng.randint(1, 3)
            file[at : at + rng.choice([0, n, n, n])] = rng.choice([rng.randbytes(n), b'",\n'[-n:]])
        path = rng.choice(["/v1/datasets/d/batches", f"{version}/predict"])
        statuses.add(api.send(path, bytes(file)).status_code)

    assert {200, 201, 422} <= statuses <= {200, 201, 413, 422}
    assert profile(api)["rows"] >= 14
