"""A batch that has something in common with its dataset loses no rows, and doubles none."""

from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from tests.support.api import as_csv, ok, refusal, two_clusters

D = "/v1/datasets/d"
FIRST, SECOND = two_clusters(columns=4), two_clusters(n=50, columns=4, seed=1)


def named(rows, name):
    return [row | {"id": name(i)} for i, row in enumerate(rows)]


def without(rows, column):
    return [{name: cell for name, cell in row.items() if name != column} for row in rows]


def counts(answer):
    return ok(answer)["added"], answer.json()["replaced"]


@pytest.fixture(params=[1_000, 10], ids=["small batch", "large batch"])
def either_size(request, monkeypatch):
    monkeypatch.setattr("safelabel.service.datasets.batch_keys.MOST_INDEXED", request.param)


@pytest.mark.parametrize("name", [str, "T-{:04}".format, lambda i: f"2024/{i + 1001}"])
def test_a_counter_that_starts_again_is_refused(api, name):
    api.create(named(FIRST, name))

    for options in ({}, {"dry_run": True}):
        detail = refusal(api.upload(named(SECOND, name)[::-1], params=options), 409)
        assert all(each in detail for each in ("40 of them", "known_ids=new", "known_ids=replace"))

    assert api.everything(f"{D}/rows") == named(FIRST, name)


def test_other_rows_are_noticed_in_a_sparse_table(api):
    first, second = (np.random.default_rng(0).random((2, 100, 30)) < 0.1).astype(int)
    tables = [
        pd.DataFrame(each).add_prefix("x").to_csv(index_label="id") for each in (first, second)
    ]
    api.create(tables[0].encode())

    refusal(api.upload(tables[1].encode()), 409)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize(("way", "expected"), [("new", (50, 0)), ("replace", (10, 40))])
def test_both_ways_on_can_be_taken(api, way, expected):
    api.create(FIRST)

    assert counts(api.upload(SECOND, params={"known_ids": way, "dry_run": True})) == expected
    assert counts(api.upload(SECOND, params={"known_ids": way})) == expected

    own = named(SECOND[:40], lambda i: f"batch2-row{i + 1}") + SECOND[40:]
    assert api.everything(f"{D}/rows") == (FIRST + own if way == "new" else SECOND)


def test_votes_in_the_file_follow_their_rows_to_new_ids(api):
    def export(texts, choice):
        result = [{"type": "choices", "from_name": "c", "value": {"choices": [choice]}}]
        votes = [{"completed_by": who, "result": result} for who in (1, 2)]
        return [{"id": i, "data": {"text": t}, "annotations": votes} for i, t in enumerate(texts)]

    api.create()
    ok(api.http.post(f"{D}/batches", json=export("ab", "yes")))
    ok(api.http.post(f"{D}/batches?known_ids=new", json=export("cd", "no")))

    rows = api.everything(f"{D}/rows")
    assert [row["label"] for row in rows] == ["yes", "yes", "no", "no"]


def test_corrections_and_a_refresh_under_real_keys_replace_rows(api):
    api.create(FIRST)
    corrected = [row | {"x0": row["x0"] + 1, "x3": None} for row in FIRST]
    assert counts(api.upload(corrected)) == (0, 40)
    assert counts(api.upload(SECOND[7:8])) == (0, 1)
    assert counts(api.upload([corrected[39] | {"x1": 0}, *SECOND[40:]])) == (10, 1)

    for key in (lambda i: str(UUID(int=i * 7919)), lambda i: 10_000 + 37 * i, "u{}@a.b".format):
        ok(api.upload(named(FIRST, key)))
        assert counts(api.upload(named(SECOND, key))) == (10, 40)


def test_a_table_without_ids_is_not_taken_twice_in_any_form(api):
    rows = without(SECOND, "id")
    first = api.create(as_csv(rows[:40]))
    relabeled = [row | {"label": "low"} for row in rows[:40]]

    for again in (as_csv(rows[:40]), pd.DataFrame(rows[:40]).to_parquet(), relabeled, rows):
        detail = refusal(api.upload(again), 409)
        assert first["id"] in detail
        assert "repeat=true" in detail

    assert counts(api.upload(rows[:11] + without(FIRST, "id"))) == (51, 0)
    assert counts(api.upload(rows[:40], params={"repeat": True})) == (40, 0)


def test_tiny_batches_may_repeat(api):
    api.create(rows := without(FIRST[:10], "id"))

    assert counts(api.upload(rows)) == (10, 0)


@pytest.mark.both_databases
@pytest.mark.parametrize("has_ids", [False, True])
def test_of_clashing_batches_that_arrive_together_one_is_taken(api, has_ids):
    api.create()
    tables = [two_clusters(seed=n) if has_ids else without(FIRST, "id") for n in range(4)]

    with ThreadPoolExecutor(4) as pool:
        statuses = [answer.status_code for answer in pool.map(api.upload, tables)]

    assert sorted(statuses) == [201, 409, 409, 409]


@pytest.mark.usefixtures("either_size")
def test_rows_sent_without_a_label_column_keep_their_labels(api):
    api.create(FIRST)
    corrected = [row | {"x0": 0} for row in FIRST] + SECOND[40:]

    ok(api.upload(without(corrected, "label")))

    assert api.everything(f"{D}/rows") == corrected
    assert api.get(D)["labeled"] == 12
    ok(api.upload([row | {"label": None} for row in corrected]))
    assert api.get(D)["labeled"] == 0
