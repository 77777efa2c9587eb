"""Appending batches to a dataset, each whole or not at all, and showing what one would bring."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import delete as delete_rows
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from safelabel.errors import ConflictError, InvalidInputError, NotFoundError
from safelabel.schemas.common import Page, Paging
from safelabel.schemas.datasets import (
    BatchAnswer,
    BatchOptions,
    BatchPreview,
    Choices,
    PreviewOptions,
    TablePreview,
    WeakSettings,
)
from safelabel.service.datasets import batch_keys, catalog, overlap, votes
from safelabel.service.datasets.catalog import count
from safelabel.service.datasets.overlap import Overlap
from safelabel.service.datasets.snapshot import Snapshot, with_majorities
from safelabel.service.db import blobs
from safelabel.service.db.blobs import staged_table, table_writer
from safelabel.service.db.engine import UNAVAILABLE, Database
from safelabel.service.db.queries import Idempotency, paginate
from safelabel.service.db.tables import Annotation, Batch, BatchKey, Dataset
from safelabel.tables import weak_labels
from safelabel.tables.batch import ParsedBatch, parse_batch
from safelabel.tables.key_columns import id_candidates, label_candidates
from safelabel.tables.limits import Limits
from safelabel.tables.names import name_key, quote_some
from safelabel.tables.reader import Upload, read_table
from safelabel.tables.schema import Notation, Schema
from safelabel.tables.source import Expected, Source
from safelabel.tables.targets import count_classes, typed
from safelabel.tables.values import as_json_rows

_COUNTED_EVERY = 20
"""Batches. Whoever next asks for the counts then has little to catch up on."""

_ROWS_SHOWN = 5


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
        dataset = catalog.find(session, name)
        if earlier := _replay(session, dataset, idempotency):
            return BatchAnswer.model_validate(earlier)
    source = _read(upload, Schema.model_validate(dataset.schema), options, limits)
    batch = None
    while batch is None:
        with table_writer() as values:
            snapshot = catalog.snapshot_of(db, name)
            try:
                parsed, found = _parse(db, snapshot, source, options, upload, values.write)
            except ConflictError:
                # It may be in conflict only with its own first sending, which has just come in.
                with db.read() as session:
                    if batch := _replay(session, dataset, idempotency):
                        break
                raise
            stored = values.finish() if parsed.has_values else None
            batch = _store(db, snapshot, parsed, found, stored, upload, idempotency)
    if batch.position % _COUNTED_EVERY == 0:
        # The batch is stored, whatever comes of this.
        with suppress(NotFoundError, *UNAVAILABLE):
            count(db, catalog.snapshot_of(db, name))
    return BatchAnswer.model_validate(batch)


def preview(
    db: Database, name: str, upload: Upload, options: BatchOptions, limits: Limits
) -> BatchPreview:
    """Read and check the whole batch as `append` does, and store nothing."""
    snapshot = catalog.snapshot_of(db, name)
    source = _read(upload, snapshot.table_schema, options, limits)
    parsed, found = _parse(db, snapshot, source, options, upload)
    return _describe(parsed, source, len(found.known))


def preview_table(upload: Upload, options: PreviewOptions, limits: Limits) -> TablePreview:
    """A refusal of the settings still tells what there is to choose from."""
    weak = WeakSettings(weak_label_columns=options.weak_label_columns)
    schema = options.first_schema(options.types, weak)
    source = read_table(upload.file, options, limits, Expected.of(schema))
    choices = Choices(
        header=list(source.names.values()),
        id_candidates=id_candidates(source),
        label_candidates=label_candidates(source),
    )
    try:
        parsed = parse_batch(source, schema, options, options.unlabeled)
        parsed.warnings.extend(_warnings_on_answers(parsed, {}))
        batch = _describe(parsed, source)
        if not batch.columns:
            raise InvalidInputError("The table has no column besides its ids and labels.")
    except InvalidInputError as error:
        error.facts = dict(choices)
        raise
    return TablePreview(**dict(batch), **dict(choices))


def list_all(db: Database, name: str, paging: Paging) -> Page[BatchAnswer]:
    with db.read() as session:
        batches = select(Batch).where(Batch.dataset_id == catalog.find(session, name).id)
        return paginate(session, batches, Batch.position, paging, BatchAnswer.model_validate)


def get(db: Database, name: str, batch_id: str) -> BatchAnswer:
    with db.read() as session:
        return BatchAnswer.model_validate(find(session, catalog.find(session, name), batch_id))


def find(session: Session, dataset: Dataset, batch_id: str) -> Batch:
    batch = session.get(Batch, batch_id)
    if batch is None or batch.dataset_id != dataset.id:
        raise NotFoundError(f"Dataset {dataset.name!r} has no batch {batch_id!r}.")
    return batch


def take_out(session: Session, dataset: Dataset, batch: Batch) -> None:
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
    if not dataset.stored_rows:
        dataset.schema = {**dataset.schema, "columns": [], "habits": Notation().model_dump()}


def _read(upload: Upload, schema: Schema, options: BatchOptions, limits: Limits) -> Source:
    """With the label column under the dataset's name for it."""
    theirs, ours = options.label_column or schema.label_column, schema.label_column
    expected = Expected.of(schema.model_copy(update={"label_column": theirs}))
    source = read_table(upload.file, options, limits, expected)
    if name_key(theirs) == name_key(ours):
        return source
    if theirs not in source or ours in source or theirs in Expected.of(schema):
        raise InvalidInputError(
            f"label_column: the table must have {theirs!r} in place of {ours!r}, and the dataset "
            "must not have it."
        )
    return source.renamed(theirs, ours)


