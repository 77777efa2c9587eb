"""How large a dataset will be once it is loaded, told from its counts and its first rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from safelabel.datasets.schemas import Counts
from safelabel.datasets.snapshot import Keys, Snapshot
from safelabel.learning.contract import Size, Streaming
from safelabel.tabular.encoder import expected_width, feature_type


@dataclass(frozen=True)
class Extent:
    counts: Counts
    rows_read: int
    """By the fit. A method that streams leaves the others to its shards."""
    features: int
    texts: int
    key_bytes: int
    table_bytes: int
    """Of the typed values, which only a method that takes extras keeps once they are encoded."""
    votes: int
    """At most. Where there are any, the label column's count as votes too."""

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        counts: Counts,
        keys: Keys,
        first: pa.Table,
        streaming: Streaming | None,
    ) -> Self:
        """`keys` are those of the `first` rows."""
        schema, n_rows = snapshot.table_schema, counts.rows
        if streaming:
            n_rows = min(n_rows, counts.labeled + streaming.most_unlabeled)
        features = sum(
            expected_width(column, first[column.name], schema.notation, n_rows)
            for column in schema.features
        )
        texts = sum(column.type == "text" for column in schema.features)
        # Putting rows that were replaced back in their places makes a copy of all.
        n_held = n_rows * (1 + (snapshot.stored_rows > counts.rows + counts.excluded))
        key_bytes = keys.ids.nbytes + keys.labels.nbytes + keys.sources.nbytes
        key_bytes = key_bytes * n_rows // max(len(keys.ids), 1)
        table_bytes = n_held * (first.nbytes // len(first))
        votes = snapshot.last_annotation and snapshot.last_annotation + counts.labeled
        return cls(counts, n_rows, features, texts, key_bytes, table_bytes, votes)

    @property
    def size(self) -> Size:
        counts = self.counts
        return Size(self.rows_read, counts.labeled, self.features, len(counts.classes), self.texts)

    @property
    def feature_bytes(self) -> int:
        n_values = self.rows_read * self.features
        return n_values * np.dtype(feature_type(n_values)).itemsize
