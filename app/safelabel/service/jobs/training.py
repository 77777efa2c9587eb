"""A training job: load the rows, fit, and store the version.

A small job does all of it in one go. A large one hands work on to the other workers twice: before
the fit to `embedding`, and after it to `scoring`, which `saving` follows.

Embedding a large job's texts in shards. The vectors go where every fit looks for them first.

Scoring a large job's unlabeled rows in shards, with the model that its fit has stored.

Which of a large dataset's rows a fit reads, and which go to each shard.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from math import ceil

import numpy as np
import pyarrow as pa
from sqlalchemy.orm import Session

from safelabel.features.pipeline import TrainingExtras
from safelabel.features.sentence_encoder import EncoderId, Encoders
from safelabel.learning.audit.kept_rows import KeptRows
from safelabel.learning.contract import (
    Fit,
    Progress,
    Scaling,
    Streaming,
    TrainingSet,
    no_progress,
)
from safelabel.learning.evaluation.decisions import TrackRecord
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics.arrays import Ints
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.overflow import require_finite
from safelabel.learning.numerics.threads import no_report
from safelabel.model import archive
from safelabel.model.reference import Reference
from safelabel.model.report import (
    describe_version,
    find_discoveries,
    rank_rows,
    tabulate_samples,
    tabulate_unlabeled,
)
from safelabel.model.trained import Artifact, Header
from safelabel.model.training import (
    TrainingData,
    _screen,
    _sentence_encoder,
    _twin_columns,
    prepare_training_data,
)
from safelabel.service.datasets.batch_keys import GROUP_ROWS, regrouped
from safelabel.service.datasets.snapshot import (
    Keys,
    Snapshot,
    load_at,
    load_keys,
    load_keys_in_parts,
    load_values,
)
from safelabel.service.db import blobs
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import TrainingJob
from safelabel.service.jobs import attempts, saving
from safelabel.service.jobs.admission import keys_to_fit, require_trainable
from safelabel.service.jobs.attempts import Attempt
from safelabel.service.jobs.saving import (
    EMBEDDED,
    EMBEDDING,
    FITTED,
    LOADED,
    SCORED,
    SCORING,
    Trained,
    held_job,
    new_draft,
)
from safelabel.service.jobs.workspace import Reporter, Workspace, threads_for
from safelabel.service.models.spot_checks import carried_over
from safelabel.service.models.succession import notes_on_advice, notes_on_succession

EMBEDDING_SHARD_ROWS = 2_048
"""Seconds of short texts, and under a minute of paragraphs."""

MOST_IN_ONE_GO = 20_000
"""Unlabeled rows. Scoring so many takes about as long as handing them on."""
SHARD_ROWS, TEXT_SHARD_ROWS = 65_536, 4_096
"""A few seconds' work, beside which the queue's tenth of a second is little."""
_SHARD_VALUES = 2**23


def train(attempt: Attempt, workspace: Workspace) -> None:
    """Also the step that follows the embedding shards."""
    db, report, (job, snapshot) = attempt.db, Reporter(attempt), held_job(attempt)
    method = METHODS[job.method]
    memo = workspace.admit(method, require_trainable(db, snapshot, method.streaming))

    report("loading", 0)
    keys = keys_to_fit(db, snapshot, method.streaming, job.seed)
    sentences = workspace.sentences if method.takes_extras else None
    loaded = EMBEDDED if sentences and snapshot.table_schema.has_text else LOADED
    encoder = encoder_used(attempt)
    if sentences and not encoder and spread_embedding(attempt, workspace, snapshot, keys):
        return
    params = method.params.model_validate(job.params)
    loading = report.between(0, loaded)
    data = load_training_data(
        db, snapshot, job.seed, params.scaling, loading, sentences, keys, encoder
    )
    data.notes.extend(notes_on_advice(db, snapshot, keys) + notes_on_succession(db, job))

    described = rows_for_the_fit(data, method.streaming, job.seed)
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
        spread_scoring(attempt, workspace, snapshot, trained, reuses_work=not keys.is_sample)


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


def spread_embedding(
    attempt: Attempt, workspace: Workspace, snapshot: Snapshot, keys: Keys
) -> bool:
    """Unless there is nothing to embed, or one shard would hold it all."""
    if len(keys.ids) <= EMBEDDING_SHARD_ROWS or not snapshot.table_schema.has_text:
        return False
    progress = Reporter(attempt).between(0, EMBEDDED)
    encoder, columns = texts_to_embed(attempt.db, snapshot, keys, workspace.sentences, progress)
    if encoder:
        task = {"encoder": asdict(encoder), "columns": columns}
        attempts.add_shards(
            attempt, EMBEDDING, shards_of(attempt.db, snapshot, EMBEDDING_SHARD_ROWS)
        )
        attempts.hand_on(attempt, workspace.queue, EMBEDDING, lambda _: task)
    return encoder is not None


def encoder_used(attempt: Attempt) -> EncoderId | None:
    """By the shards before this step. This worker's own setting may name another."""
    return EncoderId(**attempts.task_of(attempt)["encoder"]) if attempt.step_id else None