def _parse(
    db: Database,
    snapshot: Snapshot,
    source: Source,
    options: BatchOptions,
    upload: Upload,
    keep: Callable[[pa.Table], None] = lambda _: None,
) -> tuple[ParsedBatch, Overlap]:
    parsed = parse_batch(source, snapshot.table_schema, options, options.unlabeled, keep)
    found = overlap.check(db, snapshot, source, parsed, options, upload.sha256)
    parsed.warnings.extend(found.warnings)
    if parsed.answers:
        parsed.warnings.extend(_warnings_on_answers(parsed, count(db, snapshot).classes))
    if parsed.votes:
        votes.require_few(len(parsed.votes))
        spelt = votes.in_one_spelling(db, snapshot, parsed.votes, parsed.warnings)
        parsed = replace(parsed, votes=spelt)
    return parsed, found


def _warnings_on_answers(parsed: ParsedBatch, earlier_labels: Mapping[str, int]) -> list[str]:
    """Of the weak sources, by the classes that a job would now have."""
    labels = Counter(earlier_labels) + Counter(
        count_classes(_with_majorities(parsed), parsed.schema.task)
    )
    classes = weak_labels.classes_with(parsed.answers, parsed.schema, labels, labels.total())
    warnings = weak_labels.stray_warnings(parsed.answers, classes)
    if new := [name for name in classes if name not in (*labels, *parsed.schema.classes)]:
        warnings.append(
            f"Classes were taken from the weak labels: {quote_some(new, 20)}. To settle which "
            "there are, list them in `declared_classes`."
        )
    return warnings


def _store(
    db: Database,
    snapshot: Snapshot,
    parsed: ParsedBatch,
    found: Overlap,
    values: IO[bytes] | None,
    upload: Upload,
    idempotency: Idempotency,
) -> Batch | None:
    """Publish the batch, or give None if what it was checked against has changed."""
    keys = found.keys
    with ExitStack() as staging:
        batch = Batch(
            labeled=len(parsed.labels) - parsed.labels.null_count,
            unlabeled=parsed.labels.null_count,
            added=found.added,
            warnings=parsed.warnings,
            sha256=upload.sha256,
            opening=found.opening,
            idempotency_key=idempotency.key,
            fingerprint=idempotency.fingerprint,
        )
        if len(keys) > batch_keys.MOST_INDEXED:
            batch.keys_blob = staging.enter_context(staged_table(db, [keys]))
        if values is not None:
            batch.values_blob = staging.enter_context(blobs.staged(db, values))
        with db.write() as session:
            dataset = catalog.find(session, snapshot.name, lock=True)
            if earlier := _replay(session, dataset, idempotency):
                return earlier
            fits = Schema.model_validate(dataset.schema) in (snapshot.table_schema, parsed.schema)
            if not (fits and snapshot.is_intact(dataset)):
                return None
            if overlap.is_outdated(db, snapshot, dataset.last_position, found):
                return None
            dataset.schema = parsed.schema.model_dump()
            _put_in(session, dataset, batch)
            if not batch.keys_blob:
                batch_keys.index(db, session, batch, keys)
            if parsed.votes:
                batch.first_vote = dataset.last_annotation + 1
                ids = batch_keys.with_assigned(keys["id"], batch.position)
                voted = ids.take(pc.index_in(parsed.votes["id"], parsed.ids.values))
                votes.store_votes(db, session, dataset, parsed.votes.set_column(0, "id", voted))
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


def _describe(parsed: ParsedBatch, source: Source, replaced: int = 0) -> BatchPreview:
    first = parsed.values_at(source, np.arange(min(source.n_rows, _ROWS_SHOWN)))
    labels, schema = _with_majorities(parsed), parsed.schema
    keys = parsed.ids.values[:_ROWS_SHOWN], typed(labels[:_ROWS_SHOWN], schema.task)
    shown = pa.table(keys, [schema.id_column, schema.label_column]).to_pylist()
    for row, values in zip(shown, as_json_rows(first), strict=False):
        row |= values
    return BatchPreview(
        rows=source.n_rows,
        labeled=source.n_rows - labels.null_count,
        unlabeled=labels.null_count,
        added=source.n_rows - replaced,
        replaced=replaced,
        classes=count_classes(labels, schema.task),
        columns=list(parsed.schema.columns),
        first_rows=shown,
        warnings=parsed.warnings,
    )


def _with_majorities(parsed: ParsedBatch) -> pa.Array:
    if not parsed.votes:
        return parsed.labels
    placed = parsed.votes.append_column("row", pc.index_in(parsed.votes["id"], parsed.ids.values))
    return with_majorities(placed, parsed.labels, np.zeros(len(parsed.labels), bool))
