"""Taking rows out of a dataset's own tables.

A batch's Parquet is written anew with blanks in their places, so that all other rows stay where
versions know them to be.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from sqlalchemy import delete
from sqlalchemy.orm import Session

from safelabel.datasets import batch_keys, batch_values
from safelabel.datasets.storage import pieces_of, staged_table
from safelabel.datasets.tables import AdvisedRow, Annotation, Batch, BatchKey, Dataset, Review
from safelabel.db import blobs
from safelabel.db.engine import Database
from safelabel.db.lookup import in_parts
from safelabel.db.tables import Blob


class Replacement(NamedTuple):
    batch_id: str
    column: str
    blob_id: str


@contextmanager
def blanked(db: Database, dataset_id: int, keys: pa.Table) -> Iterator[list[Replacement]]:
    """Staged copies of the blobs that hold these keys of batches, without them."""
    replacements = []
    with ExitStack() as staging:

        def replace(batch_id: str, column: str, pieces: Iterator[pa.Table]) -> None:
            blob_id = staging.enter_context(staged_table(db, pieces))
            replacements.append(Replacement(batch_id, column, blob_id))

        for large in batch_keys.large_batches(db, dataset_id, set(keys["position"].to_pylist())):
            stored = batch_keys.read_large(db, large).select(["id", "label"])
            replace(large.id, "keys_blob", iter([_without_ids(stored, keys["id"].unique())]))
        sources = keys["source"].drop_null().to_numpy()
        for batch, file in batch_values.opened(db, batch_values.holding(db, dataset_id, sources)):
            replace(batch.id, "values_blob", _without_places(file, batch.places_of(sources)))
        yield replacements


def erase(
    session: Session, dataset: Dataset, ids: Collection[str], replacements: list[Replacement]
) -> None:
    for batch_id, column, blob_id in replacements:
        batch = session.get_one(Batch, batch_id)
        old = getattr(batch, column)
        setattr(batch, column, blob_id)
        batch.opening = batch.opening and batch.sha256
        blobs.claim(session, blob_id)
        session.execute(delete(Blob).filter_by(id=old))
    for table in (BatchKey, Review, Annotation, AdvisedRow):
        for some in in_parts(ids):
            session.execute(delete(table).where(table.dataset_id == dataset.id, table.id.in_(some)))
    dataset.mark_rewritten()


def _without_ids(keys: pa.Table, ids: pa.Array) -> pa.Table:
    is_erased = pc.is_in(keys["id"], ids)
    return pa.table(
        {
            "id": pc.if_else(is_erased, batch_keys.ERASED, keys["id"]),
            "label": pc.if_else(is_erased, None, keys["label"]),
        }
    )


def _without_places(file: pq.ParquetFile, places: NDArray[np.intp]) -> Iterator[pa.Table]:
    start = 0
    for piece in pieces_of(file):
        rows = np.arange(len(piece))
        # A null index gives a row of nulls.
        yield piece.take(pa.array(rows, mask=np.isin(start + rows, places)))
        start += len(piece)
