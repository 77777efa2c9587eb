"""Reading a dataset back, a page or a whole file at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from safelabel.datasets import batch_values
from safelabel.datasets import service as datasets
from safelabel.datasets.review_effects import load_effects
from safelabel.datasets.rows.schemas import RowFilter, RowPage
from safelabel.datasets.snapshot import Keys, Snapshot, load_keys
from safelabel.db.engine import Database
from safelabel.settings import MEGABYTE
from safelabel.tabular.export import FileFormat, export
from safelabel.tabular.values import as_json_rows

_FIRST_ROWS = 100
"""They show how large rows are, and so how many make `_BYTES_AT_ONCE`."""
_BYTES_AT_ONCE = 16 * MEGABYTE


def page(db: Database, name: str, wanted: RowFilter) -> RowPage:
    """A page of large rows is cut short. Its cursor outlasts new batches and reviews."""
    snapshot = datasets.snapshot_of(db, name)
    keys = _keys(db, snapshot, wanted)
    start = stop = int(keys.arrivals.searchsorted(int(wanted.cursor or 0)))
    items, n_bytes = [], 0
    for part in _parts(db, snapshot, keys, range(start, len(keys.ids))[: wanted.limit]):
        items += as_json_rows(part)
        stop += len(part)
        if (n_bytes := n_bytes + part.nbytes) >= _BYTES_AT_ONCE / 2:
            break
    return RowPage(items=items, next=str(keys.arrivals[stop]) if stop < len(keys.ids) else None)


def as_file(db: Database, name: str, wanted: RowFilter, kind: FileFormat) -> Iterator[bytes]:
    snapshot = datasets.snapshot_of(db, name)
    keys = _keys(db, snapshot, wanted)
    schema = _read(db, snapshot, keys, range(0)).schema
    return export(schema, _parts(db, snapshot, keys, range(len(keys.ids))), kind)


def _keys(db: Database, snapshot: Snapshot, wanted: RowFilter) -> Keys:
    only = None if wanted.id is None else [wanted.id]
    if wanted.excluded:
        effects = load_effects(db, snapshot.dataset_id, snapshot.last_review, only)
        only = [row for row, effect in effects.items() if effect.excluded]
    return load_keys(db, snapshot, with_excluded=wanted.excluded, only=only)


def _parts(db: Database, snapshot: Snapshot, keys: Keys, rows: range) -> Iterator[pa.Table]:
    size = _FIRST_ROWS
    while rows:
        yield (part := _read(db, snapshot, keys, rows[:size]))
        rows, size = rows[size:], 1 + len(part) * _BYTES_AT_ONCE // part.nbytes


def _read(db: Database, snapshot: Snapshot, keys: Keys, rows: range) -> pa.Table:
    schema, places = snapshot.table_schema, np.arange(rows.start, rows.stop)
    values = batch_values.read(db, snapshot.dataset_id, schema, keys.sources[places])
    # Deleting a batch moves the later values, which would then go out under the wrong ids.
    with db.read() as session:
        snapshot.require_intact(datasets.find(session, snapshot.name))
    return pa.table(
        [keys.ids.take(places), *values.columns, keys.labels.take(places)],
        [schema.id_column, *values.column_names, schema.label_column],
    )
