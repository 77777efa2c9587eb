"""The process that fits. It reads `<job id> <attempt>` lines, and answers each with an outcome.

Fitting has a process of its own because solvers hold the GIL, which would silence the heartbeat,
and because only a process can be stopped in the middle of one.
"""

import logging
import os
import signal
import sys

from safelabel import logs
from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.db.space import is_database_full
from safelabel.jobs.attempts import Attempt, SupersededError
from safelabel.processes import follow_parent
from safelabel.settings import load_settings
from safelabel.worker.comparing import compare
from safelabel.worker.fitting import explain
from safelabel.worker.trainer import Outcome
from safelabel.worker.training import train
from safelabel.worker.workspace import Workspace, release_freed_memory

logger = logging.getLogger("safelabel.worker.child")

_WORK = {"training": train, "comparison": compare}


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
    workspace = Workspace(settings, db)
    for line in sys.stdin:
        job_id, number = line.split()
        outcome = _run(Attempt(db, job_id, int(number)), workspace)
        release_freed_memory()
        print(outcome.model_dump_json(), file=answers)


def _run(attempt: Attempt, workspace: Workspace) -> Outcome:
    try:
        _WORK[attempt.kind()](attempt, workspace)
    except SupersededError:
        pass
    except UNAVAILABLE as error:
        if is_database_full(error):
            return Outcome(kind="failed", reason=explain(error))
        return Outcome(kind="interrupted", reason=f"the database failed ({type(error).__name__})")
    except Exception as error:
        logger.exception("The job failed", extra={"job": attempt.job_id})
        return Outcome(kind="failed", reason=explain(error))
    return Outcome(kind="ended")


if __name__ == "__main__":
    main()
