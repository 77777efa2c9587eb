import json

import numpy as np
import pyarrow as pa
import pytest

from safelabel.features.blocks import Blocks
from safelabel.model.findings import copies, labels, outliers
from safelabel.model.findings.searched import Searched
from safelabel.tables.schema import Column
from tests.support.api import ok

CENTRES = {"cat": 0, "dog": 5, "hound": 5, "fox": 10, "owl": 15}


def faulty_rows():
    """The first 400 are labeled. A hound is a dog, owls are rare, and Vendor B guesses."""
    rng = np.random.default_rng(0)
    kinds = rng.choice(list(CENTRES), 500, p=[0.42, 0.1, 0.1, 0.36, 0.02])
    rows = []
    for i, kind in enumerate(kinds):
        vendor = rng.choice(["Vendor A", "Vendor B", "Vendor C"], p=[0.43, 0.14, 0.43])
        guess = rng.choice(["cat", "fox"]) if vendor == "Vendor B" else kind
        numbers = {f"x{j}": rng.normal(CENTRES[kind] * (j < 2)) for j in range(6)}
        label = guess if i < 400 else None
        rows.append(
            {"id": f"r{i}", **numbers, "vendor": vendor, "paid": label and i, "label": label}
        )
    rows[450] = rows[451] | {"id": "r450"}
    rows[452] = rows[3] | {"id": "r452", "x2": rows[3]["x2"] + 1e-3, "label": None, "paid": None}
    rows[5] = rows[4] | {"id": "r5", "label": "owl"}
    rows[460]["x3"] = 999
    return rows


def by_kind(api, version):
    found = {}
    for finding in api.everything(f"{version}/findings", limit=2):
        found.setdefault(finding.pop("kind"), []).append(finding)
    return found


def test_planted_faults_are_found_reported_and_erased_with_their_rows(api):
    api.create(rows := faulty_rows())
    version = api.train(method="rls")

    found = by_kind(api, version)

    def all_of(kind, field):
        return [finding[field] for finding in found.get(kind, [])]

    assert all_of("near_duplicates", "groups") == [[["r3", "r452"], ["r4", "r5"], ["r450", "r451"]]]
    assert all_of("conflicting_labels", "ids") == [["r4", "r5"]]
    assert (all_of("outlier", "ids"), all_of("outlier", "columns")) == ([["r460"]], [["x3"]])
    assert all_of("leaking_column", "columns") == [["paid"]]
    assert all_of("similar_classes", "classes") == [["dog", "hound"]]
    assert all_of("rare_class", "classes") == [["owl"]]
    assert any("'vendor' are 'vendor b'" in each for each in all_of("weak_slice", "summary"))
    assert "r3 = r452; r4 = r5" in api.http.get(f"{version}/report").text

    gone = {"r5", "r460"}
    gone |= {row["id"] for row in rows if row["label"] == "owl" or row["vendor"] == "Vendor B"}
    ok(api.http.post("/v1/datasets/d/erasures", json={"ids": sorted(gone)}))
    found = by_kind(api, version)

    assert set(found) == {"near_duplicates", "leaking_column", "similar_classes", "weak_slice"}
    assert ["r4"] not in all_of("near_duplicates", "groups")[0]
    assert not any(f'"{row}"' in json.dumps(found) for row in gone | {"r4"})
    assert "vendor b" not in json.dumps(found)


def test_a_bound_of_a_slice_is_erased_with_the_row_that_it_came_from(api):
    rng = np.random.default_rng(0)
    rows = [
        {"id": f"r{i}", "x": rng.normal(6 * (i % 2)), "income": income, "label": "ab"[i % 2]}
        for i, income in enumerate(rng.permutation(90_000)[:200].tolist())
    ]
    for row in rows:
        row["label"] = rng.choice(["a", "b"]) if row["income"] > 70_000 else row["label"]
    api.create(rows)
    route = f"{api.train(method='rls')}/findings"
    (before,) = api.everything(route)
    (source,) = (row for row in rows if f"are over {row['income']}" in before["summary"])

    ok(api.http.post("/v1/datasets/d/erasures", json={"ids": [source["id"]]}))

    (after,) = api.everything(route)
    assert after["summary"] == before["summary"].replace(str(source["income"]), "[erased]")


