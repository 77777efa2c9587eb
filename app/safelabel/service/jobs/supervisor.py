"""Seeing a job or step through in the fitting process: starting it, watching it, and its end."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from select import select as readable
from threading import Event, Lock
from typing import IO, Literal, TypeVar, cast

import psutil
from pydantic import BaseModel
from sqlalchemy import func, select

from safelabel.service.db.engine import UNAVAILABLE, Database
from safelabel.service.db.tables import Erasure
from safelabel.service.jobs import attempts
from safelabel.service.jobs.attempts import Attempt, SupersededError
from safelabel.service.jobs.queue import Producer
from safelabel.service.processes import SLEEPING_THREADS, child_command, child_environment
from safelabel.settings import MEGABYTE, Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_INTERRUPTIONS = 3
_WATCH_EVERY_SECONDS = 0.2
_IDLE_MEMORY = 1_024 * MEGABYTE
"""A process that keeps more than this beside its memo is replaced, to give the memory back."""

_NICER_BY = 3
"""Enough for the API to go first. Beside a busy program, a fit still gets a third of a core."""


class Outcome(BaseModel):
    kind: Literal["ended", "failed", "interrupted"]
    """An interrupted attempt is worth another; a failed one is not."""
    reason: str = ""


class Supervisor:
    def __init__(self, settings: Settings, db: Database, stopping: Event) -> None:
        self._settings, self._db, self._stopping = settings, db, stopping
        self._queue = Producer(db)
        self._trainer = Trainer()
        # The queue may deliver again to a worker that it gave up on, while that one is still busy.
        self._busy = Lock()
        self._last_erasure = self._latest_erasure()
        self._seconds_for_jobs = 0.0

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
            self._share_out(attempt)

    def forget_erased(self) -> None:
        """Unless a job is in hand. Then it is done before the next."""
        if self._busy.acquire(blocking=False):
            try:
                self._renew_after_erasure()
            finally:
                self._busy.release()

    def close(self) -> None:
        self._trainer.kill()

    def _share_out(self, done: Attempt) -> None:
        """Jobs go before shards, but only for as long as the last shard took."""
        seconds = time.monotonic() - done.began
        self._seconds_for_jobs = seconds if done.step_id else self._seconds_for_jobs - seconds
        if self._seconds_for_jobs <= 0:
            with suppress(*UNAVAILABLE):
                attempts.bring_forward(self._db, self._queue, done.job_id)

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


class Trainer:
    """The worker's handle on its fitting process, which is kept warm between jobs."""

    def __init__(self) -> None:
        # A child is killed when the thread that started it ends, so one lasting thread starts all.
        self._starter = ThreadPoolExecutor(1, "trainer-starter")
        self._process = self._starter.submit(_spawn).result()

    def assign(self, attempt: Attempt) -> None:
        if self._process.poll() is not None:
            self.restart()
        with suppress(BrokenPipeError):
            cast(IO[bytes], self._process.stdin).write(
                f"{attempt.job_id} {attempt.number} {attempt.step_id} {attempt.turn}\n".encode()
            )

    def outcome(self, wait: float) -> Outcome | None:
        answers = cast(IO[bytes], self._process.stdout)
        if not readable([answers], [], [], wait)[0]:
            return None
        if line := answers.readline():
            return Outcome.model_validate_json(line)
        return Outcome(kind="interrupted", reason=_describe_death(self._process.wait()))

    def memory(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def restart(self) -> None:
        self.kill()
        self._process = self._starter.submit(_spawn).result()

    def kill(self) -> None:
        with self._process:
            self._process.kill()


def _spawn() -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        child_command("safelabel.service.jobs"),
        env=SLEEPING_THREADS | child_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    # Fitting yields the processor to the API, and is the first to go when memory runs out.
    with suppress(OSError, psutil.Error):
        psutil.Process(process.pid).nice(os.nice(0) + _NICER_BY)
        Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
    return process


def _describe_death(code: int) -> str:
    if code == -signal.SIGKILL:
        return "its process was killed, which usually means that the machine ran out of memory"
    if code < 0:
        return f"its process crashed ({signal.strsignal(-code)})"
    return f"its process exited with status {code}"
