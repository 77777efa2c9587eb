"""A training job: load the rows, fit, and store the version.

A small job does all of it in one go. A large one hands work on to the other workers twice: before
the fit to `embedding`, and after it to `scoring`, which `saving` follows.
"""

from dataclasses import replace

from safelabel.datasets.snapshot import Snapshot
from safelabel.jobs.attempts import Attempt
from safelabel.jobs.dividing import keys_to_fit
from safelabel.jobs.loading import TrainingData, load_training_data
from safelabel.jobs.tables import TrainingJob
from safelabel.jobs.trainable import require_trainable
from safelabel.learning.audit.kept_rows import KeptRows
from safelabel.learning.contract import Fit
from safelabel.learning.evaluation.decisions import TrackRecord
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics.overflow import require_finite
from safelabel.models.artifact import Artifact, Header
from safelabel.models.discoveries.finding import find_discoveries
from safelabel.models.history import notes_on_advice, notes_on_succession
from safelabel.models.publishing import Trained
from safelabel.models.ranking import rank_rows
from safelabel.models.reference import Reference
from safelabel.models.report import describe_version, tabulate_samples
from safelabel.models.spot_tally import carried_over
from safelabel.worker import embedding, saving, scoring
from safelabel.worker.fitting import Reporter, threads_for
from safelabel.worker.stages import EMBEDDED, FITTED, LOADED, SCORED, held_job
from safelabel.worker.workspace import Workspace


def train(attempt: Attempt, workspace: Workspace) -> None:
    """Also the step that follows the embedding shards."""
    db, report, (job, snapshot) = attempt.db, Reporter(attempt), held_job(attempt)
    method = METHODS[job.method]
    memo = workspace.admit(method, require_trainable(db, snapshot, method.streaming))

    report("loading", 0)
    keys = keys_to_fit(db, snapshot, method.streaming, job.seed)
    sentences = workspace.sentences if method.takes_extras else None
    loaded = EMBEDDED if sentences and snapshot.table_schema.has_text else LOADED
    encoder = embedding.encoder_used(attempt)
    if sentences and not encoder and embedding.spread(attempt, workspace, snapshot, keys):
        return
    params = method.params.model_validate(job.params)
    loading = report.between(0, loaded)
    data = load_training_data(
        db, snapshot, job.seed, params.scaling, loading, sentences, keys, encoder
    )
    data.notes.extend(notes_on_advice(db, snapshot, keys) + notes_on_succession(db, job))

    described = scoring.rows_for_the_fit(data, method.streaming, job.seed)
    fitted, spot_check = SCORED if described is None else FITTED, carried_over(db, snapshot, keys)
    training = replace(data.training, memo=memo, spot_check=spot_check, described=described)
    with threads_for(training):
        fit = method.fit(training, params, job.seed, report.between(loaded, fitted))
    require_finite(
        fit.prediction.probabilities, fit.residual, fit.audit.risk, fit.convergence.objective
    )

    report("looking for new classes", fitted)
    if described is None:
        saving.save(attempt, workspace, _describe(fit, data, snapshot, job))
    else:
        trained = _describe(fit, data.only(described), snapshot, job)
        scoring.spread(attempt, workspace, snapshot, trained, reuses_work=not keys.is_sample)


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
