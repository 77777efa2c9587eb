"""An erasure: found and prepared aside, made in one transaction, and then scrubbed from disk.

A batch's Parquet is written anew with blanks in the rows' places, so that all other rows stay where
versions know them to be.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from safelabel.schemas.common import Page, Paging
from safelabel.schemas.datasets import ErasureAnswer, ErasureOutcome, HoldingVersion
from safelabel.service.datasets import batch_keys, batch_values, catalog, embeddings, pairs
from safelabel.service.datasets.matching import Counterparts
from safelabel.service.datasets.snapshot import Snapshot
from safelabel.service.db import blobs, scrubbing
from safelabel.service.db.blobs import pieces_of, staged_table
from safelabel.service.db.engine import Database
from safelabel.service.db.queries import in_parts, paginate
from safelabel.service.db.tables import (
    ACTIVE,
    AdvisedRow,
    Annotation,
    Batch,
    BatchKey,
    Dataset,
    Erasure,
    Flag,
    GoldRow,
    Job,
    Pair,
    Review,
    Version,
)
from safelabel.service.erasure import copies
from safelabel.service.erasure.copies import Traces, classes_in_use
from safelabel.service.jobs import attempts
from safelabel.service.jobs.attempts import queue_afresh
from safelabel.service.jobs.queue import Producer
from safelabel.service.models.sweeping import sweep_hidden

_STOPPING_SECONDS = 1
"""Within which a worker ends a fit that has been superseded."""
_LEFT_IN_POSTGRESQL = (
    "PostgreSQL keeps the erased bytes in its files until VACUUM FULL, and in its write-ahead log "
    "until that is recycled. No query can read them."
)


def erase(
    db: Database, queue: Producer, name: str, ids: Collection[str], caller: str
) -> ErasureOutcome:
    """From related datasets first: only this one's values tell which of their rows are meant."""
    snapshot = catalog.snapshot_of(db, name)
    related, also_from = copies.related_datasets(db, snapshot), []
    for other in related:
        if theirs := _counterparts(db, other, snapshot, ids):
            _erase_from(db, queue, other.name, theirs, caller)
            also_from.append(other.name)
    erasure, found = _erase_from(db, queue, name, ids, caller)
    scrubbing.scrub(db, whole=True)
    return ErasureOutcome(
        **dict(erasure),
        unknown=sorted(set(ids) - found),
        datasets=also_from,
        versions=_holding(db, [each.dataset_id for each in (snapshot, *related)]),
        remains=None if db.embedded else _LEFT_IN_POSTGRESQL,
    )


def list_all(db: Database, name: str, paging: Paging) -> Page[ErasureAnswer]:
    with db.read() as session:
        its = select(Erasure).filter_by(dataset_id=catalog.find(session, name).id)
        present = ErasureAnswer.model_validate
        return paginate(session, its, Erasure.number, paging, present, descending=True)


def _counterparts(db: Database, other: Snapshot, own: Snapshot, ids: Collection[str]) -> set[str]:
    """The ids under which another dataset has these rows. There, an id may mean someone else."""
    rows = Counterparts.between(db, other, own)
    ours = dict(zip(*rows.table().to_pydict().values(), strict=True))
    found = {theirs for theirs, row in ours.items() if row in ids}
    if rows.ids_agree:
        # Rows that this dataset no longer has. An id that we assigned is only a place in a file.
        given = rows.old_ids.filter(pc.invert(batch_keys.are_assigned(rows.old_ids))).to_pylist()
        found |= {row for row in given if row in ids and row not in ours}
    return found


