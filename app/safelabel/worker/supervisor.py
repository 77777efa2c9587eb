"""Seeing a job or step through: starting it, watching its limits, and recording how it ends."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from threading import Event, Lock
from typing import TypeVar

from sqlalchemy import func, select

from safelabel.datasets.tables import Erasure
from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.jobs import attempts
from safelabel.jobs.attempts import Attempt, SupersededError
from safelabel.jobs.queue import Producer
from safelabel.settings import MEGABYTE, Settings
from safelabel.worker.trainer import Outcome, Trainer

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_INTERRUPTIONS = 3
_WATCH_EVERY_SECONDS = 0.2
_IDLE_MEMORY = 1_024 * MEGABYTE
"""A process that keeps more than this beside its memo is replaced, to give the memory back."""


class Supervisor:
    def __init__(self, settings: Settings, db: Database, stopping: Event) -> None:
        self._settings, self._db, self._stopping = settings, db, stopping
        self._queue = Producer(db)
        self._trainer = Trainer()
        # The queue may deliver again to a worker that it gave up on, while that one is still busy.
        self._busy = Lock()
        self._last_erasure = self._latest_erasure()

    def run(self, job_id: str, workflow_id: str) -> None:
        with self._busy, suppress(SupersededError):
            _persist(self._renew_after_erasure)
            for _ in range(MAX_INTERRUPTIONS):
                attempt = _persist(partial(attempts.begin, self._db, job_id, workflow_id))
                context = {"job": job_id, "attempt": attempt.number}
                context |= {"step": attempt.step_id} if attempt.step_id else {}
                logger.info("Attempt started", extra=context)
                outcome = self._watch(attempt)
                # Why it failed may quote a row, so only the job's `error` says.
                why = {} if outcome.kind == "failed" else {"why": outcome.reason}
                logger.info("Attempt %s", outcome.kind, extra=context | why)
                if outcome.kind != "interrupted" or self._stopping.is_set():
                    break
            _persist(partial(self._record, attempt, outcome))

    def forget_erased(self) -> None:
        """Unless a job is in hand. Then it is done before the next."""
        if self._busy.acquire(blocking=False):
            try:
                self._renew_after_erasure()
            finally:
                self._busy.release()

    def close(self) -> None:
        self._trainer.kill()

    def _renew_after_erasure(self) -> None:
        """Only a new process is sure to hold nothing of a row, in its cache or elsewhere."""
        if (latest := self._latest_erasure()) != self._last_erasure:
            self._replace_trainer()
            self._last_erasure = latest

    def _latest_erasure(self) -> datetime | None:
        with self._db.read() as session:
            return session.scalar(select(func.max(Erasure.erased_at)))

    def _watch(self, attempt: Attempt) -> Outcome:
        seconds_left = self._settings.job_timeout_seconds - _persist(attempt.seconds_before)
        deadline = time.monotonic() + seconds_left
        self._trainer.assign(attempt)
        stop = None
        # Before stopping it, listen once more: a job that has just succeeded is no longer current.
        while (outcome := self._trainer.outcome(_WATCH_EVERY_SECONDS)) is None:
            if stop:
                self._replace_trainer()
                return stop
            stop = self._reason_to_stop(attempt, deadline)
        if self._trainer.memory() > _IDLE_MEMORY + self._settings.retraining_cache_mb * MEGABYTE:
            self._replace_trainer()
        return outcome

    def _reason_to_stop(self, attempt: Attempt, deadline: float) -> Outcome | None:
        seconds, megabytes = self._settings.job_timeout_seconds, self._settings.job_memory_mb
        if self._stopping.is_set():
            return Outcome(kind="interrupted", reason="the worker is shutting down")
        if time.monotonic() > deadline:
            return Outcome(
                kind="failed",
                reason=f"The job ran out of time after {seconds:g} s. "
                "Raise SAFELABEL_JOB_TIMEOUT_SECONDS, or train on fewer rows.",
            )
        if megabytes and self._trainer.memory() > megabytes * MEGABYTE:
            return Outcome(
                kind="failed",
                reason=f"The job needed more than {megabytes:,} MB of memory. "
                "Raise SAFELABEL_JOB_MEMORY_MB, or train on fewer rows or columns.",
            )
        with suppress(*UNAVAILABLE):
            if not attempt.is_current():
                return Outcome(kind="ended", reason="it was cancelled or taken over")
        return None

    def _record(self, attempt: Attempt, outcome: Outcome) -> None:
        if outcome.kind == "failed":
            attempt.fail(outcome.reason)
        elif outcome.kind == "interrupted" and self._stopping.is_set():
            attempt.hand_back(self._queue)
        elif outcome.kind == "interrupted":
            attempt.fail(f"It was interrupted {MAX_INTERRUPTIONS} times: {outcome.reason}.")

    def _replace_trainer(self) -> None:
        if self._stopping.is_set():
            self._trainer.kill()
        else:
            self._trainer.restart()


def _persist(write: Callable[[], T]) -> T:
    """Wait out a database outage, which would otherwise end the queue's entry but not the job."""
    while True:
        try:
            return write()
        except UNAVAILABLE:
            time.sleep(1)