def searched(classes=None, **cells):
    values, rows = pa.table(cells), np.arange(len(next(iter(cells.values()))))
    kinds = {name: "text" if name == "text" else "number" for name in cells}
    numbers = [np.asarray(cells[name], float) for name in cells if name != "text"]
    return Searched(
        ids=pa.array(rows.astype(str)),
        values=values.cast(
            pa.schema({n: pa.string() if n == "text" else pa.float64() for n in cells})
        ),
        columns=[Column(name=name, type=kind) for name, kind in kinds.items()],
        labeled=rows,
        labels=rows % 2 if classes is None else classes,
        classes=("spam", "ham"),
        compared=rows,
        blocks=Blocks.of(np.column_stack(numbers or [0.0 * rows])),
    )


def ids_in(findings):
    return {int(row) for finding in findings for row in finding.ids}


@pytest.mark.parametrize("kind", ["votes", "ratings", "counts", "long tails", "rounded"])
def test_a_table_that_is_merely_discrete_or_skewed_has_next_to_no_findings(kind):
    rng = np.random.default_rng(0)
    party = rng.random((1_000, 1)) < 0.5
    cells = {
        "votes": party ^ (rng.random((1_000, 14)) < 0.1),
        "ratings": rng.integers(5, size=(1_000, 5)),
        "counts": rng.poisson(0.2, (1_000, 12)),
        "long tails": rng.pareto(1.5, (1_000, 8)),
        "rounded": rng.normal(size=(1_000, 2)).round(1),
    }[kind]
    table = searched(**{f"x{j}": column.astype(float) for j, column in enumerate(cells.T)})

    assert len(ids_in([*copies.find(table), *outliers.find(table)])) <= 10


def test_a_row_that_is_ordinary_in_each_column_can_be_an_outlier():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(10, 400))
    cells[:, 7] = 3.5

    table = searched(**{f"x{j}": column for j, column in enumerate(cells)})

    assert [(each.ids, each.columns) for each in outliers.find(table)] == [(["7"], [])]


def test_a_weight_in_the_wrong_unit_is_an_outlier_though_it_is_small():
    grams = np.random.default_rng(0).normal(4_000, 800, 300)
    grams[7] /= 1_000

    assert ids_in(outliers.find(searched(weight=grams))) == {7}


def test_texts_that_are_reworded_or_junk_are_found():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(300, size=10)) for _ in range(300)]
    texts[1], texts[3] = f"{texts[0].upper()}!", f"{texts[2]} please"
    texts[4:7] = "完全不同的文字", None, "?"

    table = searched(text=texts)

    _, found = copies.find(table)
    assert found.groups == [["0", "1"], ["2", "3"]]
    assert ids_in(outliers.find(table)) == {4}


def test_a_leak_is_told_from_classes_that_are_far_apart_and_from_a_sorted_file():
    rng = np.random.default_rng(0)
    classes, noise = np.arange(200) // 100, rng.normal(size=(3, 200))
    notes = [f"case {i} closed as {('spam', 'ham')[label]}" for i, label in enumerate(classes)]

    def leaks(**cells):
        table = searched(classes, **cells)
        return [each.columns for each in labels.leaking_columns(table, table.columns)]

    assert leaks(score=9 * classes + noise[0], other=noise[1]) == [["score"]]
    assert leaks(score=9 * classes + noise[0], other=9 * classes + noise[1]) == []
    assert leaks(copy=1.0 * classes, other=9 * classes + noise[1]) == [["copy"]]
    assert leaks(text=notes, other=noise[1]) == [["text"]]
    assert leaks(text=[f"case {i}" for i in range(200)], few=1.0 * (noise[2] > 2)) == []
