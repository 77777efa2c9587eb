"""What a new batch does to the labels that earlier batches gave its rows."""

from collections.abc import Collection
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from safelabel.datasets import batch_keys
from safelabel.datasets.snapshot import Snapshot
from safelabel.datasets.tables import Batch
from safelabel.db.engine import Database

_HASHES_KEPT = 2**23


def warnings(
    db: Database, snapshot: Snapshot, keys: pa.Table, reviewed: Collection[str]
) -> list[str]:
    """`keys` are the batch's `id` and `label`. A reviewed row has a warning of its own."""
    ids = keys["id"]
    if ids.null_count or not snapshot.stored_rows:
        return []
    earlier = _earlier_keys(db, snapshot, ids)
    labeled = earlier["id"].filter(earlier["label"].is_valid())
    is_reviewed = pc.is_in(ids, pa.array(reviewed, pa.string()))
    keys = keys.filter(pc.and_not(pc.is_in(ids, labeled), is_reviewed))
    latest_first = earlier.filter(pc.is_in(earlier["id"], keys["id"]))[::-1]
    before = latest_first["label"].take(pc.index_in(keys["id"], latest_first["id"]))
    counts = {
        "cleared": pc.sum(pc.and_(before.is_valid(), keys["label"].is_null())).as_py(),
        "changed": pc.sum(pc.not_equal(before, keys["label"])).as_py(),
    }
    told = [
        f"{count:,} {'label was' if count == 1 else 'labels were'} {what}"
        for what, count in counts.items()
        if count
    ]
    if not told:
        return []
    return [
        f"{' and '.join(told)}, since a row with a known id replaces the earlier one. Deleting "
        "this batch undoes that."
    ]


def _earlier_keys(db: Database, snapshot: Snapshot, ids: pa.ChunkedArray) -> pa.Table:
    """Those with these ids at least, in the order in which they came."""
    dataset_id, positions = snapshot.dataset_id, range(snapshot.last_position + 1)
    if len(ids) > batch_keys.MOST_INDEXED:
        return batch_keys.read(db, dataset_id, positions)
    only = ids.to_pylist()
    hashes = _hashes(only)
    for batch in batch_keys.large_batches(db, dataset_id, positions):
        held = _held_hashes(db, batch)
        if (held.take(held.searchsorted(hashes), mode="clip") == hashes).any():
            return batch_keys.read(db, dataset_id, positions, only)
    return batch_keys.read_small(db, dataset_id, positions, only)


@cached(LRUCache(_HASHES_KEPT, len), key=lambda _, batch: batch.keys_blob, lock=Lock())
def _held_hashes(db: Database, batch: Batch) -> NDArray[np.int64]:
    """Kept, so that a feed of new rows need not open a large batch each time."""
    return np.sort(_hashes(batch_keys.read_large(db, batch)["id"].to_pylist()))


def _hashes(ids: list[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, ids), np.int64, len(ids))
