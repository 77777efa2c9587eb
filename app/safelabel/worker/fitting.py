"""What every kind of job needs around a fit: threads, progress, and words for a failure."""

import time
from contextlib import AbstractContextManager, suppress
from typing import cast

from numpy.linalg import LinAlgError
from threadpoolctl import threadpool_limits

from safelabel.db.engine import UNAVAILABLE
from safelabel.db.space import is_database_full, is_folder_full
from safelabel.errors import SafelabelError
from safelabel.jobs.attempts import Attempt
from safelabel.learning.contract import Progress, TrainingSet

_REPORT_EVERY_SECONDS = 0.25
_ONE_THREAD_ROWS = 600
"""On small matrices threads gain nothing, and on a busy machine they wait long for each other."""


def threads_for(training: TrainingSet) -> AbstractContextManager[object]:
    limit = 1 if len(training.features) <= _ONE_THREAD_ROWS else None
    return cast(AbstractContextManager[object], threadpool_limits(limit))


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

    def between(self, start: float, end: float) -> Progress:
        """For a step that takes this part of the job."""
        return lambda stage, done: self(stage, start + (end - start) * done)
