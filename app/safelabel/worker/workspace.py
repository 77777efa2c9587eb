"""The fitting process's memory: whether a job fits, and what is kept from one job to the next."""

import ctypes
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pyarrow as pa

from safelabel.db.engine import Database
from safelabel.errors import TooLargeError
from safelabel.jobs.extent import Extent
from safelabel.jobs.memory import estimate, limit_of_worker
from safelabel.jobs.queue import Producer
from safelabel.learning.contract import Method
from safelabel.learning.numerics.memo import Memo
from safelabel.models.cache import ModelCache
from safelabel.settings import MEGABYTE, Settings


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
