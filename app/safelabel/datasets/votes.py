"""What a dataset's annotations come to, row by row."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import select

from safelabel.datasets.tables import Annotation
from safelabel.db.engine import Database
from safelabel.db.lookup import among
from safelabel.tabular.annotated import LABEL_COLUMN


def standing_votes(
    db: Database, dataset_id: int, last_annotation: int, only: Collection[str] | None = None
) -> list[tuple[str, str, str]]:
    """Each annotator's last word on each row, as (id, annotator, label)."""
    if not last_annotation:
        return []
    query = select(Annotation.number, Annotation.id, Annotation.annotator, Annotation.label)
    with db.read() as session:
        its = query.where(Annotation.dataset_id == dataset_id)
        parts = among(session, its, Annotation.id, only)
        votes = sorted(tuple(row) for part in parts for row in part if row[0] <= last_annotation)
    last = {(row, who): label for _, row, who, label in votes}
    return [(row, who, label) for (row, who), label in last.items() if label is not None]


def tabulate_votes(votes: list[tuple[str, str, str]], ids: pa.Array, labels: pa.Array) -> pa.Table:
    """With the label column's, and with the position of each vote's `row` among `ids`."""
    voted, annotators, classes = (pa.array(each) for each in zip(*votes, strict=True))
    given = np.flatnonzero(labels.is_valid())
    rows = pa.concat_arrays([pa.array(given, pa.int32()), pc.index_in(voted, ids)])
    return pa.table(
        {
            "row": rows,
            "annotator": pa.concat_arrays([pa.repeat(LABEL_COLUMN, len(given)), annotators]),
            "label": pa.concat_arrays([labels.drop_null(), classes]),
        }
    ).filter(rows.is_valid())


def with_majorities(votes: pa.Table, labels: pa.Array, confirmed: NDArray[np.bool_]) -> pa.Array:
    """A tie goes to the earlier vote, and a reviewer's label stays."""
    numbered = votes.append_column("number", pa.array(np.arange(len(votes))))
    tally = numbered.group_by(["row", "label"]).aggregate([("number", "count"), ("number", "min")])
    order = [("row", "ascending"), ("number_count", "descending"), ("number_min", "ascending")]
    tally = tally.sort_by(order)
    rows, first = np.unique(tally["row"].to_numpy(), return_index=True)
    replaced = np.isin(np.arange(len(labels)), rows) & ~confirmed
    leading = tally["label"].take(first[~confirmed[rows]]).combine_chunks()
    return pc.replace_with_mask(labels, pa.array(replaced), leading)
