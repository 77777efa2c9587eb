"""Which of a large dataset's rows a fit reads, and which go to each shard."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np
import pyarrow as pa

from safelabel.datasets.counting import count
from safelabel.datasets.snapshot import Keys, Snapshot, load_keys, load_keys_in_parts
from safelabel.db.engine import Database
from safelabel.learning.contract import Streaming
from safelabel.learning.numerics.arrays import Ints
from safelabel.regrouping import GROUP_ROWS, regrouped


def keys_to_fit(db: Database, snapshot: Snapshot, streaming: Streaming | None, seed: int) -> Keys:
    """Every labeled row, and of more unlabeled rows than the method can use, a random share."""
    n_unlabeled = count(db, snapshot).unlabeled
    if not streaming or n_unlabeled <= streaming.most_unlabeled:
        return load_keys(db, snapshot)
    rng, ids = np.random.default_rng(seed), []
    for part in load_keys_in_parts(db, snapshot):
        is_drawn = np.array(part.labels.is_valid())
        is_drawn[~is_drawn] = (
            rng.random(part.labels.null_count) < streaming.most_unlabeled / n_unlabeled
        )
        ids += part.ids.filter(is_drawn).to_pylist()
    return replace(load_keys(db, snapshot, only=ids), is_sample=True)


def shards_of(
    db: Database, snapshot: Snapshot, most_rows: int, except_at: Ints | tuple[()] = ()
) -> Iterator[pa.Table]:
    """The `id` and `source` of rows that are stored side by side, but for those at some sources."""
    parts = (
        pa.table({"id": keys.ids, "source": keys.sources}).filter(~np.isin(keys.sources, except_at))
        for keys in load_keys_in_parts(db, snapshot)
    )
    for group in regrouped(parts, lambda part: part["source"].to_numpy() // GROUP_ROWS):
        rows, size = group.sort_by("source"), ceil(len(group) / ceil(len(group) / most_rows))
        yield from (rows.slice(start, size) for start in range(0, len(rows), size))
