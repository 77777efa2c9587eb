"""An erasure: found and prepared aside, made in one transaction, and then scrubbed from disk."""

import time
from collections.abc import Collection

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from safelabel.datasets import batch_keys, erasing
from safelabel.datasets import service as datasets
from safelabel.datasets.snapshot import Snapshot
from safelabel.datasets.tables import Dataset, Erasure
from safelabel.db import scrubbing
from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.erasures import copies
from safelabel.erasures.schemas import ErasureAnswer, ErasureOutcome, HoldingVersion
from safelabel.erasures.traces import Traces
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


def erase(
    db: Database, queue: Producer, name: str, ids: Collection[str], caller: str
) -> ErasureOutcome:
    while True:
        snapshot = datasets.snapshot_of(db, name)
        dataset_id, traces = snapshot.dataset_id, Traces.find(db, snapshot, ids)
        nameless = list(copies.nameless_in_log(db, dataset_id, traces))
        with erasing.blanked(db, dataset_id, traces.keys) as replacements, db.write() as session:
            dataset = datasets.find(session, name, lock=True)
            if _is_outdated(db, snapshot, dataset, ids):
                continue
            was_training = _restart_jobs(session, queue, dataset_id)
            erasing.erase(session, dataset, ids, replacements)
            copies.erase_from_remarks(session, dataset, traces)
            copies.erase_from_jobs(session, dataset_id, traces)
            copies.erase_from_versions(session, dataset_id, traces)
            copies.erase_from_log(session, dataset_id, traces, nameless)
            embeddings.forget(session, traces.texts)
            scrubbing.owe(db, session)
            outcome = _record(session, dataset_id, traces, caller)
        break
    if was_training and traces.texts:
        # Until it is stopped, a fit may go on storing embeddings.
        time.sleep(_STOPPING_SECONDS)
        with db.write() as session:
            embeddings.forget(session, traces.texts)
    steps.sweep(db)
    if was_training:
        sweep_hidden(db)
    scrubbing.scrub(db)
    return outcome


def list_all(db: Database, name: str, paging: Paging) -> Page[ErasureAnswer]:
    with db.read() as session:
        its = select(Erasure).filter_by(dataset_id=datasets.find(session, name).id)
        present = ErasureAnswer.model_validate
        return paginate(session, its, Erasure.number, paging, present, descending=True)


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


def _record(session: Session, dataset_id: int, traces: Traces, caller: str) -> ErasureOutcome:
    found = set(traces.keys["id"].to_pylist())
    last = session.scalar(select(func.max(Erasure.number)).filter_by(dataset_id=dataset_id)) or 0
    erasure = Erasure(dataset_id=dataset_id, number=last + 1, rows=len(found), erased_by=caller)
    session.add(erasure)
    holding = select(Version.model, Version.number).where(
        Version.dataset_id == dataset_id, Version.erased_rows > 0, Version.number.is_not(None)
    )
    versions = session.execute(holding.order_by(Version.model, Version.number)).all()
    return ErasureOutcome(
        **dict(ErasureAnswer.model_validate(erasure)),
        unknown=sorted(set(traces.ids) - found),
        versions=[HoldingVersion(model=model, version=number) for model, number in versions],
    )
