"""How large a dataset will be once it is loaded, told from its counts and its first rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from safelabel.datasets.schemas import Counts
from safelabel.datasets.snapshot import Keys, Snapshot
from safelabel.learning.contract import Size
from safelabel.tabular.encoder import expected_width, feature_type


@dataclass(frozen=True)
class Extent:
    counts: Counts
    features: int
    texts: int
    key_bytes: int
    table_bytes: int
    """Of the typed values, which only a method that takes extras keeps once they are encoded."""

    @classmethod
    def of(cls, snapshot: Snapshot, counts: Counts, keys: Keys, first: pa.Table) -> Self:
        """`keys` are those of the `first` rows."""
        schema, n_rows = snapshot.table_schema, counts.rows
        features = sum(
            expected_width(column, first[column.name], schema.notation, n_rows)
            for column in schema.features
        )
        texts = sum(column.type == "text" for column in schema.features)
        # Putting rows that were replaced back in their places makes a copy of all.
        n_held = n_rows * (1 + (snapshot.stored_rows > n_rows + counts.excluded))
        key_bytes = keys.ids.nbytes + keys.labels.nbytes + keys.sources.nbytes
        key_bytes = key_bytes * n_rows // max(len(keys.ids), 1)
        return cls(counts, features, texts, key_bytes, n_held * (first.nbytes // len(first)))

    @property
    def size(self) -> Size:
        counts = self.counts
        return Size(counts.rows, counts.labeled, self.features, len(counts.classes), self.texts)

    @property
    def feature_bytes(self) -> int:
        n_values = self.counts.rows * self.features
        return n_values * np.dtype(feature_type(n_values)).itemsize
