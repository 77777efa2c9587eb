"""Waiting for jobs to end. However many requests wait, one query asks for them all."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from sqlalchemy import select

from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.jobs.tables import ACTIVE, Job

_EVERY_SECONDS = 0.1


class WaitingRoom:
    """For one event loop."""

    def __init__(self, db: Database, stopping: Event) -> None:
        self._db, self._stopping = db, stopping
        self._waiting: dict[asyncio.Future[None], str] = {}
        self._watch: asyncio.Task[None] | None = None

    @contextmanager
    def end_of(self, job_id: str) -> Iterator[asyncio.Future[None]]:
        """A future that is done once there is no reason to wait longer."""
        ended = asyncio.get_running_loop().create_future()
        self._waiting[ended] = job_id
        if not self._watch or self._watch.done():
            self._watch = asyncio.create_task(self._keep_watch())
        try:
            yield ended
        finally:
            del self._waiting[ended]

    async def _keep_watch(self) -> None:
        while asked := dict(self._waiting):
            active = await asyncio.to_thread(self._worth_waiting_for)
            for ended, job_id in asked.items():
                if job_id not in active and not ended.done():
                    ended.set_result(None)
            await asyncio.sleep(_EVERY_SECONDS)

    def _worth_waiting_for(self) -> set[str]:
        if self._stopping.is_set():
            return set()
        try:
            with self._db.read() as session:
                return set(session.scalars(select(Job.id).where(Job.status.in_(ACTIVE))))
        except UNAVAILABLE:
            # Each request then meets the outage itself, and reports it.
            return set()
