"""A worker process: it takes one job or step at a time, and looks after what others leave."""

import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from safelabel.service.datasets import embeddings
from safelabel.service.db import blobs, scrubbing
from safelabel.service.db.engine import UNAVAILABLE, Database
from safelabel.service.jobs import attempts, callbacks, heartbeats
from safelabel.service.jobs.queue import Consumer, Producer
from safelabel.service.jobs.supervisor import Supervisor
from safelabel.service.models import sweeping
from safelabel.service.models.sweeping import sweep_hidden
from safelabel.service.processes import follow_parent, signal_safe_setter
from safelabel.settings import Settings

logger = logging.getLogger(__name__)

_CALLBACKS_EVERY_SECONDS = 1


def run_worker(settings: Settings, db: Database) -> None:
    """Work until SIGTERM or SIGINT, and then hand back the work in hand."""
    stopping = Event()
    stop = signal_safe_setter(stopping)
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: stop())
    follow_parent(signal.SIGTERM)

    worker_id = heartbeats.new_worker_id()
    liveness = Liveness(db, worker_id, settings.worker_timeout_seconds)
    supervisor = Supervisor(settings, db, stopping)
    consumer = Consumer(db, worker_id, supervisor.run)
    liveness.beat()
    consumer.start()

    def sweep() -> None:
        attempts.sweep(db)
        sweep_hidden(db)
        blobs.sweep(db)
        embeddings.sweep(db)
        sweeping.sweep_expired(db)
        consumer.remove_unneeded(still_needed=lambda: attempts.active_workflows(db))
        db.keep_reserve()
        scrubbing.scrub_if_overdue(db)

    # A thread each, so that a slow chore never delays the heartbeat.
    for chore, interval in (
        (liveness.beat, liveness.interval),
        (lambda: liveness.rescue(consumer), liveness.interval),
        (sweep, liveness.interval),
        (supervisor.forget_erased, liveness.interval),
        (lambda: callbacks.send_due(db, settings), _CALLBACKS_EVERY_SECONDS),
    ):
        Thread(target=_repeat, args=(chore, interval, stopping), daemon=True).start()
    logger.info("Worker ready", extra={"worker": worker_id})

    while not stopping.wait(1):
        pass
    consumer.stop()
    supervisor.close()
    with suppress(*UNAVAILABLE):
        heartbeats.retire(db, worker_id)
    logger.info("Worker stopped", extra={"worker": worker_id})
    # The queue's threads may still be waiting for a database that is down.
    os._exit(0)


def _repeat(chore: Callable[[], None], interval: float, stopping: Event) -> None:
    while not stopping.wait(interval):
        try:
            chore()
        except UNAVAILABLE as error:
            logger.warning("The database is unavailable: %s", getattr(error, "orig", error))
        except Exception:
            logger.exception("A worker's chore failed")


class Liveness:
    """Rescues the jobs that the queue would leave for good: above all, those of dead workers."""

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
