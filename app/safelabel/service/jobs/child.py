"""The process that fits. It answers each `<job id> <attempt> <step> <turn>` line with an outcome.

Fitting has a process of its own because solvers hold the GIL, which would silence the heartbeat,
and because only a process can be stopped in the middle of one.
"""

import logging
import os
import signal
import sys

from safelabel.service import logs
from safelabel.service.db.engine import UNAVAILABLE, Database, is_database_full
from safelabel.service.jobs.attempts import Attempt, SupersededError
from safelabel.service.jobs.comparing import compare
from safelabel.service.jobs.saving import EMBEDDING, SCORING
from safelabel.service.jobs.supervisor import Outcome
from safelabel.service.jobs.training import embed_shard, save_scored, score_shard, train
from safelabel.service.jobs.workspace import Workspace, explain, release_freed_memory
from safelabel.service.processes import follow_parent
from safelabel.settings import load_settings

logger = logging.getLogger("safelabel.service.jobs.child")

WORK = {
    "comparison": compare,
    "training": train,
    EMBEDDING.shards: embed_shard,
    EMBEDDING.then: train,
    SCORING.shards: score_shard,
    SCORING.then: save_scored,
}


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
        job_id, *numbers = line.split()
        outcome = _run(Attempt(db, job_id, *map(int, numbers)), workspace)
        release_freed_memory()
        print(outcome.model_dump_json(), file=answers)


def _run(attempt: Attempt, workspace: Workspace) -> Outcome:
    try:
        WORK[attempt.kind()](attempt, workspace)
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
