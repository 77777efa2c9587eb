import pytest

from tests.support.api import as_csv, refusal, two_clusters

ROW = {"x0": 4, "x1": 4, "plan": "pro"}


@pytest.fixture
def version(api):
    api.create(
        [{**row, "plan": ["pro", "free", "team"][i % 3]} for i, row in enumerate(two_clusters())]
    )
    return api.train()


def test_columns_are_matched_by_name_in_any_format(api, version):
    (expected,) = api.predict(version, [ROW])

    assert expected["label"] == "high"
    assert sum(expected["probabilities"].values()) == pytest.approx(1)
    assert api.predict(version, [{"extra": "x", **dict(reversed(ROW.items()))}]) == [expected]
    assert api.predict(version, as_csv([ROW])) == [expected]


def test_a_missing_column_is_named(api, version):
    assert "'x1'" in refusal(api.send(f"{version}/predict", [{"x0": 1, "plan": "pro"}]))


def test_odd_rows_get_an_answer_and_where_due_a_warning(api, version):
    rows = [ROW | {"x1": None}, ROW | {"plan": "gold"}, ROW | {"x0": 1e6}]

    null, unseen, far = api.predict(version, rows)

    assert (null["label"], null["warnings"]) == ("high", [])
    assert "'gold'" in unseen["warnings"][0]
    assert "far from" in far["warnings"][0]
