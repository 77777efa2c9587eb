"""One attempt at a training job: load the rows, fit, and store the version."""

from dataclasses import replace
from functools import partial

from safelabel.datasets.snapshot import Snapshot
from safelabel.jobs.attempts import Attempt
from safelabel.jobs.loading import TrainingData, load_training_data
from safelabel.jobs.tables import TrainingJob
from safelabel.jobs.trainable import require_trainable
from safelabel.learning.audit.kept_rows import KeptRows
from safelabel.learning.contract import Fit
from safelabel.learning.evaluation.decisions import TrackRecord
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics.overflow import require_finite
from safelabel.models.artifact import Artifact, Header
from safelabel.models.cache import LoadedVersion
from safelabel.models.discoveries.finding import find_discoveries
from safelabel.models.history import notes_on_advice, notes_on_succession
from safelabel.models.publishing import Trained, publish
from safelabel.models.reference import Reference
from safelabel.models.report import describe_version, rank_rows, tabulate_samples
from safelabel.models.spot_tally import carried_over
from safelabel.promotions import service as promotions
from safelabel.promotions.contest import Contestant
from safelabel.worker.fitting import Reporter, threads_for
from safelabel.worker.workspace import Workspace

_LOADED, _EMBEDDED, _FITTED = 0.05, 0.5, 0.85


def train(attempt: Attempt, workspace: Workspace) -> None:
    report = Reporter(attempt)
    with attempt.db.write() as session:
        job = attempt.hold_as(session, TrainingJob)
        snapshot = Snapshot.model_validate(job.snapshot)
    method = METHODS[job.method]
    memo = workspace.admit(method, require_trainable(attempt.db, snapshot))

    report("loading", 0)
    params = method.params.model_validate(job.params)
    sentences = workspace.sentences if method.takes_extras else None
    loaded = _EMBEDDED if sentences and snapshot.table_schema.has_text else _LOADED
    data = load_training_data(
        attempt.db, snapshot, job.seed, params.scaling, report.between(0, loaded), sentences
    )
    data.notes.extend(
        notes_on_advice(attempt.db, snapshot, data.keys) + notes_on_succession(attempt.db, job)
    )
    spot_check = carried_over(attempt.db, snapshot, data.keys)
    with threads_for(data.training):
        training = replace(data.training, memo=memo, spot_check=spot_check)
        fit = method.fit(training, params, job.seed, report.between(loaded, _FITTED))
    require_finite(
        fit.prediction.probabilities, fit.residual, fit.audit.risk, fit.convergence.objective
    )

    report("looking for new classes", _FITTED)
    trained = _describe(fit, data, snapshot, job)
    draft = LoadedVersion(job.model, 0, trained.artifact, workspace.sentences)
    on_reveal = promotions.prepare(attempt.db, workspace.models, job, Contestant(draft, snapshot))
    publish(attempt, trained, partial(report.between(_FITTED, 1), "saving"), on_reveal)


def _describe(fit: Fit, data: TrainingData, snapshot: Snapshot, job: TrainingJob) -> Trained:
    schema = snapshot.table_schema
    columns = tuple(column.name for column in schema.columns)
    ranks, record = rank_rows(fit, data.training), TrackRecord.of(fit, data.training, job.seed)
    return Trained(
        artifact=Artifact(
            Header(job.method, tuple(data.classes), schema.id_column, columns),
            data.encoder,
            data.extra_encoder,
            fit.predictor,
            KeptRows.of(fit, data.training, ranks, job.seed),
            record,
        ),
        discoveries=find_discoveries(fit, data, record),
        reference=Reference.of(fit, data),
        report=describe_version(fit, data, snapshot, job),
        samples=tabulate_samples(fit, data, ranks),
        annotators=data.annotators,
    )
