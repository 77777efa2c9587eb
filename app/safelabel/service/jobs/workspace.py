"""What the fitting process keeps from one job to the next, and how it reports on a job."""

import ctypes
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pyarrow as pa
from numpy.linalg import LinAlgError

from safelabel.errors import SafelabelError, TooLargeError
from safelabel.learning.method import Method
from safelabel.learning.numerics.memo import Memo
from safelabel.model.memory import Extent, estimate
from safelabel.service.db.engine import UNAVAILABLE, Database, is_database_full, is_folder_full
from safelabel.service.jobs.admission import limit_of_worker
from safelabel.service.jobs.attempts import Attempt
from safelabel.service.jobs.queue import Producer
from safelabel.service.models.cache import ModelCache
from safelabel.settings import MEGABYTE, Settings

_REPORT_EVERY_SECONDS = 0.25


class Workspace:
    def __init__(self, settings: Settings, db: Database) -> None:
        # A job loads a stored model only to compare with it, and should not keep it.
        self.models = ModelCache(db, settings.model_copy(update={"model_cache_mb": 0}))
        self.sentences = self.models.sentences
        self.queue = Producer(db)
        # A job's shards mostly come one after another.
        self.draft_model = lru_cache(maxsize=1)(self.models.get)
        self._limit = limit_of_worker(settings)
        self._memo_bytes = settings.retraining_cache_mb * MEGABYTE
        self.memo = Memo(self._memo_bytes)

    def admit(self, method: Method[Any], extent: Extent) -> Memo:
        """Refuse a job that cannot fit, and give any other the memo if there is room for both."""
        self.draft_model.cache_clear()
        if reason := self._limit.why_exceeded(method, extent):
            raise TooLargeError(reason)
        if estimate(method, extent) + self._memo_bytes <= self._limit.max_bytes:
            return self.memo
        self.memo = Memo(self._memo_bytes)
        release_freed_memory()
        return Memo()


def release_freed_memory() -> None:
    """Allocators keep it for themselves, where it would count against the next job."""
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)


def explain(error: Exception) -> str:
    if isinstance(error, SafelabelError):
        return str(error)
    if is_database_full(error) or is_folder_full(error):
        whose = "database's" if is_database_full(error) else "worker's"
        return f"The {whose} disk is full. Free some space, and submit the job again."
    if isinstance(error, MemoryError):
        return "The job ran out of memory. Give workers more, or train on fewer rows or columns."
    if isinstance(error, LinAlgError):
        return (
            "The equations could not be solved. Leave `scaling` at `auto`, or use `method` `auto`."
        )
    return (
        f"Training failed on a fault in safelabel ({type(error).__name__}). The worker's log has "
        "the details under this job's id. Please report it, and try another method meanwhile."
    )


class Reporter:
    """Writes progress a few times a second at most, and never backwards."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._stage, self._done, self._written_at = "", 0.0, 0.0

    def __call__(self, stage: str, done: float) -> None:
        if stage == self._stage and time.monotonic() - self._written_at < _REPORT_EVERY_SECONDS:
            return
        self._stage, self._done = stage, max(self._done, done)
        # A database restart is no reason to throw away a long fit.
        with suppress(*UNAVAILABLE):
            self._attempt.report(stage, round(self._done, 4))
        self._written_at = time.monotonic()
