from datetime import date, timedelta

import numpy as np
import pytest

from tests.support.api import ok, refusal, two_clusters


def visits(n=240):
    """Six visits a person, whose labels are pure chance."""
    rng = np.random.default_rng(0)
    people, kinds = rng.normal(size=(n, 5)), rng.choice(["a", "b"], n)
    return [
        {
            "person": str(10**17 + row // 6),
            "day": str(date(2024, 1, 1) + timedelta(row)),
            **{f"x{j}": people[row // 6, j] + rng.normal(scale=0.02) for j in range(5)},
            "label": kinds[row // 6],
        }
        for row in rng.permutation(n).tolist()
    ]


def features(version):
    return {column["name"] for column in version["columns"]}


def test_without_a_group_column_near_copies_are_held_out_together(api):
    api.create(visits(), columns={"person": "ignore", "day": "ignore"})

    version = api.get(api.train(method="rls"))

    near_copies, column = version["notes"][-2:]
    assert version["safety"]["accuracy"] < 0.7
    assert "240 of 240 labeled rows are near copies" in near_copies
    assert "'person'" in column


@pytest.mark.parametrize("role", [{"group_column": "person"}, {"time_column": "Day"}])
@pytest.mark.parametrize("patched", [False, True])
def test_with_one_the_accuracy_is_honest_and_it_is_no_feature(api, role, patched):
    ((_, name),) = role.items()
    rows = [
        {k: v for k, v in row.items() if k not in {"person", "day"} - {name.lower()}}
        for row in visits()
    ]
    rows = [
        row | {"person": f"p{row['person']}"} if patched and "person" in row else row
        for row in rows
    ]
    api.create(rows, **({} if patched else role))
    if patched:
        assert ok(api.http.patch("/v1/datasets/d", json=role)).items() >= role.items()

    version = api.get(path := api.train())

    assert version.items() >= role.items()
    assert version["safety"]["accuracy"] < 0.7
    assert features(version) == {f"x{j}" for j in range(5)}
    bare = {name: value for name, value in rows[0].items() if name in features(version)}
    assert api.predict(path, [rows[0]]) == api.predict(path, [bare])


def test_a_declared_type_makes_it_a_feature_and_null_takes_the_role_away(api):
    api.create(visits(), group_column="person", time_column="day", columns={"day": "date"})

    assert features(api.get(api.train())) >= {"day"}
    dataset = ok(api.http.patch("/v1/datasets/d", json={"time_column": None}))
    assert (dataset["group_column"], dataset["time_column"]) == ("person", None)


def test_an_ignored_column_can_give_the_times(api):
    api.create(visits(), time_column="day", columns={"day": "ignore", "person": "ignore"})

    safety = api.get(api.train())["safety"]

    assert sum(each["labels"] for each in safety["per_class"].values()) == 120


def test_one_group_is_said_to_be_too_few(api):
    api.create([row | {"site": "north"} for row in two_clusters(labeled=40)], group_column="site")

    assert "no group could be held out" in api.get(api.train())["notes"][0]


@pytest.mark.parametrize(
    ("role", "cause"),
    [
        ({"group_column": "patient"}, "no such column"),
        ({"group_column": "label"}, "is the label column"),
        ({"time_column": "site"}, "needs dates or numbers"),
    ],
)
def test_a_column_that_cannot_play_the_role_is_refused(api, role, cause):
    rows = [row | {"site": "north"} for row in two_clusters()]
    api.create(rows)

    assert cause in refusal(api.http.patch("/v1/datasets/d", json=role))
    created = api.http.post("/v1/datasets", json={"name": "e", **role})
    assert cause in refusal(api.upload(rows, "e") if created.is_success else created)


def test_a_measurement_that_settles_the_label_is_no_group(api):
    ages = np.random.default_rng(0).integers(20, 70, 300).tolist()
    api.create([{"age": age, "label": "old" if age > 45 else "young"} for age in ages])

    assert api.get(api.train(method="rls"))["notes"] == []


def test_labels_unlike_the_unlabeled_rows_are_noted(api):
    rows = two_clusters(400, labeled=100)
    api.create([row | {"depth": at % 7 + 5 * (at < 100)} for at, row in enumerate(rows)])

    (note,) = api.get(api.train())["notes"]

    assert "unlike the unlabeled rows in 'depth'" in note
