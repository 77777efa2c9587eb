"""The process that fits. It reads `<job id> <attempt>` lines, and answers each with an outcome.

Fitting has a process of its own because solvers hold the GIL, which would silence the heartbeat,
and because only a process can be stopped in the middle of one.
"""

import logging
import os
import signal
import sys

from numpy.linalg import LinAlgError

from app import logs
from app.db.engine import UNAVAILABLE, Database
from app.errors import SafelabelError
from app.jobs.attempts import Attempt, SupersededError
from app.processes import follow_parent
from app.settings import load_settings
from app.worker.trainer import Outcome
from app.worker.training import train

logger = logging.getLogger("app.worker.child")


def main() -> None:
    follow_parent(signal.SIGKILL)
    # Ctrl-C and service managers signal every process. The worker decides what happens to this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    settings = load_settings()
    logs.configure(settings)
    db = Database(settings)
    for line in sys.stdin:
        job_id, number = line.split()
        print(_run(Attempt(db, job_id, int(number))).model_dump_json(), file=answers)


def _run(attempt: Attempt) -> Outcome:
    try:
        train(attempt)
    except SupersededError:
        pass
    except UNAVAILABLE as error:
        return Outcome(kind="interrupted", reason=f"the database failed ({type(error).__name__})")
    except Exception as error:
        logger.exception("The job failed", extra={"job": attempt.job_id})
        return Outcome(kind="failed", reason=_explain(error))
    return Outcome(kind="ended")


def _explain(error: Exception) -> str:
    if isinstance(error, SafelabelError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The job ran out of memory. Give workers more, or train on fewer rows or columns."
    if isinstance(error, LinAlgError):
        return "The equations could not be solved. Leave `scaling` at `auto`, or raise `gamma_a`."
    return (
        f"Training failed on a fault in safelabel ({type(error).__name__}). The worker's log has "
        "the details under this job's id. Please report it, and try another method meanwhile."
    )


if __name__ == "__main__":
    main()
