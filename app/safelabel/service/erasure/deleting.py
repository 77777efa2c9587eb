"""Deleting a dataset or a batch, and with it all that was derived from its rows."""

from sqlalchemy import ColumnElement, exists, select, true
from sqlalchemy.orm import Session

from safelabel.errors import ConflictError
from safelabel.service.datasets import batch_values, batches, catalog, embeddings
from safelabel.service.datasets.snapshot import Snapshot
from safelabel.service.db import blobs, scrubbing, tables
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import ACTIVE, Batch, Dataset, Job, Review, Version
from safelabel.service.erasure import copies
from safelabel.service.erasure.copies import Traces, classes_in_use
from safelabel.service.jobs import attempts


def delete_dataset(db: Database, name: str) -> None:
    what = f"Dataset {name!r}"
    with db.read() as session:
        dataset = catalog.find(session, name)
        _require_unneeded(session, dataset, 0, what)
    _forget_embeddings(db, dataset.id, true())
    with db.write() as session:
        dataset = catalog.find(session, name, lock=True)
        _require_unneeded(session, dataset, 0, what)
        its = session.scalars(select(Batch).filter_by(dataset_id=dataset.id))
        blob_ids = [blob_id for batch in its for blob_id in batch.blob_ids]
        blobs.release(session, blob_ids)
        copies.erase_all_from_jobs(session, dataset.id)
        session.delete(dataset)
        scrubbing.owe(db, session, whole=False)
    _clear_away(db, blob_ids)


def delete_batch(db: Database, name: str, batch_id: str) -> None:
    with db.read() as session:
        dataset = catalog.find(session, name)
        batch, snapshot = _deletable(session, dataset, batch_id), Snapshot.of(dataset)
    _forget_embeddings(db, dataset.id, Batch.id == batch_id)
    kept = classes_in_use(db, snapshot, without=batch)
    with db.write() as session:
        dataset = catalog.find(session, name, lock=True)
        snapshot.require_intact(dataset)
        batch = _deletable(session, dataset, batch_id)
        kept |= classes_in_use(db, Snapshot.of(dataset), since=snapshot.mark)
        blobs.release(session, batch.blob_ids)
        batches.take_out(session, dataset, batch)
        scrubbing.owe(db, session, whole=False)
        if gone := set(dataset.schema["classes"]) - kept:
            traces = Traces.of_classes(gone)
            copies.erase_from_remarks(session, dataset, traces)
            copies.erase_from_jobs(session, dataset.id, traces)
    _clear_away(db, batch.blob_ids)


def _deletable(session: Session, dataset: Dataset, batch_id: str) -> Batch:
    batch = batches.find(session, dataset, batch_id)
    _require_unneeded(session, dataset, batch.position, f"Batch {batch_id}")
    since = exists().where(Review.dataset_id == dataset.id, Review.after_position >= batch.position)
    if session.scalar(select(since)):
        raise ConflictError(f"Batch {batch_id} is part of the trail of reviews made since it came.")
    return batch


def _require_unneeded(session: Session, dataset: Dataset, position: int, what: str) -> None:
    """By a job or version that reads the batches from that position on."""
    # Jobs first: one that finishes between the two checks is then found as a version.
    jobs = select(Job).filter_by(dataset_id=dataset.id).where(Job.last_position >= position)
    if job := session.scalar(jobs.where(Job.status.in_(ACTIVE))):
        raise ConflictError(
            f"{what} is needed by {job.kind} job {job.id}. Cancel it or wait for it to end."
        )
    versions = select(Version).filter_by(dataset_id=dataset.id).where(Version.number.is_not(None))
    if version := session.scalar(versions.where(Version.last_position >= position)):
        raise ConflictError(
            f"{what} is part of the audit trail of model {version.model!r}, version "
            f"{version.number}. Delete the versions trained on it first."
        )


def _forget_embeddings(db: Database, dataset_id: int, wanted: ColumnElement[bool]) -> None:
    """Before the texts go, since nothing else leads to their vectors."""
    if db.first(select(tables.Embedding.encoder).limit(1), {}):
        for texts in batch_values.texts(db, batch_values.find(db, dataset_id, wanted)):
            with db.write() as session:
                embeddings.forget(session, texts)


def _clear_away(db: Database, blob_ids: list[str]) -> None:
    blobs.discard(db, blob_ids)
    attempts.sweep(db)
    scrubbing.scrub(db, whole=False)
