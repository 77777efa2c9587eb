"""Appending batches to a dataset, each whole or not at all."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import delete as delete_rows
from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from safelabel.datasets import batch_keys, label_changes, vote_storage
from safelabel.datasets import service as datasets
from safelabel.datasets.counting import count
from safelabel.datasets.dry_runs import dry_run
from safelabel.datasets.review_effects import load_effects, overruled_by
from safelabel.datasets.schemas import BatchAnswer, BatchOptions, BatchPreview
from safelabel.datasets.snapshot import Snapshot, load_keys
from safelabel.datasets.storage import staged_table, table_writer
from safelabel.datasets.tables import Annotation, Batch, BatchKey, Dataset, Review
from safelabel.db import blobs
from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.db.paging import paginate
from safelabel.errors import ConflictError, NotFoundError
from safelabel.idempotency import Idempotency
from safelabel.schemas import Page, Paging
from safelabel.tabular.batch import ParsedBatch, parse_batch
from safelabel.tabular.expected import Expected
from safelabel.tabular.limits import Limits
from safelabel.tabular.reader import Upload, read_table
from safelabel.tabular.schema import Notation, Schema
from safelabel.tabular.source import Source
from safelabel.tabular.spelling import quote_some

_COUNTED_EVERY = 20
"""Batches. Whoever next asks for the counts then has little to catch up on."""


def append(
    db: Database,
    name: str,
    upload: Upload,
    options: BatchOptions,
    limits: Limits,
    idempotency_key: str | None,
) -> BatchAnswer:
    request = upload.sha256 + options.model_dump_json(exclude_defaults=True)
    idempotency = Idempotency(idempotency_key, hashlib.sha256(request.encode()).hexdigest())
    with db.read() as session:
        dataset = datasets.find(session, name)
        if earlier := _replay(session, dataset, idempotency):
            return BatchAnswer.model_validate(earlier)
    source = read_table(
        upload.file, options, limits, Expected.of(Schema.model_validate(dataset.schema))
    )
    batch = None
    while batch is None:
        with table_writer() as values:
            snapshot = datasets.snapshot_of(db, name)
            parsed = _parse(db, snapshot, source, options, values.write)
            stored = values.finish() if parsed.has_values else None
            batch = _store(db, snapshot, parsed, stored, upload, idempotency)
    if batch.position % _COUNTED_EVERY == 0:
        # The batch is stored, whatever comes of this.
        with suppress(NotFoundError, *UNAVAILABLE):
            count(db, datasets.snapshot_of(db, name))
    return BatchAnswer.model_validate(batch)


def preview(
    db: Database, name: str, upload: Upload, options: BatchOptions, limits: Limits
) -> BatchPreview:
    """Read and check the whole batch as `append` does, and store nothing."""
    snapshot = datasets.snapshot_of(db, name)
    source = read_table(upload.file, options, limits, Expected.of(snapshot.table_schema))
    return dry_run(source, partial(_parse, db, snapshot, source, options))


def list_all(db: Database, name: str, paging: Paging) -> Page[BatchAnswer]:
    with db.read() as session:
        batches = select(Batch).where(Batch.dataset_id == datasets.find(session, name).id)
        return paginate(session, batches, Batch.position, paging, BatchAnswer.model_validate)


def get(db: Database, name: str, batch_id: str) -> BatchAnswer:
    with db.read() as session:
        return BatchAnswer.model_validate(_find(session, datasets.find(session, name), batch_id))


def delete(
    db: Database, name: str, batch_id: str, checks: Sequence[datasets.DeletionCheck]
) -> None:
    with db.write() as session:
        dataset = datasets.find(session, name, lock=True)
        batch = _find(session, dataset, batch_id)
        for check in checks:
            check(session, datasets.Deletion(dataset.id, batch.position, f"Batch {batch_id}"))
        since = exists().where(
            Review.dataset_id == dataset.id, Review.after_position >= batch.position
        )
        if session.scalar(select(since)):
            raise ConflictError(
                f"Batch {batch_id} is part of the trail of reviews made since it came."
            )
        blobs.release(session, batch.blob_ids)
        _take_out(session, dataset, batch)
        remaining = exists().where(Batch.dataset_id == dataset.id)
        if not session.scalar(select(remaining.where(Batch.values_blob.is_not(None)))):
            dataset.schema = {**dataset.schema, "columns": [], "habits": Notation().model_dump()}
        if not (
            dataset.last_annotation or session.scalar(select(remaining.where(Batch.labeled > 0)))
        ):
            dataset.schema = {**dataset.schema, "classes": []}
    blobs.discard(db, batch.blob_ids)


def _take_out(session: Session, dataset: Dataset, batch: Batch) -> None:
    """Later rows move up. No version can point to them, as it would need this batch too."""
    session.execute(delete_rows(BatchKey).filter_by(dataset_id=dataset.id, position=batch.position))
    if batch.first_vote:
        own = Annotation.number.between(batch.first_vote, batch.last_vote)
        session.execute(delete_rows(Annotation).where(Annotation.dataset_id == dataset.id, own))
    for table, source in ((Batch, Batch.first_source), (BatchKey, BatchKey.source)):
        later = update(table).where(table.dataset_id == dataset.id, table.position > batch.position)
        session.execute(later.values({source: source - batch.stored_rows}))
    session.delete(batch)
    dataset.batches -= 1
    dataset.stored_rows -= batch.stored_rows
    dataset.mark_rewritten()


def _parse(
    db: Database,
    snapshot: Snapshot,
    source: Source,
    options: BatchOptions,
    keep: Callable[[pa.Table], None],
) -> ParsedBatch:
    parsed = parse_batch(source, snapshot.table_schema, options, options.unlabeled, keep)
    ids = parsed.ids.values
    only = ids.drop_null().to_pylist() if len(ids) <= batch_keys.MOST_INDEXED else None
    if not parsed.has_values:
        known = load_keys(db, snapshot, with_excluded=True, only=only).ids
        fault = "is not in the dataset, and a batch of only ids and labels cannot add rows"
        parsed.ids.refuse(pc.invert(pc.is_in(ids, known)), fault)
    effects = load_effects(db, snapshot.dataset_id, snapshot.last_review, only)
    if rows := overruled_by(effects, ids, parsed.labels):
        parsed.warnings.append(
            f"This batch overrules the reviewed labels of {quote_some(rows)}. To keep them, delete "
            "the batch, and send it with those labels corrected or empty."
        )
    reviewed = [row for row, effect in effects.items() if effect.label]
    keys = pa.table({"id": ids, "label": parsed.labels})
    parsed.warnings.extend(label_changes.warnings(db, snapshot, keys, reviewed))
    if not parsed.votes:
        return parsed
    vote_storage.require_few(len(parsed.votes))
    votes = vote_storage.in_one_spelling(db, snapshot, parsed.votes, parsed.warnings)
    return replace(parsed, votes=votes)


def _store(
    db: Database,
    snapshot: Snapshot,
    parsed: ParsedBatch,
    values: memoryview | None,
    upload: Upload,
    idempotency: Idempotency,
) -> Batch | None:
    """Publish the batch, or give None if what it was checked against has changed."""
    keys = pa.table({"id": parsed.ids.values, "label": parsed.labels})
    with ExitStack() as staging:
        batch = Batch(
            labeled=len(parsed.labels) - parsed.labels.null_count,
            unlabeled=parsed.labels.null_count,
            warnings=parsed.warnings,
            sha256=upload.sha256,
            idempotency_key=idempotency.key,
            fingerprint=idempotency.fingerprint,
        )
        if len(keys) > batch_keys.MOST_INDEXED:
            batch.keys_blob = staging.enter_context(staged_table(db, [keys]))
        if values is not None:
            batch.values_blob = staging.enter_context(blobs.staged(db, values))
        with db.write() as session:
            dataset = datasets.find(session, snapshot.name, lock=True)
            if earlier := _replay(session, dataset, idempotency):
                return earlier
            fits = Schema.model_validate(dataset.schema) in (snapshot.table_schema, parsed.schema)
            if not (fits and snapshot.is_intact(dataset)):
                return None
            dataset.schema = parsed.schema.model_dump()
            _put_in(session, dataset, batch)
            if not batch.keys_blob:
                batch_keys.index(db, session, batch, keys)
            if parsed.votes:
                batch.first_vote = dataset.last_annotation + 1
                vote_storage.store(db, session, dataset, parsed.votes)
                batch.last_vote = dataset.last_annotation
            for blob_id in batch.blob_ids:
                blobs.claim(session, blob_id)
    return batch


def _put_in(session: Session, dataset: Dataset, batch: Batch) -> None:
    batch.dataset_id, batch.first_source = dataset.id, dataset.stored_rows
    batch.position = dataset.last_position = dataset.last_position + 1
    session.add(batch)
    dataset.batches += 1
    dataset.stored_rows += batch.stored_rows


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
