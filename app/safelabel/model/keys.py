"""The id and label of each row of a table, and where its values are."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from safelabel.schemas.datasets import Counts
from safelabel.tables.schema import TaskName
from safelabel.tables.targets import count_classes

_COLUMNS = ("ids", "labels", "sources", "arrivals", "confirmed")


@dataclass(frozen=True)
class Keys:
    """Each row of a dataset once, in the order in which its id first came."""

    ids: pa.Array
    labels: pa.Array
    sources: NDArray[np.intp]
    """Where each row's values are, counting through all batches that have values."""
    arrivals: NDArray[np.intp]
    """When each row's id first came. It rises with the rows."""
    confirmed: NDArray[np.bool_]
    """Whether each row's label is one that a reviewer gave or confirmed."""
    excluded: int = 0
    """How many rows are left out here because of a review."""
    votes: pa.Table | None = None
    """Where there are annotations: `row`, `annotator` and `label`. `labels` has their majority."""
    is_sample: bool = False
    """Whether unlabeled rows were left out at random."""
    task: TaskName = "classification"

    @property
    def labeled(self) -> NDArray[np.intp]:
        """The positions of the labeled rows."""
        return np.flatnonzero(self.labels.is_valid())

    def counts(self) -> Counts:
        return Counts(
            rows=len(self.ids),
            labeled=len(self.ids) - self.labels.null_count,
            unlabeled=self.labels.null_count,
            excluded=self.excluded,
            classes=count_classes(self.labels, self.task),
        )

    def only(self, rows: NDArray[np.integer]) -> "Keys":
        ids, labels = self.ids.take(rows), self.labels.take(rows)
        return Keys(
            ids,
            labels,
            self.sources[rows],
            self.arrivals[rows],
            self.confirmed[rows],
            task=self.task,
        )

    def since(self, arrival: int) -> "Keys":
        return self.only(np.flatnonzero(self.arrivals >= arrival))

    def as_table(self) -> pa.Table:
        return pa.table({name: getattr(self, name) for name in _COLUMNS})

    @classmethod
    def of_table(cls, table: pa.Table, task: TaskName) -> "Keys":
        ids, labels, *numbers = (table[name].combine_chunks() for name in _COLUMNS)
        sources, arrivals, confirmed = map(np.asarray, numbers)
        return cls(ids, labels, sources, arrivals, confirmed, task=task)

    def by_id(self) -> dict[str, str | None]:
        return dict(zip(self.ids.to_pylist(), self.labels.to_pylist(), strict=True))
