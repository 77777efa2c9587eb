"""A worker process: it takes one job or step at a time, and looks after what others leave."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from safelabel.db import blobs, scrubbing
from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.jobs import attempts, callbacks, heartbeats, steps
from safelabel.jobs.queue import Consumer
from safelabel.models.sweeping import sweep_hidden
from safelabel.monitoring import retention
from safelabel.processes import follow_parent, signal_safe_setter
from safelabel.sentences import embeddings
from safelabel.settings import Settings
from safelabel.worker.liveness import Liveness
from safelabel.worker.supervisor import Supervisor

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
        steps.sweep(db)
        sweep_hidden(db)
        blobs.sweep(db)
        embeddings.sweep(db)
        retention.sweep_expired(db)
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
