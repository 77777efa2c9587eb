"""What only shows on a table of many pieces."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from safelabel.service.datasets.catalog import snapshot_of
from safelabel.service.datasets.snapshot import load_at
from safelabel.service.db.blobs import CHUNK_BYTES
from tests.support.working import prepared

N_ROWS, N_COLUMNS = 60_000, 12


@pytest.fixture
def values(api):
    """With heavy tails, whose encoding depends on which rows were sampled."""
    values = np.random.default_rng(0).lognormal(size=(N_ROWS, N_COLUMNS))
    keys = {"id": np.arange(N_ROWS), "label": ["a", "b"] * 20 + [None] * (N_ROWS - 40)}
    table = pa.table(keys | {f"x{j}": cells for j, cells in enumerate(values.T)})
    pq.write_table(table, file := io.BytesIO())
    api.create(file.getvalue())
    return values


@pytest.mark.both_databases
def test_any_row_is_read_back_alone(db, values):
    assert values.nbytes > CHUNK_BYTES

    for row in range(N_ROWS - 1, 0, -7_000):
        (found,) = load_at(db, snapshot_of(db, "d"), [row]).to_pylist()
        assert list(found.values()) == values[row].tolist()


@pytest.mark.usefixtures("values")
def test_excluding_a_label_leaves_the_features_of_the_other_rows_as_they_were(api, db):
    before = prepared(db)
    api.post("/v1/datasets/d/reviews", {"reviews": [{"id": "0", "action": "exclude"}]})

    after = prepared(db)

    assert np.array_equal(after.training.table, before.training.table[1:])


@pytest.mark.usefixtures("values")
def test_loading_reports_its_progress_piece_by_piece(db):
    told = []

    prepared(db, progress=lambda _, done: told.append(done))

    assert told == sorted(told)
    assert len(set(told)) > 4
