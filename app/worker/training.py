"""One attempt at a training job: load the rows, fit, and store the version."""

from dataclasses import replace
from functools import partial

from app.datasets.snapshot import Snapshot
from app.datasets.training import load_training_data, require_trainable
from app.jobs.attempts import Attempt
from app.jobs.tables import TrainingJob
from app.learning.audit.atlas import Atlas
from app.learning.methods import METHODS
from app.learning.overflow import require_finite
from app.models.artifact import FORMAT, Artifact, Header
from app.models.publishing import publish
from app.models.report import describe_version, rank_rows, tabulate_samples
from app.models.service import notes_on_succession
from app.worker.fitting import Reporter, threads_for
from app.worker.workspace import Workspace

_LOADED, _FITTED = 0.05, 0.85


def train(attempt: Attempt, workspace: Workspace) -> None:
    report = Reporter(attempt)
    with attempt.db.write() as session:
        job = attempt.hold_as(session, TrainingJob)
        snapshot = Snapshot.model_validate(job.snapshot)
    method = METHODS[job.method]
    memo = workspace.admit(method, require_trainable(attempt.db, snapshot))

    report("loading", 0)
    params = method.params.model_validate(job.params)
    data = load_training_data(
        attempt.db, snapshot, job.seed, params.scaling, report.between(0, _LOADED)
    )
    data.notes.extend(notes_on_succession(attempt.db, job))
    with threads_for(data.training):
        training = replace(data.training, memo=memo)
        fit = method.fit(training, params, job.seed, report.between(_LOADED, _FITTED))
    require_finite(
        fit.prediction.probabilities, fit.residual, fit.audit.risk, fit.convergence.objective
    )

    schema = snapshot.table_schema
    columns = tuple(column.name for column in schema.columns)
    header = Header(FORMAT, method.name, tuple(data.classes), schema.id_column, columns)
    ranks = rank_rows(fit, data.training)
    publish(
        attempt,
        Artifact(
            header, data.encoder, fit.predictor, Atlas.of(fit, data.training, ranks, job.seed)
        ),
        describe_version(fit, data, snapshot, job),
        tabulate_samples(fit, data, ranks),
        partial(report.between(_FITTED, 1), "saving"),
    )
