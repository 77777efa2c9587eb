"""An erasure: found and prepared aside, made in one transaction, and then scrubbed from disk."""

import time
from collections.abc import Collection

import pyarrow.compute as pc
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from safelabel.datasets import batch_keys, erasing
from safelabel.datasets import service as datasets
from safelabel.datasets.matching import Counterparts
from safelabel.datasets.snapshot import Snapshot
from safelabel.datasets.tables import Dataset, Erasure
from safelabel.db import scrubbing
from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.erasures import copies
from safelabel.erasures.schemas import ErasureAnswer, ErasureOutcome, HoldingVersion
from safelabel.erasures.traces import Traces, classes_in_use
from safelabel.jobs import steps
from safelabel.jobs.attempts import queue_afresh
from safelabel.jobs.queue import Producer
from safelabel.jobs.tables import ACTIVE, Job
from safelabel.models.sweeping import sweep_hidden
from safelabel.models.tables import Version
from safelabel.schemas import Page, Paging
from safelabel.sentences import embeddings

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
    snapshot = datasets.snapshot_of(db, name)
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
        its = select(Erasure).filter_by(dataset_id=datasets.find(session, name).id)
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
        snapshot = datasets.snapshot_of(db, name)
        ids = {*asked, *copies.fed_back(db, snapshot, asked)}
        dataset_id, traces = snapshot.dataset_id, Traces.find(db, snapshot, ids)
        found = set(traces.keys["id"].to_pylist())
        unnamed = list(copies.unnamed_in_log(db, dataset_id, traces))
        with erasing.blanked(db, dataset_id, traces.keys) as replacements, db.write() as session:
            dataset = datasets.find(session, name, lock=True)
            if _is_outdated(db, snapshot, dataset, ids):
                continue
            # A class may have gone to another row meanwhile.
            taken = classes_in_use(db, Snapshot.of(dataset), but_for=ids, since=snapshot.mark)
            traces.classes.difference_update(taken)
            was_training = _restart_jobs(session, queue, dataset_id)
            erasing.erase(session, dataset, ids, replacements)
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
    steps.sweep(db)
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
