"""Appending batches to a dataset, each whole or not at all."""

from contextlib import ExitStack

import pyarrow.compute as pc
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.datasets import service as datasets
from app.datasets.schemas import BatchAnswer
from app.datasets.snapshot import Snapshot, load_keys, to_parquet
from app.datasets.tables import Batch, Dataset
from app.db import blobs
from app.db.engine import Database
from app.db.paging import paginate
from app.errors import NotFoundError
from app.idempotency import Idempotency
from app.schemas import Page, Paging
from app.tabular import cells
from app.tabular.batch import ParsedBatch, parse_batch
from app.tabular.reader import Upload, read_table
from app.tabular.schema import Schema


def append(db: Database, name: str, upload: Upload, idempotency_key: str | None) -> BatchAnswer:
    idempotency = Idempotency(idempotency_key, upload.sha256)
    with db.read() as session:
        if earlier := _replay(session, datasets.find(session, name), idempotency):
            return BatchAnswer.model_validate(earlier)
    table = read_table(upload)
    batch = None
    while batch is None:
        with db.read() as session:
            snapshot = Snapshot.take(session, datasets.find(session, name))
        parsed = parse_batch(table, snapshot.table_schema)
        if parsed.values is None:
            _require_known_ids(db, snapshot, parsed)
        batch = _store(db, snapshot, parsed, upload, idempotency)
    return BatchAnswer.model_validate(batch)


def list_all(db: Database, name: str, paging: Paging) -> Page[BatchAnswer]:
    with db.read() as session:
        batches = select(Batch).where(Batch.dataset_id == datasets.find(session, name).id)
        return paginate(session, batches, Batch.position, paging, BatchAnswer.model_validate)


def get(db: Database, name: str, batch_id: str) -> BatchAnswer:
    with db.read() as session:
        return BatchAnswer.model_validate(_find(session, datasets.find(session, name), batch_id))


def delete(db: Database, name: str, batch_id: str) -> None:
    with db.write() as session:
        dataset = datasets.find(session, name, lock=True)
        batch = _find(session, dataset, batch_id)
        datasets.require_unused(session, dataset, f"Batch {batch_id}", batch.position)
        blobs.release(session, batch.blob_ids)
        session.delete(batch)
        dataset.mark_changed()
        with_values = exists().where(Batch.dataset_id == dataset.id, Batch.values_blob.is_not(None))
        if not session.scalar(select(with_values)):
            dataset.schema = {**dataset.schema, "columns": []}
    blobs.discard(db, batch.blob_ids)


def _store(
    db: Database, snapshot: Snapshot, parsed: ParsedBatch, upload: Upload, idempotency: Idempotency
) -> Batch | None:
    """Publish the batch, or give None if another changed the schema that it was read with."""
    unlabeled = parsed.keys["label"].null_count
    with ExitStack() as staging:
        batch = Batch(
            labeled=len(parsed.keys) - unlabeled,
            unlabeled=unlabeled,
            warnings=parsed.warnings,
            sha256=upload.sha256,
            keys_blob=staging.enter_context(blobs.staged(db, to_parquet(parsed.keys))),
            idempotency_key=idempotency.key,
            fingerprint=idempotency.fingerprint,
        )
        if parsed.values is not None:
            batch.values_blob = staging.enter_context(blobs.staged(db, to_parquet(parsed.values)))
        with db.write() as session:
            dataset = datasets.find(session, snapshot.name, lock=True)
            if earlier := _replay(session, dataset, idempotency):
                return earlier
            if Schema.model_validate(dataset.schema) != snapshot.table_schema:
                return None
            dataset.schema = parsed.schema.model_dump()
            dataset.last_position += 1
            dataset.mark_changed()
            batch.dataset_id, batch.position = dataset.id, dataset.last_position
            session.add(batch)
            for blob_id in batch.blob_ids:
                blobs.claim(session, blob_id)
    return batch


def _require_known_ids(db: Database, snapshot: Snapshot, parsed: ParsedBatch) -> None:
    ids = parsed.keys["id"]
    unknown = pc.invert(pc.is_in(ids, load_keys(db, snapshot).ids))
    fault = "is not in the dataset, and a batch of only ids and labels cannot add rows"
    cells.refuse(parsed.schema.id_column, ids, unknown, fault)


def _replay(session: Session, dataset: Dataset, idempotency: Idempotency) -> Batch | None:
    if idempotency.key is None:
        return None
    same_key = (Batch.dataset_id == dataset.id) & (Batch.idempotency_key == idempotency.key)
    if earlier := session.scalar(select(Batch).where(same_key)):
        idempotency.require_same(earlier.fingerprint)
    return earlier


def _find(session: Session, dataset: Dataset, batch_id: str) -> Batch:
    batch = session.get(Batch, batch_id)
    if batch is None or batch.dataset_id != dataset.id:
        raise NotFoundError(f"Dataset {dataset.name!r} has no batch {batch_id!r}.")
    return batch
