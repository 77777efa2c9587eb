"""Columns that were made from the label, or it from them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from safelabel.features.leaks import without_leaks
from safelabel.features.screening import screen
from tests.tables.reading import NEW, read

ROWS = np.arange(120)
CLASSES = ROWS % 3
NOISE, OTHER_NOISE = np.random.default_rng(0).normal(size=(2, 120))
TELLING = 3 * CLASSES + 2 * NOISE


def screened(schema=NEW, **columns):
    got = read(pd.DataFrame(columns).to_parquet(), schema)
    names = pa.array(["red", "green", "blue"]).take(CLASSES)
    found = without_leaks(screen(got.values, got.schema, ROWS, CLASSES), got.schema, ROWS, names)
    return [column.name for column in found.columns], " ".join(found.notes)


@pytest.mark.parametrize(
    "leaks",
    [
        {"isRed": 1 * (CLASSES == 0)},
        {"u": 1 * (CLASSES == 1), "v": np.where(CLASSES == 2, "x", None)},
        {"z": CLASSES + OTHER_NOISE % 1},
        {"stars": 2 * CLASSES + ROWS % 2},
    ],
    ids=" ".join,
)
def test_one_hot_columns_and_scores_are_named_and_left_out_unless_declared(leaks):
    used, notes = screened(x=TELLING, **leaks)
    kept, other_notes = screened(
        NEW.declare(dict.fromkeys(leaks, "number") | {"v": "category"}), x=TELLING, **leaks
    )

    assert (used, kept) == (["x"], ["x", *leaks])
    for each in (notes, other_notes):
        assert "a leak" in each
        assert ", ".join(map(repr, leaks)) in each


def test_a_cut_that_alone_tells_the_class_is_named_and_kept():
    used, notes = screened(x=NOISE, z=CLASSES + OTHER_NOISE % 1)

    assert (used, "read off 'z'" in notes) == (["x", "z"], True)


def test_classes_that_are_far_apart_and_the_trait_of_one_are_no_leaks():
    columns = {"x": TELLING, "far": 20 * CLASSES + OTHER_NOISE, "feathers": 1 * (CLASSES == 0)}

    assert screened(**columns) == (list(columns), "")