def _erase_from(
    db: Database, queue: Producer, name: str, asked: Collection[str], caller: str
) -> tuple[ErasureAnswer, set[str]]:
    """Gives the ids that the dataset had."""
    while True:
        snapshot = catalog.snapshot_of(db, name)
        ids = {*asked, *copies.fed_back(db, snapshot, asked)}
        dataset_id, traces = snapshot.dataset_id, Traces.find(db, snapshot, ids)
        found = set(traces.keys["id"].to_pylist())
        unnamed = list(copies.unnamed_in_log(db, dataset_id, traces))
        with _blanked(db, dataset_id, traces.keys) as replacements, db.write() as session:
            dataset = catalog.find(session, name, lock=True)
            if _is_outdated(db, snapshot, dataset, ids):
                continue
            # A class may have gone to another row meanwhile.
            taken = classes_in_use(db, Snapshot.of(dataset), but_for=ids, since=snapshot.mark)
            traces.classes.difference_update(taken)
            was_training = _restart_jobs(session, queue, dataset_id)
            _erase_from_batches(session, dataset, ids, replacements)
            copies.erase_from_remarks(session, dataset, traces)
            copies.erase_from_jobs(session, dataset_id, traces)
            copies.erase_from_versions(session, dataset_id, traces)
            copies.erase_from_log(session, dataset_id, traces, unnamed)
            embeddings.forget(session, traces.texts)
            scrubbing.owe(db, session, whole=True)
            erasure = _record(session, dataset_id, len(found), caller)
        break
    if was_training and traces.texts:
        # Until it is stopped, a fit may go on storing embeddings.
        time.sleep(_STOPPING_SECONDS)
        with db.write() as session:
            embeddings.forget(session, traces.texts)
    attempts.sweep(db)
    if was_training:
        sweep_hidden(db)
    return erasure, found


def _is_outdated(db: Database, snapshot: Snapshot, dataset: Dataset, ids: Collection[str]) -> bool:
    since = range(snapshot.last_position + 1, dataset.last_position + 1)
    return not snapshot.is_intact(dataset) or len(batch_keys.read(db, dataset.id, since, ids)) > 0


def _restart_jobs(session: Session, queue: Producer, dataset_id: int) -> bool:
    """Whether any was running. The waiting ones are locked too, so that none starts meanwhile."""
    active = select(Job).where(Job.dataset_id == dataset_id, Job.status.in_(ACTIVE))
    running = [job for job in session.scalars(active.with_for_update()) if job.status == "running"]
    for job in running:
        queue_afresh(session, job, queue)
    return bool(running)


def _record(session: Session, dataset_id: int, rows: int, caller: str) -> ErasureAnswer:
    last = session.scalar(select(func.max(Erasure.number)).filter_by(dataset_id=dataset_id)) or 0
    session.add(
        erasure := Erasure(dataset_id=dataset_id, number=last + 1, rows=rows, erased_by=caller)
    )
    session.flush()
    return ErasureAnswer.model_validate(erasure)


def _holding(db: Database, dataset_ids: list[int]) -> list[HoldingVersion]:
    holding = select(Version.model, Version.number).where(
        Version.dataset_id.in_(dataset_ids), Version.erased_rows > 0, Version.number.is_not(None)
    )
    with db.read() as session:
        versions = session.execute(holding.order_by(Version.model, Version.number))
        return [HoldingVersion(model=model, version=number) for model, number in versions]


class Replacement(NamedTuple):
    batch_id: str
    column: str
    blob_id: str


@contextmanager
def _blanked(db: Database, dataset_id: int, keys: pa.Table) -> Iterator[list[Replacement]]:
    """Staged copies of the blobs that hold these keys of batches, without them."""
    replacements = []
    with ExitStack() as staging:

        def replace(batch_id: str, column: str, pieces: Iterator[pa.Table]) -> None:
            blob_id = staging.enter_context(staged_table(db, pieces))
            replacements.append(Replacement(batch_id, column, blob_id))

        for large in batch_keys.large_batches(db, dataset_id, set(keys["position"].to_pylist())):
            stored = batch_keys.large_pieces(db, large)
            replace(
                large.id, "keys_blob", (_without_ids(each, keys["id"].unique()) for each in stored)
            )
        sources = keys["source"].drop_null().to_numpy()
        for batch, file in batch_values.opened(db, batch_values.holding(db, dataset_id, sources)):
            replace(batch.id, "values_blob", _without_places(file, batch.places_of(sources)))
        yield replacements


def _erase_from_batches(
    session: Session, dataset: Dataset, ids: Collection[str], replacements: list[Replacement]
) -> None:
    for batch_id, column, blob_id in replacements:
        batch = session.get_one(Batch, batch_id)
        old = getattr(batch, column)
        setattr(batch, column, blob_id)
        batch.opening = batch.opening and batch.sha256
        blobs.claim(session, blob_id)
        blobs.delete_now(session, old)
    for table in (BatchKey, Review, Annotation, AdvisedRow, GoldRow, Flag):
        for some in in_parts(ids):
            session.execute(delete(table).where(table.dataset_id == dataset.id, table.id.in_(some)))
    pairs.erase(session, Pair, dataset.id, ids)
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