def embed_shard(attempt: Attempt, workspace: Workspace) -> None:
    (_, snapshot), (task, rows) = held_job(attempt), attempts.read(attempt)
    values = load_at(attempt.db, snapshot, rows["source"].to_numpy())
    texts = [text for name in task["columns"] for text in values[name].drop_null().to_pylist()]
    workspace.sentences.embed_and_keep(EncoderId(**task["encoder"]), texts, no_report)
    attempts.finish_shard(attempt, workspace.queue, EMBEDDING)


def rows_for_the_fit(data: TrainingData, streaming: Streaming | None, seed: int) -> Ints | None:
    """Those that it must score itself, or None if it may as well score all."""
    training = data.training
    if not streaming or len(training.unlabeled) <= MOST_IN_ONE_GO:
        return None
    weighted = streaming.weighted_rows(training, seed)
    return np.unique(np.r_[training.labeled, weighted, data.excerpt.unlabeled])


def spread_scoring(
    attempt: Attempt, workspace: Workspace, snapshot: Snapshot, trained: Trained, reuses_work: bool
) -> None:
    """Without `reuses_work` the shards keep out of the memo, which they would overrun."""
    db, artifact = attempt.db, trained.artifact
    size = TEXT_SHARD_ROWS if snapshot.table_schema.has_text else SHARD_ROWS
    size = min(size, 1 + _SHARD_VALUES // len(artifact.encoder.blocks))
    shards = shards_of(db, snapshot, size, except_at=trained.samples["source"].to_numpy())
    attempts.add_shards(attempt, SCORING, shards)
    with blobs.staged(db, archive.write(artifact)) as blob_id:

        def task(session: Session) -> attempts.Task:
            draft = new_draft(session, attempt, trained)
            draft.blob_id = blob_id
            blobs.claim(session, blob_id)
            return {"draft": draft.id, "model": blob_id, "reuses_work": reuses_work}

        attempts.hand_on(attempt, workspace.queue, SCORING, task, carried=trained.samples)


def score_shard(attempt: Attempt, workspace: Workspace) -> None:
    (job, snapshot), (task, rows) = held_job(attempt), attempts.read(attempt)
    artifact, streaming = workspace.draft_model(task["model"]), METHODS[job.method].streaming
    assert streaming
    values, no_labels = load_at(attempt.db, snapshot, rows["source"].to_numpy()), np.arange(0)
    embed = partial(workspace.sentences.embed_and_keep, report=no_report)
    unlabeled = TrainingSet(
        artifact.encoder.encode(values).features,
        artifact.encoder.blocks,
        no_labels,
        no_labels,
        extras=TrainingExtras.of(extra, values, embed)
        if (extra := artifact.extra_encoder)
        else None,
        memo=workspace.memo if task["reuses_work"] else Memo(),
    )
    prediction, residual = streaming.score(artifact.predictor, unlabeled)
    require_finite(prediction.probabilities, residual)
    samples = tabulate_unlabeled(rows, prediction, residual, artifact.header.classes)
    attempts.finish_shard(attempt, workspace.queue, SCORING, samples)


def shards_of(
    db: Database, snapshot: Snapshot, most_rows: int, except_at: Ints | tuple[()] = ()
) -> Iterator[pa.Table]:
    """The `id` and `source` of rows that are stored side by side, but for those at some sources."""
    parts = (
        pa.table({"id": keys.ids, "source": keys.sources}).filter(~np.isin(keys.sources, except_at))
        for keys in load_keys_in_parts(db, snapshot)
    )
    for group in regrouped(parts, lambda part: part["source"].to_numpy() // GROUP_ROWS):
        rows, size = group.sort_by("source"), ceil(len(group) / ceil(len(group) / most_rows))
        yield from (rows.slice(start, size) for start in range(0, len(rows), size))


def load_training_data(
    db: Database,
    snapshot: Snapshot,
    seed: int,
    scaling: Scaling = "auto",
    progress: Progress = no_progress,
    sentences: Encoders | None = None,
    keys: Keys | None = None,
    sentence_encoder: EncoderId | None = None,
) -> TrainingData:
    """With `sentences`, the training set has the extras that the default learner takes."""
    keys, schema = keys or load_keys(db, snapshot), snapshot.table_schema
    load = partial(load_values, db, snapshot, keys)
    return prepare_training_data(
        snapshot.name, schema, keys, load, seed, scaling, progress, sentences, sentence_encoder
    )


def texts_to_embed(
    db: Database, snapshot: Snapshot, keys: Keys, sentences: Encoders, progress: Progress
) -> tuple[EncoderId | None, list[str]]:
    """The encoder and the columns that loading these rows would come to."""
    values, schema = load_values(db, snapshot, keys), snapshot.table_schema
    columns = _twin_columns(values.take(keys.labeled()[0]), schema, _screen(values, schema, keys))
    encoder = _sentence_encoder(sentences, values, columns, [], progress)
    return encoder, [column.name for column in columns if column.type == "text"]
