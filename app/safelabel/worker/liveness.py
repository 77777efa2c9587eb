"""Rescuing the jobs that the queue would leave for good: above all, those of dead workers."""

import logging
import time

from safelabel.db.engine import Database
from safelabel.jobs import attempts, heartbeats
from safelabel.jobs.queue import Consumer, Producer

logger = logging.getLogger(__name__)


class Liveness:
    def __init__(self, db: Database, worker_id: str, timeout: float) -> None:
        self.interval = timeout / 5
        self._db, self._worker_id, self._timeout = db, worker_id, timeout
        self._last_beat = self._unbroken_since = time.monotonic()
        self._queue = Producer(db)
        self._neglected: set[str] = set()

    def beat(self) -> None:
        heartbeats.beat(self._db, self._worker_id)
        if self._missed_a_beat():
            self._unbroken_since = time.monotonic()
        self._last_beat = time.monotonic()

    def rescue(self, consumer: Consumer) -> None:
        busy = consumer.busy_workers()
        # After an outage every heartbeat is old, so give the others time to write theirs.
        if self._missed_a_beat() or time.monotonic() - self._unbroken_since < self._timeout / 2:
            return
        if dead := busy - heartbeats.forget_silent(self._db, self._timeout):
            logger.warning("Taking over the jobs of silent workers: %s", ", ".join(sorted(dead)))
            consumer.take_back_from(dead)
        self._rescue_neglected(consumer)
        active = attempts.active_workflows(self._db)
        given_up = consumer.given_up()
        for workflow_id in filter(given_up.__contains__, active):
            attempts.fail_workflow(self._db, workflow_id, given_up[workflow_id])
        # An earlier release kept these in a queue that all installations in a database shared.
        lost = consumer.lost(active)
        for workflow_id in filter(lost.__contains__, active):
            attempts.replace_workflow(self._db, workflow_id, self._queue)

    def _rescue_neglected(self, consumer: Consumer) -> None:
        """When SQLite's disk refuses a write, the queue drops the entry that it was handling."""
        before, self._neglected = self._neglected, consumer.neglected()
        if before & self._neglected:
            consumer.take_back_from({self._worker_id})

    def _missed_a_beat(self) -> bool:
        return time.monotonic() - self._last_beat > 2.5 * self.interval
