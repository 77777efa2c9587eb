"""A training job: embed the texts, fit, score the rest of the rows, and save the version.

Embedding and scoring are cut into shards, which any worker can take. Where there is too little of
either to be worth a shard, the fit does it, and the job goes straight on to its next step.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from math import ceil

import numpy as np
import pyarrow as pa
from sqlalchemy.orm import Session

from safelabel.arrays import Ints
from safelabel.features.sentence_encoder import EncoderId
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics.memo import Memo
from safelabel.model import archive, report, training
from safelabel.model.artifact import Artifact
from safelabel.model.model import Model
from safelabel.model.preparation import Table, texts_to_embed
from safelabel.model.report import Description
from safelabel.model.training import Plan, between
from safelabel.service.datasets.snapshot import Snapshot, load_at, load_keys_in_parts
from safelabel.service.db import blobs
from safelabel.service.db.engine import Database
from safelabel.service.jobs import attempts, saving
from safelabel.service.jobs.admission import keys_to_fit, require_trainable, table_of
from safelabel.service.jobs.attempts import Attempt
from safelabel.service.jobs.saving import (
    EMBEDDED,
    EMBEDDING,
    FITTED,
    SCORED,
    SCORING,
    held_job,
    new_draft,
)
from safelabel.service.jobs.workspace import Reporter, Workspace
from safelabel.service.models.spot_checks import carried_over
from safelabel.service.models.succession import notes_on_succession
from safelabel.service.regrouping import GROUP_ROWS, regrouped
from safelabel.threads import no_report

EMBEDDING_SHARD_ROWS = 2_048
"""Seconds of short texts, and under a minute of paragraphs."""

MOST_IN_ONE_GO = 20_000
"""Unlabeled rows. Scoring so many takes about as long as handing them on."""
SHARD_ROWS, TEXT_SHARD_ROWS = 65_536, 4_096
"""A few seconds' work, beside which the queue's tenth of a second is little."""
_SHARD_VALUES = 2**23


def train(attempt: Attempt, workspace: Workspace) -> None:
    """Also the step that follows the embedding shards."""
    db, progress, (job, snapshot) = attempt.db, Reporter(attempt), held_job(attempt)
    method = METHODS[job.method]
    memo = workspace.admit(method, require_trainable(db, snapshot, method.streaming))

    progress("loading", 0)
    keys = keys_to_fit(db, snapshot, method.streaming, job.seed)
    table, encoder = table_of(db, snapshot, keys), _encoder_of_shards(attempt)
    if (
        method.has_baseline_pipeline
        and not encoder
        and _spread_embedding(attempt, workspace, snapshot, table)
    ):
        return

    scores_all = not method.streaming or keys.labels.null_count <= MOST_IN_ONE_GO
    plan = Plan(method, job.params, job.seed, workspace.sentences, encoder, memo, scores_all)
    fitted = SCORED if scores_all else FITTED
    table = replace(table, spot_check=carried_over(db, snapshot, keys))
    trained = training.train(table, plan, between(progress, 0, fitted))

    progress("looking for new classes", fitted)
    trained.data.notes.extend(notes_on_succession(db, job))
    described = report.describe(
        trained,
        plan,
        table=table,
        dataset=snapshot.name,
        last_review=snapshot.last_review,
        last_annotation=snapshot.last_annotation,
        **snapshot.table_schema.roles,
    )
    artifact = trained.model.artifact
    if scores_all:
        with db.write() as session:
            draft_id = new_draft(session, attempt, described).id
        saving.save(attempt, workspace, draft_id, artifact, described.samples)
    else:
        _spread_scoring(attempt, workspace, snapshot, artifact, described, not keys.is_sample)


def _spread_embedding(
    attempt: Attempt, workspace: Workspace, snapshot: Snapshot, table: Table
) -> bool:
    """Unless there is nothing to embed, or so little that sharing it out would gain nothing.

    The vectors go where every fit looks for them first.
    """
    if len(table.keys.ids) <= 2 * EMBEDDING_SHARD_ROWS or not table.schema.has_text:
        return False
    progress = between(Reporter(attempt), 0, EMBEDDED)
    encoder, columns = texts_to_embed(table, workspace.sentences, progress)
    if encoder:
        task = {"encoder": asdict(encoder), "columns": columns}
        shards = _shards_of(attempt.db, snapshot, EMBEDDING_SHARD_ROWS)
        attempts.add_shards(attempt, EMBEDDING, shards)
        attempts.hand_on(attempt, workspace.queue, EMBEDDING, lambda _: task)
    return encoder is not None


def _encoder_of_shards(attempt: Attempt) -> EncoderId | None:
    """Those before this step. This worker's own setting may name another."""
    return EncoderId(**attempts.instructions_of(attempt)["encoder"]) if attempt.step_id else None


def embed_shard(attempt: Attempt, workspace: Workspace) -> None:
    (_, snapshot), (task, rows) = held_job(attempt), attempts.read(attempt)
    values = load_at(attempt.db, snapshot, rows["source"].to_numpy())
    texts = [text for name in task["columns"] for text in values[name].drop_null().to_pylist()]
    workspace.sentences.embed_and_keep(EncoderId(**task["encoder"]), texts, no_report)
    attempts.finish_shard(attempt, workspace.queue, EMBEDDING)


def _spread_scoring(
    attempt: Attempt,
    workspace: Workspace,
    snapshot: Snapshot,
    artifact: Artifact,
    described: Description,
    reuses_work: bool,
) -> None:
    """Without `reuses_work` the shards keep out of the memo, which they would overrun."""
    db = attempt.db
    size = TEXT_SHARD_ROWS if snapshot.table_schema.has_text else SHARD_ROWS
    size = min(size, 1 + _SHARD_VALUES // len(artifact.pipeline.origins))
    shards = _shards_of(db, snapshot, size, except_at=described.samples["source"].to_numpy())
    attempts.add_shards(attempt, SCORING, shards)
    with blobs.staged(db, archive.write(artifact)) as blob_id:

        def task(session: Session) -> attempts.Instructions:
            draft = new_draft(session, attempt, described)
            draft.blob_id = blob_id
            blobs.claim(session, blob_id)
            return {"draft": draft.id, "model": blob_id, "reuses_work": reuses_work}

        attempts.hand_on(attempt, workspace.queue, SCORING, task, carried=described.samples)


def score_shard(attempt: Attempt, workspace: Workspace) -> None:
    (job, snapshot), (task, rows) = held_job(attempt), attempts.read(attempt)
    model = Model(job.model, 0, workspace.draft_model(task["model"]), workspace.sentences)
    values = load_at(attempt.db, snapshot, rows["source"].to_numpy())
    memo = workspace.memo if task["reuses_work"] else Memo()
    scores = training.score(model, values, snapshot.table_schema.sources, memo)
    samples = report.tabulate_unlabeled(rows, scores, model.task)
    attempts.finish_shard(attempt, workspace.queue, SCORING, samples)


def save_scored(attempt: Attempt, workspace: Workspace) -> None:
    """The step that follows the scoring shards. It was given the samples of the fit itself."""
    task, own = attempts.read(attempt)
    saving.save(attempt, workspace, task["draft"], workspace.draft_model(task["model"]), own)
    blobs.discard(attempt.db, [task["model"]])
    workspace.draft_model.cache_clear()


def _shards_of(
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
