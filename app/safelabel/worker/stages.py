"""What the parts of a training job share: the job, and how far each takes its progress."""

from safelabel.datasets.snapshot import Snapshot
from safelabel.jobs.attempts import Attempt
from safelabel.jobs.steps import Stage
from safelabel.jobs.tables import TrainingJob

LOADED, EMBEDDED, FITTED, SCORED = 0.05, 0.5, 0.7, 0.85

EMBEDDING = Stage("embedding", then="fitting", name="embedding text", ends_at=EMBEDDED)
SCORING = Stage("scoring", then="saving", name="scoring every row", ends_at=SCORED)


def held_job(attempt: Attempt) -> tuple[TrainingJob, Snapshot]:
    with attempt.db.write() as session:
        job = attempt.hold_as(session, TrainingJob)
        return job, Snapshot.model_validate(job.snapshot)
