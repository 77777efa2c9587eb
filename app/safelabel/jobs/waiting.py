"""Waiting for jobs to end. However many requests wait, one query asks for them all."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from anyio import CapacityLimiter, to_thread
from sqlalchemy import select

from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.jobs import service as jobs
from safelabel.jobs.tables import ACTIVE, AnyJob, Job

_EVERY_SECONDS = 0.1


class WaitingRoom:
    """For one event loop."""

    def __init__(self, db: Database, stopping: Event) -> None:
        self._db, self._stopping = db, stopping
        self._waiting: dict[asyncio.Future[None], tuple[str, str]] = {}
        # Hundreds may wake at once, and so many threads would crowd out the event loop.
        self._threads = CapacityLimiter(2)
        self._watch: asyncio.Task[None] | None = None

    async def get(self, kind: type[AnyJob], job_id: str) -> AnyJob:
        return await to_thread.run_sync(jobs.get, self._db, kind, job_id, limiter=self._threads)

    @contextmanager
    def end_of(self, kind: type[Job], job_id: str) -> Iterator[asyncio.Future[None]]:
        """A future that is done once there is no reason to wait longer."""
        ended = asyncio.get_running_loop().create_future()
        self._waiting[ended] = (str(kind.__mapper__.polymorphic_identity), job_id)
        if not self._watch or self._watch.done():
            self._watch = asyncio.create_task(self._keep_watch())
        try:
            yield ended
        finally:
            del self._waiting[ended]

    async def _keep_watch(self) -> None:
        while asked := dict(self._waiting):
            active = await asyncio.to_thread(self._worth_waiting_for)
            for ended, job in asked.items():
                if job not in active and not ended.done():
                    ended.set_result(None)
            await asyncio.sleep(_EVERY_SECONDS)

    def _worth_waiting_for(self) -> set[tuple[str, str]]:
        if self._stopping.is_set():
            return set()
        try:
            with self._db.read() as session:
                active = select(Job.kind, Job.id).where(Job.status.in_(ACTIVE))
                return {(kind, job_id) for kind, job_id in session.execute(active)}
        except UNAVAILABLE:
            # Each request then meets the outage itself, and reports it.
            return set()
