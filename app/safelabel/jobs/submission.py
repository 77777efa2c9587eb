"""Putting a job of any kind on the queue: once, while there is room, and with its rows fixed."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from safelabel.datasets import service as datasets
from safelabel.datasets.snapshot import Snapshot
from safelabel.db.base import new_id
from safelabel.db.engine import Database
from safelabel.errors import BusyError
from safelabel.idempotency import Idempotency
from safelabel.jobs.extent import Extent
from safelabel.jobs.memory import MemoryLimit
from safelabel.jobs.queue import Producer
from safelabel.jobs.schemas import JobRequest
from safelabel.jobs.tables import Job
from safelabel.jobs.trainable import require_trainable
from safelabel.learning.contract import Streaming


@dataclass(frozen=True)
class Submission:
    db: Database
    queue: Producer
    max_queued: int
    memory_limit: MemoryLimit | None
    idempotency_key: str | None

    def enqueue(
        self, request: JobRequest, plan: Callable[[Extent], Job], streaming: Streaming | None = None
    ) -> Job:
        """Queue the job that `plan` makes for a dataset of that size, unless it refuses."""
        asked = json.dumps(request.model_dump(), sort_keys=True).encode()
        idempotency = Idempotency(self.idempotency_key, hashlib.sha256(asked).hexdigest())
        with self.db.read() as session:
            if earlier := _replay(session, idempotency):
                return earlier
            snapshot = Snapshot.of(datasets.find(session, request.dataset))
        job = plan(require_trainable(self.db, snapshot, streaming))
        job.id = job.workflow_id = new_id()
        job.dataset_id, job.last_position = snapshot.dataset_id, snapshot.last_position
        job.snapshot = snapshot.model_dump()
        job.idempotency_key, job.fingerprint = idempotency.key, idempotency.fingerprint
        try:
            with self.db.write() as session:
                snapshot.require_intact(datasets.find(session, snapshot.name, lock=True))
                session.add(job)
                _require_room(session, self.max_queued)
                self.queue.enqueue(session, job.workflow_id, job.id)
        except IntegrityError:
            # The same request arrived twice at once, and the other won.
            with self.db.read() as session:
                if earlier := _replay(session, idempotency):
                    return earlier
            raise
        return job


def _require_room(session: Session, max_queued: int) -> None:
    queued = select(func.count()).where(Job.status == "queued")
    if session.execute(queued).scalar_one() > max_queued:
        raise BusyError(f"The queue is full, at {max_queued:,} waiting jobs. Try again later.")


def _replay(session: Session, idempotency: Idempotency) -> Job | None:
    if idempotency.key is None:
        return None
    earlier = session.scalar(select(Job).where(Job.idempotency_key == idempotency.key))
    if earlier is not None:
        idempotency.require_same(earlier.fingerprint)
    return earlier
