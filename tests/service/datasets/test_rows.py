import pytest

from safelabel.service.datasets import batch_keys, snapshot
from safelabel.service.datasets import rows as reading
from tests.support.api import as_csv, ok, refusal, two_clusters

ROWS = "/v1/datasets/d/rows"
TYPES = {"size": "number", "code": "category", "seen": "date", "note": "text", "point": "vector"}


@pytest.fixture
def standing(api):
    notes = ["=1+1 is two", "'=quoted", 'a "b",\nc', "naïve 文", None]
    rows = [
        {
            "key": f"-k{i}",
            "size": [1.234, 0.1 + 0.2, None, -1e-30, 5][i % 5],
            "code": ["007", "12", None][i % 3],
            "seen": ["2024-03-04", "2024-04-03T10:30:00.250000", None][i % 3],
            "note": notes[i % 5],
            "point": [i, 0.5] if i % 4 else None,
            "class": ["+plus", "low", None][i % 3],
        }
        for i in range(130)
    ]
    api.create(rows[:100], id_column="key", label_column="class", columns=TYPES)
    rows[0] |= {"size": 9}
    ok(api.upload([*rows[100:], rows[0]]))
    decisions = [
        {"id": "-k1", "action": "exclude"},
        {"id": "-k2", "action": "relabel", "label": "low"},
    ]
    api.post("/v1/datasets/d/reviews", {"reviews": decisions})
    rows[2] |= {"class": "low"}
    return rows[:1] + rows[2:]


@pytest.mark.both_databases
def test_the_rows_come_back_as_they_now_stand(api, standing):
    assert api.everything(ROWS, limit=50) == standing
    assert "no dataset" in refusal(api.http.get("/v1/datasets/other/rows?format=csv"), 404)


@pytest.mark.both_databases
def test_rows_that_are_put_in_order_a_few_at_a_time_are_the_same(api, standing, monkeypatch):
    monkeypatch.setattr(batch_keys, "MOST_INDEXED", 10)
    ok(
        api.upload(
            [*standing[::-2], *(new := [standing[1] | {"key": f"new{i}"} for i in range(9)])]
        )
    )
    whole = api.http.get(ROWS, params={"format": "csv"}).content
    monkeypatch.setattr(reading, "_SPARE_ROWS", 0)
    for module in (batch_keys, snapshot):
        monkeypatch.setattr(module, "GROUP_ROWS", 25)

    assert api.everything(ROWS, limit=40) == standing + new
    assert api.everything(ROWS, limit=4, search="NEW") == new
    assert api.http.get(ROWS, params={"format": "csv"}).content == whole


@pytest.mark.parametrize("kind", ["csv", "parquet", "json"])
def test_uploading_the_export_gives_the_same_dataset(api, standing, kind):
    answer = api.http.get(ROWS, params={"format": kind, "limit": 1_000})
    file = answer.json()["items"] if kind == "json" else answer.content

    api.create(file, "copy", id_column="key", label_column="class", columns=TYPES)

    assert api.everything("/v1/datasets/copy/rows") == standing
    assert kind != "csv" or b'"=1+1' not in file


def test_a_cursor_outlasts_changes(api, standing):
    first = api.get(ROWS, limit=10)
    api.post("/v1/datasets/d/reviews", {"reviews": [{"id": "-k3", "action": "exclude"}]})
    api.post("/v1/datasets/d/erasures", {"ids": ["-k4"]})
    ok(api.upload([standing[0], new := standing[1] | {"key": "new"}]))

    rest = api.get(ROWS, limit=1_000, cursor=first["next"])

    assert first["items"] + rest["items"] == [*standing, new]


def test_an_empty_dataset_has_a_header_and_no_rows(api):
    api.create()

    assert api.get(ROWS) == {"items": [], "next": None}
    assert api.http.get(ROWS, params={"format": "csv"}).text.replace('"', "") == "id,label\n"


def test_a_later_file_may_name_its_labels_otherwise_and_rows_are_found_by_a_piece_of_text(api):
    api.create([row | {"who": f"Ann {row['id']}@example.org"} for row in two_clusters()])
    later = as_csv([{"id": "r20", "kind": "high"}])

    assert "in place of 'label'" in refusal(api.upload(later, params={"label_column": "who"}))
    ok(api.upload(later, params={"label_column": "kind"}))

    (found,) = api.everything("/v1/datasets/d/rows", search="R20@EXAMPLE")
    assert (found["id"], found["label"]) == ("r20", "high")
    assert len(api.everything("/v1/datasets/d/rows", limit=4, search="n r1")) == 11
